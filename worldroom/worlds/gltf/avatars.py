"""Whether viewers will wear a file. viewer/src/drawing/avatar/weight.ts weighs it alike."""

import numpy as np

from worldroom.worlds.errors import BadModel
from worldroom.worlds.gltf.accessors import Accessors
from worldroom.worlds.gltf.document import Document, expanded, open_compressed
from worldroom.worlds.gltf.limits import MIB
from worldroom.worlds.gltf.meshes import drawn_bounds
from worldroom.worlds.gltf.tree import place_nodes
from worldroom.worlds.gltf.weights import excess

AVATAR_LIMITS = {
    "bytes": 64 * MIB,
    "triangles": 500_000,
    "parts": 512,
    "nodes": 4096,
    "pixels": 128 * MIB,
    "numbers": 64 * MIB,
}


def check_avatar(data: bytes) -> None:
    """Raises `BadModel` unless this self-contained file is sound, visible and light enough."""
    document = open_compressed(data)
    with np.errstate(all="ignore"):
        nodes = place_nodes(document.root)
        plain = expanded(document)
        accessors = Accessors(plain)
        accessors.check_bounds()
        if drawn_bounds(plain.root, accessors, nodes) is None:
            raise BadModel(
                "the avatar has no triangles, so nobody would see it. "
                "Export it again with its meshes."
            )
    if found := overweight(document, len(data)):
        raise BadModel(
            f"{found}, so others would see the default avatar. Simplify it and export it again."
        )


def overweight(document: Document, size: int) -> str | None:
    """The first limit that it is past, as a clause. Takes Draco meshes still encoded."""
    return excess(document, size, AVATAR_LIMITS, "an avatar")
