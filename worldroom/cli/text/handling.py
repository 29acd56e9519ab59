"""Using, carrying, making and probing things by words."""

import json
import math
from typing import Any

from worldroom.cli.text import wording
from worldroom.cli.text.moving import Moving
from worldroom.cli.text.surroundings import Sight, Surroundings, Tell
from worldroom.client.world import World
from worldroom.worlds import space
from worldroom.worlds.bulk import ahead
from worldroom.worlds.cards import SHAPES
from worldroom.worlds.errors import Refused
from worldroom.worlds.space import Vec3

RAY_M = 100.0
_SPAWN_M = 2.5
_SHAPE_M = 0.5
_WAIST: Vec3 = (0.0, 1.0, 0.0)
_RAY_TURNS = {"ahead": 0, "forward": 0, "left": 90, "back": 180, "right": -90}
_RAY_WAYS: dict[str, Vec3] = {"up": (0.0, 1.0, 0.0), "down": (0.0, -1.0, 0.0)}
_STEERING = {
    "forward": (1, None),
    "back": (-1, None),
    "left": (None, -1),
    "right": (None, 1),
    "straight": (None, 0),
    "stop": (0, 0),
}
"""Forward and right. None leaves one as it was."""


class Handling:
    def __init__(self, world: World, around: Surroundings, moving: Moving, tell: Tell) -> None:
        self._world = world
        self._me = world.me
        self._around = around
        self._moving = moving
        self._tell = tell

    async def use(self, words: str) -> None:
        name, colon, text = words.partition(":")
        sight = self._thing(name.strip())
        if self._world.cards[sight.id].spec.get("editable") and not colon:
            raise Refused(f"It takes text. Type use {wording.brief(name)}: and your words.")
        await self._world.use(sight.id, text=text.strip() if colon else None)
        self._tell(f"Used {sight.name}.")

    async def carry(self, words: str) -> None:
        sight = self._thing(words)

        async def fetch() -> None:
            await self._me.carry(sight.id)
            self._tell(f"Carrying {sight.name}.")

        await self._moving.set_out(fetch())

    async def put(self, words: str) -> None:
        name = self._carried_name()
        words = _without(words, "down", "on", "in")
        place = self._thing(words) if words else None

        async def deliver() -> None:
            await self._me.put_down(place.id if place else None)
            self._tell(f"Put {name} on {place.name}." if place else f"Put {name} down.")

        await self._moving.set_out(deliver())

    async def throw(self, words: str) -> None:
        name, words = self._carried_name(), _without(words, "at", "to")
        target = self._moving.find(words) if words else None
        await self._moving.halt()
        aim = None if target is None else target.id if target.has_id else target.position
        await self._me.throw(aim)
        self._tell(f"Threw {name}" + (f" at {target.name}." if target else "."))

    async def sit(self, words: str) -> None:
        around = self._around
        if words:
            among = [*around.seats(), *around.things()]
            sight = around.find(words.removeprefix("on ").removeprefix("in "), among, "seats")
        elif seats := around.by_distance(around.all_seats()):
            sight = seats[0]
        else:
            raise Refused("This world has no seats.")
        await self._moving.set_out(self._sit_on(sight))
        self._tell(f"Walking to {sight.name}.")

    async def drive(self, words: str) -> None:
        if self._me.riding is None:
            raise Refused("You are not in anything that drives. Type sit and its name.")
        wishes = words.lower().split()
        if not wishes or not all(wish in _STEERING for wish in wishes):
            raise Refused(f"Type drive, then {', '.join(_STEERING)}, or two as in forward left.")
        forward = next((f for w in wishes if (f := _STEERING[w][0]) is not None), 1)
        right = next((r for w in wishes if (r := _STEERING[w][1]) is not None), 0)
        self._me.steer(forward, right)
        self._tell("Stopping." if "stop" in wishes else f"Driving {' '.join(wishes)}.")

    async def prefabs(self, _: str) -> None:
        self._tell(f"You can spawn: {', '.join([*await self._world.prefab_names(), *SHAPES])}.")

    async def spawn(self, words: str) -> None:
        name, brace, rest = words.partition("{")
        own = _read_keys(brace + rest) if brace else {}
        known = [*await self._world.prefab_names(), *SHAPES]
        name = name.strip()
        fitting = [each for each in known if wording.plain(each) == wording.plain(name)]
        if not fitting:
            raise Refused("Type spawn and one of the names that prefabs lists.")
        name = name if name in fitting else fitting[0]
        walker = self._around.walker
        x, y, z = space.add(walker.position, ahead(walker.yaw, _SPAWN_M))
        spec: dict[str, Any] = {"prefab": name}
        if name not in known[: -len(SHAPES)]:
            spec, y = {"shape": name, "body": "dynamic", "scale": _SHAPE_M}, y + _SHAPE_M
        spec["translation"] = [round(x, 3), round(y, 3), round(z, 3)]
        spec["rotation"] = [0, round(walker.yaw, 4), 0]
        card = await self._world.spawn(spec | own)
        self._tell(f"Made {name}, {self._around.whereabouts(card.position)}.")

    async def delete(self, words: str) -> None:
        sight = self._thing(words)
        await self._world.delete(sight.id)
        self._tell(f"Deleted {sight.name}.")

    async def ray(self, words: str) -> None:
        side, walker = words.lower() or "ahead", self._around.walker
        if side not in _RAY_TURNS and side not in _RAY_WAYS:
            raise Refused("Type ray, and then ahead, back, left, right, up or down.")
        way = _RAY_WAYS.get(side) or ahead(walker.yaw + math.radians(_RAY_TURNS[side]))
        hit = await self._world.cast_ray(space.add(walker.position, _WAIST), way, reach=RAY_M)
        if hit is None:
            return self._tell(f"Nothing for {wording.metres(RAY_M)}.")
        name = "Scenery" if hit.card_id is None else self._around.name_of(hit.card_id)
        self._tell(f"{name}, after {wording.metres(hit.distance)}.")

    async def _sit_on(self, sight: Sight) -> None:
        if sight.seat is not None:
            await self._me.sit(sight.seat)
            return self._tell(f"Sitting on {sight.name}, facing {wording.compass(sight.seat.yaw)}.")
        await self._moving.walk_up_to(sight)
        await self._world.use(sight.id)
        if self._me.riding is None:
            raise Refused(f"You used {sight.name}, and it gave you no seat.")
        self._tell(f"Sitting on {sight.name}.")

    def _thing(self, words: str) -> Sight:
        return self._around.find(words, self._around.things(), "things")

    def _carried_name(self) -> str:
        if (card_id := self._me.carrying) is None:
            raise Refused("You are not carrying anything. Type carry and a name.")
        return self._around.name_of(card_id)


def _without(words: str, *little: str) -> str:
    rest = words.split()
    while rest and rest[0].lower() in little:
        del rest[0]
    return " ".join(rest)


def _read_keys(text: str) -> dict[str, Any]:
    try:
        keys: dict[str, Any] = json.loads(text)
    except (ValueError, RecursionError):
        raise Refused('Give its keys in JSON, as in spawn note {"text": "Hello"}.') from None
    return keys
