"""Draws every file of the corpus that WORLDROOM_CORPUS names, twice, into one PNG.

A scene is seen from outside and from where people start, and an avatar in mid-stride from the
front and the side. Needs what scripts/studio.py needs.
"""

import argparse
import asyncio
import json
import math
import os
import sys
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from studio import Studio, open_studio
from worldroom.storage.models import read_model_file
from worldroom.worlds.gltf import read_scene

WIDTH, HEIGHT, LABEL = 330, 240, 22
COLUMNS = 3
EYES_M = 1.6


async def scene_views(studio: Studio, file: bytes) -> list[Image.Image]:
    if reason := await studio.show(file):
        raise ValueError(reason)
    low, high = np.array((await studio.report())["bounds"])
    middle, across = (low + high) / 2, np.linalg.norm(high - low)
    outside = await studio.shoot(middle + across * np.array([0.45, 0.35, 0.65]), middle)
    spawns = read_scene(file).spawns
    if not spawns or across < 4 * EYES_M:
        return [outside, await studio.shoot(middle + across * np.array([-0.7, 0.2, -0.5]), middle)]
    eye, yaw = np.add(spawns[0].position, (0, EYES_M, 0)), spawns[0].yaw
    ahead = (-5 * math.sin(yaw), -0.5, -5 * math.cos(yaw))
    return [outside, await studio.shoot(eye, eye + ahead)]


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
            pen.text((x + 4, y + 3), name, font=font)
            try:
                views = await scene_views(studio, read_model_file(corpus / name))
            except ValueError as error:
                failures.append(f"{name}: {error}")
                continue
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
