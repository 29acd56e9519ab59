"""Picking a card up, putting it down and throwing it."""

import asyncio
import math
from collections.abc import Callable

from worldroom.client.base_visit import BaseVisit
from worldroom.client.view import View
from worldroom.replication import messages
from worldroom.replication.hand import arm_m, bulk_of
from worldroom.replication.replica import SeenCard
from worldroom.worlds import space
from worldroom.worlds.bulk import Bulk, ahead, yaw_towards
from worldroom.worlds.errors import Refused, WorldroomError
from worldroom.worlds.simulation import MAX_THROW_MPS
from worldroom.worlds.space import Vec3
from worldroom.worlds.walking.approach import Aim, Approach

_GRAVITY_MPS2 = 9.81
_THROW_MPS = 9.0
_LIFT_MPS = 2.0
_PATIENCE_S = 3.0
"""For the card to get where the hand is."""
_LOOK_EVERY_S = 0.05
_LEEWAY_M = 0.05
_STRETCHES_M = (2.2, 3.2)
"""To the middle of a wide table."""


class Carrying:
    """For one call. Each step looks again, since the card can be taken away at any time."""

    def __init__(self, visit: BaseVisit, view: View) -> None:
        self._visit = visit
        self._view = view
        self._follower = visit.peer.follower
        self._hand = self._follower.hand
        assert self._follower.avatar is not None
        self._walker = self._follower.avatar.walker

    def check_free_for(self, card_id: str) -> None:
        held = self._hand.held(self._view.replica)
        if held is not None and held.state.id != card_id:
            raise Refused(f"You are carrying card {held.state.id}. Put it down first.")
        card = self._view.replica.cards.get(card_id)
        if card is None:
            raise Refused(f"There is no card {card_id} in view. Give a key of world.cards.")
        if card.form.body != "dynamic":
            raise Refused('Only a card with "body": "dynamic" can be carried.')

    async def take(self, card_id: str) -> None:
        await self._visit.command(messages.Grab(0, card_id))
        if (card := self._view.replica.cards.get(card_id)) is None or card.state.holder is None:
            raise WorldroomError(f"Card {card_id} was taken out of your hand. Try again.")
        self._hand.take(self._view.replica, card, self._walker.position)

    async def put_down(self, place: Vec3 | None) -> None:
        """`place` is where its underside is to be."""
        if place is not None:
            bulk = self._bulk()
            above = Bulk(space.add(place, (0.0, bulk.half_height_m + _LEEWAY_M, 0.0)))
            aim = Aim("that place", above, (arm_m(bulk), arm_m(bulk) + 0.4, *_STRETCHES_M))
            await self._visit.walks.approach(Approach(lambda: aim, sprint=False))
            await self._turn_to(place)
            try:
                await self._lower_onto(place)
            except BaseException:
                self._hand.place = None
                raise
        await self._release(space.ORIGIN)

    async def throw(self, target: Vec3 | None) -> None:
        if target is not None:
            _arc(self._bulk().centre, target)
            await self._turn_to(target)
            await self._release(_arc(self._bulk().centre, target))
        else:
            await self._turn_to(None)
            east, _, south = ahead(self._walker.yaw, _THROW_MPS)
            await self._release((east, _LIFT_MPS, south))

    async def _lower_onto(self, place: Vec3) -> None:
        bulk = self._bulk()
        x, y, z = space.add(place, (0.0, bulk.half_height_m + _LEEWAY_M, 0.0))
        over = max(y + 2 * _LEEWAY_M, bulk.centre[1])
        await self._move_to((bulk.centre[0], over, bulk.centre[2]))
        if not await self._move_to((x, over, z)):
            raise WorldroomError("Something is in the way of that place. Choose another.")
        await self._move_to((x, y, z))  # if something is under it, it is left on that

    async def _move_to(self, place: Vec3) -> bool:
        self._hand.place = place
        return await self._until(lambda: math.dist(self._bulk().centre, place) < _LEEWAY_M)

    async def _turn_to(self, point: Vec3 | None) -> None:
        """Returns once the card has come round too."""
        walker = self._walker
        if point is not None:
            walker.yaw = yaw_towards(walker.position, point)

        def is_round() -> bool:
            bulk = self._bulk()
            east, _, south = space.add(walker.position, ahead(walker.yaw, arm_m(bulk)))
            is_there = math.dist((east, south), bulk.centre[::2]) < 2 * _LEEWAY_M
            return self._hand.is_in_front(walker.yaw) and (is_there or walker.under_way)

        await self._until(is_round)

    async def _until(self, condition: Callable[[], bool]) -> bool:
        for _ in range(round(_PATIENCE_S / _LOOK_EVERY_S)):
            if condition():
                return True
            await asyncio.sleep(_LOOK_EVERY_S)
            self._visit.check_present()
        return False

    async def _release(self, velocity: Vec3) -> None:
        state = self._held().state
        await self._visit.command(messages.Release(0, state.id, state.lease, velocity))

    def _bulk(self) -> Bulk:
        return bulk_of(self._view.replica, self._held())

    def _held(self) -> SeenCard:
        if (card := self._hand.held(self._view.replica)) is None:
            raise Refused("You are not carrying anything. Pick something up with carry.")
        return card


def _arc(start: Vec3, target: Vec3) -> Vec3:
    """The velocity that gets it there: flat from near by, and up to 45 degrees from afar."""
    gap = space.subtract(target, start)
    length_m = math.hypot(*gap)
    flight_s = max(0.2, min(length_m / _THROW_MPS, math.sqrt(2 * length_m / _GRAVITY_MPS2)))
    lift = (0.0, _GRAVITY_MPS2 * flight_s / 2, 0.0)
    velocity = space.add(space.scaled(gap, 1 / flight_s), lift)
    if math.hypot(*velocity) > MAX_THROW_MPS:
        raise Refused("That is too far to throw. Go nearer.")
    return velocity
