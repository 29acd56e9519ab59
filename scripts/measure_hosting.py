"""Measures a host with many worlds: their cost asleep, a ban's speed, and what use leaves behind.

Linux only: it reads /proc. Exits with status 1 if a figure misses its target.
"""

import argparse
import asyncio
import contextlib
import json
import os
import random
import statistics
import sys
import tempfile
import time
from collections.abc import AsyncIterator
from dataclasses import dataclass
from pathlib import Path

import aiohttp
import numpy as np
from measure import cpu_seconds, show
from measure_saving import Stage
from prometheus_client.parser import text_string_to_metric_families

import worldroom
from worldroom.matrix import rooms
from worldroom.matrix.session import v3
from worldroom.testing import Homeserver

SLEEPING = 200
IDLE_S = 60
TARGET_MB, TARGET_SHARE = 400, 0.02
SOAK_WORLDS, SOAK_PEOPLE, SOAK_ROUNDS = 6, 6, 5
BANS, TARGET_BAN_S = 5, 2.0
TONE = (0.2 * np.sin(np.arange(48_000) / 20)).astype(np.float32)
SLEEP_AFTER_S = 3
ALLOWED_GROWTH = {"MB": 10, "tasks": 0, "threads": 2, "file descriptors": 2}
"""From the first round to the last. The pools of threads and connections fill as needed."""


@dataclass
class Host:
    pid: int
    url: str

    async def metric(self, name: str, **labels: str) -> float:
        async with aiohttp.request("GET", f"{self.url}/metrics") as answer:
            families = text_string_to_metric_families(await answer.text())
        samples = [each for family in families for each in family.samples if each.name == name]
        return next(each.value for each in samples if labels.items() <= each.labels.items())

    async def until_asleep(self) -> None:
        while await self.metric("worldroom_worlds", state="awake"):
            await asyncio.sleep(0.5)
        await asyncio.sleep(5)  # for the last checkpoint

    async def holdings(self) -> dict[str, float]:
        status = Path(f"/proc/{self.pid}/status").read_text()
        rss_kib, threads = (int(status.split(k)[1].split()[0]) for k in ("VmRSS:", "Threads:"))
        return {
            "MB": round(rss_kib * 1024 / 1e6, 1),
            "tasks": await self.metric("worldroom_tasks"),
            "threads": threads,
            "file descriptors": len(list(Path(f"/proc/{self.pid}/fd").iterdir())),
        }


@contextlib.asynccontextmanager
async def hosting(data_dir: Path) -> AsyncIterator[Host]:
    config = data_dir / "host.toml"
    config.write_text(f"[worlds]\nsleep_after_s = {SLEEP_AFTER_S}\n")
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "worldroom", "host", "--config", config, "--json"),
        stdout=asyncio.subprocess.PIPE,
        env=os.environ | {"WORLDROOM_DATA_DIR": str(data_dir)},
    )
    try:
        assert process.stdout is not None
        yield Host(process.pid, json.loads(await process.stdout.readline())["url"])
    finally:
        process.terminate()
        await process.wait()


async def make_worlds(owner: worldroom.Client, bot: worldroom.Client, count: int) -> list[str]:
    """Plazas, of which every other is encrypted."""
    made = []
    for number in range(count):
        encrypted = bool(number % 2)
        room_id = await owner.create_world(
            "W", public=True, encrypted=encrypted, hosts=[bot.user_id]
        )
        made.append((await rooms.join_world(bot._session, room_id)).room_id)
    return made


async def sleeping(stage: Stage, _: float) -> bool:
    owner, bot = await stage.client("owner"), await stage.client("sleeper")
    room_ids = await make_worlds(owner, bot, SLEEPING)
    start = time.monotonic()
    async with hosting(stage.folder / "sleeper") as host:
        print(f"Ready with {SLEEPING} worlds after {time.monotonic() - start:.1f} s")
        met = [await _at_rest(host, "never woken")]
        waits = []
        for room_id in room_ids:
            start = time.monotonic()
            async with owner.join(room_id, can_host=False) as world:
                waits.append(time.monotonic() - start)
                await world.spawn({"shape": "box", "body": "dynamic", "translation": [0, 3, 0]})
        show("Entering a sleeping world from Python", waits)
        await host.until_asleep()
        met.append(await _at_rest(host, "each visited and built in"))
    return all(met)


async def _at_rest(host: Host, past: str) -> bool:
    before = cpu_seconds(host.pid)
    await asyncio.sleep(IDLE_S)
    share, held = (cpu_seconds(host.pid) - before) / IDLE_S, await host.holdings()
    print(f"{SLEEPING} sleeping worlds, {past}: {share:.2%} of a core, {held}", flush=True)
    return share < TARGET_SHARE and held["MB"] < TARGET_MB


async def soak(stage: Stage, minutes: float) -> bool:
    """After each round everyone leaves, so that like is compared with like."""
    owner, bot = await stage.client("owner"), await stage.client("soaker")
    room_ids = await make_worlds(owner, bot, SOAK_WORLDS)
    people = [await stage.client(f"person{number}") for number in range(SOAK_PEOPLE)]
    rng, readings = random.Random(0), []
    async with hosting(stage.folder / "soaker") as host:
        for room_id in room_ids:
            async with owner.join(room_id, can_host=False) as world:
                await world.define_behavior("Count", "function step(c) { c.n = (c.n || 0) + 1 }")
                await world.spawn({"behaviorModules": ["Count"]})
        for number in range(1, SOAK_ROUNDS + 1):
            end = time.monotonic() + 60 * minutes / SOAK_ROUNDS
            visits = await asyncio.gather(*(_come_and_go(p, room_ids, rng, end) for p in people))
            await host.until_asleep()
            readings.append(await host.holdings())
            print(f"Round {number}, {sum(visits)} visits: {readings[-1]}", flush=True)
    slope = statistics.linear_regression(range(SOAK_ROUNDS), [each["MB"] for each in readings])
    print(f"Memory's trend: {slope.slope:+.1f} MB a round")
    return all(readings[-1][k] - readings[0][k] <= most for k, most in ALLOWED_GROWTH.items())


async def _come_and_go(
    person: worldroom.Client, room_ids: list[str], rng: random.Random, end: float
) -> int:
    visits = 0
    while time.monotonic() < end:
        async with person.join(rng.choice(room_ids), can_host=False) as world:
            card = await world.spawn({"shape": "box", "body": "dynamic", "translation": [0, 3, 0]})
            await world.say(rng.choice(("hello", "!world who")))
            with contextlib.suppress(worldroom.WorldroomError):  # a box may lie in the way
                await world.me.walk_to((rng.uniform(-3, 3), 0, rng.uniform(-3, 3)))
            await world.speak(TONE)
            await world.delete(card.id)
        visits += 1
        await asyncio.sleep(rng.uniform(0, 8))
    return visits


async def bans(stage: Stage, _: float) -> bool:
    owner, bot = await stage.client("owner"), await stage.client("bouncer")
    room_id, waits = (await make_worlds(owner, bot, 2))[1], []
    async with hosting(stage.folder / "bouncer"), owner.join(room_id, can_host=False) as world:
        for number in range(BANS):
            speaker = await stage.client(f"speaker{number}")
            async with speaker.join(room_id, can_host=False) as theirs:
                talking = asyncio.create_task(theirs.speak(np.tile(TONE, 30)))
                waits.append(await _seconds_to_silence(owner, world, speaker.user_id))
                await asyncio.gather(talking, return_exceptions=True)
    show("From asking for a ban in an encrypted room to the last of that voice", waits)
    return max(waits) < TARGET_BAN_S


async def _seconds_to_silence(owner: worldroom.Client, world: worldroom.World, whom: str) -> float:
    heard_at, banning, asked_at = None, None, 0.0
    async for frame in world.listen():
        now = time.monotonic()
        heard_at = now if np.abs(frame).max() > 0.01 else heard_at
        if heard_at and not banning:
            path = v3("rooms", world.room_id, "ban")
            banning = asyncio.create_task(owner._session.request("POST", path, {"user_id": whom}))
            asked_at = now
        if heard_at and now - heard_at > 1:
            return heard_at - asked_at
    raise AssertionError("The world ended.")


async def main() -> bool:
    parts = {"sleeping": sleeping, "bans": bans, "soak": soak}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=parts, help="by default all")
    parser.add_argument("--minutes", type=float, default=20, help="of the soak")
    arguments, met = parser.parse_args(), []
    for name in [arguments.part] if arguments.part else parts:
        with tempfile.TemporaryDirectory() as scratch, Homeserver(Path(scratch, "s")) as server:
            async with contextlib.AsyncExitStack() as stack:
                stage = Stage(server, Path(scratch), stack)
                met.append(await parts[name](stage, arguments.minutes))
    return all(met)


if __name__ == "__main__":
    os.environ["WORLDROOM_ICE_ADDRESSES"] = "127.0.0.1"
    sys.exit(not asyncio.run(main()))
