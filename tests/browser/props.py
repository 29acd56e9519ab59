"""Small models for `3d` cards, in flat colours that a screenshot can be searched for."""

import hashlib
import io
import struct

import numpy as np
from PIL import Image

from models import BOX_FACES, Model

RED, GREEN, BLUE, MAGENTA = (1, 0, 0), (0, 1, 0), (0, 0, 1), (1, 0, 1)
SQUARE = [(-0.5, 0, 0), (0.5, 0, 0), (0.5, 1, 0), (-0.5, 1, 0)]
"""It faces +Z, and is not drawn from behind."""


def paint(model, color):
    used = model.json.get("extensionsUsed", [])
    model.json["extensionsUsed"] = sorted({*used, "KHR_materials_unlit"})
    material = {
        "pbrMetallicRoughness": {"baseColorFactor": [*color, 1]},
        "extensions": {"KHR_materials_unlit": {}},
    }
    return model.add("materials", material)


def square(model, color):
    return model.mesh(SQUARE, [(0, 1, 2), (0, 2, 3)], material=paint(model, color))


def block(color, padding=0):
    """A cube of one metre that stands on its origin, and `padding` bytes that do not compress."""
    model = Model()
    corners = [((i & 1) - 0.5, i >> 1 & 1, (i >> 2) - 0.5) for i in range(8)]
    triangles = [corner for a, b, c, d in BOX_FACES for corner in (a, b, c, a, c, d)]
    model.node(mesh=model.mesh(corners, triangles, material=paint(model, color)))
    if padding:
        model.view(np.random.default_rng(0).bytes(padding))
    return model.glb()


def troupe():
    """Squares that show only if they are drawn right, from x = -2 to 2.

    Green is mirrored. Red is lifted out of the ground by a bone, blue by a morph target, and
    magenta by an animation.
    """
    model = Model()
    model.node(mesh=square(model, GREEN), translation=[-1.5, 0, 0], scale=[-1, 1, 1])

    sunken = [(x, y - 5, z) for x, y, z in SQUARE]
    skinned = model.mesh(sunken, [(0, 1, 2), (0, 2, 3)], material=paint(model, RED))
    model.json["meshes"][skinned]["primitives"][0]["attributes"] |= {
        "JOINTS_0": model.accessor([(0, 0, 0, 0)] * 4, "u1"),
        "WEIGHTS_0": model.accessor([(1, 0, 0, 0)] * 4),
    }
    skin = model.add("skins", {"joints": [model.node(translation=[-0.5, 5, 0])]})
    model.node(mesh=skinned, skin=skin)

    morphed = square(model, BLUE)
    model.json["meshes"][morphed]["weights"] = [1]
    lift = {"POSITION": model.accessor([(0, 5, 0)] * 4)}
    model.json["meshes"][morphed]["primitives"][0]["targets"] = [lift]
    model.node(mesh=morphed, translation=[0.5, -5, 0])

    moved = model.node(mesh=square(model, MAGENTA), translation=[1.5, -5, 0])
    sampler = {
        "input": model.accessor([0, 60], min=[0], max=[60]),
        "output": model.accessor([(1.5, 0, 0), (1.5, 0.1, 0)]),
    }
    channel = {"sampler": 0, "target": {"node": moved, "path": "translation"}}
    model.add("animations", {"samplers": [sampler], "channels": [channel]})
    return model.glb()


def yard():
    """A floor, and 3 m along -Z a red crate that is a dynamic body of the scene."""
    model = Model()
    model.json["extensionsUsed"] = ["OMI_physics_shape", "OMI_physics_body", "OMI_spawn_point"]
    shapes = [{"type": "box", "box": {"size": size}} for size in ([60, 1, 60], [1, 1, 1])]
    model.json["extensions"] = {"OMI_physics_shape": {"shapes": shapes}}
    ground = {"collider": {"shape": 0}}
    crate = {"collider": {"shape": 1}, "motion": {"type": "dynamic", "mass": 5}}
    model.node(translation=[0, -0.5, 0], extensions={"OMI_physics_body": ground})
    look = model.node(root=False, mesh=square(model, RED), translation=[0, -0.5, 0])
    model.node(translation=[0, 0.5, -3], children=[look], extensions={"OMI_physics_body": crate})
    model.node(extensions={"OMI_spawn_point": {}})
    return model.glb()


def swarm(copies):
    model = Model()
    places = {"TRANSLATION": model.accessor(np.zeros((copies, 3)))}
    instancing = {"EXT_mesh_gpu_instancing": {"attributes": places}}
    model.node(mesh=square(model, RED), extensions=instancing)
    model.json["extensionsUsed"].append("EXT_mesh_gpu_instancing")
    return model.glb()


def billboard(side):
    """Its image is only a header, which claims `side` pixels each way."""
    model = Model()
    model.node(mesh=square(model, RED))
    header = b"\x89PNG\r\n\x1a\n" + struct.pack(">I4sII", 13, b"IHDR", side, side)
    model.add("images", {"bufferView": model.view(header), "mimeType": "image/png"})
    return model.glb()


async def upload(client, data):
    """Unlike `upload_model`, this takes any bytes."""
    url = await client._account.assets.upload("model.glb", data)
    return {"type": "3d", "dataLocation": url, "dataSha256": hashlib.sha256(data).hexdigest()}


async def columns_of(tab, color):
    """For each run of the screenshot's columns that hold the colour, its middle, from 0 to 1."""
    pixels = np.asarray(Image.open(io.BytesIO(await tab.page.screenshot())).convert("RGB"))
    matches = np.where(np.array(color, bool), pixels > 180, pixels < 70).all(axis=2)
    edges = np.flatnonzero(np.diff(matches.sum(axis=0) > 3, prepend=False, append=False))
    return list(edges.reshape(-1, 2).mean(axis=1) / pixels.shape[1])
