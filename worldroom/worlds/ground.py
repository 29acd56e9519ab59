"""A scene made ready to stand on."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import chain

from worldroom.worlds import physics, space
from worldroom.worlds.acoustics import VoiceZone
from worldroom.worlds.colliders import Collider, of_pieces
from worldroom.worlds.floors import DOWN, find_floor, has_room
from worldroom.worlds.physics import Mesh, Physics
from worldroom.worlds.scene import Link, Scene, SceneBody, Seat, Spawn, Trigger
from worldroom.worlds.sounds import Emitter
from worldroom.worlds.space import PERSON_RADIUS_M, Vec3

ABYSS_BELOW_SCENE_M = 50.0
_NUDGES_M = ((0, 0, 0), (0.4, 0, 0), (-0.4, 0, 0), (0, 0, 0.4), (0, 0, -0.4))


@dataclass(frozen=True, slots=True, weakref_slot=True, eq=False)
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
    voice_zones: tuple[VoiceZone, ...]
    sounds: tuple[Emitter, ...]


def prepare_ground(scene: Scene) -> Ground:
    """Slow for a large scene, and safe to run on another thread."""
    mesh = physics.build_mesh(scene)
    lowest = float(scene.vertices[:, 1].min())
    abyss_y = max(lowest - ABYSS_BELOW_SCENE_M, 1 - space.BOUND_M)
    return Ground(
        mesh,
        _spawns(scene, Physics(mesh)),
        abyss_y,
        scene.bodies,
        scene.triggers,
        scene.seats,
        scene.links,
        scene.flying,
        scene.sha256,
        {body.node: of_pieces(body.pieces, body.kind == "dynamic") for body in scene.bodies},
        {trigger.node: of_pieces(trigger.pieces, True) for trigger in scene.triggers},
        scene.voice_zones,
        scene.sounds,
    )


def sort_markers(scene: Scene, solid: Physics) -> tuple[list[Spawn], list[Spawn]]:
    """The usable spawn points, each on its floor, and those over nothing.

    All are usable if one can fly there, or if something may move under them.
    """
    any_will_do = scene.flying or any(body.kind == "kinematic" for body in scene.bodies)
    usable: list[Spawn] = []
    stranded: list[Spawn] = []
    for spawn in (_on_floor(marker, solid) for marker in scene.spawns):
        is_usable = any_will_do or _is_over_something(spawn.position, solid)
        (usable if is_usable else stranded).append(spawn)
    return usable, stranded


def _spawns(scene: Scene, solid: Physics) -> tuple[Spawn, ...]:
    marked, _ = sort_markers(scene, solid)
    near = scene.spawns[0].position if scene.spawns else None
    return tuple(marked) or (find_floor(scene, solid, near),)


def _is_over_something(feet: Vec3, solid: Physics) -> bool:
    return solid.cast_ray(space.add(feet, (0, 1, 0)), DOWN, 2 * space.BOUND_M) is not None


def _on_floor(spawn: Spawn, solid: Physics) -> Spawn:
    """Markers are placed by eye: a little above or below their floor, or half in a wall."""
    places = (_floor_near(space.add(spawn.position, nudge), solid) for nudge in _NUDGES_M)
    first = next(places)
    if first is None:
        return spawn
    roomy = (at for at in chain([first], places) if at and has_room(at, solid, PERSON_RADIUS_M))
    return Spawn(next(roomy, first), spawn.yaw)


def _floor_near(point: Vec3, solid: Physics) -> Vec3 | None:
    x, y, z = point
    hit = solid.cast_ray((x, y + 1, z), DOWN, 4.0)
    return None if hit is None else (x, y + 1 - hit.distance, z)
