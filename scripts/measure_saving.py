"""Measures the figures on failover and saving in docs/performance.md, on loopback."""

import asyncio
import contextlib
import itertools
import os
import signal
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import cast
from unittest import mock

from measure import RUNS, running, show

import worldroom
from worldroom.client.checkpoints import upload_checkpoint
from worldroom.client.visit import Visit
from worldroom.matrix import rooms
from worldroom.matrix.state import CHECKPOINT
from worldroom.replication.peer import Peer
from worldroom.testing import Homeserver
from worldroom.worlds.ledger import Version, mark

SIZES = (10_000, 100_000)
SPACING_M = 1.0
IDLE_S = 3.0


class Stage:
    def __init__(self, server: Homeserver, folder: Path, stack: contextlib.AsyncExitStack) -> None:
        self.server, self.folder, self.stack = server, folder, stack

    async def client(self, name: str, disk: str = "") -> worldroom.Client:
        token = (await self.server.register(name)).access_token
        folder = self.folder / (disk or name)
        login = worldroom.connect(homeserver=self.server.url, access_token=token, data_dir=folder)
        return await self.stack.enter_async_context(login)


async def seconds_until(condition: Callable[[], object]) -> float:
    start = time.monotonic()
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.005)
    return time.monotonic() - start


async def time_failover(stage: Stage, name: str, how: signal.Signals) -> float:
    owner, bot, guest = [await stage.client(f"{role}-{name}") for role in ("owner", "bot", "guest")]
    room_id = await owner.create_world("W", public=True, hosts=[bot.user_id])
    async with (
        running(stage.folder / f"bot-{name}", "host", room_id) as pid,
        owner.join(room_id),
        guest.join(room_id, can_host=False) as world,
    ):
        await world.spawn({})
        await asyncio.sleep(1)
        os.kill(pid, how)
        return await seconds_until(lambda: world.host == owner.user_id)


async def time_lost_follower(stage: Stage, name: str) -> float:
    owner, _ = await stage.client(f"owner-{name}"), await stage.client(f"victim-{name}")
    room_id = await owner.create_world("W", public=True)
    program = (
        "import asyncio, sys, worldroom\n"
        "async def main():\n"
        "    async with worldroom.connect(data_dir=sys.argv[2]) as c, c.join(sys.argv[1]):\n"
        "        await asyncio.sleep(60)\n"
        "asyncio.run(main())"
    )
    async with owner.join(room_id) as world:
        arguments = ("-c", program, room_id, stage.folder / f"victim-{name}")
        victim = await asyncio.create_subprocess_exec(sys.executable, *arguments)
        await seconds_until(lambda: len(world.people) == 2)
        victim.kill()
        seconds = await seconds_until(lambda: len(world.people) == 1)
        await victim.wait()
        return seconds


async def measure_large_world(stage: Stage, count: int) -> float:
    """Static boxes on a square grid, loaded from a checkpoint by a peer with an empty disk."""
    owner, side = await stage.client(f"large{count}"), round(count**0.5)
    room_id = await owner.create_world("Large")
    versions = []
    for n in range(count):
        place = [(n % side - side / 2) * SPACING_M, 20, (n // side - side / 2) * SPACING_M]
        spec = {"name": f"box {n}", "body": "static", "scale": 0.5, "translation": place}
        versions.append(Version(f"c{n}", mark(1, "0" * 16, n), owner.user_id, spec))
    content = await upload_checkpoint(owner._session, versions)
    await rooms.write_event(owner._session, room_id, CHECKPOINT, owner.user_id, content)
    del versions
    times = []
    for source in ("a checkpoint", "its journal"):
        start = time.monotonic()
        async with owner.join(room_id) as world:
            times.append(time.monotonic() - start)
            print(f"{count:,} cards from {source}: {times[-1]:.2f} s, {len(world.cards):,} in view")
            if source == "its journal":
                await measure_checkpoint(world)
    return times[0]


async def measure_checkpoint(world: worldroom.World) -> None:
    lateness: list[float] = []
    advance = Peer.advance

    def timed(peer: Peer, now: float, is_backed_up: Callable[[int], bool]) -> None:
        lateness.append(now - peer.deadline)
        advance(peer, now, is_backed_up)

    await asyncio.sleep(IDLE_S)
    with mock.patch.object(Peer, "advance", timed):
        await asyncio.sleep(IDLE_S)
        idle, lateness[:] = max(lateness), []
        for _ in range(RUNS):
            await cast(Visit, world._stay.visit)._keeper._checkpoint(leaving=True)
    print(
        f"  Latest tick: {idle * 1000:.1f} ms when idle, {max(lateness) * 1000:.1f} ms of "
        f"{len(lateness)} during {RUNS} checkpoints"
    )


async def measure(server: Homeserver, folder: Path) -> None:
    async with contextlib.AsyncExitStack() as stack:
        stage, names = Stage(server, folder, stack), map(str, itertools.count())
        small, large = [await measure_large_world(stage, count) for count in SIZES]
        print(f"Ten times the cards take {large / small:.1f} times as long")
        for how in (signal.SIGKILL, signal.SIGTERM):
            times = [await time_failover(stage, next(names), how) for _ in range(RUNS)]
            show(f"From {how.name} of the host to a guest's view from the standby", times)
        times = [await time_lost_follower(stage, next(names)) for _ in range(RUNS)]
        show("From SIGKILL of a follower to its leaving the roster", times)


if __name__ == "__main__":
    os.environ["WORLDROOM_ICE_ADDRESSES"] = "127.0.0.1"
    with (
        tempfile.TemporaryDirectory() as scratch,
        Homeserver(Path(scratch, "synapse")) as running_server,
    ):
        asyncio.run(measure(running_server, Path(scratch)))
