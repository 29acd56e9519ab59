"""A scene made ready to stand on."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from worldroom.worlds import physics, space
from worldroom.worlds.colliders import Collider, of_pieces
from worldroom.worlds.physics import Mesh, Physics
from worldroom.worlds.scene import Link, Scene, SceneBody, Seat, Spawn, Trigger
from worldroom.worlds.space import Vec3

ABYSS_BELOW_SCENE_M = 50.0
_DOWN = (0.0, -1.0, 0.0)
_MAX_STOREYS = 32
_MAX_PLACES_TRIED = 200


@dataclass(frozen=True, slots=True, eq=False)
class Ground:
    mesh: Mesh
    spawns: tuple[Spawn, ...]
    """At least one."""
    abyss_y: float
    """Whatever falls below this has left the world."""
    bodies: tuple[SceneBody, ...]
    triggers: tuple[Trigger, ...]
    seats: tuple[Seat, ...]
    links: tuple[Link, ...]
    flying: bool
    sha256: str
    body_colliders: Mapping[int, tuple[Collider, ...]]
    """By node."""
    trigger_colliders: Mapping[int, tuple[Collider, ...]]


def prepare_ground(scene: Scene) -> Ground:
    """Slow for a large scene, and safe to run on another thread."""
    mesh = physics.build_mesh(scene)
    solid = Physics(mesh)
    spawns = tuple(_on_floor(spawn, solid) for spawn in scene.spawns)
    lowest = float(scene.vertices[:, 1].min())
    abyss_y = max(lowest - ABYSS_BELOW_SCENE_M, 1 - space.BOUND_M)
    return Ground(
        mesh,
        spawns or (Spawn(_find_floor(scene, solid), 0.0),),
        abyss_y,
        scene.bodies,
        scene.triggers,
        scene.seats,
        scene.links,
        scene.flying,
        scene.sha256,
        {body.node: of_pieces(body.pieces, body.kind == "dynamic") for body in scene.bodies},
        {trigger.node: of_pieces(trigger.pieces, True) for trigger in scene.triggers},
    )


def _on_floor(spawn: Spawn, solid: Physics) -> Spawn:
    """Markers are placed by eye, a little above or below the floor that they mean."""
    x, y, z = spawn.position
    hit = solid.cast_ray((x, y + 1, z), _DOWN, 4.0)
    return spawn if hit is None else Spawn((x, y + 1 - hit[0], z), spawn.yaw)


def _find_floor(scene: Scene, solid: Physics) -> Vec3:
    top = float(scene.vertices[:, 1].max())
    for x, z in _places(scene):
        if floors := list(_floors_below((x, top + 1, z), solid)):
            return (x, min(floors, key=abs), z)
    x, y, z = scene.vertices[scene.vertices[:, 1].argmax()].tolist()
    return (x, y, z)


def _places(scene: Scene) -> Iterator[tuple[float, float]]:
    """The origin, the middle, then the largest level triangles."""
    yield 0.0, 0.0
    middle = (scene.vertices.min(axis=0) + scene.vertices.max(axis=0)) / 2
    yield float(middle[0]), float(middle[2])
    a, b, c = (scene.vertices[scene.triangles[:, corner]] for corner in range(3))
    footprint = np.abs(np.cross(b - a, c - a)[:, 1])
    for index in np.argsort(-footprint)[:_MAX_PLACES_TRIED]:
        centre = (a[index] + b[index] + c[index]) / 3
        yield float(centre[0]), float(centre[2])


def _floors_below(start: Vec3, solid: Physics) -> Iterator[float]:
    """The heights of level surfaces that have room for a person above them."""
    x, y, z = start
    headroom = math.inf
    for _ in range(_MAX_STOREYS):
        hit = solid.cast_ray((x, y, z), _DOWN, 2 * space.BOUND_M)
        if hit is None:
            return
        distance, normal, _ = hit
        y -= distance
        if headroom + distance > space.PERSON_HEIGHT_M and abs(normal[1]) > 0.8:
            yield y
        y, headroom = y - 0.01, 0.01
