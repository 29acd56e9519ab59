"""Scenes of one-metre tiles that face +Z, and images for them, to be judged pixel by pixel."""

import io
import math
import struct

import numpy as np
from PIL import Image

from models import Model

WIDTH, HEIGHT = 160, 80
PIXELS_PER_M = 16
FRONT = (0, 0, HEIGHT / 2 / PIXELS_PER_M / math.tan(math.radians(30)))
"""The eye from which a metre on the plane Z = 0 is `PIXELS_PER_M`."""

CORNERS = [(-0.5, -0.5, 0), (0.5, -0.5, 0), (0.5, 0.5, 0), (-0.5, 0.5, 0)]
TRIANGLES = [(0, 1, 2), (0, 2, 3)]
UVS = [(0, 1), (1, 1), (1, 0), (0, 0)]
RED, GREEN, BLUE, WHITE = (255, 0, 0), (0, 255, 0), (0, 0, 255), (255, 255, 255)
HUBS = "MOZ_hubs_components"


class Tiles(Model):
    def __init__(self, **of_scene):
        """It has something to stand on, out of sight."""
        super().__init__()
        self.json["extensionsUsed"] = ["KHR_materials_unlit"]
        self.json["scenes"][0]["extensions"] = of_scene
        self.tile(0, -50, self.unlit(WHITE))

    def lit(self, metal=0.0, rough=1.0, **fields):
        paint = {"metallicFactor": metal, "roughnessFactor": rough}
        return self.add("materials", {"pbrMetallicRoughness": paint} | fields)

    def unlit(self, color=WHITE, texture=None, **extensions):
        paint = {"baseColorFactor": [*(part / 255 for part in color), 1]}
        paint |= {} if texture is None else {"baseColorTexture": {"index": texture}}
        extensions["KHR_materials_unlit"] = {}
        return self.add("materials", {"pbrMetallicRoughness": paint, "extensions": extensions})

    def square(self, material):
        mesh = self.mesh(CORNERS, TRIANGLES, material=material)
        self.json["meshes"][mesh]["primitives"][0]["attributes"] |= {
            "NORMAL": self.accessor([(0, 0, 1)] * 4),
            "TEXCOORD_0": self.accessor(UVS),
            "TEXCOORD_1": self.accessor(np.subtract(1, UVS)),
        }
        return mesh

    def tile(self, x, y, material, z=0, **fields):
        return self.node(mesh=self.square(material), translation=[x, y, z], **fields)

    def paint(self, mesh, material):
        self.json["meshes"][mesh]["primitives"][0]["material"] = material
        return mesh

    def texture(self, data, kind="png", through=None, **extensions):
        """`through` is the extension that names the image."""
        image = self.add("images", {"bufferView": self.view(data), "mimeType": f"image/{kind}"})
        source = {"source": image}
        fields = (
            {"extensions": {through: source}} if through else source | {"extensions": extensions}
        )
        return self.add("textures", fields)

    def light(self, kind, position, color=WHITE, extensions=None, **fields):
        """It shines along -Z."""
        root = self.json.setdefault("extensions", {})
        lights = root.setdefault("KHR_lights_punctual", {"lights": []})["lights"]
        lights.append({"type": kind, "color": [part / 255 for part in color]} | fields)
        light = {"KHR_lights_punctual": {"light": len(lights) - 1}}
        return self.node(translation=list(position), extensions=light | (extensions or {}))

    def slide(self, name, node, start, end):
        """A clip of two seconds."""
        sampler = {
            "input": self.accessor([0, 2], min=[0], max=[2]),
            "output": self.accessor([(*start, 0), (*end, 0)]),
        }
        channel = {"sampler": 0, "target": {"node": node, "path": "translation"}}
        return self.add("animations", {"name": name, "samplers": [sampler], "channels": [channel]})


def hubs(**components):
    return {HUBS: {name.replace("_", "-"): fields for name, fields in components.items()}}


def picture(rows, kind="PNG"):
    """Each of the colours in `rows` fills 16 by 16 pixels."""
    pixels = np.array(rows, np.uint8).repeat(16, axis=0).repeat(16, axis=1)
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, kind, lossless=True)
    return file.getvalue()


def ktx2(color):
    """One UASTC block, in its mode for a solid colour: the code 0x17, then RGBA."""
    block = (0x17 | int.from_bytes(bytes([*color, 255]), "little") << 5).to_bytes(16, "little")
    uastc, bt709, srgb = 166, 1, 2
    descriptor = struct.pack("<IIHH8BQ", 44, 0, 2, 40, uastc, bt709, srgb, 0, 3, 3, 0, 0, 16)
    descriptor += struct.pack("<HBBIII", 0, 127, 0, 0, 0, 2**32 - 1)
    header = b"\xabKTX 20\xbb\r\n\x1a\n" + struct.pack("<9I", 0, 1, 4, 4, 0, 0, 1, 1, 0)
    header += struct.pack("<4I5Q", 104, 44, 0, 0, 0, 0, 160, 16, 16)
    return (header + descriptor).ljust(160, b"\0") + block


def radiance(rows):
    """An HDR file, from 16 by 16 pixels for each colour. 255 stands for about 1."""
    rgbe = np.array([[(*color, 128) for color in row] for row in rows], np.uint8)
    rgbe = rgbe.repeat(16, axis=0).repeat(16, axis=1)
    size = f"-Y {rgbe.shape[0]} +X {rgbe.shape[1]}\n"
    return f"#?RADIANCE\nFORMAT=32-bit_rle_rgbe\n\n{size}".encode() + rgbe.tobytes()


def at(image, x, y=0):
    return image.getpixel(
        (round(WIDTH / 2 + x * PIXELS_PER_M), round(HEIGHT / 2 - y * PIXELS_PER_M))
    )


def hues(image, *xs, y=0):
    """A letter for each place: r, g or b if that colour stands out, k if it is black, or a dot."""

    def hue(color):
        _, second, first = sorted(color)
        return "k" if first < 20 else "rgb"[color.index(first)] if first > 2.5 * second else "."

    return "".join(hue(at(image, x, y)) for x in xs)
