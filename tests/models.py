"""Small glTF files for tests, built by hand so that they share no code with the reader."""

import json
import struct

import numpy as np

COMPONENT_TYPES = {"i1": 5120, "u1": 5121, "i2": 5122, "u2": 5123, "u4": 5125, "f4": 5126}

# Corner i of a box takes x, y and z from its maximum where bits 0, 1 and 2 of i are set.
BOX_FACES = [(0, 4, 6, 2), (1, 3, 7, 5), (0, 1, 5, 4), (2, 6, 7, 3), (0, 2, 3, 1), (4, 5, 7, 6)]


def pack_glb(document, binary=b"", json_padding=b" ") -> bytes:
    """`document` is a dict, or the bytes of the JSON chunk."""
    text = document if isinstance(document, bytes) else json.dumps(document).encode()
    text += json_padding * (-len(text) % 4)
    body = struct.pack("<I4s", len(text), b"JSON") + text
    if binary:
        padded = bytes(binary) + bytes(-len(binary) % 4)
        body += struct.pack("<I4s", len(padded), b"BIN\0") + padded
    return struct.pack("<4sII", b"glTF", 2, 12 + len(body)) + body


class Model:
    """A glTF file under construction. Tests may edit `json` freely before `glb()`."""

    def __init__(self):
        self.json = {"asset": {"version": "2.0"}, "scene": 0, "scenes": [{"nodes": []}]}
        self.binary = b""

    def add(self, table, entry) -> int:
        self.json.setdefault(table, []).append(entry)
        return len(self.json[table]) - 1

    def view(self, data, **fields) -> int:
        offset = len(self.binary)
        self.binary += data + bytes(-len(data) % 4)
        self.json.setdefault("buffers", [{}])[0]["byteLength"] = len(self.binary)
        view = {"buffer": 0, "byteOffset": offset, "byteLength": len(data)}
        return self.add("bufferViews", view | fields)

    def accessor(self, values, dtype="f4", **fields) -> int:
        array = np.asarray(values, dtype="<" + dtype)
        accessor = {
            "bufferView": self.view(array.tobytes()),
            "componentType": COMPONENT_TYPES[dtype],
            "count": len(array),
            "type": "SCALAR" if array.ndim == 1 else f"VEC{array.shape[1]}",
        }
        if array.ndim == 2:
            accessor |= {"min": array.min(axis=0).tolist(), "max": array.max(axis=0).tolist()}
        return self.add("accessors", accessor | fields)

    def mesh(self, positions, indices=None, **fields) -> int:
        """`positions` is a list of points, or the index of an accessor."""
        position = positions if isinstance(positions, int) else self.accessor(positions)
        primitive = {"attributes": {"POSITION": position}} | fields
        if indices is not None:
            primitive["indices"] = self.accessor(np.ravel(indices), "u4")
        return self.add("meshes", {"primitives": [primitive]})

    def node(self, root=True, **fields) -> int:
        index = self.add("nodes", fields)
        if root:
            self.json["scenes"][0]["nodes"].append(index)
        return index

    def glb(self) -> bytes:
        return pack_glb(self.json, self.binary)


def flat_scene(size=400.0, height=0.0, spawn=(0, 0, 0)) -> bytes:
    """A square floor around the Y axis, `size` metres wide. `spawn` faces -Z, or is None."""
    h = size / 2
    corners = [(-h, height, -h), (-h, height, h), (h, height, h), (h, height, -h)]
    return _scene(corners, [(0, 1, 2), (0, 2, 3)], spawn)


def boxes_scene(boxes, spawn=(0, 0, 0)) -> bytes:
    """Solid boxes, each a (min_xyz, max_xyz) pair. `spawn` faces -Z, or is None."""
    corners, triangles = [], []
    for box in boxes:
        for face in BOX_FACES:
            a, b, c, d = (len(corners) + corner for corner in face)
            triangles += [(a, b, c), (a, c, d)]
        corners += [[box[i >> axis & 1][axis] for axis in range(3)] for i in range(8)]
    return _scene(corners, triangles, spawn)


def _scene(positions, triangles, spawn) -> bytes:
    model = Model()
    paint = {"baseColorFactor": [0.5, 0.5, 0.5, 1], "metallicFactor": 0}
    material = model.add("materials", {"pbrMetallicRoughness": paint})
    model.node(mesh=model.mesh(positions, triangles, material=material))
    if spawn is not None:
        model.json["extensionsUsed"] = ["OMI_spawn_point"]
        model.node(translation=[float(x) for x in spawn], extensions={"OMI_spawn_point": {}})
    return model.glb()


def playground(ball_at=(3, 2, 0), floor=40):
    """A floor, a ball, and a trigger around (0, 1, -6)."""
    model = Model()
    shapes = [
        {"type": "box", "box": {"size": [floor, 1, floor]}},
        {"type": "sphere", "sphere": {"radius": 0.25}},
        {"type": "box", "box": {"size": [2, 2, 2]}},
    ]
    model.json["extensions"] = {"OMI_physics_shape": {"shapes": shapes}}
    model.json["extensionsUsed"] = ["OMI_physics_shape", "OMI_physics_body", "OMI_spawn_point"]
    for name, place, body in [
        ("Floor", (0, -0.5, 0), {"collider": {"shape": 0}}),
        ("Ball", ball_at, {"motion": {"type": "dynamic", "mass": 1}, "collider": {"shape": 1}}),
        ("Gate", (0, 1, -6), {"trigger": {"shape": 2}}),
    ]:
        model.node(name=name, translation=list(place), extensions={"OMI_physics_body": body})
    model.node(extensions={"OMI_spawn_point": {}})
    return model.glb()
