"""The wording that refusals share."""

from collections.abc import Sized

from worldroom.worlds.errors import BadModel
from worldroom.worlds.gltf import limits

MAX_QUOTED_CHARS = 60


def damaged(cause: str) -> BadModel:
    return BadModel(f"the file is damaged: {cause}. Export it again as a .glb.")


def too_many(what: str, count: int, limit: int) -> BadModel:
    return BadModel(
        f"it has {count:,} {what}, and the limit is {limit:,}. Simplify it and export it again."
    )


def too_large(what: str) -> BadModel:
    return BadModel(
        f"{what} is larger than the limit of {limits.MAX_MODEL_BYTES // limits.MIB} MiB. "
        "Shrink its textures or meshes and export it again."
    )


def check_index(index: int | None, table: Sized, kind: str) -> None:
    if index is not None and not 0 <= index < len(table):
        raise damaged(f"it refers to {kind} {index}, which does not exist")


def quoted(text: str) -> str:
    """Text from the file, made short and safe to print on one line of a terminal."""
    return repr(text if len(text) <= MAX_QUOTED_CHARS else text[:MAX_QUOTED_CHARS] + "...")
