"""Small private JSON files that carry a format version."""

import codecs
from pathlib import Path
from typing import TypeVar

import msgspec

from worldroom.storage.folders import write_private
from worldroom.worlds.errors import WorldroomError

Record = TypeVar("Record", bound=msgspec.Struct)


class DamagedRecord(WorldroomError):
    pass


class _Versioned(msgspec.Struct):
    version: int


def read_record(path: Path, kind: type[Record], version: int, advice: str) -> Record | None:
    """None if there is no such file. `advice` is what to do about a damaged one."""
    try:
        data = path.read_bytes().removeprefix(codecs.BOM_UTF8)
        if (found := msgspec.json.decode(data, type=_Versioned).version) > version:
            raise WorldroomError(
                f"{path} has format {found}, from a newer worldroom. Update worldroom."
            )
        return msgspec.json.decode(data, type=kind)
    except FileNotFoundError:
        return None
    except OSError as error:
        raise WorldroomError(
            f"Cannot read {path}: {error.strerror}. Fix that, or set WORLDROOM_DATA_DIR to "
            "another folder."
        ) from None
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        raise DamagedRecord(f"{path} is damaged. {advice}") from None


def write_record(path: Path, record: msgspec.Struct, version: int) -> None:
    fields = {"version": version, **msgspec.to_builtins(record)}
    write_private(path, msgspec.json.format(msgspec.json.encode(fields)) + b"\n")
