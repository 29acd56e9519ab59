"""What a frame costs: script time in a crowd, draw calls, and the stall of a large scene."""

import asyncio
import random
import statistics
from collections.abc import Sequence
from pathlib import Path

from measure_scene import terrain
from playwright.async_api import Page

import worldroom
from page import furniture, walkers
from page.rig import DRAWS_IN_A_FRAME, Rig, read, until
from page.trace import Span, traced
from worldroom.matrix import rooms
from worldroom.matrix.state import CONFIG, WORLD_MEMBER
from worldroom.worlds.builtin import default_avatar

PEOPLE, ACCOUNTS = 100, 20
REACH_M = 24
MIX = furniture.Mix(
    fixed=500,
    loose=100,
    spinning=30,
    models=200,
    pictures=80,
    texts=60,
    labelled=20,
    lights=10,
    files=10,
)
CARDS = 1000
WARM_UP_S, WATCH_S = 6, 10
TARGET_MS = 8
TARGET_DRAWS = 20


async def roomy_world(
    rig: Rig, owner: worldroom.Client, scene: Path | None = None
) -> worldroom.World:
    """The plaza by default, hosted by its owner, who may make 1,000 cards at once."""
    room_id = await owner.create_world("World", scene=scene, public=True, hosts=[owner.user_id])
    config = await rooms.read_event(owner._session, room_id, CONFIG)
    limits = {"limits": {"commands_per_second": 1000, "cards_per_member": 2 * CARDS}}
    await rooms.write_event(owner._session, room_id, CONFIG, "", config | limits)
    return await rig.host(owner, room_id)


async def crowded_page(rig: Rig, avatars: Sequence[Path]) -> Page:
    """Half of the accounts wear a file each, taken in turn from `avatars`."""
    owner, rng = await rig.user("owner"), random.Random(0)
    host = await roomy_world(rig, owner)
    await furniture.lay_out(host, await furniture.specs(rig, owner, MIX, rng), rng)
    files = list(avatars) or [rig.file(".glb", default_avatar())]
    user_ids = []
    for number in range(ACCOUNTS):
        client = await rig.user("walker")
        await rooms.join_world(client._session, host.room_id)
        if number % 2:
            worn = {"avatar_url": await client.set_avatar(files[number // 2 % len(files)])}
            key = client.user_id
            await rooms.write_event(client._session, host.room_id, WORLD_MEMBER, key, worn)
        user_ids += [client.user_id] * (PEOPLE // ACCOUNTS)
    page = await rig.visit(host.room_id)
    walking = asyncio.create_task(walkers.walk(host, user_ids, REACH_M))
    rig.stack.callback(walking.cancel)
    await until(
        page,
        f"seen.cards.length === {CARDS} && seen.models.drawn === {MIX.models} "
        f"&& !seen.pictures.loading.length && seen.people.length > {PEOPLE} "
        "&& seen.people.every(({ avatar }) => avatar !== 'loading')",
    )
    return page


async def script_time(rig: Rig, avatars: Sequence[Path]) -> bool:
    page = await crowded_page(rig, avatars)
    await asyncio.sleep(WARM_UP_S)

    moving = await read(page, "seen.people.filter(({ figure }) => figure?.speed > 1).length")
    bodies = await read(page, "seen.people.filter(({ figure }) => figure?.joints.head).length")
    draws = await page.evaluate(DRAWS_IN_A_FRAME)

    async def stroll() -> None:
        for key in ("KeyS", "KeyW", "KeyA", "KeyD") * (WATCH_S // 2):
            await page.keyboard.press(key, delay=500)

    trace = await traced(page, stroll)
    rate = 1000 * (len(trace.frames_ms) - 1) / (trace.frames_ms[-1] - trace.frames_ms[0])
    print(
        f"{PEOPLE} synthetic people ({moving} seen walking, {bodies} with skeletons) and "
        f"{CARDS:,} mixed cards, with draws skipped: {draws} draw calls, "
        f"{rate:.0f} frames a second"
    )
    script = trace.by_frame(trace.script)
    print(f"  Script per frame: {_spread(script)}. The target is {TARGET_MS} ms")
    print(f"  With style, layout and paint: {_spread(trace.by_frame(trace.tasks))}")
    return statistics.median(frame.cpu_ms for frame in script) < TARGET_MS


def _spread(frames: list[Span]) -> str:
    def words(times: list[float]) -> str:
        p95 = statistics.quantiles(times, n=20)[-1]
        return f"median {statistics.median(times):.1f} ms, 95th percentile {p95:.1f} ms"

    cpu, wall = [one.cpu_ms for one in frames], [one.wall_ms for one in frames]
    return f"{words(cpu)} of thread time; {words(wall)} by the clock"


async def draw_calls(rig: Rig) -> bool:
    owner, counts = await rig.user("owner"), []
    for scene in (rig.file(".glb", furniture.floor(random.Random(0))), None):
        host = await roomy_world(rig, owner, scene)
        page = await rig.visit(host.room_id)
        before = await page.evaluate(DRAWS_IN_A_FRAME)
        await furniture.lay_out(host, [{"shape": "box", "scale": 0.5}] * CARDS, random.Random(0))
        await until(page, f"seen.cards.length === {CARDS}")
        counts.append(await page.evaluate(DRAWS_IN_A_FRAME))
        await page.close()
        print(
            f"Draw calls for {CARDS:,} equal cubes, one avatar, the sky and "
            f"{'a floor' if scene else 'the plaza'}, with shadows: {counts[-1]}, of which the "
            f"cubes take {counts[-1] - before}"
        )
    return bool(counts[0] < TARGET_DRAWS)


async def stall(rig: Rig) -> bool:
    """It has no target."""
    owner = await rig.user("owner")
    host = await roomy_world(rig, owner)
    page = await rig.visit(host.room_id)
    file = rig.file(".glb", terrain((1, 1), (1000, 500), draco=False))

    async def change() -> None:
        url = await owner.set_scene(host.room_id, file)
        await until(page, f"seen.scene === '{url}'")

    longest = max((await traced(page, change)).tasks, key=lambda task: task.cpu_ms)
    print(
        f"The longest task while a scene of a million triangles loads: {longest.cpu_ms:.0f} ms of "
        f"thread time, {longest.wall_ms:.0f} ms by the clock"
    )
    return True
