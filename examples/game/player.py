"""A bot that plays Gem Rush. It knows only what is near it, and runs and jumps as people do.

worldroom login @ruby:example.org
python examples/game/player.py '#gems:example.org'
"""

import asyncio
import sys
from pathlib import Path

import worldroom

SIGHT_M = 9.0
GLANCE_S = 0.2
"""Its reactions are no faster than a person's, so the sweeper does catch it."""
JUMP_AT_M = 1.8
UNDERFOOT_M = 1.5
"""A pickup is taken by stepping into it, and not by standing where it comes back."""
REST_S = 0.6


async def play(world: worldroom.World) -> None:
    while True:
        if prize := choose(world):
            await chase(world, prize)
        else:
            await asyncio.sleep(REST_S)


def choose(world: worldroom.World) -> str | None:
    """The pickup in sight that is worth most for the walk, and that few others are nearer to."""
    cards, me = world.cards, world.people[world.me.visit].user_id
    if not (arenas := world.near(name="Gem Rush")):
        return None
    game = cards[arenas[0].id].spec
    hearts = game.get("players", {}).get(me, {}).get("hearts", 3)
    worth = {}
    for seen in world.near(SIGHT_M, kind="card"):
        spec = cards[seen.id].spec
        is_there = spec.get("parent") == arenas[0].id and "gives" in spec and not spec.get("hidden")
        if is_there and seen.distance > UNDERFOOT_M:
            value = spec["gives"].get("gems", 0) + spec["gives"].get("hearts", 0) * (3 - hearts)
            rivals = world.near(seen.distance, kind="person", around=seen.position)
            worth[seen.id] = value / (seen.distance + 1) / (1 + 2 * len(rivals))
    return max(worth, key=worth.__getitem__) if worth and game.get("left", 0) > 0 else None


async def chase(world: worldroom.World, prize: str) -> None:
    """Until it is there, or someone else has been."""
    walk = asyncio.create_task(world.me.walk_to(prize))
    try:
        while not walk.done() and (card := world.cards.get(prize)) and not card.spec.get("hidden"):
            if world.near(JUMP_AT_M, name="danger"):
                world.me.jump()
            await asyncio.sleep(GLANCE_S)
    finally:
        walk.cancel()
        await asyncio.gather(walk, return_exceptions=True)  # with no way there, it picks another


async def main(room: str) -> None:
    rules = Path(__file__).with_name("rules.py")  # in case it is elected host
    async with worldroom.connect() as client, client.join(room, behaviors=[rules]) as world:
        await play(world)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
