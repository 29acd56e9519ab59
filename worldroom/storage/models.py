"""Reading a user's scene or avatar file."""

from pathlib import Path

from worldroom.worlds.errors import BadModel
from worldroom.worlds.gltf import MAX_MODEL_BYTES


def read_model_file(path: Path) -> bytes:
    if path.is_dir():
        raise BadModel("this is a folder. Name the .glb file.")
    try:
        with path.open("rb") as file:
            data = file.read(MAX_MODEL_BYTES + 1)
    except OSError as error:
        raise BadModel(f"{error.strerror}. Check the file's path.") from None
    if len(data) > MAX_MODEL_BYTES:
        raise BadModel(f"it is over {MAX_MODEL_BYTES // 2**20} MiB. Export a smaller file.")
    return data
