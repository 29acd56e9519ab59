"""The two things that a file can be: a scene or an avatar."""

import hashlib

import numpy as np

from worldroom.worlds.errors import BadModel
from worldroom.worlds.gltf.accessors import Accessors
from worldroom.worlds.gltf.document import open_document
from worldroom.worlds.gltf.meshes import drawn_meshes
from worldroom.worlds.gltf.solids import solid_triangles
from worldroom.worlds.gltf.spawns import find_spawns
from worldroom.worlds.gltf.tree import place_nodes
from worldroom.worlds.scene import Piece, Scene


def read_scene(data: bytes) -> Scene:
    """The solid triangles and spawn points of a .glb or self-contained .gltf file.

    Raises only `BadModel`. A large file takes seconds, so keep this off the event loop.
    """
    document = open_document(data)
    accessors = Accessors(document)
    # Overflow is not worth a warning: its results are checked for and refused.
    with np.errstate(all="ignore"):
        nodes = place_nodes(document.root)
        accessors.check_bounds()
        vertices, triangles = solid_triangles(document.root, accessors, nodes)
        return Scene(
            vertices, triangles, find_spawns(nodes), sha256=hashlib.sha256(data).hexdigest()
        )


def read_model(data: bytes) -> Piece | None:
    """All that is solid in a card's model, as one rigid thing. Raises only `BadModel`."""
    scene = read_scene(data)
    return Piece(scene.vertices, scene.triangles)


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
