"""One visit's whole state machine. Feed it inputs and `now`, then carry out `take_effects`."""

from collections.abc import Callable
from random import Random

from worldroom.replication import messages
from worldroom.replication.effects import (
    Channel,
    Effect,
    LoadModel,
    ReadHistory,
    SendStatus,
    SfuNews,
)
from worldroom.replication.errors import Flood, ProtocolError
from worldroom.replication.links import Link
from worldroom.replication.messages import PROTOCOL_VERSION, Address, Bye, SfuHangup, SfuReply
from worldroom.replication.roles import NOT_HOSTING, Roles, Wishes, no_view_advice
from worldroom.replication.room import DENIED, Room
from worldroom.replication.signals import MAX_PEOPLE_LISTED, Probe, Status
from worldroom.replication.voice.packets import VoicePacket
from worldroom.worlds.colliders import Collider
from worldroom.worlds.ground import Ground
from worldroom.worlds.guest_ids import is_guest
from worldroom.worlds.ledger import Version
from worldroom.worlds.models import ModelKey
from worldroom.worlds.space import TICK_S

MAX_CATCH_UP_S = 0.25
"""After a longer stall the world skips the lost time, so that it is not late for ever."""
STALL_S = 1.0
FLOOD_PAUSE_S = 10.0
_FLOODED = Bye("protocol", f"Your account sent too much, too fast. Wait {FLOOD_PAUSE_S:.0f} s.")
NOT_MEMBER = Bye("not_member", "The host does not see you in the room. Join the room first.")
_VISIT_TAKEN = Bye("protocol", "Someone else is using that visit ID. Enter again.")


class Peer(Roles):
    """The inputs. `Roles` holds the parts, and decides what this peer is."""

    def __init__(self, me: Address, room: Room, wishes: Wishes, rng: Random, now: float) -> None:
        super().__init__(me, room, wishes, rng, [], now)
        self.deadline = now
        """When `advance` is next due."""
        self._paused_until: dict[str, float] = {}
        """The accounts that flooded a link, and would otherwise open the next at once."""

    def take_effects(self, now: float) -> list[Effect]:
        link = self.follower.link
        self.follower.send_due(link is not None and self.room.trusts(link.far_end.user_id), now)
        if link is not None and self.follower.welcome is not None:
            self.follower.ears.tell_wishes(link, self.room, now)
        while self.links.looped or self.links.looped_voice:
            if self.links.looped:
                self.receive(*self.links.looped.popleft(), now)
            else:
                self.receive_voice(*self.links.looped_voice.popleft(), now)
        self.store.flush()
        effects = self._out.copy()
        self._out.clear()
        return effects

    def advance(self, now: float, is_backed_up: Callable[[int], bool]) -> None:
        """Runs one tick, so that input is heard between the ticks of a world that is behind.

        A link is backed up while a message sent on it would have to wait.
        """
        if (late_s := now - self.deadline) > STALL_S:
            self.links.forgive_silence(now)
        self.deadline = max(self.deadline, now - MAX_CATCH_UP_S) + TICK_S
        if self.room.guest_links and (room := self.room.as_of(self.store.wall_s)) is not self.room:
            self.set_room(room, now)
        for dead in self.links.dead(now):
            self.end(dead, Bye("silent", no_view_advice(dead)), now)
        self._repair_voice(now)
        self.choose(now)
        for waiting in self.lobby.step(now):
            self.end(waiting, NOT_HOSTING, now)
        follower, link = self.follower, self.follower.link
        self.scene.want((None if self.host else follower.scene_url) or self.room.scene_url, now)
        self.spare.step(link.heard_at if link and follower.host else None, now)
        ground = self.scene.ground if self.scene.url == follower.scene_url else None
        follower.step(ground, link is not None and is_backed_up(link.id), now)
        if self.host:
            self.host.step(self.room, is_backed_up, late_s, now)
        self._out += [LoadModel(*wanted) for wanted in self.models.take_wanted()]

    def _repair_voice(self, now: float) -> None:
        """aiortc cannot restart ICE, so a dead stream gets a new link to the same host."""
        follower, link = self.follower, self.follower.link
        if link and follower.host and follower.ears.needs_repair(follower.control_heard_at, now):
            self.end(link, Bye("moved", successor=follower.host), now)

    def send_voice(
        self, payload: bytes, level: int, timestamp: int, marker: bool, now: float
    ) -> None:
        """Between hosts it is lost, as voice must be."""
        if (link := self.follower.link) is not None and self.follower.welcome is not None:
            self.follower.ears.send(link, payload, level, timestamp, marker, now)

    def leave(self, now: float) -> None:
        self.hand_over(now)
        self.wishes = Wishes(avatar=False, can_host=False)

    # Inputs from Matrix and the disk

    def set_room(self, room: Room, now: float) -> None:
        room = room.as_of(self.store.wall_s)
        self.election.set_room(room, now)
        for link in list(self.links.by_id.values()):
            if link.twin is None and not room.admits(link.far_end.user_id):
                why = self._why_not(link.far_end.user_id) if link.incoming else Bye("leaving")
                self.end(link, why, now)
        if self.host:
            self.host.heed(room)
            self.choose(now)  # a demoted host must not acknowledge one more edit

    def scene_loaded(self, url: str, ground: Ground, now: float) -> None:
        if self.scene.loaded(url, ground) and self.host:
            self.host.change_scene(url, ground, now)

    def model_loaded(self, key: ModelKey, collider: Collider | None) -> None:
        """None if it failed, or holds nothing solid."""
        self.models.loaded(key, collider)
        self.follower.obstacles.model_arrived(key)
        if self.host:
            self.host.world.model_arrived(key)

    def hear_chat(self, sender: str, text: str, now: float) -> None:
        if self.host:
            self.host.hear_chat(sender, text, now)

    def journal_written(self, serial: int) -> None:
        self.store.journalled, self.store.disk_problem = serial, None

    def journal_failed(self, problem: str) -> None:
        self.store.disk_problem = problem
        if self.host:
            self.host.saves.take_back_unjournalled(problem)

    def history_read(self, request: ReadHistory, found: list[Version] | str, now: float) -> None:
        if self.host:
            self.host.commands.finish_undo(request, found, self.room, now)

    def receive_signal(
        self, sender: Address, version: int, signal: Probe | Status, now: float
    ) -> None:
        if sender == self.me or not self.room.admits(sender.user_id):
            return
        if self.host and isinstance(signal, Probe):
            people = list(dict.fromkeys(self.host.roster.values()))[:MAX_PEOPLE_LISTED]
            waited_ms = self.waited_for_a_bot_ms(self.host, now)
            self._out.append(SendStatus(sender, Status(self.store.term, people, False, waited_ms)))
        is_hosting = signal.hosting if isinstance(signal, Probe) else not signal.waking
        if isinstance(signal, Status) and signal.waking and version == PROTOCOL_VERSION:
            self.election.note_waking(sender.user_id)
        if is_guest(sender.user_id) or not is_hosting:
            return
        if version != PROTOCOL_VERSION:
            advice = messages.version_advice(version, PROTOCOL_VERSION)
            self.election.note_other_version(sender.user_id, advice, now)
            return
        if self.room.trusts(sender.user_id):
            self.store.note_term(signal.term)
        if self.election.shuns(sender.user_id, now):
            return
        if self.host:
            self.meet_rival(sender, now)
        else:
            self.election.note_host(sender)
            self.choose(now)

    # Inputs from an SFU

    def hear_sfu(self, news: SfuNews, now: float) -> None:
        """Of a call that this peer, as the host, opened for a follower."""
        if self.host:
            self.host.voice.hear_sfu(news, now)

    def tell_of_sfu(self, message: SfuReply | SfuHangup, now: float) -> None:
        """Of this peer's own call."""
        if (link := self.follower.link) is not None:
            self.follower.ears.sfu.tell(link, message, now)

    def receive_from_sfu(self, slot: int, packet: VoicePacket, now: float) -> None:
        self.follower.receive_from_sfu(slot, packet)

    # Inputs from links

    def admit(self, caller: Address, version: int, now: float, elsewhere: int = 0) -> int | Bye:
        """Decides on an offer: the new link, or why not. Other worlds have `elsewhere` links."""
        if not self.room.admits(caller.user_id):
            return self._why_not(caller.user_id)
        if now < self._paused_until.get(caller.user_id, now):
            return _FLOODED
        if version != PROTOCOL_VERSION:
            return Bye("version", messages.version_advice(PROTOCOL_VERSION, version))
        if not (self.host or self.me in self.follower.standbys) or caller.visit == self.me.visit:
            return NOT_HOSTING
        if self.to_rival and self.to_rival.far_end == caller:
            if self.me.visit > caller.visit:  # the offers crossed: the lower visit stays
                return NOT_HOSTING
            self.end(self.to_rival, Bye("leaving"), now)
        for link in self.links.incoming():
            if link.far_end.visit == caller.visit and link.far_end != caller:
                if not messages.owns_its_visit(caller):
                    return _VISIT_TAKEN
                self.end(link, _VISIT_TAKEN, now)
        return self._find_room_for(caller, elsewhere, now)

    def link_opened(self, link_id: int, now: float) -> None:
        link = self.links.by_id.get(link_id)
        if link is None or link.is_open:
            return
        link.is_open, link.heard_at = True, now
        if link is self.to_rival:
            self.yield_to(link, now)
        elif link is self.follower.link:
            self.greet(now)

    def link_closed(self, link_id: int, why: Bye, now: float) -> None:
        if link := self.links.by_id.get(link_id):
            self.end(link, why, now)

    def receive(self, link_id: int, channel: Channel, data: bytes, now: float) -> None:
        self.link_opened(link_id, now)
        link = self.links.by_id.get(link_id)
        if link is None:
            return
        link.heard_at = now
        try:
            bye = self._pass_on(link, channel, data, now)
        except ProtocolError as error:
            self._end_for(link, error, now)
        else:
            if bye is not None:
                self.end(link, bye, now)

    def receive_voice(self, link_id: int, slot: int, packet: VoicePacket, now: float) -> None:
        link = self.links.by_id.get(link_id)
        if link is not None and link is self.follower.link:
            self.follower.receive_voice(slot, packet)
        elif link is not None and self.host is not None and slot == 0:
            try:
                self.host.receive_voice(link, packet, self.room, now)
            except ProtocolError as error:
                if link.twin is None:
                    self._end_for(link, error, now)

    def _pass_on(self, link: Link, channel: Channel, data: bytes, now: float) -> Bye | None:
        if link is self.follower.link:
            bye = self.follower.receive(channel, data, self.room.trusts(link.far_end.user_id), now)
            if self.follower.host:
                self.problem = None
            return bye
        if link is self.spare.link:
            return self.spare.receive(channel, data)
        if link in self.lobby:
            bye = self.lobby.receive(link, channel, data, now)
            self.admit_hellos(now)
            return bye
        assert self.host is not None
        return self.host.receive(link, channel, data, self.room, now)

    def _find_room_for(self, caller: Address, elsewhere: int, now: float) -> int | Bye:
        linked = [link.far_end.user_id for link in self.links.incoming()]
        if refusal := self.wishes.quotas.refuse_link(caller.user_id, linked, elsewhere, self.room):
            return refusal
        link = self.links.accept(caller, now)
        self.lobby.add(link)
        return link.id

    def _why_not(self, user_id: str) -> Bye:
        return Bye("denied", DENIED) if user_id in self.room.denied else NOT_MEMBER

    def _end_for(self, link: Link, error: ProtocolError, now: float) -> None:
        bye = Bye.for_error(error)
        if isinstance(error, Flood):
            bye = Bye("protocol", f"The link broke the protocol: {error}. Slow down.")
            self._paused_until = {u: end for u, end in self._paused_until.items() if end > now}
            self._paused_until[link.far_end.user_id] = now + FLOOD_PAUSE_S
        self.end(link, bye, now)
