"""Walking, turning and sitting by words. A walk goes on while other commands are typed."""

import asyncio
import contextlib
import math
import re
from collections.abc import Coroutine
from typing import Any

from worldroom.cli.text import wording
from worldroom.cli.text.surroundings import Sight, Surroundings, Tell
from worldroom.client.world import World
from worldroom.worlds import space
from worldroom.worlds.errors import Refused, WorldroomError
from worldroom.worlds.sightings import RayHit
from worldroom.worlds.space import Vec3

MAX_STEP_M = 50.0
_TALKING_DISTANCE_M = 1.5
_MAX_RADIUS_M = 20.0
_MAX_TRIES = 4
"""Of sides to approach from, and again of catching up with someone who walks on."""
_WAIST: Vec3 = (0.0, 1.0, 0.0)
_CLEARANCE_M = 0.5
_RAY_WAIT_S = 2.0
_SIDES = {"forward": 0, "ahead": 0, "left": 90, "back": 180, "around": 180, "right": -90}
_COMPASS = {wording.compass(math.radians(angle)): angle for angle in range(0, 360, 45)}
_SIDE_AND_AMOUNT = re.compile(
    r"([a-z]*) ?([0-9]{1,3}(?:[.,][0-9]{1,3})?)? ?(?:degrees|o.?clock|m|metres?|meters?)?"
)


class Moving:
    def __init__(
        self, world: World, around: Surroundings, tell: Tell, tasks: asyncio.TaskGroup
    ) -> None:
        self._world = world
        self._around = around
        self._tell = tell
        self._tasks = tasks
        self._walk: asyncio.Task[None] | None = None

    async def go(self, words: str) -> None:
        sight = self._find(words.removeprefix("to "))
        await self._set_out(self._approach(sight))
        self._tell(f"Walking to {sight.name}.")

    async def sit(self, words: str) -> None:
        seats = self._around.by_distance(self._around.seats())
        if not seats:
            raise Refused("This world has no seats.")
        sight = self._around.find(words.removeprefix("on "), seats, "seats") if words else seats[0]
        await self._set_out(self._sit_on(sight))
        self._tell(f"Walking to {sight.name}.")

    async def stand(self, _: str) -> None:
        self._world.me.stand()
        self._tell("You are standing.")

    async def step(self, words: str) -> None:
        hint = f"Type step, then forward, back, left or right, then metres up to {MAX_STEP_M:g}."
        side, length_m = _side_and_amount(words, hint)
        if length_m is not None and not 0 < length_m <= MAX_STEP_M:
            raise Refused(hint)
        await self._set_out(self._step(_SIDES[side or "forward"], length_m or 1.0))

    async def turn(self, words: str) -> None:
        hint = "Type turn, then left or right and degrees, or around, or an hour, or north."
        await self.halt()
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
        sight = self._find(words)
        await self.halt()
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

    def _find(self, words: str) -> Sight:
        sight = self._around.find(words, self._around.everything(), "look")
        if sight.position is None:
            raise Refused(f"{sight.name} is too far away to find. Ask where they are, with say.")
        return sight

    async def _set_out(self, walk: Coroutine[Any, Any, None]) -> None:
        async def report_failure() -> None:
            try:
                await walk
            except WorldroomError as error:
                self._tell(str(error))

        await self.halt()
        self._walk = self._tasks.create_task(report_failure())
        self._walk.add_done_callback(lambda _: walk.close())  # it may never have started

    async def _approach(self, sight: Sight) -> None:
        near_m = _TALKING_DISTANCE_M + min(sight.radius_m, _MAX_RADIUS_M)
        for _ in range(_MAX_TRIES):
            aim = sight.position
            assert aim is not None
            await self._walk_beside(sight, aim, near_m)
            now = self._around.now(sight)
            if now is None or now.position is None:
                raise Refused(f"{sight.name} is gone.")
            sight = now
            if math.dist(aim, now.position) < 1:
                self._face_and_tell("Arrived at", sight)
                return
        self._face_and_tell("You could not catch up with", sight)

    async def _walk_beside(self, sight: Sight, aim: Vec3, near_m: float) -> None:
        """To the nearest side from which no wall hides it."""
        feet = self._world.me.position
        back = wording.yaw_towards(aim, feet)
        angles = (back + math.radians(turn) for turn in (0, 45, -45, 90, -90, 135, -135, 180))
        sides = [space.add(aim, _ahead(angle, near_m)) for angle in angles]
        if math.dist(feet, aim) < near_m:
            sides.insert(0, feet)
        hits = await asyncio.gather(*(self._obstacle(side, aim) for side in sides))
        own_m = sight.radius_m + _CLEARANCE_M if sight.kind != "person" else 0.0
        clear = [
            side
            for side, hit in zip(sides, hits, strict=True)
            if hit is None or math.dist(hit.position, space.add(aim, _WAIST)) < own_m
        ]
        for side in [*clear[: _MAX_TRIES - 1], aim] if clear else [aim, *sides[: _MAX_TRIES - 1]]:
            with contextlib.suppress(WorldroomError):
                return await self._world.me.walk_to(side)
        raise Refused(f"No way to {sight.name} was found. Try from somewhere nearer.")

    async def _sit_on(self, sight: Sight) -> None:
        assert sight.seat is not None
        await self._world.me.sit(sight.seat)
        self._tell(f"Sitting on {sight.name}, facing {wording.compass(sight.seat.yaw)}.")

    async def _step(self, degrees: float, length_m: float) -> None:
        """Stops short of a wall, where a walk would go round it. The facing stays."""
        me = self._world.me
        me.stand()
        start, yaw = me.position, self._around.walker.yaw
        way = yaw + math.radians(degrees)
        hit = await self._obstacle(start, space.add(start, _ahead(way, length_m + _CLEARANCE_M)))
        blocked = hit is not None and hit.normal[1] < 0.5
        if hit is not None and blocked:
            length_m = hit.distance - _CLEARANCE_M
        if length_m < 0.1 and blocked:
            raise Refused("Something is in the way.")
        try:
            await me.walk_to(space.add(start, _ahead(way, length_m)))
        except WorldroomError:
            raise Refused("You cannot step there. Try another way, or a shorter step.") from None
        finally:
            self._around.walker.yaw = yaw
        self._tell(f"Stepped {wording.metres(length_m)}." + " Something is in the way." * blocked)

    async def _obstacle(self, start: Vec3, end: Vec3) -> RayHit | None:
        """At waist height. Only the host can tell, so between hosts there is none."""
        way = space.subtract(end, start)
        with contextlib.suppress(TimeoutError, WorldroomError):
            async with asyncio.timeout(_RAY_WAIT_S):
                origin = space.add(start, _WAIST)
                return await self._world.cast_ray(origin, way, reach=math.hypot(*way))
        return None

    def _face(self, yaw: float) -> None:
        self._world.me.stand()
        self._around.walker.yaw = math.remainder(yaw, math.tau)

    def _face_and_tell(self, verb: str, sight: Sight) -> None:
        assert sight.position is not None
        self._world.me.stand()
        self._face(wording.yaw_towards(self._world.me.position, sight.position))
        self._tell(f"{verb} {sight.name}, {self._around.whereabouts(sight.position)}.")


def _side_and_amount(words: str, hint: str) -> tuple[str, float | None]:
    parts = _SIDE_AND_AMOUNT.fullmatch(" ".join(words.lower().split()))
    if parts is None or (parts[1] and parts[1] not in _SIDES):
        raise Refused(hint)
    return parts[1], float(parts[2].replace(",", ".")) if parts[2] else None


def _ahead(yaw: float, length_m: float) -> Vec3:
    return (-length_m * math.sin(yaw), 0.0, -length_m * math.cos(yaw))
