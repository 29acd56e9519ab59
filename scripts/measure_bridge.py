"""Measures what the people in a bridged call cost a host process.

Each walks at 60 Hz among the standard scene's cards, and hears two Python peers who talk all the
time. Their mesh among themselves is left out.
"""

import asyncio
import contextlib
import math
import statistics
import tempfile
import time
from pathlib import Path

from visitor import Visitor

from worldroom.bench.children import Child
from worldroom.bench.rig import open_rig
from worldroom.bench.scene import Scene
from worldroom.bench.speech import hum
from worldroom.cli.bridge import set_bridge
from worldroom.client.account import Account, open_account
from worldroom.client.background import in_background
from worldroom.client.client import Client
from worldroom.thirdroom.bridge import MAX_CALLERS

RUNS, RUN_S, PACKETS_PER_S = 3, 5, 50


async def walk(visitor: Visitor, phase: float) -> None:
    async with in_background(visitor.run()):
        while True:
            angle = time.monotonic() + phase
            feet = 2 * math.sin(angle), 0.0, 2 * math.cos(angle)
            visitor.put(1, "avatar", feet, is_new=not visitor.voice_packets)
            await asyncio.sleep(1 / 60)


async def talk(account: Account, room_id: str, number: int) -> None:
    async with Client(account).join(room_id) as world:
        while True:
            await world.speak(hum(number))


async def main() -> None:
    async with contextlib.AsyncExitStack() as stack:
        rig = await stack.enter_async_context(open_rig())
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        world = await rig.world_for(Scene(MAX_CALLERS + 2))
        async with world.bot.session() as session:
            await set_bridge(session, world.room_id, True)
        host = (await stack.enter_async_context(rig.hosting(world, {}))).process
        accounts = [
            await stack.enter_async_context(open_account(login, folder / str(number)))
            for number, login in enumerate(world.members)
        ]
        for number in range(2):
            talking = talk(accounts.pop(), world.room_id, number)
            await stack.enter_async_context(in_background(talking))
        visitors: list[Visitor] = []
        for count in (0, 1, 4, MAX_CALLERS):
            while len(visitors) < count:
                visitors.append(Visitor(accounts.pop(), world.room_id, world.bot.user_id))
                await stack.enter_async_context(in_background(walk(visitors[-1], len(visitors))))
            while not all(each.voice_packets for each in visitors):
                await asyncio.sleep(0.1)
            await asyncio.sleep(3)
            before, started = sum(each.voice_packets for each in visitors), time.monotonic()
            cores = statistics.median([await cores_of(host) for _ in range(RUNS)])
            due = count * PACKETS_PER_S * (time.monotonic() - started)
            arrived = (sum(each.voice_packets for each in visitors) - before) / due if due else 1
            megabytes = host.usage()[1] / 1e6
            print(
                f"{count:2} in the call: {cores:.2f} core, {megabytes:.0f} MB, {arrived:.1%} heard"
            )


async def cores_of(process: Child) -> float:
    before, started = process.usage()[0], time.monotonic()
    await asyncio.sleep(RUN_S)
    return (process.usage()[0] - before) / (time.monotonic() - started)


if __name__ == "__main__":
    asyncio.run(main())
