"""The data folder, and private, atomic writes into it."""

import os
import tempfile
from pathlib import Path

import platformdirs

from worldroom.storage.config_file import ConfigFile, config_path
from worldroom.worlds.errors import WorldroomError


def data_folder(given: str | os.PathLike[str] | None = None, *, config: Path | None = None) -> Path:
    """The one given, or the variable's, or the config file's, or the platform's."""
    if chosen := given or os.environ.get("WORLDROOM_DATA_DIR"):
        return Path(chosen).expanduser()
    path = config_path(config)
    return (path and ConfigFile(path).data_dir()) or platformdirs.user_data_path("worldroom")


def private_folder(path: Path) -> Path:
    try:
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise _cannot_write(path, error) from None
    return path


def check_writable(folder: Path) -> None:
    """Blocks. Raises WorldroomError if it is read-only, another user's, or full."""
    try:
        with tempfile.TemporaryFile(dir=private_folder(folder), buffering=0) as trial:
            trial.write(b".")
    except OSError as error:
        raise _cannot_write(folder, error) from None


def write_private(path: Path, data: bytes) -> None:
    """Readers see the old file or the new one, and only its owner can read it."""
    try:
        handle, draft = tempfile.mkstemp(dir=private_folder(path.parent), suffix=".part")
        try:
            with os.fdopen(handle, "wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            Path(draft).replace(path)
        finally:
            Path(draft).unlink(missing_ok=True)
    except OSError as error:
        raise _cannot_write(path, error) from None


def _cannot_write(path: Path, error: OSError) -> WorldroomError:
    cause = "It is a file, not a folder" if isinstance(error, FileExistsError) else error.strerror
    return WorldroomError(
        f"Cannot write {path}: {cause}. Fix that, or name another folder in "
        "WORLDROOM_DATA_DIR or a config file's data_dir."
    )
