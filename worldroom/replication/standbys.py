"""A host's merges with trusted followers, and its choice of who may succeed it."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from worldroom.replication import merging
from worldroom.replication.links import Links
from worldroom.replication.merging import Stream
from worldroom.replication.messages import Address, Differs, Stored, Versions
from worldroom.replication.room import Room
from worldroom.replication.store import Store
from worldroom.replication.viewer import Viewer
from worldroom.worlds.ledger import Version

MAX_STANDBYS = 2
STALL_S = 1.0
CATCH_UP_STALL_S = 30.0
REST_S = 2.0
"""Before a standby that was dropped is tried again."""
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
    def __init__(self, store: Store, links: Links, saving: bool) -> None:
        self.named: tuple[Address, ...] = ()
        """Those who have caught up, best first."""
        self._store = store
        self._links = links
        self._saving = saving
        self._merges: dict[Viewer, _Merge] = {}
        self._resting_until: dict[Viewer, float] = {}

    def choose(self, viewers: Iterable[Viewer], room: Room, now: float) -> None:
        others = [viewer for viewer in viewers if viewer.link.twin is None]
        if self._saving:
            for viewer in [each for each in self._merges if not room.trusts(each.user_id)]:
                self.forget(viewer)
            others = [viewer for viewer in others if viewer.keeps and room.trusts(viewer.user_id)]

        def merit(viewer: Viewer) -> tuple[object, ...]:
            address = viewer.link.far_end
            return room.standing(viewer.user_id), address in self.named, room.rank(address)

        able = (v for v in others if v.can_host and now >= self._resting_until.get(v, -math.inf))
        chosen = sorted(able, key=merit, reverse=True)[:MAX_STANDBYS]
        if self._saving:
            for viewer in others:
                self._keep_merging(viewer, viewer in chosen, now)
            chosen = [viewer for viewer in chosen if self._has_caught_up(viewer)]
        # Incumbents keep their order, since every follower has a link to the first.
        order = {address: place for place, address in enumerate(self.named)}
        chosen.sort(key=lambda viewer: order.get(viewer.link.far_end, MAX_STANDBYS))
        chosen.sort(key=lambda viewer: room.standing(viewer.user_id), reverse=True)
        self.named = tuple(viewer.link.far_end for viewer in chosen)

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
        behind = [
            viewer
            for viewer, merge in self._merges.items()
            if self._has_caught_up(viewer) and merge.stored < serial
        ]
        if waited_s < STALL_S:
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
