"""The shell around one `Peer`: it reads the clock, feeds the core and carries out its effects."""

import asyncio
import contextlib
import logging
import random
import secrets
import time
from collections.abc import AsyncIterator
from typing import Any, TypeVar

from worldroom.client.account import Account
from worldroom.client.background import in_background
from worldroom.client.courier import Courier
from worldroom.client.streams import Broadcast
from worldroom.client.watch import RoomWatch, Update
from worldroom.replication import effects, events
from worldroom.replication.effects import Channel, Effect
from worldroom.replication.messages import Address, Answer, Bye, Command
from worldroom.replication.peer import Peer
from worldroom.replication.signals import CallSignal, Probe, Status
from worldroom.webrtc.switchboard import Switchboard
from worldroom.worlds.errors import BadModel, Refused, WorldroomError
from worldroom.worlds.space import Vec3

HOST_WAIT_S = 30.0
ANSWER_WAIT_S = 60.0
_OTHER_VERSION_WAIT_S = 2.0
"""A host of our own version may be about to answer too."""
_POLL_S = 0.01
_BREATH_S = 0.002
"""Left to the network between ticks, however far behind they are."""

_Result = TypeVar("_Result")

log = logging.getLogger(__name__)


@contextlib.asynccontextmanager
async def enter(
    account: Account, watch: RoomWatch, *, avatar: bool, can_host: bool
) -> AsyncIterator["Visit"]:
    """Gives the visit once it has its first view."""
    visit = Visit(account, watch, avatar, can_host)
    async with in_background(visit.run(), stop=visit.stop):
        await visit.wait_until_inside()
        yield visit


class Visit:
    def __init__(self, account: Account, watch: RoomWatch, avatar: bool, can_host: bool) -> None:
        self.account = account
        self.watch = watch
        self.events = Broadcast()
        session, room = account.session, watch.state.to_room()
        me = Address(session.user_id, session.device_id, secrets.token_hex(8))
        self.peer = Peer(me, room, random.Random(), _now(), avatar=avatar, can_host=can_host)
        self._tasks = asyncio.TaskGroup()
        self._courier = Courier(session, room.room_id, me, self._tasks)
        self._switchboard = Switchboard(self, account.ice, account.turn.get, self._tasks)
        self._answers: dict[int, asyncio.Future[Answer]] = {}
        self._walk: asyncio.Future[None] | None = None
        self._loading: asyncio.Task[None] | None = None
        self._flushing = False
        self._stopping = False
        self._over = asyncio.Event()

    async def run(self) -> None:
        async with self._tasks:
            try:
                with self.watch.listening(self._hear):
                    self.peer.set_room(self.watch.state.to_room(), _now())
                    while not self._stopping and self.watch.ended is None:
                        self.peer.advance(_now(), self._switchboard.is_backed_up)
                        self._flush()
                        await asyncio.sleep(max(self.peer.deadline - _now(), _BREATH_S))
            finally:
                self._wind_down()

    def stop(self) -> None:
        self._stopping = True

    async def wait_until_over(self) -> WorldroomError:
        await self._over.wait()
        return self._why_over()

    async def wait_until_inside(self) -> None:
        """The wait for a host starts once the scene has arrived, however long that takes."""
        peer, waiting_since = self.peer, _now()
        while True:
            self.check_present()
            host, scene = peer.follower.host, peer.scene
            if host and scene.url == peer.follower.scene_url:
                return
            waited_s = _now() - waiting_since
            if scene.undecided:
                waiting_since = _now()
            elif scene.problem and not peer.follower.link and waited_s > _OTHER_VERSION_WAIT_S:
                raise WorldroomError(scene.problem)
            elif (advice := peer.other_version(_now())) and waited_s > _OTHER_VERSION_WAIT_S:
                raise Refused(advice)
            elif waited_s > HOST_WAIT_S:
                raise WorldroomError(
                    scene.problem or peer.problem or self.watch.problem or _NO_HOST
                )
            await asyncio.sleep(_POLL_S)

    def check_present(self) -> None:
        if self._over.is_set():
            raise self._why_over()

    async def command(self, command: Command) -> Answer:
        self.check_present()
        outbox = self.peer.follower.outbox
        command_id = outbox.add(command)
        answered = self._answers[command_id] = asyncio.get_running_loop().create_future()
        self._flush()
        try:
            async with asyncio.timeout(ANSWER_WAIT_S):
                answer: Answer = await answered
        except TimeoutError:
            raise WorldroomError(
                f"No host answered within {ANSWER_WAIT_S:.0f} s, so the command may not have been "
                "applied. Check the world once it has a host."
            ) from None
        finally:
            outbox.forget(command_id)
            del self._answers[command_id]
        if answer.error is not None:
            raise Refused(answer.error)
        return answer

    async def walk_to(self, goal: Vec3) -> None:
        self.check_present()
        assert self.peer.follower.avatar is not None
        walker = self.peer.follower.avatar.walker
        _fail(self._walk, WorldroomError("A later walk_to replaced this one. Await one at a time."))
        walk = self._walk = asyncio.get_running_loop().create_future()
        walker.head_for(goal)
        try:
            await walk
        finally:
            if self._walk is walk:
                walker.head_for(None)

    # What the switchboard reports

    def admit(self, caller: Address, version: int) -> int | Bye:
        verdict = self.peer.admit(caller, version, _now())
        self._flush()
        return verdict

    def link_opened(self, link_id: int) -> None:
        self.peer.link_opened(link_id, _now())
        self._flush()

    def link_data(self, link_id: int, channel: Channel, data: bytes) -> None:
        self.peer.receive(link_id, channel, data, _now())
        self._flush()

    def link_ended(self, link_id: int, why: Bye) -> None:
        self.peer.link_closed(link_id, why, _now())
        self._flush()

    def signal(self, to: Address, signal: CallSignal) -> None:
        if not self._over.is_set():
            self._courier.signal(to, signal)

    # Feeding the core, and acting for it

    def _hear(self, update: Update) -> None:
        if self.watch.ended is not None:
            return
        if update.state:
            self.peer.set_room(self.watch.state.to_room(), _now())
        for line in update.chat:
            self.events.publish(events.Chat(line.sender, line.text))
        for incoming in update.signals_for(self.peer.me.visit):
            envelope, signal = incoming.envelope, incoming.signal
            sender = Address(incoming.raw.sender, envelope.device_id, envelope.visit)
            if isinstance(signal, Probe | Status):
                self.peer.receive_signal(sender, envelope.protocol, signal, _now())
            else:
                self._switchboard.receive(sender, envelope.protocol, signal)
        self._flush()

    def _flush(self) -> None:
        if self._flushing:  # an effect led straight to an input; the loop below will see to it
            return
        self._flushing = True
        try:
            while due := self.peer.take_effects(_now()):
                for effect in due:
                    self._carry_out(effect)
        finally:
            self._flushing = False

    def _carry_out(self, effect: Effect) -> None:
        match effect:
            case effects.Send():
                self._switchboard.send(effect.link, effect.channel, effect.data)
            case effects.Dial():
                self._switchboard.dial(effect.link, effect.to)
            case effects.Close():
                level = logging.WARNING if effect.why.code == "protocol" else logging.DEBUG
                log.log(level, "A link closed (%s). %s", effect.why.code, effect.why.message)
                self._switchboard.close(effect.link, effect.why)
            case effects.SendProbe():
                self._courier.probe(effect.user_ids, effect.probe)
            case effects.SendStatus():
                self._courier.signal(effect.to, effect.status)
            case effects.WriteClaim():
                self._courier.claim()
            case effects.LoadScene():
                if self._loading is not None:
                    self._loading.cancel()
                self._loading = self._tasks.create_task(self._load_scene(effect.url))
            case effects.WalkEnded(arrived=True):
                _succeed(self._walk, None)
            case effects.WalkEnded():
                _fail(self._walk, WorldroomError(_BLOCKED))
            case Answer():
                _succeed(self._answers.get(effect.id), effect)
            case events.Event():
                self.events.publish(effect)

    async def _load_scene(self, url: str) -> None:
        try:
            ground = await self.account.assets.load_ground(url)
        except WorldroomError as error:
            problem = (
                f"The world's scene ({url or 'none is set'}) did not load: {error} "
                "To replace it: worldroom set-scene ROOM FILE"
            )
            if self.peer.follower.host is not None:
                log.warning("%s", problem)
            self.peer.scene.failed(url, problem, isinstance(error, BadModel), _now())
            if self.peer.host is None and url == self.peer.follower.scene_url:
                _fail(self._walk, WorldroomError(problem))
        else:
            self.peer.scene_loaded(url, ground, _now())
            self._flush()

    def _wind_down(self) -> None:
        self._over.set()
        self.peer.leave()
        self._flush()
        self._courier.give_up()
        if self._loading is not None:
            self._loading.cancel()
        for waiting in (self._walk, *self._answers.values()):
            _fail(waiting, self._why_over())
        self.events.close(None if self._stopping else self._why_over())

    def _why_over(self) -> WorldroomError:
        return self.watch.ended or WorldroomError("You have left this world. Join it again.")


_NO_HOST = "Nobody is hosting this world. Start a host with: worldroom host ROOM"
_BLOCKED = (
    "walk_to goes in a straight line, and a wall or a drop is in the way. "
    "Walk round it in shorter legs."
)


def _now() -> float:
    return time.monotonic()


def _succeed(future: asyncio.Future[_Result] | None, result: _Result) -> None:
    if future is not None and not future.done():
        future.set_result(result)


def _fail(future: asyncio.Future[Any] | None, error: WorldroomError) -> None:
    if future is not None and not future.done():
        future.set_exception(error)
