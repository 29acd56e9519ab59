"""Rapier behind a thin interface. It accepts NaN and panics on bad indices: validate first."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple, TypeAlias

import numpy as np
import rapier3d as rapier
from numpy.typing import NDArray

from worldroom.worlds import space
from worldroom.worlds.cards import Form
from worldroom.worlds.scene import Scene
from worldroom.worlds.space import Quat, Vec3

Mesh: TypeAlias = rapier.SharedShape

_MAX_EDGE_M = 100.0
_MAX_TRIANGLES_ADDED = 150_000
_COLLIDER_SIZE_M = (0.01, space.BOUND_M)
"""Beyond these, single-precision masses overflow or vanish."""


class Hit(NamedTuple):
    distance: float
    normal: Vec3
    """On the side that the ray hit."""
    entity: int | None
    """None for the scene."""


def build_mesh(scene: Scene) -> Mesh:
    """The slow part of loading a scene. Any number of `Physics` can share the result."""
    # With one-sided internal edges, boxes fall through faces that are wound backwards.
    flags = rapier.TriMeshFlags.FIX_INTERNAL_EDGES_TWO_SIDED
    return rapier.SharedShape.trimesh(*_with_short_edges(scene), flags)


def _with_short_edges(scene: Scene) -> tuple[NDArray[np.float32], NDArray[np.uint32]]:
    """Halves long triangles. In single precision, a capsule sinks 15 cm into one that is 1 km
    long, and falls through one of 8 km."""
    vertices, waiting, added = scene.vertices, scene.triangles, 0
    done: list[NDArray[np.uint32]] = []
    while True:
        lengths = np.column_stack(
            [
                np.linalg.norm(vertices[waiting[:, (n + 1) % 3]] - vertices[waiting[:, n]], axis=1)
                for n in range(3)
            ]
        )
        long = lengths.max(axis=1) > _MAX_EDGE_M
        added += (count := int(long.sum()))
        if count == 0 or added > _MAX_TRIANGLES_ADDED:
            return vertices, np.concatenate([*done, waiting])
        done.append(waiting[~long])
        first, rows = lengths[long].argmax(axis=1), np.flatnonzero(long)
        a, b, c = (waiting[rows, (first + n) % 3] for n in range(3))
        middle = np.arange(len(vertices), len(vertices) + count, dtype=np.uint32)
        vertices = np.concatenate((vertices, (vertices[a] + vertices[b]) / 2))
        waiting = np.concatenate((np.column_stack((a, middle, c)), np.column_stack((middle, b, c))))


class Physics:
    """A scene and some bodies, each known by its entity."""

    def __init__(self, mesh: Mesh) -> None:
        self._world = rapier.PhysicsWorld(gravity=(0.0, -9.81, 0.0))
        self._world.set_num_threads(1)
        self._world.integration_parameters.dt = space.TICK_S
        self._bodies: dict[int, rapier.RigidBodyHandle] = {}
        self._ground = self._world.add_collider(rapier.Collider.new(mesh).friction(0.8))
        self._queries_stale = True

    def replace_mesh(self, mesh: Mesh) -> None:
        self._world.remove_collider(self._ground)
        self._ground = self._world.add_collider(rapier.Collider.new(mesh).friction(0.8))
        self._world.wake_up_all()
        self._queries_stale = True

    def add(self, entity: int, form: Form, position: Vec3, rotation: Quat) -> None:
        if form.body == "dynamic":
            # Damping stands in for rolling resistance, without which a ball never rests.
            damping = 0.2 if form.shape == "box" else 1.5
            body = rapier.RigidBody.dynamic().angular_damping(damping).ccd_enabled(True)
        else:
            body = rapier.RigidBody.fixed()
        body = body.position((position, rotation)).user_data(entity)
        halves = half_extents(form)
        collider = _collider(form.shape, halves).friction(0.8).restitution(0.2)
        collider = collider.user_data(round(2000 * max(halves)))  # its length in millimetres
        self._bodies[entity] = self._world.add_body(body, [collider])
        self._queries_stale = True

    def remove(self, entity: int) -> None:
        if (handle := self._bodies.pop(entity, None)) is not None:
            self._world.remove_body(handle)

    def set_fixed(self, entity: int, fixed: bool) -> None:
        kinds = rapier.RigidBodyType
        self._body(entity).body_type = kinds.FIXED if fixed else kinds.DYNAMIC

    def count_in(self, box: tuple[Vec3, Vec3], min_length_m: float, enough: int) -> int:
        """How many bodies of some length have bounds that reach into a box, up to `enough`."""
        if not self._bodies:
            return 0
        colliders, min_length_mm, count = self._world.colliders, 1000 * min_length_m, 0

        def note(handle: rapier.ColliderHandle) -> bool:
            nonlocal count
            count += colliders[handle].user_data >= min_length_mm  # the scene's is 0
            return count < enough

        self.queries().intersect_aabb_conservative(rapier.Aabb(*box), note)
        return count

    def velocity(self, entity: int) -> Vec3:
        return self._body(entity).linvel.to_tuple()

    def launch(self, entity: int, velocity: Vec3) -> None:
        body = self._body(entity)
        body.gravity_scale = 1.0
        body.linvel = rapier.Vec3(*velocity)
        body.wake_up()

    def carry(self, entity: int, velocity: Vec3) -> None:
        """Move a body as a hand would: weightless until `launch`, but still colliding."""
        body = self._body(entity)
        body.gravity_scale = 0.0
        body.linvel = rapier.Vec3(*velocity)
        body.angvel = body.angvel * 0.8
        body.wake_up()

    def step(self) -> Iterator[tuple[int, Vec3, Quat]]:
        """Advance one tick, and give the pose of every body that is awake."""
        self._world.step()
        self._queries_stale = False
        bodies = self._world.rigid_bodies
        awake = (bodies[handle] for handle in self._world.active_bodies())
        return (
            (body.user_data, body.translation.to_tuple(), body.rotation.to_tuple())
            for body in awake
            if body.is_dynamic
        )

    def cast_ray(self, origin: Vec3, direction: Vec3, reach_m: float) -> Hit | None:
        """`direction` is of unit length. From inside a card's shape, the distance is 0."""
        found = self.queries().cast_ray_and_get_normal(rapier.Ray(origin, direction), reach_m, True)
        if found is None:
            return None
        body = self._world.colliders[found[0]].parent
        entity = None if body is None else self._world.rigid_bodies[body].user_data
        return Hit(found[1].toi, found[1].normal.to_tuple(), entity)

    def pose_of(self, entity: int) -> tuple[Vec3, Quat] | None:
        """None if it is not here."""
        if entity not in self._bodies:
            return None
        body = self._body(entity)
        return body.translation.to_tuple(), body.rotation.to_tuple()

    def _body(self, entity: int) -> rapier.RigidBody:
        return self._world.rigid_bodies[self._bodies[entity]]

    def queries(self) -> rapier.QueryPipeline:
        if self._queries_stale:
            self._world.update_query_pipeline()
            self._queries_stale = False
        return self._world.query_pipeline


def half_extents(form: Form) -> Vec3:
    """Of the collider, before it is turned."""
    (low, high), (x, y, z) = _COLLIDER_SIZE_M, form.scale
    x, y, z = min(max(x, low), high), min(max(y, low), high), min(max(z, low), high)
    return x / 2, y if form.shape == "capsule" else y / 2, z / 2


def _collider(shape: str, halves: Vec3) -> rapier.ColliderBuilder:
    x, y, z = halves
    if shape == "capsule":
        y /= 2
    if shape == "box":
        return rapier.Collider.cuboid(x, y, z)
    if shape == "cylinder" and x == z:
        return rapier.Collider.cylinder(y, x)
    if x == y == z:
        return rapier.Collider.ball(x) if shape == "sphere" else rapier.Collider.capsule(y, x)
    # Rapier's round shapes cannot be stretched.
    try:
        return rapier.Collider.convex_hull((_outline(shape) * (x, y, z)).astype(np.float32))
    except rapier.MeshConversionError:  # so thin that a box is as good
        return rapier.Collider.cuboid(x, y, z)


@cache
def _outline(shape: str) -> np.ndarray:
    """Points on the shape, at a radius of 1."""
    if shape == "cylinder":
        rings = [(1.0, -1.0), (1.0, 1.0)]
    else:
        stretch = 1.0 if shape == "capsule" else 0.0
        latitudes = np.linspace(0, 1.4, 4)
        rings = [(np.cos(a), side * (np.sin(a) + stretch)) for a in latitudes for side in (-1, 1)]
    around = np.linspace(0, 2 * np.pi, 16, endpoint=False)
    return np.unique([(r * np.cos(a), y, r * np.sin(a)) for r, y in rings for a in around], axis=0)
