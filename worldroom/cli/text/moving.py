"""Walking, turning and sitting by words. A walk goes on while other commands are typed."""

import asyncio
import contextlib
import math
import re
import time
from collections.abc import Coroutine
from typing import Any

from worldroom.cli.text import wording
from worldroom.cli.text.surroundings import Sight, Surroundings, Tell
from worldroom.client.stay import Stay
from worldroom.client.targets import TALKING_M
from worldroom.client.world import World
from worldroom.worlds import space
from worldroom.worlds.bulk import Bulk, ahead, yaw_towards
from worldroom.worlds.errors import Refused, WorldroomError
from worldroom.worlds.sightings import RayHit
from worldroom.worlds.space import Vec3
from worldroom.worlds.walking.approach import Aim, Approach

MAX_STEP_M = 50.0
_WAIST: Vec3 = (0.0, 1.0, 0.0)
_CLEARANCE_M = 0.5
_HOST_WAIT_S = 2.0
_SIDES = {"forward": 0, "ahead": 0, "left": 90, "back": 180, "around": 180, "right": -90}
_COMPASS = {wording.compass(math.radians(angle)): angle for angle in range(0, 360, 45)}
_SIDE_AND_AMOUNT = re.compile(
    r"([a-z]*) ?([0-9]{1,3}(?:[.,][0-9]{1,3})?)? ?(?:degrees|o.?clock|m|metres?|meters?)?"
)


class Moving:
    def __init__(
        self, stay: Stay, world: World, around: Surroundings, tell: Tell, tasks: asyncio.TaskGroup
    ) -> None:
        self._stay = stay
        self._world = world
        self._around = around
        self._tell = tell
        self._tasks = tasks
        self._walk: asyncio.Task[None] | None = None
        self._stopped_at = -math.inf

    @property
    def walked_at(self) -> float:
        """When a walk that was typed was last under way."""
        return time.monotonic() if self._walk and not self._walk.done() else self._stopped_at

    async def go(self, words: str) -> None:
        sight = self.find(words.removeprefix("to "))
        await self.set_out(self._approach(sight))
        self._tell(f"Walking to {sight.name}.")

    async def follow(self, words: str) -> None:
        sight = self.find(words, self._around.people(), "who")

        async def keep_up() -> None:
            await self._world.me.follow(sight.id)
            self._tell(f"{sight.name} has left, so you have stopped following.")

        await self.set_out(keep_up())
        self._tell(f"Following {sight.name}. Type stop to end that.")

    async def stand(self, _: str) -> None:
        await self._get_up()
        self._tell("You are standing.")

    async def step(self, words: str) -> None:
        hint = f"Type step, then forward, back, left or right, then metres up to {MAX_STEP_M:g}."
        side, length_m = _side_and_amount(words, hint)
        if length_m is not None and not 0 < length_m <= MAX_STEP_M:
            raise Refused(hint)
        await self.set_out(self._step(_SIDES[side or "forward"], length_m or 1.0))

    async def turn(self, words: str) -> None:
        hint = "Type turn, then left or right and degrees, or around, or an hour, or north."
        await self.halt()
        await self._get_up()
        if (point := words.lower().replace(" ", "-")) in _COMPASS:
            self._face(math.radians(_COMPASS[point]))
        else:
            side, amount = _side_and_amount(words, hint)
            if side in ("left", "right") and amount is not None:
                degrees = math.copysign(amount, _SIDES[side])
            elif side and amount is None:
                degrees = _SIDES[side]
            elif not side and amount is not None and amount <= 12:
                degrees = -30 * amount
            else:
                raise Refused(hint)
            self._face(self._around.walker.yaw + math.radians(degrees))
        self._tell(f"Facing {wording.compass(self._around.walker.yaw)}.")

    async def face(self, words: str) -> None:
        sight = self.find(words)
        await self.halt()
        await self._get_up()
        self._face_and_tell("Facing", sight)

    async def stop(self, _: str) -> None:
        self._tell("Stopped." if await self.halt() else "You are not walking.")

    async def wait(self, _: str = "") -> None:
        if self._walk is not None:
            await asyncio.wait([self._walk])

    async def halt(self) -> bool:
        was_walking = self._walk is not None and self._walk.cancel()
        await self.wait()
        return was_walking

    def find(self, words: str, among: list[Sight] | None = None, lister: str = "look") -> Sight:
        """One that is in view."""
        among = self._around.everything() if among is None else among
        sight = self._around.find(words, among, lister)
        if sight.position is None:
            raise Refused(f"{sight.name} is too far away to find. Ask where they are, with say.")
        return sight

    async def set_out(self, walk: Coroutine[Any, Any, None]) -> None:
        async def report_failure() -> None:
            try:
                await walk
            except WorldroomError as error:
                self._tell(str(error))
            finally:
                self._stopped_at = time.monotonic()

        await self.halt()
        self._walk = self._tasks.create_task(report_failure())
        self._walk.add_done_callback(lambda _: walk.close())  # it may never have started

    async def walk_up_to(self, sight: Sight) -> None:
        assert sight.position is not None
        try:
            if sight.has_id:
                await self._world.me.walk_to(sight.id)
            else:
                aim = Aim(sight.name, Bulk(space.add(sight.position, _WAIST)), (TALKING_M, 0.0))
                await self._stay.visit.walks.approach(Approach(lambda: aim, sprint=False))
        except WorldroomError:
            self._now(sight)
            raise Refused(f"No way to {sight.name} was found. Try from somewhere nearer.") from None

    async def _approach(self, sight: Sight) -> None:
        await self.walk_up_to(sight)
        self._face_and_tell("Arrived at", self._now(sight))

    def _now(self, sight: Sight) -> Sight:
        if (now := self._around.now(sight)) is None or now.position is None:
            raise Refused(f"{sight.name} is gone.")
        return now

    async def _step(self, degrees: float, length_m: float) -> None:
        """Stops short of a wall, where a walk would go round it. The facing stays."""
        me = self._world.me
        await self._get_up()
        start, yaw = me.position, self._around.walker.yaw
        way = yaw + math.radians(degrees)
        hit = await self._obstacle(start, space.add(start, ahead(way, length_m + _CLEARANCE_M)))
        blocked = hit is not None and hit.normal[1] < 0.5
        if hit is not None and blocked:
            length_m = hit.distance - _CLEARANCE_M
        if length_m < 0.1 and blocked:
            raise Refused("Something is in the way.")
        try:
            await me.walk_to(space.add(start, ahead(way, length_m)))
        except WorldroomError:
            raise Refused("You cannot step there. Try another way, or a shorter step.") from None
        finally:
            self._around.walker.yaw = yaw
        self._tell(f"Stepped {wording.metres(length_m)}." + " Something is in the way." * blocked)

    async def _obstacle(self, start: Vec3, end: Vec3) -> RayHit | None:
        """At waist height. Only the host can tell, so between hosts there is none."""
        way = space.subtract(end, start)
        with contextlib.suppress(TimeoutError, WorldroomError):
            async with asyncio.timeout(_HOST_WAIT_S):
                origin = space.add(start, _WAIST)
                return await self._world.cast_ray(origin, way, reach=math.hypot(*way))
        return None

    async def _get_up(self) -> None:
        """Off a card, it is the host that puts one down."""
        me, give_up_at = self._world.me, time.monotonic() + _HOST_WAIT_S
        me.stand()
        while me.riding is not None and time.monotonic() < give_up_at:
            await asyncio.sleep(space.TICK_S)

    def _face(self, yaw: float) -> None:
        self._around.walker.yaw = math.remainder(yaw, math.tau)

    def _face_and_tell(self, verb: str, sight: Sight) -> None:
        assert sight.position is not None
        self._face(yaw_towards(self._world.me.position, sight.position))
        self._tell(f"{verb} {sight.name}, {self._around.whereabouts(sight.position)}.")


def _side_and_amount(words: str, hint: str) -> tuple[str, float | None]:
    parts = _SIDE_AND_AMOUNT.fullmatch(" ".join(words.lower().split()))
    if parts is None or (parts[1] and parts[1] not in _SIDES):
        raise Refused(hint)
    return parts[1], float(parts[2].replace(",", ".")) if parts[2] else None
