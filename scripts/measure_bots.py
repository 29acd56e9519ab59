"""Measures many bots in one process, on one login, with the host in another. Linux only."""

import asyncio
import contextlib
import os
import random
import tempfile
import threading
import time
from pathlib import Path

from measure import running

import worldroom
from worldroom.testing import Homeserver

COUNTS = (1, 10, 30)
CARDS = 100
WATCH_S = 8
SETTLE_S = 2
ROAM_M = 8


def resident_mb() -> float:
    return int(Path("/proc/self/status").read_text().split("VmRSS:")[1].split()[0]) * 1024 / 1e6


async def share_of_a_core() -> float:
    await asyncio.sleep(SETTLE_S)
    cpu, start = time.process_time(), time.monotonic()
    await asyncio.sleep(WATCH_S)
    return (time.process_time() - cpu) / (time.monotonic() - start)


async def ticks_per_s(world: worldroom.World) -> float:
    """Under 60, the process is short of time, and its share understates what it needs."""
    moves: list[worldroom.Move] = []
    await asyncio.sleep(SETTLE_S)
    world.me.add_step("count", moves.append)
    await asyncio.sleep(WATCH_S)
    world.me.remove_step("count")
    return len(moves) / WATCH_S


async def roam(world: worldroom.World, rng: random.Random) -> None:
    while True:
        target = (rng.uniform(-ROAM_M, ROAM_M), 0, rng.uniform(-ROAM_M, ROAM_M))
        with contextlib.suppress(worldroom.WorldroomError):
            await world.me.walk_to(target)


async def measure(client: worldroom.Client, room_id: str) -> None:
    print(f"No bots: {resident_mb():.0f} MB")
    worlds: list[worldroom.World] = []
    async with contextlib.AsyncExitStack() as stack:
        for count in COUNTS:
            while len(worlds) < count:
                worlds.append(await stack.enter_async_context(client.join(room_id)))
            idle = await share_of_a_core()
            async with asyncio.TaskGroup() as tasks:
                walks = [tasks.create_task(roam(w, random.Random(n))) for n, w in enumerate(worlds)]
                walking, rate = await asyncio.gather(share_of_a_core(), ticks_per_s(worlds[0]))
                for walk in walks:
                    walk.cancel()
            print(
                f"{count} in the world: {idle:.1%} of a core standing, {walking:.1%} walking "
                f"at {rate:.0f} ticks a second, "
                f"{resident_mb():.0f} MB, {threading.active_count()} threads"
            )


async def set_up_and_measure(server: Homeserver, folder: Path) -> None:
    async with contextlib.AsyncExitStack() as stack:
        clients = []
        for name in ("host", "bots"):
            token = (await server.register(name)).access_token
            login = worldroom.connect(
                homeserver=server.url, access_token=token, data_dir=folder / name
            )
            clients.append(await stack.enter_async_context(login))
        host, bots = clients
        room_id = await host.create_world("Plaza", public=True, hosts=[host.user_id])
        await stack.enter_async_context(running(folder / "host", "host", room_id))
        async with bots.join(room_id) as world:
            places = [[n % 10 * 1.5 - 7, 6, n // 10 * 1.5 - 7] for n in range(CARDS)]
            await asyncio.gather(
                *(world.spawn({"body": "static", "translation": place}) for place in places)
            )
        await measure(bots, room_id)


def main() -> None:
    os.environ["WORLDROOM_ICE_ADDRESSES"] = "127.0.0.1"
    with tempfile.TemporaryDirectory() as scratch, Homeserver(Path(scratch, "synapse")) as server:
        asyncio.run(set_up_and_measure(server, Path(scratch)))


if __name__ == "__main__":
    main()
