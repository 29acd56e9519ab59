"""What a page holds after each change of world. No two worlds share a file or a text."""

import asyncio
import contextlib
import io
import json
import math
import random
import time
import wave
from collections import Counter
from dataclasses import dataclass

from playwright.async_api import CDPSession, Page

import worldroom
from page import furniture, walkers
from page.rig import STANDING, Rig, read, until
from worldroom.hosting.lending import TRAVELS_PER_MINUTE
from worldroom.matrix import rooms
from worldroom.matrix.state import WORLD_MEMBER
from worldroom.replication.voice.packets import SLOTS
from worldroom.worlds.builtin import default_avatar

WARM_UP, TRAVELS = 3, 20
"""The first ones compile code, and make what three.js then keeps."""
PEOPLE = 3
MIX = furniture.Mix(
    fixed=8, loose=2, spinning=1, models=6, pictures=4, texts=4, labelled=2, lights=1, files=2
)
OBJECTS, CODE, BUFFERS = "JavaScript objects, kB", "compiled code, kB", "array buffers, kB"
METRICS = {
    "Nodes": "DOM nodes",
    "JSEventListeners": "listeners",
    "AudioHandlers": "audio nodes",
    "RTCPeerConnections": "peer connections",
    "WorkerGlobalScopes": "workers",
}
ALLOWED = {OBJECTS: 10, CODE: math.inf, BUFFERS: 1, "DOM nodes": 0.5, "audio nodes": SLOTS + 1}
"""Growth for each travel. Code is optimised for a long time, and up to a bound. Chromium keeps the
node of each voice stream, about 1.5 kB, for as long as the page's sound is on."""
LOADED = (
    f"{STANDING} && seen.models.drawn === {MIX.models} && seen.pictures.drawn === {MIX.pictures} "
    f"&& seen.people.filter(({{ avatar }}) => avatar === 'custom').length === {PEOPLE} "
    "&& seen.sounds.length > 0"
)


@dataclass
class Stop:
    host: worldroom.World
    stack: contextlib.AsyncExitStack


async def travels(rig: Rig) -> bool:
    owner, rng = await rig.user("owner"), random.Random(0)
    here = await _open(rig, owner, rng)
    page = await rig.visit(here.host.room_id)
    devtools = await page.context.new_cdp_session(page)
    await devtools.send("Performance.enable")
    readings, began = [], time.monotonic()
    there = await _open(rig, owner, rng)
    for travel in range(1, WARM_UP + TRAVELS + 1):
        allowed = began + (travel + 1 - TRAVELS_PER_MINUTE) * 60 / TRAVELS_PER_MINUTE
        await asyncio.sleep(allowed - time.monotonic())
        await _travel(page, here.host, there.host.room_id)
        await here.stack.aclose()
        here, there = there, await _open(rig, owner, rng)
        await until(page, LOADED)
        if travel in (WARM_UP, WARM_UP + TRAVELS // 2, WARM_UP + TRAVELS):
            readings.append(await _held(page, devtools))
    first, _, last = readings
    print(f"After garbage collection, at 0, {TRAVELS // 2} and {TRAVELS} changes of world:")
    for name in first:
        print(f"  {name}: {', '.join(f'{reading[name]:,}' for reading in readings)}")
    return all(last[name] - first[name] <= TRAVELS * ALLOWED.get(name, 0) for name in first)


async def _open(rig: Rig, owner: worldroom.Client, rng: random.Random) -> Stop:
    scene = rig.file(".glb", furniture.floor(rng))
    room_id = await owner.create_world("World", scene=scene, public=True, hosts=[owner.user_id])
    stack = await rig.stack.enter_async_context(contextlib.AsyncExitStack())
    host = await stack.enter_async_context(owner.join(room_id, avatar=False))
    sound = {"url": await owner.upload_sound(rig.file(".wav", _noise(rng))), "loop": True}
    cards = [*await furniture.specs(rig, owner, MIX, rng), {"sound": sound}]
    await furniture.lay_out(host, cards, random.Random(0))
    # It stays a valid file of the same length.
    avatar = default_avatar().replace(b"robot", b"%05x" % rng.getrandbits(20), 1)
    worn = {"avatar_url": await owner._account.assets.upload("avatar.glb", avatar)}
    await rooms.write_event(owner._session, room_id, WORLD_MEMBER, owner.user_id, worn)
    stack.callback(asyncio.create_task(walkers.walk(host, [owner.user_id] * PEOPLE, 8)).cancel)
    return Stop(host, stack)


def _noise(rng: random.Random) -> bytes:
    file = io.BytesIO()
    with wave.open(file, "wb") as sound:
        sound.setparams((1, 1, 48_000, 0, "NONE", ""))
        sound.writeframes(rng.randbytes(48_000))
    return file.getvalue()


async def _travel(page: Page, host: worldroom.World, room_id: str) -> None:
    """A portal that is put onto someone offers its world, and R accepts."""
    await host.spawn({"prefab": "portal", "portal": room_id})
    async with asyncio.timeout(60):
        while await read(page, "seen.room_id") == host.room_id:
            await page.keyboard.press("KeyR")
            await asyncio.sleep(0.2)
    await until(page, f"seen.room_id === '{room_id}'")


async def _heap_sizes(devtools: CDPSession) -> Counter[str]:
    """In bytes, by V8's kinds of thing. Those that are `native` are the browser's own."""
    chunks: list[str] = []

    def take(event: dict[str, str]) -> None:
        chunks.append(event["chunk"])

    devtools.on("HeapProfiler.addHeapSnapshotChunk", take)
    await devtools.send("HeapProfiler.takeHeapSnapshot")
    devtools.remove_listener("HeapProfiler.addHeapSnapshotChunk", take)
    heap = json.loads("".join(chunks))
    meta, nodes = heap["snapshot"]["meta"], heap["nodes"]
    fields, sizes = meta["node_fields"], Counter[str]()
    kinds, amounts = (nodes[fields.index(name) :: len(fields)] for name in ("type", "self_size"))
    for kind, amount in zip(kinds, amounts, strict=True):
        sizes[meta["node_types"][0][kind]] += amount
    return sizes


async def _held(page: Page, devtools: CDPSession) -> dict[str, int]:
    await asyncio.sleep(2)  # an idle worker ends, and so does the last call
    for _ in range(3):
        await devtools.send("HeapProfiler.collectGarbage")
    heap = await devtools.send("Runtime.getHeapUsage")
    metrics = (await devtools.send("Performance.getMetrics"))["metrics"]
    sizes = await _heap_sizes(devtools)
    drawing = await read(page, "seen.drawing")
    return {
        OBJECTS: (sizes.total() - sizes["code"] - sizes["native"]) // 1000,
        CODE: sizes["code"] // 1000,
        BUFFERS: heap["backingStorageSize"] // 1000,
        **{METRICS[one["name"]]: one["value"] for one in metrics if one["name"] in METRICS},
        **{f"GPU {kind}": drawing[kind] for kind in ("geometries", "textures", "programs")},
    }
