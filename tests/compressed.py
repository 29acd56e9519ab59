"""Draco and meshopt for the hand-built models of `models`."""

import DracoPy
import meshopt
import numpy as np

from models import COMPONENT_TYPES

DRACO = "KHR_draco_mesh_compression"
MESHOPT = "EXT_meshopt_compression"


def hills(side):
    """The points and upward triangles of `side` by `side` squares of 1 m."""
    x, z = np.mgrid[: side + 1, : side + 1]
    points = np.stack([x, np.sin(x / 3) * np.cos(z / 4), z], axis=-1).reshape(-1, 3)
    a = (x * (side + 1) + z)[:-1, :-1].ravel()
    b, c, d = a + 1, a + side + 2, a + side + 1
    return points.astype("f4"), np.c_[a, b, c, a, c, d].reshape(-1, 3).astype("u4")


def require(model, extension):
    for key in ("extensionsUsed", "extensionsRequired"):
        model.json[key] = sorted({*model.json.get(key, ()), extension})


def draco_mesh(model, points, triangles, stream=None, **options) -> int:
    """`stream` stands in for the encoded mesh."""
    options = {"quantization_bits": 16} | options
    encoded = DracoPy.encode(np.asarray(points), np.asarray(triangles), **options)
    ids = {each["attribute_type"]: each["unique_id"] for each in DracoPy.decode(encoded).attributes}
    bounds = {"min": np.min(points, axis=0).tolist(), "max": np.max(points, axis=0).tolist()}
    position = {"componentType": 5126, "count": len(points), "type": "VEC3"} | bounds
    indices = {"componentType": 5125, "count": np.size(triangles), "type": "SCALAR"}
    view = model.view(encoded if stream is None else stream)
    primitive = {
        "attributes": {"POSITION": model.add("accessors", position)},
        "indices": model.add("accessors", indices),
        "extensions": {DRACO: {"bufferView": view, "attributes": {"POSITION": ids[0]}}},
    }
    require(model, DRACO)
    return model.add("meshes", {"primitives": [primitive]})


def meshopt_accessor(model, rows, dtype, kind, mode="ATTRIBUTES", name=MESHOPT, **how) -> int:
    """`rows` are already filtered. The view's own buffer is a placeholder, as gltfpack writes."""
    stride = rows.nbytes // len(rows)
    view = model.view(meshopt.encode_gltf_buffer(rows, mode, int(name != MESHOPT)))
    packed = model.json["bufferViews"][view] | {"byteStride": stride, "count": len(rows)}
    plain = {"buffer": 1, "byteLength": rows.nbytes}
    plain |= {"byteStride": stride} if mode == "ATTRIBUTES" else {}
    model.json["bufferViews"][view] = plain | {"extensions": {name: packed | {"mode": mode} | how}}
    model.json["buffers"][1:] = [{"byteLength": 2**24, "extensions": {name: {"fallback": True}}}]
    require(model, name)
    accessor = {"componentType": COMPONENT_TYPES[dtype], "count": len(rows), "type": kind}
    return model.add("accessors", accessor | {"bufferView": view})


def meshopt_mesh(model, points, triangles, mode="TRIANGLES", width="u4", name=MESHOPT) -> int:
    position = meshopt_accessor(model, points, "f4", "VEC3", name=name)
    corners = triangles.ravel().astype(width)
    indices = meshopt_accessor(model, corners, width, "SCALAR", mode, name)
    primitive = {"attributes": {"POSITION": position}, "indices": indices}
    return model.add("meshes", {"primitives": [primitive]})
