"""Scenarios that run in a network namespace of their own, where they may set firewall rules."""

import json
import os
import subprocess
import sys
from pathlib import Path

from netns import apart

TESTS = Path(__file__).parent


def python_apart(*arguments, limit_s=170):
    """Gives what it prints."""
    root = TESTS.parent
    env = os.environ | {"PYTHONPATH": f"{root}:{root / 'scripts'}"}  # as for pytest
    command = apart(sys.executable, *arguments)
    done = subprocess.run(command, capture_output=True, text=True, env=env, timeout=limit_s)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def run_apart(script, folder):
    """Runs a script of this folder, and gives the JSON that it prints."""
    return json.loads(python_apart(TESTS / script, folder))
