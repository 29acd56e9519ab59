"""Which bodies Rapier is given, so that cards within anyone's quota cannot stall a tick.

A tick costs a little for each pair of bodies that overlap, and for each triangle
that a moving body covers. Four rules bound those, by counting and with no clock:

- A dynamic body with more than MAX_OVERLAPS others in its place *waits*: it hangs where it is,
  touching nothing, until there is room.
- So does one that would take its owner's moving bodies past MAX_TRIANGLES of cards' models.
- Large dynamic bodies take *turns* to move, and are solid but fixed between turns.
- A dynamic body longer than MAX_MOVING_M is always fixed.
"""

import math
from collections import Counter, OrderedDict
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
MAX_TRIANGLES = 8000
"""In the bounding boxes of one owner's moving bodies. Each costs about a microsecond a tick."""
_HULL_FACTOR = 4
_HULL_IN_A_CROWD = 600
"""As triangles, for the tick in which it is let in among more than a few others."""
_FEW = 2
MAX_MOVING_M = 10.0
LARGE_M = 2.0
LARGE_BUDGET_M2 = 200.0
"""The sum of the squared lengths of the large bodies that move at once."""
TURN_TICKS = 5 * space.TICK_HZ
"""So that a body which never comes to rest does not keep others fixed."""
_RETRIES_PER_TICK = 8
_INSPECTIONS_PER_TICK = 8
_NOTABLE_TRIANGLES = 100
assert MAX_MOVING_M**2 <= LARGE_BUDGET_M2


@dataclass(slots=True)
class _Dynamic:
    body: Body
    length_m: float
    owner: str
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
        self._triangles: dict[int, int] = {}
        """For the bodies that covered any when they were last looked at."""

    def add(self, entity: int, body: Body, position: Vec3, rotation: Quat, owner: str) -> None:
        if body.kind == "dynamic":
            if (length_m := 2 * max(body.colliders[0].halves)) <= MAX_MOVING_M:
                self._dynamic[entity] = _Dynamic(body, length_m, owner)
                self._new[entity] = None
                return
            body = replace(body, kind="static")
        self._physics.add(entity, body, position, rotation)

    def remove(self, entity: int) -> None:
        self._physics.remove(entity)
        if self._dynamic.pop(entity, None):
            self._large.discard(entity)
            self._triangles.pop(entity, None)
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
        spent = self._keep_to_budgets(awake)
        if admitting:
            self._admit(spent)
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
                continue
            before = self._triangles.pop(entity, 0)
            if triangles := self._triangles_in(entity, box, MAX_TRIANGLES):
                self._triangles[entity] = triangles
            if triangles < before + _NOTABLE_TRIANGLES:
                left -= 1
        for entity in crowded:
            self._make_wait(entity)

    def _keep_to_budgets(self, awake: set[int]) -> Counter[str]:
        """Returns what each owner has spent. A body that rests costs nothing."""
        spent: Counter[str] = Counter()
        for entity, triangles in list(self._triangles.items()):
            if entity in awake or entity in self._between_turns:
                owner = self._dynamic[entity].owner
                if spent[owner] + triangles > MAX_TRIANGLES:
                    self._make_wait(entity)
                else:
                    spent[owner] += triangles
        return spent

    def _make_wait(self, entity: int) -> None:
        self._physics.remove(entity)
        self._large.discard(entity)
        for group in (self._between_turns, self._turn_ticks_left, self._triangles):
            group.pop(entity, None)
        self._dynamic[entity].velocity = space.ORIGIN
        self.waiting[entity] = None

    def _is_hull(self, entity: int) -> bool:
        return self._dynamic[entity].body.colliders[0].is_hull

    def _triangles_in(self, entity: int, box: Box, spare: int) -> int:
        factor = _HULL_FACTOR if self._is_hull(entity) else 1
        return factor * self._physics.triangles_in(box, spare // factor + 1)

    def _arrives(self, entity: int, box: Box, arrivals: Arrivals, spent: Counter[str]) -> bool:
        body, overlaps = self._dynamic[entity], self._overlaps(entity, box)
        room = self._tolerance(entity) - overlaps
        if room < 0 or not self._affords(entity, box, spent):
            return False
        if self._is_hull(entity):
            if overlaps <= _FEW and arrivals.admit(box, body.length_m, _FEW - overlaps):
                return True
            if spent[body.owner] >= MAX_TRIANGLES:
                return False
            spent[body.owner] += _HULL_IN_A_CROWD
        return arrivals.admit(box, body.length_m, room)

    def _entering_order(self, entity: int) -> tuple[float, float]:
        """Hulls may be let in over several ticks, so a stack of them starts from the bottom."""
        height_m = self._entities.pose(entity)[0][1] if self._is_hull(entity) else 0
        return -self._dynamic[entity].length_m, height_m

    def _affords(self, entity: int, box: Box, spent: Counter[str]) -> bool:
        """Counting takes time as well, so a body that is refused spends too."""
        owner = self._dynamic[entity].owner
        spare = max(0, MAX_TRIANGLES - spent[owner])
        triangles = self._triangles_in(entity, box, spare)
        spent[owner] += triangles
        if 0 < triangles <= spare:
            self._triangles[entity] = triangles
        return triangles <= spare

    def _admit(self, spent: Counter[str]) -> None:
        candidates = [*islice(self.waiting, _RETRIES_PER_TICK), *self._new]
        self._new = {}
        candidates.sort(key=self._entering_order)
        arrivals, admitted = Arrivals(), []
        for entity in candidates:
            self.waiting.pop(entity, None)
            pose = self._entities.pose(entity)
            if self._arrives(entity, self._box(entity, *pose), arrivals, spent):
                admitted.append((entity, pose))
            else:
                self._triangles.pop(entity, None)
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
