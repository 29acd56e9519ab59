"""The scene of the demo's second world: a round lawn among trees. North is -Z."""

from random import Random

from worldroom.worlds.builtin import furniture, nature
from worldroom.worlds.builtin import palette as p
from worldroom.worlds.builtin.canvas import MATTE, Canvas
from worldroom.worlds.builtin.shapes import lathe
from worldroom.worlds.builtin.writer import GlbWriter, material

LAWN_M = 22.0
"""Within this of the origin the floor is at y=0."""
SPAWN = (0.0, 0.0, 13.0)


def meadow() -> bytes:
    """The scene as a GLB file."""
    rng = Random(1)
    materials = [material(MATTE, 0.95), material(p.GLOSSY, 0.4), material(p.GLOWING, 1, unlit=True)]
    writer, lawn, country = GlbWriter(materials, {}), Canvas(), Canvas()
    lawn.add(lathe([(LAWN_M + 3, nature.MEADOW_Y - 0.05), (LAWN_M, 0), (0, 0)], 24), p.LEAF)
    for index, bearing in enumerate(range(45, 330, 30)):
        spot = lawn.at(0, 0, 0, bearing).at(0, 0, 17.5 + 2 * (index % 2))
        nature.tree(spot, p.BLOSSOM if index % 3 == 1 else p.LEAF, rng)
    for bearing in (-125, -90, -55, 55, 90, 125):
        furniture.bench(lawn.at(0, 0, 0, bearing).at(0, 0, 12.5, 180))
    nature.draw_country(country, rng)
    spawn = writer.node("spawn", translation=list(SPAWN), extensions={"OMI_spawn_point": {}})
    return writer.finish([writer.node("lawn", lawn), writer.node("backdrop", country), spawn])
