"""The built-in scene: a town square in the late afternoon. This module says what goes where.

North is -Z. Within 10 m of the origin there is only flat floor at y=0, with open sky above.
"""

import math
from random import Random

from worldroom.worlds.builtin import furniture, houses, nature, paving, structures
from worldroom.worlds.builtin import palette as p
from worldroom.worlds.builtin.canvas import MATTE, Canvas
from worldroom.worlds.builtin.shapes import box, panel, prism, tile
from worldroom.worlds.builtin.water import fountain_sound
from worldroom.worlds.builtin.writer import GlbWriter, material

WEST, EAST, NORTH, SOUTH = -21, 21, -29, 20
TERRACE_EDGE_Z = -16
TERRACE_Y = 1.2

STEPS = 8
TREAD_M = 0.45
STAIRS_HALF_WIDTH_M = 4.5
RAMP_X = 10.5
RAMP_HALF_WIDTH_M = 1.5
RAMP_RUN_M = 7.0

SPAWN = (0.0, 0.0, 6.0)
FOUNTAIN = (-9.6, 1.0, -9.4)
FOUNTAIN_REACH_M = 9.0
"""So it is silent within 4 m of the origin, and within 9 m of the spawn point."""

# Positions of the feet. A straight walk is clear from the origin to each foot, and on to its top.
STAIRS_FOOT = (0.0, 0.0, -11.5)
STAIRS_TOP = (0.0, TERRACE_Y, -17.0)
RAMP_FOOT = (RAMP_X, 0.0, -7.5)
RAMP_TOP = (RAMP_X, TERRACE_Y, -17.5)

SUN_ELEVATION = math.radians(31)
SUN_BEARING = math.radians(-56)
"""About +Y from +Z: behind the left shoulder of someone at the spawn point."""


def plaza() -> bytes:
    """The scene as a GLB file."""
    rng = Random(1)
    sun = {"type": "directional", "color": [1.0, 0.87, 0.7], "intensity": 3.0}
    writer = GlbWriter(
        [material(MATTE, 0.95), material(p.GLOSSY, 0.4), material(p.GLOWING, 1.0, unlit=True)],
        {"KHR_lights_punctual": {"lights": [sun]}},
    )
    roots = []
    for name, draw in (
        ("floor", _floor),
        ("terrace", _terrace),
        ("town", _town),
        ("square", _square),
        ("backdrop", nature.draw_country),
    ):
        canvas = Canvas()
        draw(canvas, rng)
        roots.append(writer.node(name, canvas))
    light = {"KHR_lights_punctual": {"light": 0}}
    roots.append(writer.node("sun", rotation=_sun_rotation(), extensions=light))
    # The marker that Third Room reads too. People face along its +Z.
    spawn = {"translation": list(SPAWN), "rotation": [0, 1, 0, 0]}
    roots.append(writer.node("spawn", None, extensions={"MX_spawn_point": {}}, **spawn))
    reach = {"distanceModel": "linear", "refDistance": 2.5, "maxDistance": FOUNTAIN_REACH_M}
    splash = {"gain": 0.3, "positional": reach}
    roots.append(writer.sound("fountain", fountain_sound(), splash, translation=list(FOUNTAIN)))
    return writer.finish(roots)


def _sun_rotation() -> list[float]:
    """A light shines along its -Z: this pitches that down, then turns it to the bearing."""
    sin_x, cos_x = math.sin(-SUN_ELEVATION / 2), math.cos(-SUN_ELEVATION / 2)
    sin_y, cos_y = math.sin(SUN_BEARING / 2), math.cos(SUN_BEARING / 2)
    return [round(v, 7) for v in (cos_y * sin_x, sin_y * cos_x, -sin_y * sin_x, cos_y * cos_x)]


def _floor(canvas: Canvas, rng: Random) -> None:
    paving.draw_floor(canvas, (WEST, EAST), (TERRACE_EDGE_Z, SOUTH), rng)
    paving.draw_chequers(canvas, (WEST, EAST), TERRACE_Y, (NORTH, TERRACE_EDGE_Z), rng)


def _terrace(canvas: Canvas, rng: Random) -> None:
    edge = canvas.at(0, 0, TERRACE_EDGE_Z)
    edge.add(panel((WEST, EAST), (0, TERRACE_Y), 0), p.SAND, shade=0.4)
    _stairs(edge)
    _ramp(edge.at(RAMP_X, 0, 0))
    stairs, ramp = STAIRS_HALF_WIDTH_M + 0.3, RAMP_HALF_WIDTH_M + 0.3
    for start, end in ((WEST, -stairs), (stairs, RAMP_X - ramp), (RAMP_X + ramp, EAST)):
        structures.balustrade(edge.at(start, TERRACE_Y, -0.1), end - start)
    for x in (-13, -stairs, stairs, RAMP_X - ramp, RAMP_X + ramp):
        furniture.pier(edge.at(x, 0, -0.1), TERRACE_Y + 1.05)

    top = canvas.at(0, TERRACE_Y, 0)
    structures.rotunda(top.at(0, 0, -22.8))
    structures.pergola(top.at(-17.5, 0, -21.5), 3, p.BLOSSOM, rng)
    for x in (-16, -10):
        furniture.bench(top.at(x, 0, -22.9))
    for x in (-6, 6):
        nature.cypress(top.at(x, 0, -25.5), 8.5, rng)
        furniture.lamp(top.at(x, 0, -17.2))
    nature.tree(top.at(16.5, 0, -21), p.LEAF, rng)
    furniture.bench(top.at(14.6, 0, -21, -90))


def _stairs(canvas: Canvas) -> None:
    """Descends towards +Z from the terrace's edge."""
    half, rise = STAIRS_HALF_WIDTH_M, TERRACE_Y / STEPS
    for step in range(1, STEPS):
        y, z = TERRACE_Y - step * rise, step * TREAD_M
        # Seen from above, only the pale nosing tells one tread from the next.
        canvas.add(tile((-half, half), y, (z - TREAD_M, z - 0.1)), p.SAND)
        canvas.add(tile((-half, half), y, (z - 0.1, z)), p.MARBLE)
        canvas.add(panel((-half, half), (y - rise, y), z), p.STONE, shade=0.5)
    for x in (-half - 0.3, half + 0.3):
        _cheek(canvas.at(x, 0, 0), (STEPS - 1) * TREAD_M, 0.28)
        furniture.pier(canvas.at(x, 0, (STEPS - 1) * TREAD_M + 0.1), 0.85)


def _ramp(canvas: Canvas) -> None:
    """Descends towards +Z from the terrace's edge."""
    half, slabs = RAMP_HALF_WIDTH_M + 0.1, 10
    for slab in range(slabs):
        near, far = slab / slabs, (slab + 1) / slabs
        surface = tile((-half, half), 0, (near * RAMP_RUN_M, far * RAMP_RUN_M))
        surface.corners[..., 1] = TERRACE_Y * (1 - surface.corners[..., 2] / RAMP_RUN_M)
        canvas.add(surface, p.MARBLE * 0.9 if slab % 2 else p.STONE)
    for x in (-RAMP_HALF_WIDTH_M - 0.3, RAMP_HALF_WIDTH_M + 0.3):
        _cheek(canvas.at(x, 0, 0), RAMP_RUN_M, 0.22)


def _cheek(canvas: Canvas, run: float, half_width: float) -> None:
    """The low wall beside a slope."""
    side, high, low = canvas.at(0, 0, 0, -90), TERRACE_Y + 0.45, 0.4
    wall = [(0, 0), (run, 0), (run, low), (0, high)]
    side.add(prism(wall, (-half_width + 0.04, half_width - 0.04)), p.SAND, shade=0.3)
    coping = [(0, high), (run + 0.05, low - 0.02), (run + 0.05, low + 0.1), (0, high + 0.1)]
    side.add(prism(coping, (-half_width, half_width)), p.MARBLE)


def _town(canvas: Canvas, rng: Random) -> None:
    """An unbroken ring. The west is low and open, or its shadow would cover the square."""
    north = [(7, 3), (6.5, 2), (6.5, 3), (6, 2), (4.5, 2), (5, 3), (6.5, 3)]
    houses.draw_street(canvas.at(WEST, TERRACE_Y, NORTH), north, 0, rng)
    houses.draw_clock_tower(canvas.at(9.5, TERRACE_Y, NORTH - 0.6))
    houses.draw_street(canvas.at(EAST, TERRACE_Y, NORTH, -90), [(6.5, 2), (6.5, 3)], 2, rng)
    east = [(7, 3), (7, 2), (8.5, 3), (6.5, 3), (7, 2)]
    houses.draw_street(canvas.at(EAST, 0, TERRACE_EDGE_Z, -90), east, 4, rng)
    south = [(7, 2), (7, 3), (7, 2), (7, 2), (7, 2), (7.5, 2)]
    houses.draw_street(canvas.at(EAST, 0, SOUTH, 180), south, 9, rng)
    houses.draw_street(canvas.at(WEST, TERRACE_Y, TERRACE_EDGE_Z, 90), [(6.5, 2)] * 2, 5, rng)
    arches = round((SOUTH - TERRACE_EDGE_Z) / structures.ARCH_M)
    structures.arcade(canvas.at(WEST, 0, SOUTH, 90), arches)


def _square(canvas: Canvas, rng: Random) -> None:
    furniture.fountain(canvas.at(FOUNTAIN[0], 0, FOUNTAIN[2]))
    structures.pergola(canvas.at(-13.6, 0, 11, 90), 4, p.BLOSSOM, rng)
    for x, z, leaves in (
        (-16.5, -11.5, p.BLOSSOM),
        (16, -10.5, p.LEAF),
        (-8, 15.5, p.LEAF),
        (11.5, 13, p.BLOSSOM),
    ):
        nature.tree(canvas.at(x, 0, z), leaves, rng)
    for z, cloth in ((-3, p.RED), (1.5, p.TEAL), (6, p.GOLD)):
        furniture.stall(canvas.at(15, 0, z, -90), cloth, rng)

    # Lamps and benches ring the rose, and face it. Bearings are about +Y from +Z.
    for bearing in (-155, -108, -55, -18, 18, 55, 108, 155):
        furniture.lamp(canvas.at(0, 0, 0, bearing).at(0, 0, 11.4))
    for bearing in (-95, -68, -36, 0, 36, 68):
        furniture.bench(canvas.at(0, 0, 0, bearing).at(0, 0, 11.2, 180))
    furniture.bench(canvas.at(6.9, 0, -14.6))
    for x, z in ((-6.2, -15), (13.6, -15), (19.4, -6.5), (19.4, 11), (-19.5, 0), (-19.5, 12)):
        nature.potted_shrub(canvas.at(x, 0, z), rng.choice([p.LEAF, p.BLOSSOM]), rng)
    for x in (-12.4, 14.6):
        canvas.add(box((x, x + 4.4), (0, 0.7), (-15.9, -15.2)), p.LEAF * 0.8, shade=0.5)

    furniture.bunting(canvas, (7.2, 10.0, NORTH + 1.7), (WEST + 0.3, 6.8, -18))
    furniture.bunting(canvas, (11.8, 10.0, NORTH + 1.7), (EAST, 8.6, -11))
    furniture.bunting(canvas, (WEST, 4.8, -12), (EAST, 9.0, -13))
