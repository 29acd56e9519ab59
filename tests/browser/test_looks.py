"""Pictures, video, text and lights in a page, judged by its pixels."""

import asyncio
import io
import math

import numpy as np
from browser.tab import VIEWPORT
from pictures import BLUE, CLEAR, GREEN, RED, animation, picture, svg, upright_photo, video
from PIL import Image

from waiting import until

WALL_M = 4
"""How far ahead of the eyes everything hangs."""
YELLOW = (255, 221, 0)
HALF_TURN = [0, 1, 0, 0]
ONLY_THE_CANVAS = """
document.body.style.visibility = "hidden";
document.querySelector("canvas").style.visibility = "visible";
"""
STYLED = """<style>rect { fill: rgb(20, 180, 60) }</style><rect width="40" height="20"/>
<script>document.querySelector("rect").style.fill = "red"</script>
<foreignObject width="1" height="1"/>"""


class Wall:
    """Places are in metres from straight ahead of the eyes."""

    def __init__(self, tab, world, eye):
        self.tab, self.world, self.eye = tab, world, eye

    def hang(self, x, y, spec, z=0.0):
        return self.world.spawn(
            spec | {"translation": np.add(self.eye, (x, y, z - WALL_M)).tolist()}
        )

    async def look(self):
        shot = Image.open(io.BytesIO(await self.tab.page.screenshot()))
        self.pixels = np.asarray(shot.convert("RGB"), int)

    def around(self, x, y, reach_m):
        per_m = VIEWPORT["height"] / 2 / math.tan(math.radians(30)) / WALL_M
        row, column = VIEWPORT["height"] / 2 - y * per_m, VIEWPORT["width"] / 2 + x * per_m
        rows, columns = (
            slice(round(at - reach_m * per_m), round(at + reach_m * per_m)) for at in (row, column)
        )
        return self.pixels[rows, columns]

    def shows(self, x, y, color, within=3):
        return np.abs(self.around(x, y, 0.02) - color[:3]).max() <= within


async def test_pictures_video_text_and_lights_are_drawn_shared_and_freed(hosted, visit, tmp_path):
    room_id, owner, bot = hosted

    async def upload(name, data):
        (tmp_path / name).write_bytes(data)
        return await owner.upload_picture(tmp_path / name)

    (_, tab), png, photo, drawing, film, gif = await asyncio.gather(
        visit(room_id, paint=True),
        upload("a.png", picture("PNG", halves=(RED, CLEAR))),
        upload("a.jpg", upright_photo()),
        upload("a.svg", svg("", STYLED)),
        upload("a.webm", video([RED, BLUE])),
        upload("a.gif", animation([GREEN, BLUE])),
    )
    await tab.lock_pointer()
    await tab.keyboard.press("v")
    await tab.turn_to(0)
    await tab.page.evaluate(ONLY_THE_CANVAS)
    seen = await tab.until(
        lambda seen: abs(seen["me"]["camera"][2] - seen["me"]["position"][2]) < 0.01
    )
    wall = Wall(tab, bot, seen["me"]["camera"])
    square, texture = {"scale": 1}, {"textureLocation": png["textureLocation"]}
    _, score, wrong, *_ = cards = await asyncio.gather(
        wall.hang(0, 0.5, {"type": "2d", "color": "#ffdd00", "scale": [7, 2.4, 1]}, z=-0.02),
        wall.hang(-1.2, 0, {"type": "text", "text": "0", "color": "#001040"}),
        wall.hang(2.4, 0, photo | {"textureSha256": "0" * 64}),
        wall.hang(-2.4, 1.1, png | square),
        wall.hang(-1.2, 1.1, png | square | {"rotation": HALF_TURN}),
        wall.hang(0, 1.1, photo),
        wall.hang(1.2, 1.1, drawing),
        wall.hang(2.4, 1.1, film),
        wall.hang(1.2, 0, gif),
        wall.hang(-2.4, 0, texture | {"shape": "box", "scale": [1, 1, 0.01], "color": "#888"}),
    )
    seen = await tab.until(
        lambda seen: seen["pictures"]["drawn"] == 7 and seen["pictures"]["failed"]
    )
    assert "SHA-256" in seen["pictures"]["failed"][wrong.id]
    assert seen["pictures"]["loaded"] == 6  # the box names its file by URL alone
    await wall.look()
    for x in (-2.4, -1.2):
        assert wall.shows(x - 0.25, 1.1, RED) and wall.shows(x + 0.25, 1.1, YELLOW)
        assert wall.shows(x - 0.25, 1.45, YELLOW)
    assert wall.shows(0, 1.35, RED, 8) and wall.shows(0, 0.85, BLUE, 8)
    assert wall.shows(0.8, 1.1, GREEN) and wall.shows(1.6, 1.1, GREEN)
    red, green, _ = wall.around(-2.65, 0, 0.05).mean(axis=(0, 1))
    assert red > 2 * green
    assert wall.shows(-1.65, 0.45, (0, 16, 64))
    ink = (wall.around(-1.2, 0, 0.45) > 240).all(axis=2).sum()
    assert ink > 100

    unlit, frames = wall.around(-2.15, 0, 0.05).mean(axis=(0, 1)), set()
    lamp, _ = await asyncio.gather(
        wall.hang(-2.15, 0, {"type": "lighting", "color": "lime", "light": {"intensity": 2}}, 0.5),
        bot.edit(score.id, text=""),
    )

    async def all_has_changed():
        await wall.look()
        moving = [(2.4, 1.1, RED), (2.4, 1.1, BLUE), (1.2, 0, GREEN), (1.2, 0, BLUE)]
        frames.update(each for each in moving if wall.shows(*each, within=30))
        _, green, _ = wall.around(-2.15, 0, 0.05).mean(axis=(0, 1)) - unlit
        return len(frames) == 4 and green > 30 and wall.around(-1.2, 0, 0.45).max() < 70

    await until(all_has_changed, 40)
    painted = (await tab.snapshot())["texts"]["painted"]
    await bot.edit(score.id, points=1)
    await bot.edit(lamp.id, text="A lamp")
    seen = await tab.until(lambda seen: seen["texts"]["labels"] == 1)
    assert (seen["texts"]["painted"], seen["pictures"]["parsed"]) == (painted + 1, 6)

    await asyncio.gather(*(bot.delete(card.id) for card in (*cards, lamp)))
    await tab.until(
        lambda seen: seen["texts"]["loaded"] == seen["pictures"]["playing"] == seen["lights"] == 0
    )
