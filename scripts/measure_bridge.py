"""Measures what the people in a bridged call cost a host process.

They are the bridge's own signalling and connections, turned round. Each walks at 60 Hz, and hears
two Python peers who talk all the time. Their mesh among themselves is left out.
"""

import asyncio
import contextlib
import math
import statistics
import tempfile
import time
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

from worldroom.bench.children import Child
from worldroom.bench.rig import open_rig
from worldroom.bench.scene import Scene
from worldroom.bench.speech import hum
from worldroom.cli.bridge import set_bridge
from worldroom.client.account import Account, open_account
from worldroom.client.background import in_background
from worldroom.client.client import Client
from worldroom.matrix import rooms
from worldroom.matrix.signalling import send_signal
from worldroom.matrix.state import CALL_MEMBER
from worldroom.matrix.sync import Batch
from worldroom.thirdroom import wire
from worldroom.thirdroom.bridge import MAX_CALLERS
from worldroom.thirdroom.connection import Connection
from worldroom.thirdroom.line import Line
from worldroom.thirdroom.membership import Device
from worldroom.thirdroom.signals import pull_signal
from worldroom.worlds import space

RUNS, RUN_S, PACKETS_PER_S = 3, 5, 50


class Visitor:
    def __init__(self, account: Account, room_id: str, host: str) -> None:
        self.packets = 0
        self._account, self._room_id, self._host = account, room_id, host

    async def run(self) -> None:
        session = self._account.session
        us = Device("conf", session.user_id, session.device_id, "s1")
        entry = {"device_id": us.device_id, "session_id": "s1", "expires_ts": 2**50}
        content = {"m.calls": [{"m.call_id": "conf", "m.devices": [entry]}]}
        line = Line(us, await self._find_host(content), self._post, self._connect)

        def hear(batch: Batch) -> None:
            for message in batch.signals_of("conf"):
                if found := pull_signal("conf", message):
                    line.hear(found[1])

        with self._account.listening(hear):
            await line.run()

    async def _find_host(self, content: dict[str, Any]) -> Device:
        session = self._account.session
        async with self._account.follow(self._room_id) as watch:
            await rooms.write_event(session, self._room_id, CALL_MEMBER, session.user_id, content)
            await watch.until(lambda state: state.content(CALL_MEMBER, self._host))
            [entry] = watch.state.content(CALL_MEMBER, self._host)["m.calls"][0]["m.devices"]
        return Device("conf", self._host, entry["device_id"], entry["session_id"])

    async def _post(self, to: Device, kind: str, content: dict[str, Any], _: object) -> None:
        await send_signal(self._account.session, {to.user_id: to.device_id}, kind, content)

    @contextlib.asynccontextmanager
    async def _connect(self, _: Device) -> AsyncIterator[Connection]:
        connection = Connection(self._account.ice, [])
        connection.on_voice = self._count
        try:
            async with in_background(self._walk(connection)):
                yield connection
        finally:
            await connection.close()

    def _count(self, _: object) -> None:
        self.packets += 1

    async def _walk(self, connection: Connection) -> None:
        nid, greeted_at = wire.nid_of(1, self._account.session.user_id), 0.0
        while True:
            now = time.monotonic()
            feet = 2 * math.sin(now + nid), 0.0, 2 * math.cos(now + nid)
            shown = {nid: wire.Shown("avatar", feet, space.UPRIGHT)}
            if not self.packets and now - greeted_at > 0.5:
                greeted_at = now
                connection.send(wire.push_greeting(shown, 0))
            connection.send(wire.push_changes(shown, 0))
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
                await stack.enter_async_context(in_background(visitors[-1].run()))
            while not all(each.packets for each in visitors):
                await asyncio.sleep(0.1)
            await asyncio.sleep(3)
            before, started = sum(each.packets for each in visitors), time.monotonic()
            cores = statistics.median([await cores_of(host) for _ in range(RUNS)])
            due = count * PACKETS_PER_S * (time.monotonic() - started)
            arrived = (sum(each.packets for each in visitors) - before) / due if due else 1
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
