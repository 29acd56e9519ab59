"""Greets whoever arrives, and throws a cube when someone says "cube".

worldroom login @greeter:example.org
python examples/greeter.py '#plaza:example.org'
"""

import asyncio
import sys

import worldroom


async def greet(world: worldroom.World) -> None:
    async for event in world.events():
        match event:
            case worldroom.Arrived(user_id=user_id):
                await world.say(f"Welcome, {user_id}")
            case worldroom.Chat(text="cube"):
                x, y, z = world.me.position
                cube = {"body": "dynamic", "scale": 0.5, "translation": [x, y + 2, z]}
                await world.spawn(cube, velocity=(0, 4, -3))


async def main(room: str) -> None:
    async with worldroom.connect() as client, client.join(room) as world:
        await greet(world)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
