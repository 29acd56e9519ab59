"""Measures the figures in docs/performance.md, on loopback. Linux only: it reads /proc."""

import asyncio
import contextlib
import json
import os
import statistics
import sys
import tempfile
import time
from collections.abc import AsyncIterator
from pathlib import Path
from unittest import mock

import worldroom
from worldroom.client.visit import Visit
from worldroom.replication import poses
from worldroom.replication.effects import Channel
from worldroom.testing import Homeserver

RUNS = 3
ENTRIES = 10
CUBES = 50
WATCH_S = 5


@contextlib.asynccontextmanager
async def running(data_dir: Path, *arguments: str) -> AsyncIterator[int]:
    """Gives the process ID of a command, once it says that it is ready."""
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "worldroom", *arguments, "--json"),
        stdout=asyncio.subprocess.PIPE,
        env=os.environ | {"WORLDROOM_DATA_DIR": str(data_dir)},
    )
    try:
        assert process.stdout is not None
        json.loads(await process.stdout.readline())
        yield process.pid
    finally:
        with contextlib.suppress(ProcessLookupError):
            process.terminate()
        await process.wait()


def show(what: str, seconds: list[float]) -> None:
    median, worst = statistics.median(seconds), max(seconds)
    print(f"{what}: median {median:.2f} s, worst {worst:.2f} s of {len(seconds)}")


async def measure_demo(folder: Path) -> None:
    for title in ("Demo ready, first run", "Demo ready, later run"):
        times = []
        for run in range(RUNS):
            start = time.monotonic()
            async with running(folder / f"demo{run}", "demo", "--no-open"):
                times.append(time.monotonic() - start)
        show(title, times)


async def measure_entry(client: worldroom.Client, room_id: str) -> None:
    times = []
    for _ in range(ENTRIES):
        start = time.monotonic()
        async with client.join(room_id):
            times.append(time.monotonic() - start)
    show("Entering a hosted world from Python", times)


async def measure_traffic(client: worldroom.Client, room_id: str) -> None:
    frames: list[bytes] = []
    receive = Visit.link_data

    def count(visit: Visit, link_id: int, channel: Channel, data: bytes) -> None:
        if channel == "poses":
            frames.append(data)
        receive(visit, link_id, channel, data)

    with mock.patch.object(Visit, "link_data", count):
        async with client.join(room_id) as world:
            places = [[n % 10 * 1.5 - 7, 8, n // 10 * 1.5 - 3] for n in range(CUBES)]
            await asyncio.gather(
                *(world.spawn({"body": "dynamic", "translation": p}) for p in places)
            )
            while not all("rotation" in card.spec for card in world.cards.values()):
                await asyncio.sleep(0.1)
            updates = sum(len(poses.pull_frame(frame).records) for frame in frames)
            size = sum(map(len, frames))
            print(f"{CUBES} falling cubes: {updates} updates in {len(frames)} frames, {size} bytes")
            print(f"Bytes per update, with frame headers: {size / updates:.2f}")
            frames.clear()
            await asyncio.sleep(WATCH_S)
            print(f"Pose frames in {WATCH_S} s of a still world: {len(frames)}")


async def measure_host(server: Homeserver, folder: Path) -> None:
    async with contextlib.AsyncExitStack() as stack:
        clients = {}
        for name in ("owner", "bot", "first", "second"):
            token = (await server.register(name)).access_token
            login = worldroom.connect(
                homeserver=server.url, access_token=token, data_dir=folder / name
            )
            clients[name] = await stack.enter_async_context(login)
        owner, bot = clients["owner"], clients["bot"]
        room_id = await owner.create_world("Plaza", public=True, hosts=[bot.user_id])
        pid = await stack.enter_async_context(running(folder / "bot", "host", room_id))
        await measure_entry(clients["first"], room_id)
        await measure_traffic(owner, room_id)
        people = [clients[name] for name in ("owner", "first", "second")]
        worlds = [await stack.enter_async_context(each.join(room_id)) for each in people]
        cpu_before, start = cpu_seconds(pid), time.monotonic()
        for side in (-8, 8, -8):
            await asyncio.gather(*(w.me.walk_to((side, 0, n)) for n, w in enumerate(worlds)))
        share = (cpu_seconds(pid) - cpu_before) / (time.monotonic() - start)
        peak_kib = int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0])
        print(f"Host, 3 people walking: {share:.0%} of a core, peak {peak_kib * 1024 / 1e6:.0f} MB")


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def main() -> None:
    os.environ["WORLDROOM_ICE_ADDRESSES"] = "127.0.0.1"
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(measure_demo(Path(scratch)))
        with Homeserver(Path(scratch, "synapse")) as server:
            asyncio.run(measure_host(server, Path(scratch)))


if __name__ == "__main__":
    main()
