"""Which bodies Rapier is given, so that cards within anyone's quota cannot stall a tick.

A tick costs a little for each pair of bodies that overlap, and for each triangle of the scene
that a moving body covers. Three rules bound those, by counting and with no clock:

- A dynamic body with more than MAX_OVERLAPS others in its place *waits*: it hangs where it is,
  touching nothing, until there is room.
- Large dynamic bodies take *turns* to move, and are solid but fixed between turns.
- A dynamic body longer than MAX_MOVING_M is always fixed.
"""

import math
from collections import OrderedDict
from dataclasses import dataclass, replace
from itertools import islice

from worldroom.worlds import space
from worldroom.worlds.colliders import Body
from worldroom.worlds.crowds import Arrivals, Box, box_around
from worldroom.worlds.entities import Entities
from worldroom.worlds.physics import Physics
from worldroom.worlds.space import Quat, Vec3

MAX_OVERLAPS = 32
"""By bounding boxes. A cube inside a neat stack touches 26 others."""
_COUNTED_LENGTH = 0.9
"""Bodies shorter than this part of its length do not crowd one, as cups do not crowd a table."""
_PIECES_PER_BODY = 4
MAX_MOVING_M = 10.0
LARGE_M = 2.0
LARGE_BUDGET_M2 = 200.0
"""The sum of the squared lengths of the large bodies that move at once."""
TURN_TICKS = 5 * space.TICK_HZ
"""So that a body which never comes to rest does not keep others fixed."""
_RETRIES_PER_TICK = 8
_INSPECTIONS_PER_TICK = 8
assert MAX_MOVING_M**2 <= LARGE_BUDGET_M2


@dataclass(slots=True)
class _Dynamic:
    body: Body
    length_m: float
    velocity: Vec3 = space.ORIGIN
    """With which it goes on, while it waits or is between turns."""


class Bodies:
    def __init__(self, physics: Physics, entities: Entities) -> None:
        self.waiting: OrderedDict[int, None] = OrderedDict()
        self._physics = physics
        self._entities = entities
        self._dynamic: dict[int, _Dynamic] = {}
        self._new: dict[int, None] = {}
        """Put since the last tick. They are judged together, since order matters."""
        self._large: set[int] = set()
        self._between_turns: OrderedDict[int, None] = OrderedDict()
        self._turn_ticks_left: dict[int, int] = {}
        self._uninspected: list[int] = []

    def add(self, entity: int, body: Body, position: Vec3, rotation: Quat) -> None:
        if body.kind == "dynamic":
            if (length_m := 2 * max(body.colliders[0].halves)) <= MAX_MOVING_M:
                self._dynamic[entity] = _Dynamic(body, length_m)
                self._new[entity] = None
                return
            body = replace(body, kind="static")
        self._physics.add(entity, body, position, rotation)

    def remove(self, entity: int) -> None:
        self._physics.remove(entity)
        if self._dynamic.pop(entity, None):
            self._large.discard(entity)
            for group in (self._new, self.waiting, self._between_turns, self._turn_ticks_left):
                group.pop(entity, None)

    def velocity(self, entity: int) -> Vec3:
        if self._is_free(entity):
            return self._physics.velocity(entity)
        return body.velocity if (body := self._dynamic.get(entity)) else space.ORIGIN

    def launch(self, entity: int, velocity: Vec3) -> None:
        if self._is_free(entity):
            self._physics.launch(entity, velocity)
        elif body := self._dynamic.get(entity):
            body.velocity = velocity

    def carry(self, entity: int, velocity: Vec3, spin: Vec3 | None) -> None:
        if self._is_free(entity):
            self._physics.carry(entity, velocity, spin)
        elif entity in self.waiting or entity in self._new:  # a hand can pull it out of the crowd
            position, rotation = self._entities.pose(entity)
            position = space.add(position, space.scaled(velocity, space.TICK_S))
            if space.in_bounds(position):
                self._entities.move(entity, position, rotation)
            self.waiting.pop(entity, None)
            self._new[entity] = None
        elif entity in self._between_turns:
            self._between_turns.move_to_end(entity, last=False)

    def prepare_tick(self, awake: set[int], admitting: bool) -> None:
        """`awake` are those that moved in the last tick. Unless `admitting`, new bodies hang."""
        self._inspect(awake)
        if admitting:
            self._admit()
        if self._large:
            self._take_turns(awake)

    def _is_free(self, entity: int) -> bool:
        return entity in self._dynamic and not (
            entity in self._new or entity in self.waiting or entity in self._between_turns
        )

    def _box(self, entity: int, position: Vec3, rotation: Quat) -> Box:
        collider = self._dynamic[entity].body.colliders[0]
        placement = position, rotation
        if collider.placement != space.UNMOVED:
            placement = space.within(placement, collider.placement)
        return box_around(collider.halves, collider.is_round, *placement)

    def _tolerance(self, entity: int) -> int:
        """Two compounds that overlap cost the product of their pieces."""
        pieces = self._dynamic[entity].body.colliders[0].pieces
        return MAX_OVERLAPS // math.ceil(pieces / _PIECES_PER_BODY)

    def _overlaps(self, entity: int, box: Box) -> int:
        """Counts the body itself, if Rapier has it."""
        min_length_m = _COUNTED_LENGTH * self._dynamic[entity].length_m
        return self._physics.count_in(box, min_length_m, MAX_OVERLAPS + 2)

    def _inspect(self, awake: set[int]) -> None:
        """A crowd can also form around a body. Looking goes on for as long as it finds any."""
        if not self._uninspected:
            self._uninspected = sorted(awake)
        left, crowded = _INSPECTIONS_PER_TICK, []
        while left and self._uninspected:
            entity = self._uninspected.pop()
            if entity not in awake or not self._is_free(entity):
                continue
            box = self._box(entity, *self._entities.pose(entity))
            if self._overlaps(entity, box) > self._tolerance(entity) + 1:
                crowded.append(entity)
            else:
                left -= 1
        for entity in crowded:
            self._physics.remove(entity)
            self._large.discard(entity)
            self._turn_ticks_left.pop(entity, None)
            self._dynamic[entity].velocity = space.ORIGIN
            self.waiting[entity] = None

    def _admit(self) -> None:
        candidates = [*islice(self.waiting, _RETRIES_PER_TICK), *self._new]
        self._new = {}
        candidates.sort(key=lambda entity: -self._dynamic[entity].length_m)
        arrivals, admitted = Arrivals(), []
        for entity in candidates:
            self.waiting.pop(entity, None)
            pose = self._entities.pose(entity)
            box = self._box(entity, *pose)
            room = self._tolerance(entity) - self._overlaps(entity, box)
            if room >= 0 and arrivals.admit(box, self._dynamic[entity].length_m, room):
                admitted.append((entity, pose))
            else:
                self.waiting[entity] = None
        # Only now, since the first query after any addition has Rapier look at every collider.
        for entity, pose in admitted:
            body = self._dynamic[entity]
            self._physics.add(entity, body.body, *pose)
            if body.length_m > LARGE_M:
                self._large.add(entity)
                self._physics.set_fixed(entity, True)
                self._between_turns[entity] = None
            elif body.velocity != space.ORIGIN:
                self._physics.launch(entity, body.velocity)

    def _take_turns(self, awake: set[int]) -> None:
        turns = {e: left - 1 for e, left in self._turn_ticks_left.items() if e in awake}
        for entity in sorted(awake & self._large):
            turns.setdefault(entity, TURN_TICKS)  # something woke it
        self._turn_ticks_left, spare_m2 = {}, LARGE_BUDGET_M2
        others_wait = bool(self._between_turns)
        for entity, left in turns.items():
            body = self._dynamic[entity]
            if body.length_m**2 <= spare_m2 and (left > 0 or not others_wait):
                self._turn_ticks_left[entity] = left
                spare_m2 -= body.length_m**2
            else:
                body.velocity = self._physics.velocity(entity)
                self._physics.set_fixed(entity, True)
                self._between_turns[entity] = None
        while self._between_turns:
            entity = next(iter(self._between_turns))
            body = self._dynamic[entity]
            if (spare_m2 := spare_m2 - body.length_m**2) < 0:
                break
            del self._between_turns[entity]
            self._turn_ticks_left[entity] = TURN_TICKS
            self._physics.set_fixed(entity, False)
            self._physics.launch(entity, body.velocity)
