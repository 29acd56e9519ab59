"""The plaza's colours and materials: warm stone and plaster, set off by teal and green."""

from random import Random

import numpy as np

from worldroom.worlds.builtin.canvas import rgb
from worldroom.worlds.builtin.shapes import Floats

GLOSSY = "glossy"
GLOWING = "glowing"

MARBLE = rgb(0xF2E8D5)
STONE = rgb(0xD9C6A5)
SAND = rgb(0xCDB592)
SLATE = rgb(0x7F8C8D)
CLAY = rgb(0xC2805E)
ROOF = rgb(0xB85C3E)
TEAL = rgb(0x4F9C94)
GOLD = rgb(0xE8B04A)
RED = rgb(0xC9503F)
WOOD = rgb(0x8A5F40)
IRON = rgb(0x34403F)
GLASS = rgb(0x3C5262)
LAMPLIGHT = rgb(0xFFE2A0)
WATER = rgb(0x4DB2BD)
SPRAY = rgb(0xCDEFF2)
LEAF = rgb(0x76A04A)
DARK_LEAF = rgb(0x4A7645)
BLOSSOM = rgb(0xE58BA6)
MEADOW = rgb(0x9DAE5E)
HAZE = rgb(0x9DB0C4)

PLASTERS = tuple(map(rgb, (0xEFC07A, 0xE39A7B, 0xF1E2C4, 0xA9C4B5, 0xE9B49A, 0xD9825F, 0xF0D596)))
SHUTTERS = tuple(map(rgb, (0x3F8580, 0x5C7F52, 0x4F7396, 0x8A4F3C)))


def mottled(colour: Floats, count: int, rng: Random, spread: float = 0.08) -> Floats:
    """`count` shades of a colour, one for each quad of a shape."""
    factors = [1 + spread * (2 * rng.random() - 1) for _ in range(count)]
    return colour * np.array(factors, np.float64).reshape(-1, 1, 1)
