"""Which worlds a bot must wake when it starts, since the room may lack what the journal has."""

import contextlib
from pathlib import Path

from worldroom.storage.folders import private_folder
from worldroom.storage.journal import Journal
from worldroom.worlds.errors import WorldroomError


class UnsavedMark:
    """Every method blocks. None fails: a disk that cannot take it is reported by the journal."""

    def __init__(self, data_dir: Path, room_id: str) -> None:
        self._path = Journal(data_dir, room_id).folder / "unsaved"

    def exists(self) -> bool:
        with contextlib.suppress(OSError):
            return self._path.exists()
        return False

    def set(self) -> None:
        with contextlib.suppress(OSError, WorldroomError):
            private_folder(self._path.parent)
            self._path.touch()

    def clear(self) -> None:
        with contextlib.suppress(OSError):
            self._path.unlink()
