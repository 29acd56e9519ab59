"""Measures the figures on behaviours in docs/performance.md. Linux only: it reads /proc."""

import asyncio
import contextlib
import os
import statistics
import tempfile
import time
from pathlib import Path
from typing import Any

from measure import RUNS, cpu_seconds, running
from measure_saving import Stage

import worldroom
from worldroom.matrix import rooms
from worldroom.matrix.state import CONFIG
from worldroom.testing import Homeserver

WATCH_S = 5.0
PYTHON = """
import worldroom

class Count(worldroom.Behavior):
    def step(self, card, dt):
        card["n"] = card.get("n", 0) + 1

class Wait(worldroom.Behavior):
    def setup(self, card):
        self.world.after(3600, "later")

    def on(self, card, event):
        pass
"""
SCRIPTS = {
    "JsCount": "function step(card, dt) { card.n = (card.n || 0) + 1 }",
    "JsTurn": "function step(c) { c.n = (c.n || 0) + 1; c.rotation = [0, c.n / 20, 0] }",
}
CASES = (("", 1000), ("Wait", 1000), ("Count", 1000), ("Spin", 1000), *((n, 200) for n in SCRIPTS))


async def watch(pid: int, world: worldroom.World) -> tuple[float, float]:
    """The host's share of a core, and how often each card that counts was stepped a second."""

    def steps() -> float:
        return statistics.fmean(card.spec.get("n", 0) for card in world.cards.values())

    await asyncio.sleep(2)
    shares, first, began = [], steps(), time.monotonic()
    for _ in range(RUNS):
        before, start = cpu_seconds(pid), time.monotonic()
        await asyncio.sleep(WATCH_S)
        shares.append((cpu_seconds(pid) - before) / (time.monotonic() - start))
    return statistics.median(shares), (steps() - first) / (time.monotonic() - began)


async def measure(stage: Stage) -> None:
    owner, bot = await stage.client("owner"), await stage.client("bot")
    room_id = await owner.create_world("W", hosts=[bot.user_id])
    limits = {"commands_per_second": 5000, "cards_per_member": 5000}
    config = {"hosts": [bot.user_id], "limits": limits}
    await rooms.write_event(owner._session, room_id, CONFIG, "", config)
    (file := stage.folder / "bench.py").write_text(PYTHON)
    async with (
        running(stage.folder / "bot", "host", room_id, "--behaviors", str(file)) as pid,
        owner.join(room_id, can_host=False) as world,
    ):
        for name, source in SCRIPTS.items():
            await world.define_behavior(name, source)
        floor = None
        for name, count in CASES:
            spec: dict[str, Any] = {"shape": "box", "behaviorModules": [name] if name else []}
            places = ([n % 32 - 16, 1, n // 32 - 16] for n in range(count))
            cards = await asyncio.gather(*(world.spawn(spec | {"translation": p}) for p in places))
            share, rate = await watch(pid, world)
            floor = share if floor is None else floor
            print(
                f"{count} cards with {name or 'no behaviour'}: {share:.1%} of a core, "
                f"{share - floor:+.1%} over the first"
                + (f", {rate:.1f} steps a second" if rate else ""),
                flush=True,
            )
            await asyncio.gather(*(world.delete(card.id) for card in cards))


async def main() -> None:
    with tempfile.TemporaryDirectory() as name, Homeserver(Path(name) / "synapse") as server:
        async with contextlib.AsyncExitStack() as stack:
            await measure(Stage(server, Path(name), stack))


if __name__ == "__main__":
    os.environ["WORLDROOM_ICE_ADDRESSES"] = "127.0.0.1"
    asyncio.run(main())
