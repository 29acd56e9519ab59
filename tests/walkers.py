"""Walkers in small scenes, stepped by hand."""

import math
from dataclasses import replace

import numpy as np

from worldroom.worlds import colliders, space
from worldroom.worlds.gltf import read_scene
from worldroom.worlds.ground import prepare_ground
from worldroom.worlds.physics import Physics
from worldroom.worlds.scene import Scene, Spawn
from worldroom.worlds.walking.walker import Walker

FLOOR = ((-20, -1, -20), (20, 0, 20))


def standing_in(scene):
    ground = prepare_ground(read_scene(scene) if isinstance(scene, bytes) else scene)
    walker, solid = Walker(ground.spawns[0].position, 0), Physics(ground.mesh)
    run(walker, solid, 10)
    return walker, solid


def run(walker, solid, ticks, *, jumping=False, may_fly=False):
    """Returns the position after each tick."""
    track = []
    for _ in range(ticks):
        if jumping:
            walker.jump()
        walker.step(solid, may_fly)
        track.append(walker.position)
    return track


def walk(walker, solid, goal, **options):
    """Returns the ticks taken, whether or not it arrived."""
    walker.head_for(goal, **options)
    for tick in range(20_000):
        walker.step(solid)
        if not walker.under_way:
            return tick
    raise AssertionError("the walk never ended")


def slope(degrees):
    """Level up to x = 2, then rising as far as x = 22."""
    top = 20 * math.tan(math.radians(degrees))
    profile = [(-20, 0), (2, 0), (22, top)]
    vertices = [(x, y, z) for x, y in profile for z in (-20, 20)]
    triangles = [(0, 1, 2), (1, 3, 2), (2, 3, 4), (3, 5, 4)]
    return Scene(np.array(vertices, np.float32), np.array(triangles, np.uint32), ())


def gully(degrees, side):
    """Level up to x = 2. Then its bottom rises by `degrees`, and its sides by `side` to 1."""
    top = 20 * math.tan(math.radians(degrees))
    vertices = [(-9, 0, 0), (2, 0, -9), (2, 0, 9), (2, 0, 0), (22, top, 0)]
    vertices += [(2, 9 * side, -9), (2, 9 * side, 9)]
    triangles = [(0, 1, 2), (3, 4, 5), (3, 4, 6)]
    return Scene(
        np.array(vertices, np.float32), np.array(triangles, np.uint32), (Spawn((0, 0, 0), 0),)
    )


def stairs(count, rise, tread, x=2.0, z=0.0, y=0.0, width=1.2):
    """Boxes that rise along +X, and end in a landing 1 m longer than a tread."""
    end = x + count * tread + 1
    return [
        ((x + n * tread, y + n * rise, z - width / 2), (end, y + (n + 1) * rise, z + width / 2))
        for n in range(count)
    ]


def turned(file, yaw):
    """The file's scene, turned about the Y axis."""
    scene = read_scene(file)
    vertices = [space.rotated(vertex, space.from_yaw(yaw)) for vertex in scene.vertices.tolist()]
    return replace(scene, vertices=np.array(vertices, np.float32))


def box_card(solid, position, size, yaw=0.0, *, entity=1, rotation=None):
    """Adds or moves it."""
    solid.remove(entity)
    body = colliders.Body("static", (colliders.of_card("box", tuple(size)),))
    solid.add(entity, body, position, rotation or space.from_yaw(yaw))
