"""Kinematic bodies: they go where they are told, and take along what is on them."""

import math
from collections import OrderedDict
from dataclasses import dataclass
from itertools import chain, islice, zip_longest

import numpy as np

from worldroom.worlds import space
from worldroom.worlds.entities import Entities
from worldroom.worlds.groups import LiveCard
from worldroom.worlds.holdings import payer_of
from worldroom.worlds.physics import Physics
from worldroom.worlds.scene import Route, SceneBody
from worldroom.worlds.space import TICK_S, Placement, Vec3
from worldroom.worlds.swings import Swings

MAX_MOVERS = 256
"""Past this their owners get equal shares, and the rest stand still until there is room."""
MAX_GLIDE_M = 4.0
"""An edit that moves a body farther puts it there at once."""
_GLIDE_MPS = 4.0
_MIN_GLIDE_TICKS = 15
"""Longer than the gaps in a stream of edits, which so make one smooth move."""
_JUMP_M = 1.0
"""A longer move in one tick, as where an animation starts over, would fling what it meets."""
_CLOCK_JUMP_S = 1.0
_CLOCK_PULL = 0.02


@dataclass(slots=True, eq=False)
class _Mover:
    card: LiveCard
    body: SceneBody | None
    glide_ticks: int
    started: bool
    """It is on its course already."""

    @property
    def payer(self) -> str:
        return payer_of(self.card.owner)

    @property
    def swings(self) -> bool:
        return self.body is None and self.card.form.motion is not None

    @property
    def endless(self) -> bool:
        body = self.body
        return bool(self.card.form.motion or (body and (body.route or any(body.spin))))


class Movers:
    """Endless motions follow the time of day, so a new host goes on where the last one was."""

    def __init__(self, physics: Physics, entities: Entities) -> None:
        self._physics = physics
        self._entities = entities
        self._movers: dict[int, _Mover] = {}
        self._by_owner: dict[str, OrderedDict[int, _Mover]] = {}
        """Gliding ones first, so that none is left half-way behind those that never stop."""
        self._time_s = 0.0
        self._swinging: list[_Mover] = []
        self._swings = Swings([])
        self._is_steady = False
        self._others: list[_Mover] | None = None
        """The rest of those that are due. None once any has come or gone."""

    def __bool__(self) -> bool:
        return bool(self._movers)

    def add(self, card: LiveCard, body: SceneBody | None) -> None:
        """For a card that stands where its spec says."""
        if (mover := _Mover(card, body, 0, False)).endless:
            self._put(mover)

    def redirect(
        self, card: LiveCard, body: SceneBody | None, distance_m: float, within_ticks: int | None
    ) -> None:
        """Sends it to where its spec now says, at its own pace unless told."""
        mover = self._movers.get(card.entity)
        self.remove(card.entity)
        if distance_m > MAX_GLIDE_M or not self._has_room_for(card):
            self._physics.teleport(card.entity, card.frame.placement)
            self._entities.move(card.entity, *card.frame.placement)
            self.add(card, body)
            return
        ticks = max(_MIN_GLIDE_TICKS, math.ceil(distance_m / _GLIDE_MPS / TICK_S))
        ticks = within_ticks or max(ticks, mover.glide_ticks if mover else 0)
        self._put(_Mover(card, body, ticks, True))

    def remove(self, entity: int) -> None:
        if (mover := self._movers.pop(entity, None)) is not None:
            self._others = None
            del self._by_owner[mover.payer][entity]
            if not self._by_owner[mover.payer]:
                del self._by_owner[mover.payer]

    def step(self, wall_s: float | None) -> None:
        # Ticks come unevenly, and following the clock exactly would shake what is carried.
        self._time_s += TICK_S
        if wall_s is not None:
            behind_s = wall_s - self._time_s
            self._time_s += behind_s if abs(behind_s) > _CLOCK_JUMP_S else behind_s * _CLOCK_PULL
        if self._others is None:
            self._others = self._sort_out()
        for mover in self._others:
            self._move(mover, self._course(mover))
        if self._swinging:
            self._swing()

    def _sort_out(self) -> list[_Mover]:
        due = self._due()
        swinging = [mover for mover in due if mover.swings]
        if swinging != self._swinging:  # a card that changes gets a new mover
            self._swinging, self._swings = swinging, Swings([mover.card for mover in swinging])
            self._is_steady = False
        return [mover for mover in due if not mover.swings]

    def _swing(self) -> None:
        """Those that are on their course move together."""
        swinging, entities, poses = (
            self._swinging,
            self._swings.entities,
            self._swings.at(self._time_s),
        )
        leap = poses[:, :3] - self._entities.position.take(entities, 0)
        steady = np.einsum("ij,ij->i", leap, leap) <= _JUMP_M**2
        if not self._is_steady:
            steady &= [each.started and not each.glide_ticks for each in swinging]
        self._is_steady = bool(steady.all())
        if not self._is_steady:
            for index in np.flatnonzero(~steady).tolist():
                x, y, z, *rotation = poses[index].tolist()
                self._move(swinging[index], ((x, y, z), tuple(rotation)))
            entities, poses = entities[steady], poses[steady]
        self._physics.glide_all(entities.tolist(), poses)
        self._entities.move_all(entities, poses)

    def _move(self, mover: _Mover, there: Placement) -> None:
        entity = mover.card.entity
        here = self._entities.pose(entity)
        if mover.glide_ticks:
            there = space.between(here, there, 1 / mover.glide_ticks)
            mover.glide_ticks -= 1
        if mover.started and math.dist(here[0], there[0]) <= _JUMP_M:
            self._physics.glide(entity, *there)
        else:
            self._physics.teleport(entity, there)
        mover.started = True
        self._entities.move(entity, *there)
        if not (mover.glide_ticks or mover.endless):
            self.remove(entity)

    def _put(self, mover: _Mover) -> None:
        entity, theirs = mover.card.entity, self._by_owner.setdefault(mover.payer, OrderedDict())
        self._movers[entity] = theirs[entity] = mover
        self._others = None
        theirs.move_to_end(entity, last=not mover.glide_ticks)

    def _has_room_for(self, card: LiveCard) -> bool:
        if len(self._movers) < MAX_MOVERS:
            return True
        theirs = self._by_owner.get(payer_of(card.owner), ())
        return len(theirs) < MAX_MOVERS // (len(self._by_owner) + (not theirs))

    def _due(self) -> list[_Mover]:
        if len(self._movers) <= MAX_MOVERS:
            return list(self._movers.values())
        in_turn = zip_longest(*(theirs.values() for theirs in self._by_owner.values()))
        return list(islice(filter(None, chain.from_iterable(in_turn)), MAX_MOVERS))

    def _course(self, mover: _Mover) -> Placement:
        card, body, time_s = mover.card, mover.body, self._time_s
        position, rotation = card.frame.placement
        if body is not None and body.route is not None:
            return _along(body.route, time_s)
        if body is not None:
            return position, space.after(_spun(body.spin, time_s), rotation)
        return space.clamped(position, -space.BOUND_M, space.BOUND_M), rotation


def _spun(spin: Vec3, time_s: float) -> space.Quat:
    return space.from_turn(space.scaled(spin, time_s))


def _along(route: Route, time_s: float) -> Placement:
    last = len(route.positions) - 1
    place = time_s % route.seconds / route.seconds * last
    index = min(int(place), last - 1)
    start, end = (
        (tuple(route.positions[n].tolist()), tuple(route.rotations[n].tolist()))
        for n in (index, index + 1)
    )
    position, rotation = space.between(start, end, place - index)
    return space.clamped(position, -space.BOUND_M, space.BOUND_M), rotation
