"""A file as a scene, or as a card's model."""

import hashlib

import numpy as np

from worldroom.worlds.errors import BadModel
from worldroom.worlds.gltf.accessors import Accessors
from worldroom.worlds.gltf.document import Document, image_bytes, open_document
from worldroom.worlds.gltf.limits import MAX_SCENE_PIXELS
from worldroom.worlds.gltf.meaning.scenes import Interpreter, Meaning
from worldroom.worlds.gltf.media import image_size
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
        document = open_document(data)
        _check_pixels(document)
        return _interpreter(document).as_scene(hashlib.sha256(data).hexdigest())


def read_model(data: bytes) -> Piece | None:
    """All that is solid in a card's model, as one rigid thing. Raises only `BadModel`."""
    with np.errstate(all="ignore"):
        return _interpreter(open_document(data)).as_model()


def _check_pixels(document: Document) -> None:
    sizes = filter(None, map(image_size, image_bytes(document)))
    if (pixels := sum(width * height for width, height in sizes)) > MAX_SCENE_PIXELS:
        raise BadModel(
            f"its images have {pixels:,} pixels, and a scene may have {MAX_SCENE_PIXELS:,}. "
            "Export it with smaller textures."
        )


def _interpreter(document: Document) -> Interpreter:
    accessors = Accessors(document)
    nodes = place_nodes(document.root)
    accessors.check_bounds()
    return Interpreter(document.root, accessors, nodes)
