"""Whom to ask, whom to follow, and when to host. See docs/architecture.md."""

import math
from collections.abc import Iterable

from worldroom.replication.allowance import Allowance
from worldroom.replication.effects import Effect, SendProbe, WriteClaim
from worldroom.replication.messages import Address
from worldroom.replication.room import Room
from worldroom.replication.signals import Probe

ANSWER_WAIT_S = 5.0
SHORT_WAIT_S = 0.6
CARETAKER_WAIT_S = 2.0
FIRST_RETRY_S = 0.5
SEEKING_RETRY_S = 5.0
HOSTING_RETRY_S = 300.0
"""Reached after 50 minutes. Probes pile up for absent devices, and a new rival announces itself."""
CLAIM_RETRY_S = 10.0
SHUN_S = 60.0
RECOUNT_S = 2.0
"""Any member can claim without end. After a burst, that brings on probes only this often."""
FLEET_STAGGER_S = 1.0
"""Bots that wake together give each better one this long to host, or to say that it is waking."""
MAX_DEFER_S = 8.0
_MAX_ANSWERS = 32
_STAGGER_S = 1.5


class Election:
    def __init__(
        self, me: Address, room: Room, out: list[Effect], now: float, *, woken: bool = False
    ) -> None:
        self.room = room
        self._me = me
        self._out = out
        self._claimed_at = -math.inf
        self._acquaintances: list[str] = []
        self._shunned_until: dict[str, float] = {}
        self._probe_at, self._retry_s = now, FIRST_RETRY_S
        self._other_version: tuple[str, str, float] | None = None
        self._recounts = Allowance(1 / RECOUNT_S, 20, now)
        self.start_over(now)
        self._woken = woken

    def start_over(
        self,
        now: float,
        *,
        host_left: bool = False,
        pause_s: float = 0.0,
        heir_in_s: float = math.inf,
    ) -> None:
        """On any change of role. A standby says with `heir_in_s` how soon it may host."""
        self.since = now + pause_s
        self._host_left, self._woken = host_left, False
        self._heir_at = now + heir_in_s
        self._deferring_until = -math.inf
        self._answers: list[Address] = []
        self.probe_soon(self.since)

    def probe_soon(self, when: float) -> None:
        self._probe_at, self._retry_s = when, FIRST_RETRY_S

    def also_ask(self, peers: Iterable[Address]) -> None:
        """The last host and its standbys, whose claims may not have arrived."""
        self._acquaintances = [peer.user_id for peer in peers]

    def set_room(self, room: Room, now: float) -> None:
        changed = _ballot(room) != _ballot(self.room)
        self.room = room
        if changed and self._recounts.spend(1, now):
            self.probe_soon(now)
        elif changed:
            self._probe_at = min(self._probe_at, now + RECOUNT_S)

    def shun(self, user_id: str, now: float) -> None:
        """A caretaker that answers probes and serves nobody must not keep people out."""
        self._shunned_until = {u: end for u, end in self._shunned_until.items() if end > now}
        self._shunned_until[user_id] = now + SHUN_S

    def shuns(self, user_id: str, now: float) -> bool:
        return now < self._shunned_until.get(user_id, -math.inf) and not self.room.trusts(user_id)

    def note_host(self, host: Address) -> None:
        """Someone said that they host. The lowest-ranked answers fall off the list."""
        answers = {*self._answers, host}
        self._answers = sorted(answers, key=self.room.rank, reverse=True)[:_MAX_ANSWERS]

    def note_waking(self, user_id: str) -> None:
        """A world stays where it starts while people are inside, so it should start at home."""
        room, me = self.room, self._me.user_id
        if user_id in room.fleet()[: room.place_in_fleet(me)]:
            self._deferring_until = min(self._probe_at + FLEET_STAGGER_S, self.since + MAX_DEFER_S)

    def waited_ms(self, now: float) -> int:
        return max(round(1000 * (now - self.since)), 0)

    def note_other_version(self, user_id: str, advice: str, now: float) -> None:
        if self.room.trusts(user_id) or not self.other_version(now, trusted=True):
            self._other_version = (user_id, advice, now)

    def other_version(self, now: float, *, trusted: bool) -> str | None:
        """Advice, for as long as a host of another protocol version keeps answering."""
        if self._other_version is None:
            return None
        user_id, advice, heard_at = self._other_version
        counts = self.room.trusts(user_id) or not trusted
        return advice if counts and now - heard_at < 2 * SEEKING_RETRY_S else None

    def best_answer(self) -> Address | None:
        present = (host for host in self._answers if host.user_id in self.room.members)
        return max(present, key=self.room.rank, default=None)

    def outranks(self, host: Address) -> bool:
        return self.room.standing(self._me.user_id) > self.room.standing(host.user_id)

    def may_call(self, host: Address, now: float) -> bool:
        """A caretaker is called only once trusted candidates have had time to answer."""
        better_may_answer = any(map(self.room.trusts, self.room.candidates()))
        waited = now - self.since >= CARETAKER_WAIT_S
        return self.room.trusts(host.user_id) or waited or not better_may_answer

    def may_host(self, now: float, *, patient: bool) -> bool:
        """A `patient` peer wants the live host's cards, even if it outranks that host."""
        if patient and any(map(self.room.trusts, self.room.candidates())):
            return now - self.since >= ANSWER_WAIT_S
        is_due = now - self.since >= self._wait_s() + self._stagger_s()
        return now >= self._heir_at or (is_due and now >= self._deferring_until)

    def probe_if_due(self, probe: Probe, now: float) -> None:
        if now < self._probe_at:
            return
        known = (user for user in self._acquaintances if user in self.room.members)
        users = dict.fromkeys([*self.room.candidates(), self._me.user_id, *known])
        self._out.append(SendProbe(tuple(users), probe))
        longest_s = min((now - self.since) / 10, HOSTING_RETRY_S) if probe.hosting else 0
        self._probe_at = now + self._retry_s
        # While the stagger runs, someone better may start hosting at any moment.
        if probe.hosting or now - self.since > _STAGGER_S:
            self._retry_s = min(2 * self._retry_s, max(SEEKING_RETRY_S, longest_s))

    def claim_if_due(self, now: float) -> None:
        if now - self._claimed_at >= CLAIM_RETRY_S:
            if self._me.user_id not in self.room.candidates():
                self._out.append(WriteClaim())
            self._claimed_at = now

    def _wait_s(self) -> float:
        """Long only if an answer could matter: this peer would replace a lesser one anyway."""
        me = self._me.user_id
        candidates = self.room.candidates()
        if self._host_left or not candidates:
            return 0.0
        standing = self.room.standing(me)
        contested = any(user != me and self.room.standing(user) >= standing for user in candidates)
        if self._woken:
            return SHORT_WAIT_S if contested else 0.0
        return ANSWER_WAIT_S if contested else SHORT_WAIT_S

    def _stagger_s(self) -> float:
        """Gives higher ranks a head start, so that most elections have one contender."""
        trusted, listed, _ = self.room.standing(self._me.user_id)
        tier = _STAGGER_S if not trusted else 0.0 if listed else 0.3
        if self._woken:
            tier += FLEET_STAGGER_S * min(self.room.place_in_fleet(self._me.user_id), 2)
        return tier + 0.3 * (1 - self.room.lot(self._me.user_id))


def _ballot(room: Room) -> list[object]:
    return [(user, room.claims.get(user), room.standing(user)) for user in room.candidates()]
