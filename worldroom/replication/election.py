"""Whom to ask, whom to follow, and when to host. See docs/architecture.md."""

import math

from worldroom.replication.effects import Effect, SendProbe, WriteClaim
from worldroom.replication.messages import MAX_TERM, Address
from worldroom.replication.room import Room
from worldroom.replication.signals import Probe

ANSWER_WAIT_S = 5.0
SHORT_WAIT_S = 1.5
CARETAKER_WAIT_S = 2.0
FIRST_RETRY_S = 0.5
SEEKING_RETRY_S = 5.0
HOSTING_RETRY_S = 300.0
"""Probes pile up for absent devices, and a new rival announces itself anyway."""
CLAIM_RETRY_S = 30.0
_MAX_ANSWERS = 32


class Election:
    def __init__(self, me: Address, room: Room, out: list[Effect], now: float) -> None:
        self.room = room
        self.term = 0
        """The highest that this peer has held, or heard from a trusted one."""
        self._me = me
        self._out = out
        self._claimed_at = -math.inf
        self._former_host: str | None = None
        self._probe_at, self._retry_s = now, FIRST_RETRY_S
        self._other_version: tuple[str, float] | None = None
        self.start_search(now)

    def start_search(self, now: float, *, host_left: bool = False, pause_s: float = 0.0) -> None:
        self._since = now + pause_s
        self._host_left = host_left
        self._answers: list[Address] = []
        self._probe_soon(self._since)

    def start_hosting(self, former_host: Address | None, now: float) -> int:
        """Returns the new term."""
        self.term = min(self.term + 1, MAX_TERM)
        self._former_host = former_host.user_id if former_host else None
        self._answers = []
        self._probe_soon(now)
        return self.term

    def set_room(self, room: Room, now: float) -> None:
        changed = _ballot(room) != _ballot(self.room)
        self.room = room
        if changed:
            self._probe_soon(now)

    def note_term(self, user_id: str, term: int) -> None:
        if self.room.trusts(user_id):
            self.term = max(self.term, term)

    def note_host(self, host: Address) -> None:
        """Someone said that they host. The lowest-ranked answers fall off the list."""
        answers = {*self._answers, host}
        self._answers = sorted(answers, key=self.room.rank, reverse=True)[:_MAX_ANSWERS]

    def note_other_version(self, advice: str, now: float) -> None:
        self._other_version = (advice, now)

    def other_version(self, now: float) -> str | None:
        """Advice, for as long as a host of another protocol version keeps answering."""
        if self._other_version and now - self._other_version[1] < 2 * SEEKING_RETRY_S:
            return self._other_version[0]
        return None

    def best_answer(self) -> Address | None:
        present = (host for host in self._answers if host.user_id in self.room.members)
        return max(present, key=self.room.rank, default=None)

    def outranks(self, host: Address) -> bool:
        return self.room.standing(self._me.user_id) > self.room.standing(host.user_id)

    def may_call(self, host: Address, now: float) -> bool:
        """A caretaker is called only once trusted candidates have had time to answer."""
        better_may_answer = any(map(self.room.trusts, self.room.candidates()))
        waited = now - self._since >= CARETAKER_WAIT_S
        return self.room.trusts(host.user_id) or waited or not better_may_answer

    def may_host(self, now: float) -> bool:
        return now - self._since >= self._wait_s() + self._stagger_s()

    def probe_if_due(self, hosting: bool, now: float) -> None:
        if now < self._probe_at:
            return
        users = [*self.room.candidates(), self._me.user_id]
        if hosting and self._former_host and self._former_host in self.room.members:
            users.append(self._former_host)
        self._out.append(SendProbe(tuple(dict.fromkeys(users)), Probe(hosting, self.term)))
        self._probe_at = now + self._retry_s
        self._retry_s = min(2 * self._retry_s, HOSTING_RETRY_S if hosting else SEEKING_RETRY_S)

    def claim_if_due(self, now: float) -> None:
        if now - self._claimed_at >= CLAIM_RETRY_S:
            if self._me.user_id not in self.room.candidates():
                self._out.append(WriteClaim())
            self._claimed_at = now

    def _probe_soon(self, when: float) -> None:
        self._probe_at, self._retry_s = when, FIRST_RETRY_S

    def _wait_s(self) -> float:
        """Long only if an answer could matter: this peer would take over from a lesser one."""
        me = self._me.user_id
        candidates = self.room.candidates()
        if self._host_left or not candidates:
            return 0.0
        standing = self.room.standing(me)
        contested = any(user != me and self.room.standing(user) >= standing for user in candidates)
        return ANSWER_WAIT_S if contested else SHORT_WAIT_S

    def _stagger_s(self) -> float:
        """Gives higher ranks a head start, so that most elections have one contender."""
        trusted, listed, _ = self.room.standing(self._me.user_id)
        tier = 1.2 if not trusted else 0.1 if listed else 0.5
        return tier + 0.4 * (1 - self.room.lot(self._me.user_id))


def _ballot(room: Room) -> list[object]:
    return [(user, room.claims.get(user), room.standing(user)) for user in room.candidates()]
