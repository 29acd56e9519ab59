"""Mixed cards, and the files that they show."""

import asyncio
import io
import random
from dataclasses import dataclass
from typing import Any

from PIL import Image

import worldroom
from page.rig import Rig
from worldroom.worlds.builtin.canvas import MATTE, Canvas, rgb
from worldroom.worlds.builtin.shapes import ball, box, post
from worldroom.worlds.builtin.writer import GlbWriter, material

SHAPES = ("box", "sphere", "cylinder", "capsule")
COLORS = ("#e8694a", "#f2b134", "#58b887", "#3fa7d6", "#8a74d6")
CLEARING_M = 3
"""Nothing is put this near the spawn point."""

Spec = dict[str, Any]


@dataclass(frozen=True)
class Mix:
    """How many cards of each kind, and how many different files they show."""

    fixed: int
    loose: int
    spinning: int
    models: int
    pictures: int
    texts: int
    labelled: int
    lights: int
    files: int


def model(rng: random.Random) -> bytes:
    """A tree of two meshes."""
    writer = GlbWriter([material(MATTE, 0.8)])
    trunk, crown = Canvas(), Canvas()
    trunk.add(post(0.2, (0, 1)), rgb(0x80604A))
    crown.at(0, 1.3, 0).add(ball(0.5, 32), rgb(rng.getrandbits(24)))
    return writer.finish([writer.node("trunk", trunk), writer.node("crown", crown)])


def floor(rng: random.Random) -> bytes:
    writer, canvas = GlbWriter([material(MATTE, 0.8)]), Canvas()
    canvas.add(box((-40, 40), (-1, 0), (-40, 40)), rgb(rng.getrandbits(24)))
    return writer.finish([writer.node("floor", canvas)])


def picture(rng: random.Random) -> bytes:
    file = io.BytesIO()
    Image.frombytes("RGB", (8, 8), rng.randbytes(192)).resize((512, 512)).save(file, "JPEG")
    return file.getvalue()


async def specs(rig: Rig, owner: worldroom.Client, mix: Mix, rng: random.Random) -> list[Spec]:
    models = [await owner.upload_model(rig.file(".glb", model(rng))) for _ in range(mix.files)]
    images = [await owner.upload_picture(rig.file(".jpg", picture(rng))) for _ in range(mix.files)]

    def shape(number: int) -> Spec:
        return {"shape": SHAPES[number % 4], "color": rng.choice(COLORS), "scale": 0.5}

    def words() -> str:
        return f"Number {rng.getrandbits(24)}"

    return [
        *(shape(n) | {"body": "static"} for n in range(mix.fixed)),
        *({"body": "dynamic", "scale": 0.5} for _ in range(mix.loose)),
        *(shape(0) | {"behaviorModules": ["Spin"]} for _ in range(mix.spinning)),
        *(models[n % mix.files] | {"body": "static"} for n in range(mix.models)),
        *(images[n % mix.files] | {"scale": 0.8} for n in range(mix.pictures)),
        *({"type": "text", "text": words(), "scale": 0.8} for _ in range(mix.texts)),
        *(shape(n) | {"text": words()} for n in range(mix.labelled)),
        *({"type": "lighting", "color": rng.choice(COLORS)} for _ in range(mix.lights)),
    ]


async def lay_out(world: worldroom.World, cards: list[Spec], rng: random.Random) -> None:
    """In a shuffled square grid around the origin, with 1.5 m between neighbours."""
    steps = [1.5 * step for step in range(-20, 21)]
    places = [(x, z) for x in steps for z in steps if max(abs(x), abs(z)) > CLEARING_M]
    places = sorted(places, key=lambda place: max(map(abs, place)))[: len(cards)]
    rng.shuffle(places)
    spawns = [
        card | {"translation": [x, 0.5, z]} for card, (x, z) in zip(cards, places, strict=True)
    ]
    for first in range(0, len(spawns), 50):
        await asyncio.gather(*(world.spawn(spec) for spec in spawns[first : first + 50]))
