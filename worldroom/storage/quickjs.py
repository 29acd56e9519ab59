"""Compiling QuickJS, and keeping the result."""

from pathlib import Path

from worldroom.worlds.behaviors.calls import Sandbox
from worldroom.worlds.errors import WorldroomError


def open_sandbox(data_dir: Path | None) -> Sandbox:
    """Blocks. Raises WorldroomError. With no folder, nothing is read from or kept on disk."""
    raise WorldroomError("This host cannot run scripts.")
