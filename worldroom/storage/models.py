"""Reading a user's model, with its side files or out of a ZIP archive, as one file."""

from collections.abc import Callable
from pathlib import Path

from worldroom.storage.draco_trial import try_draco
from worldroom.storage.side_files import Folder, Zip
from worldroom.worlds.errors import BadModel
from worldroom.worlds.gltf import MAX_MODEL_BYTES
from worldroom.worlds.gltf.packing import pack
from worldroom.worlds.gltf.refusals import too_large


def read_model_file(path: Path) -> bytes:
    """A self-contained glTF file that is safe to decode: the very bytes, if it was one already.

    Raises only `BadModel`, whose message reads on from the file's name.
    """
    return unpack_model(_read(path), Folder(path.parent).read)


def unpack_model(data: bytes, read_side_file: Callable[[str], bytes]) -> bytes:
    """As `read_model_file`, for a file's bytes."""
    if data.startswith((b"PK\3\4", b"PK\5\6")):
        archive = Zip(data)
        data = archive.model()
        packed = pack(data, archive.read)
    else:
        packed = pack(data, read_side_file)
    try_draco(packed)
    return packed


def upload_name(path: Path, data: bytes) -> str:
    """What to call `read_model_file(path)`, whose format may no longer be that of `path`."""
    endings = (".glb", ".vrm") if data.startswith(b"glTF") else (".gltf",)
    if path.suffix.lower() in endings:
        return path.name
    return path.stem if path.stem.lower().endswith(endings) else path.stem + endings[0]


def _read(path: Path) -> bytes:
    try:
        if path.is_dir():
            raise BadModel("this is a folder. Name the .glb, .gltf or .vrm file in it.")
        with path.open("rb") as file:
            data = file.read(MAX_MODEL_BYTES + 1)
    except OSError as error:
        raise BadModel(f"{error.strerror}. Check the file's path.") from None
    if len(data) > MAX_MODEL_BYTES:
        raise too_large("it")
    return data
