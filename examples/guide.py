"""Offers each newcomer a tour of the built-in plaza, and waits for those who fall behind.

worldroom login @guide:example.org
python examples/guide.py '#plaza:example.org'
"""

import asyncio
import contextlib
import sys
from collections.abc import Iterable

import worldroom

Point = tuple[float, float, float]

HOME, SPAWN = (2, 0, 2.5), (0, 1.6, 6)
STOPS: list[tuple[Point, str]] = [
    ((-6, 0, -6.5), "This is the fountain. You hear it only from nearby."),
    ((0, 1.2, -18), "From the terrace you can see the whole square."),
    ((11, 0, 1.5), "And here is the market."),
]
NEAR_M, BEHIND_M = 5, 8
PATIENCE_S = 30
TALK_S = 5
GLANCE_S = 0.25


async def guide(
    world: worldroom.World, stops: Iterable[tuple[Point, str]] = STOPS, home: Point = HOME
) -> None:
    party: set[str] = set()  # user IDs
    async with asyncio.TaskGroup() as tasks:
        walk = tasks.create_task(go_home(world, home))
        async for event in world.events():
            match event:
                case worldroom.Arrived(visit=visit) if person := world.people.get(visit):
                    await world.say(f'Welcome, {person.name}! Say "tour" for a look round.')
                case worldroom.Chat(sender=sender, text=text) if text.strip().lower() == "tour":
                    if not party:
                        walk.cancel()
                        walk = tasks.create_task(lead(world, party, stops, home))
                    party.add(sender)


async def lead(
    world: worldroom.World, party: set[str], stops: Iterable[tuple[Point, str]], home: Point
) -> None:
    world.me.look_at(None)
    await world.say("This way, please.")
    for place, words in stops:
        with contextlib.suppress(worldroom.WorldroomError):  # no way there: on to the next
            while party and not await walk_with(world, party, place):
                await world.say("I will wait for you here.")
                await gather(world, party)
            await gather(world, party)
            if party:
                await world.say(words)
                await asyncio.sleep(TALK_S)
    party.clear()
    await world.say("That is the end of the tour.")
    await go_home(world, home)


async def go_home(world: worldroom.World, home: Point) -> None:
    with contextlib.suppress(worldroom.WorldroomError):
        await world.me.walk_to(home)
    world.me.look_at(SPAWN)


async def walk_with(world: worldroom.World, party: set[str], place: Point) -> bool:
    """Stops, and is False, as soon as someone falls behind."""
    walk = asyncio.create_task(world.me.walk_to(place))
    try:
        while party <= within(world, BEHIND_M):
            if (await asyncio.wait([walk], timeout=GLANCE_S))[0]:
                walk.result()
                return True
        return False
    finally:
        walk.cancel()


async def gather(world: worldroom.World, party: set[str]) -> None:
    """Those who do not come in time are no longer on the tour."""
    give_up_at = world.time + PATIENCE_S
    while not party <= within(world, NEAR_M) and world.time < give_up_at:
        await asyncio.sleep(GLANCE_S)
    party &= within(world, NEAR_M)


def within(world: worldroom.World, metres: float) -> set[str]:
    people = world.people
    return {people[each.id].user_id for each in world.near(metres, kind="person")}


async def main(room: str) -> None:
    async with worldroom.connect() as client, client.join(room) as world:
        await guide(world)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
