"""Reads glTF 2 from strangers: bytes in, and either a result or `BadModel` out.

`container` unwraps the JSON, `schema` types it, and `document` checks that it is whole and
self-contained. `tree` places the nodes, `accessors` decodes numbers, and `solids` and `spawns`
turn those into a `Scene`. Every message reads on from a file name: "plaza.glb: <message>".
"""

from worldroom.worlds.gltf.limits import MAX_MODEL_BYTES
from worldroom.worlds.gltf.reader import check_avatar, read_model, read_scene

__all__ = ["MAX_MODEL_BYTES", "check_avatar", "read_model", "read_scene"]
