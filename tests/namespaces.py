"""Scenarios that run in a network namespace of their own, where they may set firewall rules."""

import json
import os
import subprocess
import sys
from pathlib import Path


def run_apart(script, folder):
    """Runs a script of this folder, and gives the JSON that it prints."""
    unshare = ["unshare", "--map-root-user", "--net", "--pid", "--fork", "--kill-child"]
    command = [*unshare, sys.executable, Path(__file__).with_name(script), folder]
    root = Path(__file__).parents[1]
    env = os.environ | {"PYTHONPATH": f"{root}:{root / 'scripts'}"}  # as for pytest
    done = subprocess.run(command, capture_output=True, text=True, env=env, timeout=170)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def bring_up_loopback():
    """The script's first step."""
    os.environ["PATH"] += ":/usr/sbin:/sbin"
    links = json.loads(subprocess.check_output(["ip", "-json", "address"]))
    assert not any(link["addr_info"] for link in links), "This is no fresh network namespace."
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
