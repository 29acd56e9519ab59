"""Network namespaces for tests and benchmarks, so that nothing in them can reach anything else."""

import json
import os
import subprocess
import sys


def apart(*command: str | os.PathLike[str]) -> list[str]:
    """Runs it with a network of its own, and ends all that it started when it ends."""
    unshare = ["unshare", "--map-root-user", "--net", "--pid", "--mount-proc", "--fork"]
    return [*unshare, "--kill-child", *map(str, command)]


def move_apart() -> None:
    """A script's first step. It starts over in namespaces of its own, unless it has them."""
    if os.getpid() != 1:
        os.execvp("unshare", apart(sys.executable, *sys.argv))
    bring_up_loopback()


def bring_up_loopback() -> None:
    os.environ["PATH"] += ":/usr/sbin:/sbin"
    if any(link["addr_info"] for link in json.loads(ip("-json address"))):
        sys.exit("This is no fresh network namespace.")
    ip("link set lo up")


def ip(words: str, *within: str) -> bytes:
    """`within` is a command that enters another namespace."""
    return subprocess.check_output([*within, "ip", *words.split()])
