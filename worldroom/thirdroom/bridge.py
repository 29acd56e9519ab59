"""The people in the call, kept in step with the world."""

import asyncio
import contextlib
from collections.abc import AsyncIterator

from worldroom.audio.frames import FRAME_S
from worldroom.client.background import in_background
from worldroom.client.visit import Visit
from worldroom.client.voice import open_mixer
from worldroom.replication.host import Host
from worldroom.thirdroom.caller import Caller
from worldroom.thirdroom.connection import Connection, NoPlace
from worldroom.thirdroom.earphones import Earphones
from worldroom.thirdroom.exchange import Exchange
from worldroom.thirdroom.membership import Device
from worldroom.thirdroom.showing import Key, Names
from worldroom.thirdroom.things import Things
from worldroom.worlds.errors import WorldroomError

MAX_CALLERS = 16
"""Each costs the host a mix. Their own mesh fails before that."""
_FULL = f"The bridge takes {MAX_CALLERS} people. Others can use worldroom itself."
_POSES_EVERY_S = 0.05
_IDLE_S = 0.1
_MAX_CATCH_UP_S = 0.2
_BREATH_S = 0.002


async def run(visit: Visit) -> None:
    """For as long as the room wants a bridge. It works while this peer is a trusted host."""
    while visit.watch.state.is_bridged:
        if (host := visit.peer.host) and host.saving and not host.saves.loading:
            await Bridge(visit, host).run()
        await asyncio.sleep(_IDLE_S)


class Bridge:
    def __init__(self, visit: Visit, host: Host) -> None:
        self._visit = visit
        self._host = host
        self._callers: list[Caller] = []
        self._places = 0
        self._connected: set[Device] = set()
        self._names = Names(visit.peer.me.user_id)
        self._things = Things(host, self._names, self._callers)

    async def run(self) -> None:
        visit = self._visit
        exchange = Exchange(visit, self._connect, self._connected)
        async with in_background(exchange.run()) as exchanging:
            due = poses_due = visit.now()
            while visit.peer.host is self._host and visit.watch.state.is_bridged:
                if exchanging.done():
                    return
                for caller in self._callers:
                    caller.step(due)
                if (now := visit.now()) >= poses_due:
                    poses_due = max(poses_due + _POSES_EVERY_S, now)
                    self._move(now)
                step_s = FRAME_S if self._places else _IDLE_S
                due = max(due + step_s, now - _MAX_CATCH_UP_S)
                await asyncio.sleep(max(due - visit.now(), _BREATH_S))

    def _move(self, now: float) -> None:
        self._things.step(now)
        inside = [(each, each.delegate) for each in self._callers if each.delegate]
        self._connected.clear()
        self._connected.update(caller.device for caller, _ in inside)
        cards = self._things.theirs
        for caller, delegate in inside:
            mesh = [
                (it, its) for it, its in inside if it.device.conference == caller.device.conference
            ]
            others = (it.device.user_id for it, _ in mesh if it is not caller)
            delegate.follower.ears.blocked = frozenset(others)
            delegate.move(caller.placement, now)
            people: set[Key] = {("person", its.me.visit) for it, its in mesh if it.mirror.avatar}
            caller.show(cards | people, now)
        self._names.keep_only({nid for caller in self._callers for nid in caller.showing.shown})

    @contextlib.asynccontextmanager
    async def _connect(self, device: Device) -> AsyncIterator[Connection]:
        if self._places >= MAX_CALLERS:
            raise NoPlace(_FULL)
        account = self._visit.account
        async with contextlib.AsyncExitStack() as stack:
            connection = Connection(account.ice, await account.turn.get())
            stack.push_async_callback(connection.close)
            caller = Caller(self._visit, device, connection, self._names, self._things)
            await stack.enter_async_context(in_background(self._keep_a_place(caller)))
            self._callers.append(caller)
            stack.callback(self._see_off, caller)
            yield connection

    async def _keep_a_place(self, caller: Caller) -> None:
        """Only once it has connected, so that the entries of closed tabs take none."""
        while not caller.connection.is_up:
            await asyncio.sleep(_POSES_EVERY_S)
        if self._places >= MAX_CALLERS:
            caller.connection.refuse(_FULL, for_now=True)
            return
        self._places += 1
        try:
            with contextlib.closing(await open_mixer()) as mixer:
                caller.earphones = Earphones(mixer)
                await asyncio.Event().wait()
        except WorldroomError as error:  # there is no libopus
            caller.connection.refuse(str(error))
        finally:
            self._places -= 1

    def _see_off(self, caller: Caller) -> None:
        self._callers.remove(caller)
        if self._visit.peer.host is self._host:
            self._things.forget(caller)
        if caller.delegate:
            caller.delegate.leave()
