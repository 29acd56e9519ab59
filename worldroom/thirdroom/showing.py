"""Our people and cards, as the entities of one Third Room peer: the host."""

import heapq
import itertools
import math
from collections.abc import Container, Iterator
from dataclasses import replace
from typing import TypeAlias

from worldroom.replication import poses
from worldroom.thirdroom import wire
from worldroom.thirdroom.delegate import Delegate
from worldroom.thirdroom.prefabs import AVATAR, prefab_of
from worldroom.thirdroom.wire import Shown
from worldroom.worlds import space

Key: TypeAlias = tuple[str, str]
"""("person", visit), ("card", card ID), or VOICE."""

VOICE: Key = ("voice", "")
"""A stock client plays a peer's audio only from that peer's avatar. So the mix comes from one more
avatar, which keeps under the listener's feet: out of sight, and never to one side."""
VOICE_DEPTH_M = 2.5
MAX_PEOPLE, MAX_CARDS = 100, 64
"""The nearest are shown. All of them fit in one packet."""
_LOCAL_IDS = range(0x4000, 0x8000)
"""Clear of those of a stock client on the host's own account, which start at 1."""
_AT_REST_S = 0.3


class Names:
    """Network IDs, the same for the whole call, since its clients tell each other of them."""

    def __init__(self, host: str) -> None:
        self.host = host
        self._by_key: dict[Key, int] = {}
        self._by_nid: dict[int, Key] = {}
        self._unused = (wire.nid_of(local, host) for local in itertools.cycle(_LOCAL_IDS))

    def nid(self, key: Key) -> int:
        if key not in self._by_key:
            nid = next(each for each in self._unused if each not in self._by_nid)
            self._by_key[key], self._by_nid[nid] = nid, key
        return self._by_key[key]

    def retire(self, nid: int) -> Key | None:
        """What had it is shown afresh under another."""
        if (key := self._by_nid.pop(nid, None)) is not None:
            del self._by_key[key]
        return key

    def keep_only(self, nids: Container[int]) -> None:
        for nid in [each for each in self._by_nid if each not in nids]:
            self.retire(nid)


class Showing:
    """To one client."""

    def __init__(self, names: Names) -> None:
        self.shown: dict[int, Shown] = {}
        self.must_greet = True
        self._names = names
        self._moved_at: dict[int, float] = {}

    def news(self, wanted: dict[Key, Shown], now: float, time_ms: float) -> Iterator[bytes]:
        before = self.shown
        self.shown = after = {self._names.nid(key): each for key, each in wanted.items()}
        kept = {
            nid for nid, old in before.items() if nid in after and after[nid].prefab == old.prefab
        }
        self._moved_at = {nid: self._moved_at.get(nid, now) for nid in after}
        voice = self._names.nid(VOICE)
        for nid in kept - {voice}:  # or its footsteps would be heard
            after[nid] = self._with_velocity(nid, before[nid], after[nid], now)
        if gone := before.keys() - kept:
            yield wire.push_deletes(sorted(gone), time_ms)
        made = {nid: each for nid, each in after.items() if nid not in kept}
        if self.must_greet:
            yield wire.push_greeting(after, time_ms)
        elif made:
            yield wire.push_creates(made, time_ms)
        changed = {nid: each for nid, each in after.items() if nid in made or each != before[nid]}
        if changed and not self.must_greet:
            yield wire.push_changes(changed, time_ms)
        if voice in made or self.must_greet:
            yield wire.push_inform(wire.Inform(self._names.host, voice), time_ms)
        self.must_greet = False

    def _with_velocity(self, nid: int, old: Shown, new: Shown, now: float) -> Shown:
        """It picks an avatar's animation. Poses come unevenly, so it outlasts a short pause."""
        passed_s = now - self._moved_at[nid]
        if new.position == old.position:
            return replace(new, velocity=old.velocity) if passed_s < _AT_REST_S else new
        self._moved_at[nid] = now
        moved = space.subtract(new.position, old.position)
        return replace(new, velocity=space.scaled(moved, 1 / min(max(passed_s, 0.05), _AT_REST_S)))


def in_view(delegate: Delegate, theirs: Container[Key]) -> dict[Key, Shown]:
    """`theirs` is what the call's own mesh shows already."""
    replica, feet = delegate.follower.replica, delegate.placement[0]
    people = {
        ("person", visit): Shown(
            AVATAR,
            poses.position_of(person.pose),
            space.from_yaw(space.yaw_of(poses.rotation_of(person.pose))),
        )
        for visit, person in replica.people.items()
        if visit != delegate.me.visit and ("person", visit) not in theirs
    }
    cards = {
        ("card", card_id): Shown(prefab, *replica.placement(card))
        for card_id, card in replica.cards.items()
        if card.form.body == "dynamic"
        and ("card", card_id) not in theirs
        and (prefab := prefab_of(card))
    }

    def nearest(count: int, found: dict[Key, Shown]) -> dict[Key, Shown]:
        return dict(
            heapq.nsmallest(count, found.items(), lambda it: math.dist(it[1].position, feet))
        )

    voice = Shown(AVATAR, space.add(feet, (0.0, -VOICE_DEPTH_M, 0.0)), space.UPRIGHT)
    return {VOICE: voice} | nearest(MAX_PEOPLE, people) | nearest(MAX_CARDS, cards)
