"""Draws every file of the corpus that WORLDROOM_CORPUS names, twice, into one PNG.

A scene is seen from outside and from where people start, and an avatar in mid-stride from the
front and the side. Needs what scripts/studio.py needs.
"""

import argparse
import asyncio
import json
import math
import os
import re
import sys
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from playwright.async_api import Error as PageError

from studio import Studio, open_studio
from worldroom.storage.models import read_model_file
from worldroom.worlds.builtin.plaza import SPAWN, plaza
from worldroom.worlds.errors import WorldroomError
from worldroom.worlds.gltf import read_scene
from worldroom.worlds.ground import prepare_ground

WIDTH, HEIGHT, LABEL = 330, 240, 22
COLUMNS = 3
EYES_M = 1.6
MIN_PLACE_M = 9
"""Anything narrower, or tall, is a thing to look at, and no place to stand in."""
MAX_DISTANCE_M = 150


async def scene_views(studio: Studio, file: bytes) -> tuple[str, list[Image.Image]]:
    if reason := await studio.show(file):
        raise ValueError(reason)
    bounds = (await studio.report())["bounds"]
    low, high = np.array(bounds or [(-1, -1, -1), (1, 1, 1)])
    middle, across = (low + high) / 2, min(float(np.linalg.norm(high - low)), MAX_DISTANCE_M)
    outside = await studio.shoot(middle + across * np.array([0.4, 0.4, 0.85]), middle)
    width, height, depth = high - low
    if min(width, depth) < max(MIN_PLACE_M, 1.5 * height):
        other = await studio.shoot(middle + across * np.array([-0.7, 0.15, 0.7]), middle)
        return "from two sides" if bounds else "it has no mesh", [outside, other]
    spawn = prepare_ground(read_scene(file)).spawns[0]
    eye = np.add(spawn.position, (0, EYES_M, 0))
    ahead = (-5 * math.sin(spawn.yaw), -1, -5 * math.cos(spawn.yaw))
    return "from outside, and from the start", [outside, await studio.shoot(eye, eye + ahead)]


async def avatar_views(studio: Studio, file: bytes) -> tuple[str, list[Image.Image]]:
    await studio.show(plaza())
    kind = await studio.wear(file, SPAWN)
    chest = np.add(SPAWN, (0, 0.9, 0))
    views = [await studio.shoot(chest + way, chest) for way in [(0.7, 0.3, 1.9), (-2, 0.1, 0)]]
    return f"worn, {kind or 'no skeleton'}", views


async def draw_sheet(corpus: Path, output: Path) -> list[str]:
    """Gives what went wrong."""
    entries = json.loads((corpus / "manifest.json").read_text(encoding="utf-8"))["files"]
    cell = (2 * WIDTH + 6, HEIGHT + LABEL)
    sheet = Image.new("RGB", (COLUMNS * cell[0], math.ceil(len(entries) / COLUMNS) * cell[1]))
    pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(15)
    failures = []
    async with open_studio(WIDTH, HEIGHT) as studio:
        for number, entry in enumerate(entries):
            name = entry["file"]
            x, y = number % COLUMNS * cell[0], number // COLUMNS * cell[1]
            draw = avatar_views if re.search("avatar|VRM", entry["kind"]) else scene_views
            try:
                note, views = await draw(studio, read_model_file(corpus / name))
            except (ValueError, WorldroomError, PageError) as error:
                failures.append(f"{name}: {error}")
                note, views = "FAILED", []
            pen.text((x + 4, y + 3), f"{name}: {note}", font=font)
            for at, view in enumerate(views):
                sheet.paste(view, (x + at * WIDTH, y + LABEL))
            failures += [f"{name}: {complaint}" for complaint in studio.complaints]
            studio.complaints.clear()
    sheet.save(output, "PNG")
    return failures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    output: Path = parser.parse_args().output
    corpus = Path(os.environ.get("WORLDROOM_CORPUS", ""))
    if not (corpus / "manifest.json").is_file():
        sys.exit("Set WORLDROOM_CORPUS to a folder that has a manifest.json.")
    failures = asyncio.run(draw_sheet(corpus, output))
    print(f"Wrote {output}.")
    sys.exit("\n".join(failures) or None)


if __name__ == "__main__":
    main()
