"""Rapier behind a thin interface. It accepts NaN and panics on bad indices: validate first."""

from typing import Any, NamedTuple, TypeAlias, cast

import numpy as np
import rapier3d as rapier
from numpy.typing import NDArray

from worldroom.worlds import space
from worldroom.worlds.colliders import PERSON, Body, Collider, triangle_mesh
from worldroom.worlds.scene import Scene
from worldroom.worlds.space import Placement, Quat, Vec3

Mesh: TypeAlias = rapier.SharedShape

_PACKED_POSE_WORDS = 9
_PACKED_POSE = [6, 7, 8, 2, 3, 4, 5]
"""An isometry's bytes are two words of header, the rotation, and the position."""
_NOT_FIXED = rapier.QueryFilter.exclude_fixed()
_DYNAMIC = rapier.QueryFilter.only_dynamic()
_NOT_PEOPLE = rapier.QueryFilter().exclude_sensors()
_CONTACTS = rapier.ActiveEvents.COLLISION_EVENTS
_STEPS_AFTER_CHANGE = 2
"""One carries a change out. The next brings a kinematic body's speed back to nothing."""
_NO_POSES = np.empty((0, len(_PACKED_POSE)))


class Hit(NamedTuple):
    distance: float
    normal: Vec3
    """On the side that the ray hit."""
    entity: int | None
    """None for the scene."""


def build_mesh(scene: Scene) -> Mesh:
    """The slow part of loading a scene. Any number of `Physics` can share the result."""
    return triangle_mesh(scene.vertices, scene.triangles)


class Physics:
    """A scene and some bodies, each known by its entity."""

    def __init__(self, mesh: Mesh) -> None:
        self._world = rapier.PhysicsWorld(gravity=(0.0, -9.81, 0.0))
        self._world.set_num_threads(1)
        self._world.integration_parameters.dt = space.TICK_S
        self._handles: dict[int, rapier.RigidBodyHandle] = {}
        self._dynamic: dict[rapier.RigidBodyHandle, tuple[int, rapier.RigidBody]] = {}
        """Rapier's bodies are live views, and keeping them saves a third of reading the poses."""
        self._meshes: dict[rapier.ColliderHandle, tuple[int, Collider]] = {}
        self._ground = self._world.add_collider(rapier.Collider.new(mesh).friction(0.8))
        self._queries_stale = True
        self._steps_owed = _STEPS_AFTER_CHANGE
        """Rapier's step costs something for each sleeping body, so a still world takes none."""
        self.feeling: set[int] = set()
        """The entities whose contacts are reported, from when they are next added."""
        self._contacts = rapier.ChannelEventCollector()
        self._world.event_handler = cast(Any, self._contacts)  # its stubs leave the collector out

    def replace_mesh(self, mesh: Mesh) -> None:
        self._world.remove_collider(self._ground)
        self._ground = self._world.add_collider(rapier.Collider.new(mesh).friction(0.8))
        self._world.wake_up_all()
        self._steps_owed = _STEPS_AFTER_CHANGE
        self._queries_stale = True

    def add(self, entity: int, body: Body, position: Vec3, rotation: Quat) -> None:
        if body.kind == "dynamic":
            # Damping stands in for rolling resistance, without which a ball never rests.
            damping = 1.5 if body.colliders[0].rolls else 0.2
            builder = rapier.RigidBody.dynamic().angular_damping(damping).ccd_enabled(True)
        elif body.kind == "kinematic":
            builder = rapier.RigidBody.kinematic_position_based()
        else:
            builder = rapier.RigidBody.fixed()
        colliders = [
            rapier.Collider.new(each.shape)
            .position(each.placement)
            .mass(body.mass_kg)  # a dynamic body has one collider, and the others need no mass
            .friction(0.8)
            .restitution(0.2)
            .active_events(_CONTACTS if entity in self.feeling else rapier.ActiveEvents.NONE)
            .user_data(round(2000 * max(each.halves)))  # its length in millimetres
            for each in body.colliders
        ]
        handle = self._insert(entity, builder.position((position, rotation)), colliders)
        if body.kind == "dynamic":
            self._dynamic[handle] = entity, self._world.rigid_bodies[handle]
        elif any(each.triangles for each in body.colliders):
            made = zip(self._world.rigid_bodies[handle].colliders, body.colliders, strict=True)
            self._meshes.update((key, (entity, each)) for key, each in made if each.triangles)

    def add_person(self, entity: int, feet: Vec3) -> None:
        """Nothing collides with a person, and only `movers_in` finds one."""
        capsule = rapier.Collider.new(PERSON.shape).position(PERSON.placement).sensor(True)
        builder = rapier.RigidBody.kinematic_position_based().translation(feet)
        self._insert(entity, builder, [capsule.collision_groups(rapier.InteractionGroups.none())])

    def remove(self, entity: int) -> None:
        if (handle := self._handles.pop(entity, None)) is not None:
            self._dynamic.pop(handle, None)
            for key in self._world.rigid_bodies[handle].colliders if self._meshes else ():
                self._meshes.pop(key, None)
            self._world.remove_body(handle)
            self._steps_owed = _STEPS_AFTER_CHANGE

    def set_fixed(self, entity: int, fixed: bool) -> None:
        body, kinds = self._to_change(entity), rapier.RigidBodyType
        body.body_type = kinds.FIXED if fixed else kinds.DYNAMIC
        if fixed:
            self._dynamic.pop(self._handles[entity], None)
        else:
            self._dynamic[self._handles[entity]] = entity, body

    def teleport(self, entity: int, placement: Placement) -> None:
        if entity in self._handles:
            self._to_change(entity).position = rapier.Isometry3(*placement)
            self._queries_stale = True

    def glide(self, entity: int, position: Vec3, rotation: Quat | None = None) -> None:
        """Moves a kinematic body during the next step, with whatever is on it or in its way."""
        if entity in self._handles:
            body = self._to_change(entity)
            # Setting the two apart takes Rapier a third of the time.
            body.set_next_kinematic_translation(position)
            if rotation is not None:
                body.set_next_kinematic_rotation(rotation)

    def glide_all(self, entities: list[int], poses: NDArray[np.float64]) -> None:
        """Each row of `poses` is a position and a rotation."""
        self._steps_owed, bodies = _STEPS_AFTER_CHANGE, self._world.rigid_bodies
        x, y, z, i, j, k, w = poses.T.tolist()
        placements = zip(x, y, z, strict=True), zip(i, j, k, w, strict=True)
        for entity, position, rotation in zip(entities, *placements, strict=True):
            if (handle := self._handles.get(entity)) is not None:
                body = bodies[handle]
                body.set_next_kinematic_translation(position)
                body.set_next_kinematic_rotation(rotation)

    def count_in(self, box: tuple[Vec3, Vec3], min_length_m: float, enough: int) -> int:
        """How many bodies of some length have bounds that reach into a box, up to `enough`."""
        if not self._handles:
            return 0
        colliders, min_length_mm, count = self._world.colliders, 1000 * min_length_m, 0

        def note(handle: rapier.ColliderHandle) -> bool:
            nonlocal count
            count += colliders[handle].user_data >= min_length_mm  # the scene's is 0
            return count < enough

        self.queries().intersect_aabb_conservative(rapier.Aabb(*box), note)
        return count

    def triangles_in(self, box: tuple[Vec3, Vec3], enough: int) -> int:
        """About how many of the bodies' triangles reach into a box, until there are `enough`."""
        count = 0

        def note(handle: rapier.ColliderHandle) -> bool:
            nonlocal count
            if (found := self._meshes.get(handle)) and (pose := self.pose_of(found[0])):
                count += found[1].triangles_in(box, pose)
            return count < enough

        if self._meshes:
            self.queries().intersect_aabb_conservative(rapier.Aabb(*box), note)
        return count

    def movers_in(self, collider: Collider, placement: Placement, enough: int) -> list[int]:
        """The people and the dynamic and kinematic bodies that it touches, up to `enough`."""
        return self._touched_by(collider, placement, enough, _NOT_FIXED)

    def loose_in(self, shape: Mesh, middle: Vec3, enough: int) -> list[int]:
        """The dynamic bodies that an upright shape touches, up to `enough`."""
        if not self._dynamic:
            return []
        return self._touching(shape, rapier.Isometry3(middle, space.UPRIGHT), enough, _DYNAMIC)

    def bodies_in(self, collider: Collider, placement: Placement, enough: int) -> list[int]:
        """The bodies of any kind that it touches, up to `enough`."""
        among = rapier.QueryFilter(exclude_collider=self._ground).exclude_sensors()
        return self._touched_by(collider, placement, enough, among)

    def take_contacts(self) -> list[tuple[int | None, int | None]]:
        """After each step: pairs that began to touch, of which one feels. None is the scene."""
        return [
            (self._entity_with(event.collider1), self._entity_with(event.collider2))
            for event in self._contacts.drain_collision_events()
            if event.started
        ]

    def velocity(self, entity: int) -> Vec3:
        return self._body(entity).linvel.to_tuple()

    def launch(self, entity: int, velocity: Vec3) -> None:
        body = self._to_change(entity)
        body.gravity_scale = 1.0
        body.linvel = rapier.Vec3(*velocity)
        body.wake_up()

    def carry(self, entity: int, velocity: Vec3, spin: Vec3 | None) -> None:
        """Move a body as a hand would: weightless until `launch`, but still colliding."""
        body = self._to_change(entity)
        body.gravity_scale = 0.0
        body.linvel = rapier.Vec3(*velocity)
        body.angvel = body.angvel * 0.8 if spin is None else rapier.Vec3(*spin)
        body.wake_up()

    def step(self) -> tuple[list[int], NDArray[np.float64]]:
        """Advances one tick. Gives the bodies that are awake, and a row of seven for each pose."""
        if not self._steps_owed:
            return [], _NO_POSES
        self._world.step()
        self._queries_stale = False
        awake = list(filter(None, map(self._dynamic.get, self._world.active_bodies())))
        self._steps_owed = _STEPS_AFTER_CHANGE if awake else self._steps_owed - 1
        # Rapier has no bulk read, and this costs a third of asking for each vector as a tuple.
        packed = b"".join([body.position.to_bytes() for _, body in awake])
        rows = np.frombuffer(packed, "<f4").reshape(-1, _PACKED_POSE_WORDS)
        return [entity for entity, _ in awake], rows[:, _PACKED_POSE].astype(np.float64)

    def cast_ray(
        self, origin: Vec3, direction: Vec3, reach_m: float, but: int | None = None
    ) -> Hit | None:
        """`direction` is of unit length. From inside a card's shape, the distance is 0. It passes
        through the entity `but`."""
        ray = rapier.Ray(origin, direction)
        among = _NOT_PEOPLE
        if but in self._handles:
            among = rapier.QueryFilter().exclude_sensors().exclude_rigid_body(self._handles[but])
        found = self.queries().cast_ray_and_get_normal(ray, reach_m, True, among)
        if found is None:
            return None
        return Hit(found[1].toi, found[1].normal.to_tuple(), self._entity_with(found[0]))

    def pose_of(self, entity: int) -> Placement | None:
        """None if it is not here."""
        if entity not in self._handles:
            return None
        body = self._body(entity)
        return body.translation.to_tuple(), body.rotation.to_tuple()

    def queries(self) -> rapier.QueryPipeline:
        if self._queries_stale:
            self._world.update_query_pipeline()
            self._queries_stale = False
        return self._world.query_pipeline

    def _touched_by(
        self, collider: Collider, placement: Placement, enough: int, among: rapier.QueryFilter
    ) -> list[int]:
        pose = rapier.Isometry3(*space.within(placement, collider.placement))
        return self._touching(collider.shape, pose, enough, among)

    def _touching(
        self, shape: Mesh, pose: rapier.Isometry3, enough: int, among: rapier.QueryFilter
    ) -> list[int]:
        found: list[int] = []

        def note(handle: rapier.ColliderHandle) -> bool:
            if (entity := self._entity_with(handle)) is not None:
                found.append(entity)
            return len(found) < enough

        if enough > 0:
            self.queries().intersect_shape(pose, shape, note, among)
        return found

    def _insert(
        self, entity: int, builder: rapier.RigidBodyBuilder, colliders: list[rapier.ColliderBuilder]
    ) -> rapier.RigidBodyHandle:
        handle = self._handles[entity] = self._world.add_body(
            builder.user_data(entity), [*colliders]
        )
        self._queries_stale = True
        self._steps_owed = _STEPS_AFTER_CHANGE
        return handle

    def _to_change(self, entity: int) -> rapier.RigidBody:
        self._steps_owed = _STEPS_AFTER_CHANGE
        return self._body(entity)

    def _body(self, entity: int) -> rapier.RigidBody:
        return self._world.rigid_bodies[self._handles[entity]]

    def _entity_with(self, collider: rapier.ColliderHandle) -> int | None:
        body = self._world.colliders[collider].parent
        return None if body is None else self._world.rigid_bodies[body].user_data
