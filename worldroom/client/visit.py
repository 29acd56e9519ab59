"""The shell around one `Peer`: it reads the clock, feeds the core and carries out its effects."""

import asyncio
import contextlib
import logging
import random
import secrets
import time
from collections.abc import AsyncIterator, Callable
from functools import partial

from worldroom.client import connections
from worldroom.client.account import Account
from worldroom.client.background import in_background
from worldroom.client.base_visit import LEFT, BaseVisit
from worldroom.client.bridges import bridge_when_asked
from worldroom.client.catching_up import catch_up_on_input
from worldroom.client.courier import Courier
from worldroom.client.faults import NOT_FAULTS, Tasks, as_error
from worldroom.client.installed import Installed
from worldroom.client.keeper import Keeper
from worldroom.client.model_loads import ModelLoads
from worldroom.client.neighbours import neighbours_of
from worldroom.client.readings import Meter
from worldroom.client.scribe import Scribe
from worldroom.client.sfu_caller import SfuCaller
from worldroom.client.sfu_desk import SfuDesk
from worldroom.client.streams import Broadcast
from worldroom.client.troupe import Troupe
from worldroom.client.watch import RoomWatch, Update
from worldroom.matrix.errors import RateLimited, Unreachable
from worldroom.matrix.state import CHECKPOINT, SCRIPT_NOT_RUN
from worldroom.replication import effects, events
from worldroom.replication.effects import Channel, Effect
from worldroom.replication.election import ANSWER_WAIT_S
from worldroom.replication.messages import Address, Bye, new_visit
from worldroom.replication.peer import Peer
from worldroom.replication.roles import Wishes
from worldroom.replication.signals import CallSignal, Probe, Setup, Status
from worldroom.replication.voice.packets import VoicePacket
from worldroom.storage.journal import Journal
from worldroom.webrtc.ice import NO_RELAY
from worldroom.webrtc.status import Connection
from worldroom.webrtc.switchboard import Switchboard
from worldroom.worlds.errors import BadModel, Refused, WorldroomError

HOST_WAIT_S = 30.0
_POLL_S = 0.01
_BREATH_S = 0.002
"""Left to the network between ticks, however far behind they are."""

log = logging.getLogger(__name__)


@contextlib.asynccontextmanager
async def enter(
    account: Account,
    watch: RoomWatch,
    wishes: Wishes,
    events: Broadcast,
    installed: Installed | None,
) -> AsyncIterator["Visit"]:
    """Gives the visit once it has its first view."""
    if account.ice.relay_only and not account.ice.relays(await account.turn.get()):
        raise WorldroomError(NO_RELAY)
    visit = Visit(account, watch, wishes, events, installed)
    async with in_background(visit.run(), stop=visit.stop):
        await visit.wait_until_inside()
        async with in_background(bridge_when_asked(visit)):
            yield visit


class Visit(BaseVisit):
    def __init__(
        self,
        account: Account,
        watch: RoomWatch,
        wishes: Wishes,
        events: Broadcast,
        installed: Installed | None,
    ) -> None:
        self.account = account
        self.watch = watch
        session, room = account.session, watch.room()
        me = Address(
            session.user_id, session.device_id, new_visit(session.user_id, secrets.token_hex(4))
        )
        super().__init__(Peer(me, room, wishes, random.Random(), _now()), events)
        journal = Journal(account.data_dir, room.room_id)
        self._scribe = Scribe(journal, self.peer, self._flush)
        self._keeper = Keeper(account, watch, self.peer, journal)
        self._keeping: list[asyncio.Task[None]] = []
        self._tasks = Tasks(self._fail)
        self._courier = Courier(account, watch, me, self._tasks)
        self._switchboard = Switchboard(self, account.ice, account.turn.get, self._tasks)
        hear_sfu = partial(self._feed, self.peer.hear_sfu)
        self._sfu_desk = SfuDesk(account.sfus, room.room_id, self._tasks, hear_sfu)
        self._sfu_caller = SfuCaller(account, self.peer, self._tasks, self._feed)
        self._models = ModelLoads(account.assets, self._tasks, self.peer.model_loaded)
        self._troupe = Troupe(self.peer, installed, account.data_dir)
        self._meter = Meter(account.readings, self.peer)
        self._loading: asyncio.Task[None] | None = None
        self._was_cut_off = False
        self._scene_may_come = False
        self.left_unsaved = False
        """Once it is over: its last checkpoint did not reach the room."""
        self.expects_callers = False
        """The bridge is connecting someone."""
        self.plug_in = self._switchboard.plug_in
        self._flushing = False
        self._stopping = False
        self._fault: WorldroomError | None = None
        self._neighbours = neighbours_of(account)

    async def run(self) -> None:
        """A fault ends the visit, and `check_present` then raises it."""
        try:
            async with self._troupe.running(), self._tasks:
                await self._live()
        except NOT_FAULTS:
            raise
        except BaseException as error:
            self._fail(error)
        self.left_unsaved |= self._fault is not None and not isinstance(self._fault, Refused)

    async def _live(self) -> None:
        scribing = self._tasks.create_task(self._scribe.run())
        try:
            with (
                self.watch.listening(self.hear),
                self.account.blocks.listening(self._block),
                self._neighbours.including(self.peer),
            ):
                self._block()
                self.peer.set_room(self.watch.room(), _now())
                await self._keep_ticking()
        finally:
            was_saving = self.peer.host is not None and self.peer.host.saving
            self._wind_down()
        await scribing
        if was_saving and self.watch.ended is None and self._fault is None:
            self.left_unsaved = True
            self.left_unsaved = not await self._keeper.checkpoint_on_exit(self._scribe.problem)

    async def _keep_ticking(self) -> None:
        while not self._stopping and self.watch.ended is None:
            started = _now()
            late_s = started - self.peer.deadline
            self._feed(self._tick)
            took_s = _now() - started
            self._meter.ticked(took_s)
            rest_s = self._neighbours.rest_s(self.peer, late_s, took_s, started)
            if not await self.walks.doze.nap():
                await asyncio.sleep(max(self.peer.deadline - _now(), rest_s, _BREATH_S))
                await catch_up_on_input(_now() - started)

    def _tick(self, now: float) -> None:
        self.peer.store.wall_s = time.time()
        self._troupe.step()
        self.peer.advance(now, self._switchboard.is_backed_up)
        if self.peer.host:
            self.peer.host.voice.sfu.is_available = self.account.sfus.is_up
            self._courier.name_device()
            self._courier.repeat_claim_if_crossed()
        if self.peer.put_out:
            raise Refused(self.peer.put_out)

    def stop(self) -> None:
        self._stopping = True
        self.walks.doze.wake()

    async def wait_until_inside(self) -> None:
        """The wait for a host runs only while nothing is being downloaded or loaded."""
        peer, waiting_since = self.peer, _now()
        while True:
            self.check_present()
            if self.is_inside:
                return
            follower, scene = peer.follower, peer.scene
            if scene.undecided or peer.store.is_loading or (peer.host and peer.host.saves.loading):
                waiting_since = _now()
            self._give_up_if_hopeless(_now() - waiting_since, _now() - follower.progress_at)
            await asyncio.sleep(_POLL_S)

    def _give_up_if_hopeless(self, waited_s: float, stalled_s: float) -> None:
        peer, calling = self.peer, self.peer.follower.link is not None
        if peer.no_room:
            raise Refused(peer.no_room)
        if waited_s > ANSWER_WAIT_S and not calling:
            if advice := peer.election.other_version(_now(), trusted=True):
                raise Refused(advice)
            if peer.scene.problem and not self._scene_may_come:
                raise WorldroomError(peer.scene.problem)
            if peer.store.obstacle and not self._keeper.is_hopeful:
                raise WorldroomError(peer.store.obstacle)
        if waited_s > HOST_WAIT_S and not (calling and not peer.follower.host and stalled_s < 1):
            advice = peer.election.other_version(_now(), trusted=False)
            obstacle = peer.obstacle if peer.wishes.can_host else None
            reasons = (peer.scene.problem, peer.problem, advice, obstacle, self.watch.problem)
            raise WorldroomError(next(filter(None, reasons), NO_HOST))

    @property
    def room_id(self) -> str:
        return self.watch.state.room_id

    @property
    def is_needed(self) -> bool:
        """Someone is inside, or is linked to this peer, or it has yet to find a host."""
        follower = self.peer.follower
        has_people = follower.replica.roster or self.peer.links.incoming() or self.expects_callers
        return bool(has_people or not follower.host)

    def now(self) -> float:
        return _now()

    def new_card_id(self) -> str:
        return secrets.token_hex(8)

    def display_name(self, user_id: str) -> str:
        return self.watch.state.display_name(user_id)

    async def say(self, text: str) -> None:
        await self.account.mail.say(self.watch.state, text)

    def connection(self) -> Connection:
        return connections.to_host(self.peer, self._switchboard, self._sfu_caller.streams)

    def connections(self) -> dict[str, Connection]:
        return connections.to_followers(self.peer, self._switchboard)

    # What the switchboard reports

    def admit(self, caller: Address, version: int) -> int | Bye:
        verdict = self.peer.admit(
            caller, version, _now(), self._neighbours.links_besides(self.peer)
        )
        self._flush()
        return verdict

    def link_opened(self, link_id: int) -> None:
        self._feed(self.peer.link_opened, link_id)

    def link_data(self, link_id: int, channel: Channel, data: bytes) -> None:
        self.account.readings.received.add(channel, data)
        self._feed(self.peer.receive, link_id, channel, data)

    def link_voice(self, link_id: int, slot: int, packet: VoicePacket) -> None:
        self.account.readings.received.add_voice(packet)
        self._feed(self.peer.receive_voice, link_id, slot, packet)

    def link_ended(self, link_id: int, why: Bye) -> None:
        self._feed(self.peer.link_closed, link_id, why)

    def signal(self, to: Address, signal: CallSignal) -> None:
        if not self._is_over:
            self._courier.signal(self.peer.room.route(to), signal)

    # Feeding the core, and acting for it

    def hear(self, update: Update) -> None:
        if self.watch.ended is None:
            self._feed(self._hear, update)

    def _feed(self, take: Callable[..., None], *given: object) -> None:
        """`take` also gets the time. A fault leaves the core half-changed, so it ends the visit."""
        try:
            take(*given, _now())
            self._flush()
        except NOT_FAULTS:
            raise
        except BaseException as error:
            self._fail(error)

    def _fail(self, error: BaseException) -> None:
        self._fault = self._fault or as_error(error, self.room_id)
        self.stop()

    def _hear(self, update: Update, now: float) -> None:
        if update.state:
            before = self.peer.room.members
            self.peer.set_room(self.watch.room(), now)
            if self.peer.room.members.keys() != before.keys():
                self._courier.note_members(self.peer.room.members)
        if any(event.type == CHECKPOINT for event in update.state):
            self._keeper.pointers_changed.set()
        if self._was_cut_off and self.watch.problem is None:  # a rival may have been elected
            self.peer.election.probe_soon(now)
        self._was_cut_off = self.watch.problem is not None
        for line in update.chat:
            self.peer.hear_chat(line.sender, line.text, now)
            if line.sender not in self.blocked:
                self._events.publish(events.Chat(line.sender, line.text))
        for incoming in update.signals_for(self.peer.me.visit):
            envelope, signal = incoming.envelope, incoming.signal
            account = Address(incoming.raw.sender, envelope.device_id, envelope.visit)
            if (sender := self.peer.room.caller(account, envelope.guest)) is None:
                continue
            if isinstance(signal, Probe | Status):
                self.peer.receive_signal(sender, envelope.protocol, signal, now)
            elif not isinstance(signal, Setup):
                self._switchboard.receive(sender, envelope.protocol, signal)

    def _block(self) -> None:
        """Whoever is blocked seems to leave, and on being unblocked, to arrive."""
        before, self.blocked = self.blocked, self.account.blocks.user_ids
        self.peer.follower.ears.blocked = self.blocked
        for visit, user_id in self.peer.follower.replica.roster.items():
            if (user_id in before) != (user_id in self.blocked):
                kind = events.Arrived if user_id in before else events.Departed
                self._events.publish(kind(visit, user_id))

    def _flush(self) -> None:
        if self._flushing:  # an effect led straight to an input; the loop below will see to it
            return
        self._flushing = True
        try:
            while due := self.peer.take_effects(_now()):
                for effect in due:
                    self._carry_out(effect)
                self._switchboard.flush()
        finally:
            self._flushing = False
        if self.peer.host or self.peer.follower.host is None:
            self.walks.doze.wake()

    def _carry_out(self, effect: Effect) -> None:
        match effect:
            case effects.SendVoice():
                self.account.readings.sent.add_voice(effect.packet)
                self._switchboard.send_voice(effect.link, effect.slot, effect.packet)
            case effects.Send():
                self.account.readings.sent.add(effect.channel, effect.data)
                self._switchboard.queue(effect.link, effect.channel, effect.data)
            case effects.SendToSfu():
                self._sfu_caller.send(effect.packet)
            case effects.FollowSfu():
                self._sfu_caller.follow(effect.message)
            case effects.OrderSfu():
                self._sfu_desk.carry_out(effect.order)
            case effects.Dial():
                self._switchboard.dial(effect.link, effect.to)
            case effects.Close():
                level = logging.WARNING if effect.why.code == "protocol" else logging.DEBUG
                log.log(level, "A link closed (%s). %s", effect.why.code, effect.why.message)
                self._meter.link_closed(effect)
                self._switchboard.close(effect.link, effect.why)
            case effects.SendProbe():
                self._courier.probe(effect.user_ids, effect.probe)
            case effects.SendStatus():
                self._courier.signal(self.peer.room.route(effect.to), effect.status)
            case effects.WriteClaim():
                self._courier.claim()
            case effects.LoadScene():
                if self._loading is not None:
                    self._loading.cancel()
                self._loading = self._tasks.create_task(self._load_scene(effect.url))
            case effects.LoadModel():
                self._models.start(effect)
            case effects.LoadSaved():
                jobs = (self._keeper.load_and_follow(), self._keeper.checkpoint_while_hosting())
                self._keeping = [self._tasks.create_task(job) for job in jobs]
            case effects.WriteJournal() | effects.ReadHistory():
                self._scribe.add(effect)
            case effects.BehaviorStopped():
                self._troupe.report(effect)
            case _:
                self.hand_to_program(effect)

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
            self._scene_may_come = isinstance(error, Unreachable | RateLimited)
            if self.peer.host is None and url == self.peer.follower.scene_url:
                self.walks.end(problem)
        else:
            if self.watch.state.has_script:
                log.warning("%s", SCRIPT_NOT_RUN, extra={"room_id": self.room_id})
            self.peer.scene_loaded(url, ground, _now())
            self._flush()

    def _wind_down(self) -> None:
        self._is_over = True
        self._feed(self.peer.leave)
        self._switchboard.close_all()  # leaving has done so, unless it failed
        self._sfu_desk.close_all()
        self._sfu_caller.close()
        self._troupe.step()
        self._courier.give_up()
        self._scribe.stop()
        self._models.stop()
        for task in filter(None, (self._loading, *self._keeping)):
            task.cancel()
        self._fail_waiters()

    def _why_over(self) -> WorldroomError:
        moving = "This world has moved to its upgraded room. Try again."
        left = WorldroomError(moving if self.watch.is_replaced else LEFT)
        return self._fault or self.watch.ended or left


NO_HOST = "Nobody is hosting this world. Start a host with: worldroom host ROOM"


def _now() -> float:
    return time.monotonic()
