"""A file as a scene, or as a card's model."""

import hashlib

import numpy as np

from worldroom.worlds.errors import BadModel
from worldroom.worlds.gltf.accessors import Accessors
from worldroom.worlds.gltf.document import open_document
from worldroom.worlds.gltf.meaning.scenes import Interpreter, Meaning
from worldroom.worlds.gltf.tree import place_nodes
from worldroom.worlds.scene import Piece, Scene


def read_scene(data: bytes) -> Scene:
    """What a .glb or self-contained .gltf file means as a world.

    Raises only `BadModel`. A large file takes seconds, so keep this off the event loop.
    """
    scene = read_meaning(data).scene
    if scene is None:
        raise BadModel(
            "the scene has no triangles, so there is nothing to stand on. "
            "Export it again with at least a floor."
        )
    return scene


def read_meaning(data: bytes) -> Meaning:
    """As `read_scene`, with the reasons, and for a file with nothing to stand on too."""
    # Overflow is not worth a warning: its results are checked for and refused.
    with np.errstate(all="ignore"):
        return _interpreter(data).as_scene(hashlib.sha256(data).hexdigest())


def read_model(data: bytes) -> Piece | None:
    """All that is solid in a card's model, as one rigid thing. Raises only `BadModel`."""
    with np.errstate(all="ignore"):
        return _interpreter(data).as_model()


def _interpreter(data: bytes) -> Interpreter:
    document = open_document(data)
    accessors = Accessors(document)
    nodes = place_nodes(document.root)
    accessors.check_bounds()
    return Interpreter(document.root, accessors, nodes)
