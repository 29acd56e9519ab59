"""A host's merges with trusted followers, and its choice of who may succeed it."""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass

from worldroom.replication import merging
from worldroom.replication.links import Links
from worldroom.replication.merging import Stream
from worldroom.replication.messages import Address, Differs, Stored, Versions
from worldroom.replication.room import Room
from worldroom.replication.signals import RESERVE_MS
from worldroom.replication.store import Store
from worldroom.replication.viewer import Viewer
from worldroom.worlds.ledger import Version

MAX_STANDBYS = 2
STALL_S = 1.0
CATCH_UP_STALL_S = 30.0
REST_S = 2.0
"""Before a standby that was dropped is tried again."""
AWAIT_BOT_S = 3.0
"""In a fleet, the first edits wait this long for a standby that is still waking."""
_MAX_QUEUED_VERSIONS = 3_000_000


@dataclass(slots=True)
class _Merge:
    stream: Stream
    live: bool
    """It gets every new version too, which makes it a standby once it has caught up."""
    active_at: float
    compared: bool = False
    sent: int = 0
    stored: int = 0


class Standbys:
    def __init__(self, me: str, store: Store, links: Links, saving: bool, is_heir: bool) -> None:
        self.named: tuple[Address, ...] = ()
        """Those who have caught up, best first."""
        self.is_occupied = False
        """By anyone but the bots of the fleet."""
        self.is_draining = False
        """The host is about to stop, and wants a successor although nobody may be inside."""
        self._me = me
        self._is_heir = is_heir
        self._wanted_since = self._lacking_since = math.inf
        self._has_had_one = self._alarm = False
        self._first_named_at = self._edited_by_chat_at = -math.inf
        self._store = store
        self._links = links
        self._saving = saving
        self._merges: dict[Viewer, _Merge] = {}
        self._resting_until: dict[Viewer, float] = {}

    @property
    def is_lacking(self) -> bool:
        """Another bot of the fleet should be standing by, and none is."""
        return self._lacking_since < math.inf

    def lacked_ms(self, now: float) -> int:
        """If one of the world's first two bots has gone, the third is due at once."""
        head_start_ms = RESERVE_MS if self._is_heir or self._has_had_one else 0
        return round(1000 * (now - self._lacking_since)) + head_start_ms if self.is_lacking else 0

    def note_edit_by_chat(self, now: float) -> None:
        """It is owed a standby too, although nobody may be inside."""
        self._edited_by_chat_at = now

    def take_alarm(self) -> bool:
        """True once for each time that it comes to lack one."""
        alarm, self._alarm = self._alarm, False
        return alarm

    def choose(self, viewers: Collection[Viewer], room: Room, now: float) -> None:
        others = [viewer for viewer in viewers if viewer.link.twin is None]
        fleet = room.fleet()
        self.is_occupied = is_occupied = any(
            each.entity is not None or each.user_id not in fleet for each in viewers
        )
        if self._saving:
            for viewer in [each for each in self._merges if not room.trusts(each.user_id)]:
                self.forget(viewer)
            others = [viewer for viewer in others if viewer.keeps and room.trusts(viewer.user_id)]

        def merit(viewer: Viewer) -> tuple[object, ...]:
            address = viewer.link.far_end
            is_incumbent = is_occupied and address in self.named
            return room.standing(viewer.user_id), is_incumbent, room.rank(address)

        able = (v for v in others if v.can_host and now >= self._resting_until.get(v, -math.inf))
        chosen = sorted(able, key=merit, reverse=True)[:MAX_STANDBYS]
        if self._saving:
            for viewer in others:
                self._keep_merging(viewer, viewer in chosen, now)
            chosen = [viewer for viewer in chosen if self._has_caught_up(viewer)]
        # Incumbents keep their order, since every follower has a link to the first.
        order = {address: place for place, address in enumerate(self.named) if is_occupied}
        chosen.sort(key=lambda viewer: order.get(viewer.link.far_end, MAX_STANDBYS))
        chosen.sort(key=lambda viewer: room.standing(viewer.user_id), reverse=True)
        self.named = tuple(viewer.link.far_end for viewer in chosen)
        is_in_use = is_occupied or now < self._edited_by_chat_at + AWAIT_BOT_S
        self._look_for_a_bot(fleet, is_in_use or self.is_draining, now)

    def _look_for_a_bot(self, fleet: list[str], is_wanted: bool, now: float) -> None:
        mates = set(fleet) - {self._me} if self._saving and self._me in fleet else set()
        if not (mates and is_wanted):
            self._wanted_since = self._lacking_since = math.inf
            self._has_had_one = False
            return
        self._wanted_since = min(self._wanted_since, now)
        if self.named and not self._has_had_one:
            self._has_had_one, self._first_named_at = True, now
        if any(address.user_id in mates for address in self.named):
            self._lacking_since = math.inf
        elif not self.is_lacking:
            self._lacking_since, self._alarm = now, True

    def forget(self, viewer: Viewer) -> None:
        self._merges.pop(viewer, None)
        self._resting_until.pop(viewer, None)
        self._unname(viewer)

    def receive(
        self, viewer: Viewer, message: Differs | Versions | Stored, room: Room, now: float
    ) -> None:
        merge = self._merges.get(viewer)
        if merge is None or not room.trusts(viewer.user_id):
            return
        merge.active_at = now
        if isinstance(message, Versions):
            merging.take_in(self._store, message)
        elif isinstance(message, Differs):
            merge.compared = True
            merge.stream.add_buckets(message.buckets)
        else:
            merge.stored = min(message.serial, merge.sent)

    def pass_on(self, version: Version) -> None:
        for viewer, merge in self._merges.items():
            if merge.live:
                merge.stream.versions.append(version)
                if len(merge.stream.versions) > _MAX_QUEUED_VERSIONS:
                    self._drop(viewer, merge.active_at)

    def send(self, is_backed_up: Callable[[int], bool], now: float) -> None:
        for viewer, merge in self._merges.items():
            if not is_backed_up(viewer.link.id):
                self._send_batch(viewer, merge, now)

    def send_everything(self, now: float) -> None:
        """Before a handover, so that the successor starts from the very last edit."""
        for viewer, merge in self._merges.items():
            while self._has_caught_up(viewer) and merge.stream:
                self._send_batch(viewer, merge, now)

    def have_stored(self, serial: int, waited_s: float, now: float) -> bool:
        """Whether every standby has journalled that much. Those who stall are dropped."""
        if not self._has_had_one and 0 <= now - self._wanted_since < AWAIT_BOT_S:
            return False
        behind = [
            viewer
            for viewer, merge in self._merges.items()
            if self._has_caught_up(viewer) and merge.stored < serial
        ]
        # One that has only just caught up has not had the time for which the edit waited.
        if min(waited_s, now - self._first_named_at) < STALL_S:
            return not behind
        for viewer in behind:
            self._drop(viewer, now)
        return True

    def _has_caught_up(self, viewer: Viewer) -> bool:
        merge = self._merges.get(viewer)
        return merge is not None and merge.live and merge.stored > 0

    def _keep_merging(self, viewer: Viewer, chosen: bool, now: float) -> None:
        merge = self._merges.get(viewer)
        # A new round must not start while the answer to the last one's digests is on its way.
        if merge is None or (chosen and not merge.live and merge.compared):
            self._merges[viewer] = _Merge(Stream(self._store.ledger), chosen, now)
            self._links.send(viewer.link, merging.compare(self._store.ledger), now)
        elif merge.live and not chosen:
            merge.live = False
        elif merge.live and not merge.stored and now - merge.active_at > CATCH_UP_STALL_S:
            self._drop(viewer, now)

    def _send_batch(self, viewer: Viewer, merge: _Merge, now: float) -> None:
        owes_serial = not merge.sent or (merge.live and merge.sent < self._store.serial)
        if merge.compared and (merge.stream or owes_serial):
            batch = merge.stream.next_batch()
            serial = 0 if merge.stream else self._store.serial
            merge.sent, merge.active_at = max(merge.sent, serial), now
            self._links.send(viewer.link, Versions(batch, serial), now)

    def _drop(self, viewer: Viewer, now: float) -> None:
        merge = self._merges[viewer]
        merge.live, merge.stream = False, Stream(self._store.ledger)
        self._resting_until[viewer] = now + REST_S
        self._unname(viewer)

    def _unname(self, viewer: Viewer) -> None:
        self.named = tuple(address for address in self.named if address != viewer.link.far_end)
