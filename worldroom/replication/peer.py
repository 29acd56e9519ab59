"""One visit's whole state machine. Feed it inputs and `now`, then carry out `take_effects`."""

from collections.abc import Callable
from random import Random

from worldroom.replication import messages
from worldroom.replication.effects import Channel, Dial, Effect, SendStatus
from worldroom.replication.election import Election
from worldroom.replication.errors import ProtocolError
from worldroom.replication.follower import Follower
from worldroom.replication.host import Host
from worldroom.replication.links import CALL_TIMEOUT_S, Link, Links
from worldroom.replication.messages import PROTOCOL_VERSION, Address, Bye
from worldroom.replication.room import Room
from worldroom.replication.scenes import SceneSlot
from worldroom.replication.signals import MAX_PEOPLE_LISTED, Probe, Status
from worldroom.worlds.ground import Ground
from worldroom.worlds.space import TICK_S

MAX_LINKS = 256
MAX_LINKS_PER_ACCOUNT = 64
MAX_CATCH_UP_S = 0.25
"""After a longer stall the world skips the lost time, so that it is not late for ever."""
STALL_S = 1.0
REFUSED_PAUSE_S = 2.0
NOT_MEMBER = Bye("not_member", "The host does not see you in the room. Join the room first.")
_NOT_HOSTING = Bye("not_hosting", "That peer is not the host.")
_LASTING_REFUSALS = ("full", "not_member", "version", "protocol")


class Peer:
    def __init__(
        self, me: Address, room: Room, rng: Random, now: float, *, avatar: bool, can_host: bool
    ) -> None:
        self.me = me
        self.deadline = now
        """When `advance` is next due."""
        self.host: Host | None = None
        """Set while this peer is the host."""
        self.problem: str | None = None
        """Why the last attempt to follow failed."""
        self._can_host = can_host
        self._rng = rng
        self._out: list[Effect] = []
        self._links = Links(self._out)
        self.follower = Follower(avatar, self._links, self._out, now)
        self.scene = SceneSlot(self._out)
        self._election = Election(me, room, self._out, now)
        self._to_successor: Link | None = None
        """A call to a higher-ranked rival. This peer hosts on until it opens."""
        self._view_was_trusted = False

    @property
    def room(self) -> Room:
        return self._election.room

    def other_version(self, now: float) -> str | None:
        return self._election.other_version(now)

    def take_effects(self, now: float) -> list[Effect]:
        self.follower.send_commands(now)
        while self._links.looped:
            self.receive(*self._links.looped.popleft(), now)
        effects = self._out.copy()
        self._out.clear()
        return effects

    def advance(self, now: float, is_backed_up: Callable[[int], bool]) -> None:
        """Runs one tick, so that input is heard between the ticks of a world that is behind.

        A link is backed up while it has unsent data.
        """
        if now - self.deadline > STALL_S:
            self._links.forgive_silence(now)
        self._close_dead_links(now)
        self._choose_role(now)
        hosts_scene = None if self.host else self.follower.scene_url
        self.scene.want(hosts_scene or self.room.scene_url, now)
        self.deadline = max(self.deadline, now - MAX_CATCH_UP_S) + TICK_S
        ground = self.scene.ground if self.scene.url == self.follower.scene_url else None
        link = self.follower.link
        self.follower.step(ground, link is not None and is_backed_up(link.id), now)
        if self.host:
            self.host.step(is_backed_up, now)

    def leave(self) -> None:
        self._close_all(Bye("leaving"))
        self._can_host = False

    # Inputs from Matrix

    def set_room(self, room: Room, now: float) -> None:
        self._election.set_room(room, now)
        for link in list(self._links.by_id.values()):
            if link.twin is None and link.far_end.user_id not in room.members:
                gone = Bye("leaving") if link is self.follower.link else NOT_MEMBER
                self._end(link, gone, now)

    def scene_loaded(self, url: str, ground: Ground, now: float) -> None:
        if self.scene.loaded(url, ground) and self.host:
            self.host.change_scene(url, ground, now)

    def receive_signal(
        self, sender: Address, version: int, signal: Probe | Status, now: float
    ) -> None:
        if sender == self.me or sender.user_id not in self.room.members:
            return
        if self.host and isinstance(signal, Probe):
            people = list(dict.fromkeys(self.host.roster.values()))[:MAX_PEOPLE_LISTED]
            self._out.append(SendStatus(sender, Status(self.host.term, people)))
        if isinstance(signal, Probe) and not signal.hosting:
            return
        if version != PROTOCOL_VERSION:
            # Hosting beside it would split the world, but a lesser peer may not block this one.
            if not (self._can_host and self._election.outranks(sender)):
                advice = messages.version_advice(version, PROTOCOL_VERSION)
                self._election.note_other_version(advice, now)
            return
        self._election.note_term(sender.user_id, signal.term)
        self._election.note_host(sender)
        if not self.host:
            self._choose_role(now)
        elif not self._to_successor and self.room.rank(sender) > self.room.rank(self.me):
            self._to_successor = self._dial(sender, now)

    # Inputs from links

    def admit(self, caller: Address, version: int, now: float) -> int | Bye:
        """Decides on an offer: the new link, or why not."""
        if caller.user_id not in self.room.members:
            return NOT_MEMBER
        if version != PROTOCOL_VERSION:
            return Bye("version", messages.version_advice(PROTOCOL_VERSION, version))
        if not self.host or caller.visit == self.me.visit:
            return _NOT_HOSTING
        if self._to_successor and self._to_successor.far_end == caller:
            if self.me.visit > caller.visit:  # the offers crossed: the lower visit stays
                return _NOT_HOSTING
            self._end(self._to_successor, Bye("leaving"), now)
        for link in list(self._links.by_id.values()):
            if link.far_end == caller:
                self._end(link, Bye("leaving"), now)
            elif link.far_end.visit == caller.visit:
                return Bye("protocol", "Someone else is using that visit ID. Enter again.")
        users = [link.far_end.user_id for link in self._links.by_id.values() if link.twin is None]
        if len(users) >= MAX_LINKS or users.count(caller.user_id) >= MAX_LINKS_PER_ACCOUNT:
            return Bye("full", "This world is full. Try again when someone has left.")
        return self._links.add(caller, now).id

    def link_opened(self, link_id: int, now: float) -> None:
        link = self._links.by_id.get(link_id)
        if link is None or link.is_open:
            return
        link.is_open, link.heard_at = True, now
        if link is self._to_successor:
            self._yield_to(link)
        if link is self.follower.link:
            self.follower.greet(now)

    def link_closed(self, link_id: int, why: Bye, now: float) -> None:
        if link := self._links.by_id.get(link_id):
            self._end(link, why, now)

    def receive(self, link_id: int, channel: Channel, data: bytes, now: float) -> None:
        self.link_opened(link_id, now)
        link = self._links.by_id.get(link_id)
        if link is None:
            return
        link.heard_at = now
        try:
            if link is self.follower.link:
                bye = self._hear_host(link, channel, data)
            else:
                assert self.host is not None
                bye = self.host.receive(link, channel, data, self.room, now)
        except ProtocolError as error:
            bye = Bye.for_error(error)
        if bye is not None:
            self._end(link, bye, now)

    def _hear_host(self, link: Link, channel: Channel, data: bytes) -> Bye | None:
        bye = self.follower.receive(channel, data)
        if self.follower.host and self.follower.welcome:
            self.problem = None
            self._view_was_trusted = self.room.trusts(link.far_end.user_id)
            self._election.note_term(link.far_end.user_id, self.follower.welcome.term)
        return bye

    # Changing roles

    def _choose_role(self, now: float) -> None:
        election = self._election
        eligible = self._can_host and self.scene.ground is not None
        if self.host:
            election.claim_if_due(now)
            election.probe_if_due(True, now)
        elif self.follower.link:
            if eligible and self.follower.host and election.outranks(self.follower.host):
                self._start_hosting(self.follower.host, now)
        else:
            election.probe_if_due(False, now)
            best = election.best_answer()
            if self._can_host and self.scene.undecided:
                return
            if best and not (eligible and election.outranks(best)):
                if election.may_call(best, now):
                    self.follower.link = self._dial(best, now)
            elif eligible and not election.other_version(now) and self._may_host(best, now):
                self._start_hosting(best, now)

    def _may_host(self, lesser_host: Address | None, now: float) -> bool:
        # A host worth calling that is lesser shows that no better one is reachable.
        if lesser_host and self._election.may_call(lesser_host, now):
            return True
        return self._election.may_host(now)

    def _start_hosting(self, former_host: Address | None, now: float) -> None:
        assert self.scene.url is not None and self.scene.ground is not None
        self._close_all(Bye("leaving"))
        term = self._election.start_hosting(former_host, now)
        self.host = Host(self.me, term, self.scene.url, self.scene.ground, self._links, self._rng)
        if self._view_was_trusted or not self.room.trusts(self.me.user_id):
            self.host.commands.adopt(self.follower.cards_in_view())
        self.follower.link, _ = self._links.add_loop(self.me, now)
        self.follower.greet(now)

    def _yield_to(self, link: Link) -> None:
        assert self.host is not None
        if self.room.trusts(self.me.user_id):
            self.follower.outbox.hand_over(self.host.all_cards())
        self._close_all(Bye("moved", successor=link.far_end), keep=link)
        self.follower.link = link

    def _dial(self, address: Address, now: float) -> Link:
        link = self._links.add(address, now)
        self._out.append(Dial(link.id, address))
        return link

    # Ending links

    def _close_dead_links(self, now: float) -> None:
        for link in self._links.dead(now):
            self._end(link, Bye("silent", _silence_advice(link)), now)
        call = self.follower.link
        if call and not self.follower.host and now - call.started_at > CALL_TIMEOUT_S:
            self._end(call, Bye("silent", "The host sent no whole view in time."), now)

    def _close_all(self, bye: Bye, keep: Link | None = None) -> None:
        for link in list(self._links.by_id.values()):
            if link is not keep:
                self._links.close(link, bye)
        self.host = self._to_successor = None
        self.follower.detach()

    def _end(self, link: Link, bye: Bye, now: float) -> None:
        if link.twin is not None:  # without its own link, a host could not see or act
            self._close_all(Bye("leaving"))
            self._search_again(bye, now)
            return
        self._links.close(link, bye)
        if link is self._to_successor:
            self._to_successor = None
            self._election.start_search(now, pause_s=REFUSED_PAUSE_S)
        elif link is self.follower.link:
            self.follower.detach()
            self._search_again(bye, now)
        elif self.host:
            self.host.drop(link)

    def _search_again(self, bye: Bye, now: float) -> None:
        self.problem = bye.message or None
        if bye.code == "version":
            self._election.note_other_version(bye.message, now)
        pause_s = REFUSED_PAUSE_S if bye.code in (*_LASTING_REFUSALS, "failed") else 0.0
        self._election.start_search(now, host_left=bye.code == "leaving", pause_s=pause_s)
        successor = bye.successor
        if successor and successor != self.me and successor.user_id in self.room.members:
            self.follower.link = self._dial(successor, now)


def _silence_advice(link: Link) -> str:
    if link.is_open:
        return f"{link.far_end.user_id} stopped answering."
    return (
        f"No WebRTC link to {link.far_end.user_id} could be made. Allow UDP between you, "
        "or ask the homeserver's operator for a TURN server."
    )
