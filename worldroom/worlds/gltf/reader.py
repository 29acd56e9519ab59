"""The three things that a file can be: a scene, a card's model or an avatar."""

import hashlib

import numpy as np

from worldroom.worlds.errors import BadModel
from worldroom.worlds.gltf.accessors import Accessors
from worldroom.worlds.gltf.document import open_document
from worldroom.worlds.gltf.meaning.scenes import Interpreter, Meaning
from worldroom.worlds.gltf.meshes import drawn_meshes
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


def check_avatar(data: bytes) -> None:
    """Raises `BadModel` unless this is a self-contained glTF 2 or VRM file with something to draw.

    Decodes no geometry, since only viewers ever need an avatar's.
    """
    document = open_document(data)
    with np.errstate(all="ignore"):
        nodes = place_nodes(document.root)
    Accessors(document).check_bounds()
    if not drawn_meshes(document.root, nodes):
        raise BadModel(
            "the avatar has no triangles, so nobody would see it. Export it again with its meshes."
        )


def _interpreter(data: bytes) -> Interpreter:
    document = open_document(data)
    accessors = Accessors(document)
    nodes = place_nodes(document.root)
    accessors.check_bounds()
    return Interpreter(document.root, accessors, nodes)
