"""Measures what each kind of flood from one account costs a real host process.

Linux only: it reads /proc. The homeserver is its own, on loopback, and has no rate limits.
"""

import asyncio
import contextlib
import itertools
import logging
import os
import sys
import tempfile
import time
import urllib.request
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path
from typing import cast

import numpy as np
from aiortc import RTCConfiguration, RTCPeerConnection
from measure import cpu_seconds
from measure_hosting import Host, hosting
from measure_saving import Stage

import worldroom
from worldroom.client.visit import Visit
from worldroom.matrix import rooms
from worldroom.matrix.state import CLAIM
from worldroom.replication import messages, poses, signals
from worldroom.replication.effects import Channel
from worldroom.testing import Homeserver

FLOOD_S = 6.0
VISITS = 4


@dataclass
class Flooder:
    client: worldroom.Client
    room_id: str
    visits: list[Visit]

    async def on_links(self, channel: Channel, per_s: int, make: Callable[[int], bytes]) -> None:
        numbers = itertools.count(10**6)
        while True:
            for visit, _ in itertools.product(self.visits, range(per_s // 50 // VISITS)):
                if link := visit.peer.follower.link:
                    visit._switchboard.send(link.id, channel, make(next(numbers)))
            await asyncio.sleep(0.02)

    async def walk(self) -> None:
        for side in itertools.cycle((-3, 3)):
            for visit in self.visits:
                assert visit.peer.follower.avatar is not None
                visit.peer.follower.avatar.walker.head_for((side, 0, 0))
                visit.walks.doze.wake()
            await asyncio.sleep(1)

    async def poses(self, per_s: int) -> None:
        follower = self.visits[0].peer.follower
        assert follower.welcome and follower.placed and follower.warp is not None
        entity, epoch, warp = follower.welcome.entity, follower.welcome.epoch, follower.warp
        record = poses.push_records(np.array([entity]), np.array([follower.placed]))
        await self.on_links("poses", per_s, lambda n: poses.push_frame(epoch, n, record, warp))

    async def edits(self, per_s: int, spec: dict[str, object]) -> None:
        await self.visits[0].command(messages.Spawn(0, card := os.urandom(8).hex(), spec))
        await self.on_links(
            "control", per_s, lambda n: messages.push_message(messages.Edit(n, card, {"n": n}))
        )

    async def signals(self, make: Callable[[int], list[signals.Signal]]) -> None:
        session, host = self.client._session, self.visits[0].peer.follower.host
        assert host is not None
        for number in itertools.count():
            me = messages.Address(session.user_id, session.device_id, f"{number:016x}")
            for signal in make(number):
                content = signals.push_signal(self.room_id, me, host.visit, signal)
                await self.client._account.mail.signal(
                    self.visits[0].watch.state, {host.user_id: "*"}, signal.event_type, content
                )

    async def offers(self) -> None:
        connection = RTCPeerConnection(RTCConfiguration([]))
        connection.createDataChannel("control")
        offer = signals.Description("offer", (await connection.createOffer()).sdp)
        await connection.close()
        invite, hangup = signals.Invite(offer, call_id="c"), signals.Hangup(call_id="c")
        await self.signals(lambda n: [invite] if n < 10 else [invite, hangup])

    async def state(self, kind: str, content: Callable[[int], dict[str, object]]) -> None:
        session = self.client._session
        for number in itertools.count():
            await rooms.write_event(session, self.room_id, kind, session.user_id, content(number))

    async def chat(self) -> None:
        while True:
            await rooms.say(self.client._session, self.room_id, "x" * 30_000)


FLOODS: dict[str, Callable[[Flooder], Awaitable[None]]] = {
    "None": lambda it: asyncio.sleep(FLOOD_S),
    "32 visits that walk": lambda it: it.walk(),
    "4,000 poses a second": lambda it: it.poses(4000),
    "200 edits a second": lambda it: it.edits(200, {}),
    "800 edits a second": lambda it: it.edits(800, {}),
    "800 edits a second of a 24 KB card": lambda it: it.edits(800, {"data": [10_000] * 4000}),
    "4,000 edits a second": lambda it: it.edits(4000, {}),
    "Probes": lambda it: it.signals(lambda _: [signals.Probe()]),
    "Offers": lambda it: it.offers(),
    "Claims": lambda it: it.state(CLAIM, lambda n: {"visit": f"{n:016x}"}),
    "Names": lambda it: it.state(
        "m.room.member", lambda n: {"membership": "join", "displayname": str(n)}
    ),
    "Chat of 30 KB": lambda it: it.chat(),
}


def waits_ms(url: str) -> list[float]:
    """For the host's event loop, as any other member would find them."""
    waits, end = [], time.monotonic() + FLOOD_S
    while (start := time.monotonic()) < end:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"{url}/healthz"):
            waits.append(1000 * (time.monotonic() - start))
        time.sleep(0.05)
    return waits


async def measure(stage: Stage, host: Host, room_id: str, name: str) -> None:
    async def totals() -> np.ndarray:
        ticks = [await host.metric(f"worldroom_tick_seconds_{part}") for part in ("count", "sum")]
        return np.array([*ticks, cpu_seconds(host.pid), time.monotonic()])

    count = 32 if name.startswith("32 visits") else VISITS
    client = await stage.client(f"flooder{list(FLOODS).index(name)}")
    async with contextlib.AsyncExitStack() as stack:
        joins = (client.join(room_id, can_host=False) for _ in range(count))
        worlds = [await stack.enter_async_context(each) for each in joins]
        before = await totals()
        flooder = Flooder(client, room_id, [cast(Visit, each._stay.visit) for each in worlds])
        flood = asyncio.ensure_future(FLOODS[name](flooder))
        waits = await asyncio.to_thread(waits_ms, host.url)
        if not flood.cancel():
            flood.result()
        ticks, ticking_s, cpu_s, seconds = await totals() - before
    print(
        f"{name}: {ticks / seconds:.0f} ticks a second of {1000 * ticking_s / ticks:.2f} ms, "
        f"{cpu_s / seconds:.0%} of a core, longest wait {max(waits):.0f} ms",
        flush=True,
    )


async def main(names: list[str]) -> None:
    with tempfile.TemporaryDirectory() as scratch, Homeserver(Path(scratch, "s")) as server:
        async with contextlib.AsyncExitStack() as stack:
            stage = Stage(server, Path(scratch), stack)
            owner, bot = await stage.client("owner"), await stage.client("bot")
            room_id = await owner.create_world("W", public=True, hosts=[bot.user_id])
            await rooms.join_world(bot._session, room_id)
            host = await stack.enter_async_context(hosting(stage.folder / "bot"))
            bystander = await stack.enter_async_context(owner.join(room_id, can_host=False))
            follower = bystander._stay.visit.peer.follower
            for name in names:
                link = follower.link
                await measure(stage, host, room_id, name)
                if follower.link is not link:
                    print("  Another member lost their link meanwhile.")


if __name__ == "__main__":
    os.environ["WORLDROOM_ICE_ADDRESSES"] = "127.0.0.1"
    logging.getLogger("worldroom").setLevel(logging.ERROR)
    asyncio.run(main(sys.argv[1:] or list(FLOODS)))
