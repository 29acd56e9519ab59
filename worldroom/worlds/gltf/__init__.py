"""Reads glTF 2 from strangers: bytes in, and either a result or `BadModel` out.

`container` unwraps the JSON, `schema` types it, and `document` checks that it is whole and
self-contained, which `packing` can make it. `buffers` and `draco` undo compression, `tree` places
the nodes, `accessors` decodes numbers, and `meaning` turns those into a `Scene`. Every message
reads on from a file name: "plaza.glb: <message>".
"""

from worldroom.worlds.gltf.avatars import check_avatar
from worldroom.worlds.gltf.limits import MAX_MODEL_BYTES
from worldroom.worlds.gltf.meaning.scenes import Meaning
from worldroom.worlds.gltf.reader import read_meaning, read_model, read_scene

__all__ = ["MAX_MODEL_BYTES", "Meaning", "check_avatar", "read_meaning", "read_model", "read_scene"]
