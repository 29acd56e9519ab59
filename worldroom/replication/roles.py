"""Moving between seeking, following and hosting. See the table in docs/architecture.md."""

import math
from dataclasses import dataclass, field
from random import Random

from worldroom.replication.effects import Effect
from worldroom.replication.election import Election
from worldroom.replication.errors import ProtocolError
from worldroom.replication.follower import Follower
from worldroom.replication.host import Host
from worldroom.replication.idle import Lobby, Spare
from worldroom.replication.links import CALL_TIMEOUT_S, Link, Links
from worldroom.replication.messages import Address, Bye
from worldroom.replication.quotas import Quotas
from worldroom.replication.room import DENIED, Room
from worldroom.replication.scenes import SceneSlot
from worldroom.replication.signals import Probe
from worldroom.replication.store import Store
from worldroom.worlds.behaviors.library import Repertoire
from worldroom.worlds.models import Models

REFUSED_PAUSE_S = 2.0
CARETAKER_CALL_S = 8.0
VOTE_WAIT_S = 1.0
HANDOVER_WAIT_S = 10.0
"""How long a peer that outranks its host waits to be handed the world, before it takes it."""
SUCCESSOR_CALL_S = 5.0
"""A host has no spare link to its successor, which may have stopped. If it only is slow, it
answers a probe, and is called again with the usual patience."""
NOT_HOSTING = Bye("not_hosting", "That peer is not the host.")
_LOAD_AFTER_S = 0.5
_REFUSALS = ("full", "not_member", "denied", "version", "protocol", "failed")


@dataclass(frozen=True, slots=True)
class Wishes:
    avatar: bool = True
    can_host: bool = True
    passing: bool = False
    """Here for one errand: it hosts only if no trusted peer does, and is never a standby."""
    woken: bool = False
    """It slept until someone arrived, so it knows that the world was empty a moment ago."""
    quotas: Quotas = field(default_factory=Quotas)


class Roles:
    def __init__(
        self, me: Address, room: Room, wishes: Wishes, rng: Random, out: list[Effect], now: float
    ) -> None:
        self.me = me
        self.wishes = wishes
        self.host: Host | None = None
        """Set while this peer is the host."""
        self.problem: str | None = None
        """Why the last attempt to follow failed."""
        self.put_out: str | None = None
        """Why a trusted host will not have this peer, which its own room state may never say."""
        self.no_room: str | None = None
        """Why a trusted host turned this peer's last call away as one too many."""
        self.links = Links(out)
        self.store = Store(me.visit, out)
        self.scene = SceneSlot(out)
        self.election = Election(me, room, out, now, woken=wishes.woken)
        self.models = Models()
        self.repertoire = Repertoire()
        self.follower = Follower(wishes.avatar, self.models, self.store, self.links, out, now)
        self.lobby = Lobby(self.links)
        self.spare = Spare(self.links)
        self.to_rival: Link | None = None
        """A call to a higher-ranked host. This peer hosts on until it opens."""
        self._rng = rng
        self._out = out
        self._outranking_since = math.inf
        self._to_successor: Link | None = None
        self._referrer: str | None = None
        """The caretaker on whose word the current call was made."""

    @property
    def room(self) -> Room:
        return self.election.room

    @property
    def can_serve(self) -> bool:
        ready = self.scene.ground is not None and self.store.loaded
        return self.wishes.can_host and ready and self.obstacle is None

    @property
    def obstacle(self) -> str | None:
        """Why this peer cannot host, however long it waits."""
        if not self.room.can_be_found(self.me.user_id):
            return (
                f"Nobody is hosting, and to host this room takes power {self.room.claim_power}. "
                "Ask an admin to start a host, or to set dev.worldroom.host to power 0."
            )
        return self.store.obstacle or (None if self.scene.ground else self.scene.problem)

    @property
    def about_to_take_over(self) -> bool:
        host = self.follower.host
        hopeless = self.obstacle or self.store.disk_problem or not self.wishes.can_host
        return bool(host and not self.host and not hopeless and self._should_replace(host))

    def choose(self, now: float) -> None:
        if self.wishes.can_host and self.room.trusts(self.me.user_id):
            self.store.want()
        if self.host:
            self._as_host(self.host, now)
        elif self.follower.link:
            self._as_follower(self.follower.link, now)
        else:
            self._as_seeker(now)

    def greet(self, now: float, *, yielded: bool = False) -> None:
        can_host = self.wishes.can_host and self.room.can_be_found(self.me.user_id)
        self.follower.greet(
            keeps=self.wishes.can_host,
            can_host=can_host and not self.wishes.passing,
            yielded=yielded,
            now=now,
        )

    def meet_rival(self, rival: Address, now: float) -> None:
        if not self.to_rival and self.room.rank(rival) > self.room.rank(self.me):
            self.to_rival = self.links.dial(rival, now)

    def yield_to(self, link: Link, now: float) -> None:
        """The rival has accepted. Its merge with each trusted follower brings it our cards."""
        was_saving = self.host is not None and self.host.saving
        self.step_down(Bye("moved", successor=link.far_end), now, keep=link)
        self.election.start_over(now)
        self.follower.link = link
        self.greet(now, yielded=was_saving)

    def hand_over(self, now: float) -> Bye:
        """Ends every link, and names the first standby as the successor."""
        standbys = self.host.standbys.named if self.host else ()
        bye = Bye("moved", successor=standbys[0]) if standbys else Bye("leaving")
        self.step_down(bye, now)
        return bye

    def step_down(self, bye: Bye, now: float, keep: Link | None = None) -> None:
        if self.host:
            self.host.finish(bye.successor, now)
        for link in list(self.links.by_id.values()):
            if link is not keep:
                self.links.close(link, bye)
                self.lobby.discard(link)
        self.host = self.to_rival = self.spare.link = None
        self.follower.detach()

    def end(self, link: Link, bye: Bye, now: float) -> None:
        if link.id not in self.links.by_id:
            return
        if link.twin is not None:  # without its own link, a host could not see or act
            self.step_down(Bye("leaving"), now)
            self._search_again(bye, now)
            return
        self.links.close(link, bye)
        if link is self.to_rival:
            self.to_rival = None
            self.election.shun(link.far_end.user_id, now)
            self.election.probe_soon(now + REFUSED_PAUSE_S)
        elif link is self.spare.link:
            self.spare.lost(now)
        elif link is self.follower.link:
            user_id = link.far_end.user_id
            if not self.follower.host and bye.code not in ("not_hosting", "moved", "not_member"):
                self.election.shun(self._referrer or user_id, now)
            if bye.code == "denied" and self.room.trusts(user_id):
                self.put_out = bye.message or DENIED
            is_full = bye.code == "full" and self.room.trusts(user_id)
            self.no_room = f"This world is full. {bye.message}" if is_full else None
            if bye.code == "version":
                self.election.note_other_version(user_id, bye.message, now)
            self.follower.detach()
            self._search_again(bye, now)
            self._referrer = (
                user_id if self.follower.link and not self.room.trusts(user_id) else None
            )
        elif link in self.lobby:
            self.lobby.discard(link)
        elif self.host:
            self.host.drop(link)

    def admit_hellos(self, now: float) -> None:
        for link, hello in self.lobby.take_hellos() if self.host else ():
            assert self.host is not None
            if link.id not in self.links.by_id:
                continue
            # Not at the offer, since that of a call given up may arrive after the next one's.
            for other in self.links.incoming():
                if other.far_end == link.far_end and other is not link and other not in self.lobby:
                    self.end(other, NOT_HOSTING, now)
            try:
                refusal = self.host.greet(link, hello, now)
            except ProtocolError as error:
                refusal = Bye.for_error(error)
            if refusal:
                self.end(link, refusal, now)

    def _as_host(self, host: Host, now: float) -> None:
        standbys = host.standbys.named
        if host.saving != self.room.trusts(self.me.user_id):
            # A new epoch either way: nothing of a caretaker's is saved, and the reverse.
            bye = self.hand_over(now) if host.saving else Bye("leaving")
            self.step_down(bye, now)
            self._search_again(bye, now)
        elif not self.store.loaded or (
            host.saving and standbys and self._prefers(standbys[0], host)
        ):
            self._search_again(self.hand_over(now), now)
            self._to_successor = self.follower.link
        else:
            self.election.claim_if_due(now)
            if host.standbys.take_alarm():
                self.election.probe_soon(now)
            idle = not (host.roster or host.standbys.is_lacking)
            probe = Probe(
                True, self.store.term, idle, waited_ms=self.waited_for_a_bot_ms(host, now)
            )
            self.election.probe_if_due(probe, now)

    def waited_for_a_bot_ms(self, host: Host, now: float) -> int:
        """A listed bot waits for another to stand by, and any other host for one to take over."""
        if self.me.user_id in self.room.rules.hosts and host.saving:
            return host.standbys.lacked_ms(now)
        return self.election.waited_ms(now)

    def _prefers(self, standby: Address, host: Host) -> bool:
        me, other = self.me.user_id, standby.user_id
        mine, theirs = self.room.standing(me), self.room.standing(other)
        both_listed = mine == theirs and me in self.room.rules.hosts
        is_empty = not host.standbys.is_occupied
        its_turn = both_listed and is_empty and self.room.lot(other) > self.room.lot(me)
        return theirs > mine or its_turn or self.wishes.passing

    def _as_follower(self, link: Link, now: float) -> None:
        trusted, follower = self.room.trusts(link.far_end.user_id), self.follower
        if not trusted:
            if self.wishes.can_host:
                self.store.want()
            self.election.probe_if_due(Probe(waited_ms=self.election.waited_ms(now)), now)
            if (best := self.election.best_answer()) and self.room.trusts(best.user_id):
                self._search_again(self._leave_host(Bye("moved", successor=best)), now)
                return
        if follower.host is None:
            self._outranking_since = math.inf
            vouched = trusted and (follower.welcome is not None or self._referrer is None)
            patience_s = CALL_TIMEOUT_S if vouched else CARETAKER_CALL_S
            if link is self._to_successor and not link.is_open:
                patience_s = SUCCESSOR_CALL_S
            if now - max(link.started_at, follower.progress_at if vouched else 0) > patience_s:
                self.end(link, Bye("silent", no_view_advice(link)), now)
            return
        self._referrer = None
        first = follower.standbys[0] if follower.standbys else None
        usable = first is not None and first != self.me and first.user_id in self.room.members
        self.spare.aim_at(first if usable else None, now)
        self.election.also_ask([follower.host, *follower.standbys])
        if not (self.can_serve and self.about_to_take_over):
            self._outranking_since = math.inf
            return
        self._outranking_since = min(self._outranking_since, now)
        if not trusted or now - self._outranking_since > HANDOVER_WAIT_S:
            self._leave_host(Bye("leaving"))
            self._start_hosting(now)

    def _as_seeker(self, now: float) -> None:
        election = self.election
        election.probe_if_due(Probe(waited_ms=election.waited_ms(now)), now)
        best = election.best_answer()
        if self.wishes.can_host and now - election.since > _LOAD_AFTER_S:
            self.store.want()
        hopeless = not self.wishes.can_host or self.obstacle
        # A trusted host is followed even by its better, which is handed the world once it has it.
        if best and (self.room.trusts(best.user_id) or hopeless or not self._should_replace(best)):
            if election.may_call(best, now):
                self._follow(best, now)
        elif self.can_serve and not election.other_version(now, trusted=True):
            lesser_has_had_its_time = best is not None and election.may_call(best, now)
            if lesser_has_had_its_time or election.may_host(now, patient=self.wishes.passing):
                self._start_hosting(now)

    def _should_replace(self, host: Address) -> bool:
        yields = self.wishes.passing and self.room.trusts(host.user_id)
        return self.election.outranks(host) and not yields

    def _follow(self, host: Address, now: float) -> None:
        self.election.start_over(now)
        self.follower.link = self.links.dial(host, now)

    def _leave_host(self, bye: Bye) -> Bye:
        assert self.follower.link is not None
        self.links.close(self.follower.link, Bye("leaving"))
        self.follower.detach()
        return bye

    def _start_hosting(self, now: float) -> None:
        assert self.scene.url is not None and self.scene.ground is not None
        self.spare.aim_at(None, now)
        self.election.start_over(now)
        saving = self.room.trusts(self.me.user_id)
        scene = (self.scene.url, self.scene.ground)
        self.host = Host(
            self.me,
            saving,
            self.wishes.quotas,
            scene,
            self.models,
            self.repertoire,
            self.follower.last_host,
            self.store,
            self.links,
            self._rng,
            self._out,
        )
        self.host.saves.inherit(self.follower.replica.cards.values(), self.follower.view_is_saved)
        self.host.saves.furnish()
        self.follower.link, hosts_end = self.links.add_loop(self.me, now)
        self.lobby.add(hosts_end)
        self.greet(now)
        self.admit_hellos(now)

    def _search_again(self, bye: Bye, now: float) -> None:
        self.problem = bye.message or None
        successor = bye.successor
        if successor and successor.user_id not in self.room.members:
            successor = None
        refused = bye.code in _REFUSALS
        self.election.start_over(
            now,
            host_left=bye.code == "leaving" and not self.follower.standbys,
            pause_s=REFUSED_PAUSE_S if refused else 0.0,
            heir_in_s=self._heir_in_s(bye),
        )
        if refused or successor == self.me:
            self.spare.aim_at(None, now)
        elif link := self.spare.take(successor):
            self.follower.link, link.started_at = link, now
            self.greet(now)
        elif successor:
            self._follow(successor, now)
        if self.follower.link is None and successor == self.me:
            self._as_seeker(now)

    def _heir_in_s(self, bye: Bye) -> float:
        """Followers who still hear the host delay a standby while it asks the host itself."""
        if bye.successor == self.me:
            return 0.0
        if self.me not in self.follower.standbys or bye.code not in ("silent", "leaving"):
            return math.inf
        if self.me != self.follower.standbys[0]:
            return VOTE_WAIT_S
        return VOTE_WAIT_S if bye.code == "silent" and self.lobby.someone_hears_host else 0.0


def no_view_advice(link: Link) -> str:
    if link.is_open:
        return f"{link.far_end.user_id} stopped answering."
    return (
        f"No WebRTC link to {link.far_end.user_id} could be made. Allow UDP between you, "
        "or ask the homeserver's operator for a TURN server. Where UDP is blocked, TURN over TCP "
        "is needed."
    )
