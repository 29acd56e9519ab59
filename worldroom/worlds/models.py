"""The colliders of `3d` cards. Equal ones are built once, off the loop, and shared."""

import weakref
from collections import OrderedDict
from dataclasses import dataclass

import numpy as np

from worldroom.worlds import colliders, space
from worldroom.worlds.cards import Model
from worldroom.worlds.colliders import Collider
from worldroom.worlds.remeshing import thinned
from worldroom.worlds.scene import Piece
from worldroom.worlds.space import Vec3

MAX_TRIANGLES = 5_000_000
"""In all the models that are solid at once. Further ones are solid as their bounding boxes."""
MAX_SPARE_TRIANGLES = 500_000
"""Kept for cards that come back into view."""
MAX_LOADING = 4
_LEAST_TRIANGLES = 500
"""What any collider counts as, which bounds their number."""
_REMEMBERED_FAILURES = 10_000


@dataclass(frozen=True, slots=True)
class ModelKey:
    model: Model
    scale: Vec3
    convex: bool


class Models:
    def __init__(self) -> None:
        self._built: weakref.WeakValueDictionary[ModelKey, Collider] = weakref.WeakValueDictionary()
        """For as long as a card or `_recent` has them."""
        self._triangles = 0
        self._recent: OrderedDict[ModelKey, Collider] = OrderedDict()
        self._recent_triangles = 0
        self._without: OrderedDict[ModelKey, None] = OrderedDict()
        """These failed, or hold nothing solid."""
        self._wanted: OrderedDict[ModelKey, weakref.WeakSet[Needs]] = OrderedDict()
        self._loading: set[ModelKey] = set()

    def find(self, key: ModelKey, asker: "Needs") -> tuple[Collider, ...] | None:
        """None until it has loaded, which this asks for."""
        if (collider := self._built.get(key)) is not None:
            return (collider,)
        if key in self._without:
            return ()
        if key not in self._loading:
            self._wanted.setdefault(key, weakref.WeakSet()).add(asker)
        return None

    def call_off(self, key: ModelKey, asker: "Needs") -> None:
        if key in self._wanted:
            self._wanted[key].discard(asker)
            if not self._wanted[key]:
                del self._wanted[key]

    def take_wanted(self) -> list[tuple[ModelKey, bool]]:
        """Those to start loading, and for each whether a box must do."""
        started = []
        while self._wanted and len(self._loading) < MAX_LOADING:
            key, askers = self._wanted.popitem(last=False)
            if askers:
                self._loading.add(key)
                started.append((key, self._triangles > MAX_TRIANGLES))
        return started

    def loaded(self, key: ModelKey, collider: Collider | None) -> None:
        self._loading.discard(key)
        self._wanted.pop(key, None)
        self._without.pop(key, None)
        if collider is None:
            self._without[key] = None
            if len(self._without) > _REMEMBERED_FAILURES:
                self._without.popitem(last=False)
        elif key not in self._built:
            self._built[key] = self._recent[key] = collider
            self._count(collider.triangles)
            weakref.finalize(collider, Models._uncount, weakref.ref(self), collider.triangles)
            self._recent_triangles += max(collider.triangles, _LEAST_TRIANGLES)
            while self._recent_triangles > MAX_SPARE_TRIANGLES and len(self._recent) > 1:
                oldest = self._recent.popitem(last=False)[1]
                self._recent_triangles -= max(oldest.triangles, _LEAST_TRIANGLES)

    def _count(self, triangles: int) -> None:
        self._triangles += triangles

    @staticmethod
    def _uncount(models: "weakref.ref[Models]", triangles: int) -> None:
        if (found := models()) is not None:
            found._count(-triangles)


def build(key: ModelKey, piece: Piece, as_box: bool) -> Collider:
    """Slow for a large model, and safe to run on another thread."""
    model, limits = key.model, (1e-9, 1e9)
    turn = np.array([space.rotated(axis, model.rotation) for axis in space.AXES])
    points = (piece.vertices * space.clamped(model.scale, *limits)) @ turn + model.position
    points = np.clip(points * space.clamped(key.scale, *limits), -space.BOUND_M, space.BOUND_M)
    vertices = points.astype(np.float32)
    if key.convex:
        return colliders.of_hull(vertices)
    if as_box or np.ptp(vertices, axis=0).max() < colliders.SIZE_M[0]:
        return colliders.of_bounds(vertices)
    return colliders.of_triangles(*thinned(vertices, piece.triangles))


class Needs:
    """Which model each card of one world or view is solid as, and which cards still wait."""

    def __init__(self, models: Models) -> None:
        self.waiting: dict[str, ModelKey] = {}
        self._models = models
        self._cards: dict[ModelKey, dict[str, None]] = {}
        self._held: dict[str, tuple[ModelKey, tuple[Collider, ...]]] = {}

    def colliders(self, card_id: str, key: ModelKey) -> tuple[Collider, ...]:
        """While a new one loads, a card keeps what it had, so that nothing falls through it."""
        old_key, old = self._held.get(card_id, (None, ()))
        if old_key != key:
            self.drop(card_id)
        if (found := self._models.find(key, self)) is None:
            self.waiting[card_id] = key
            found = old if old_key and old_key.convex == key.convex else ()
        else:
            self.waiting.pop(card_id, None)
        self._cards.setdefault(key, {})[card_id] = None
        self._held[card_id] = key, found
        return found

    def drop(self, card_id: str) -> None:
        if card_id in self._held:
            key, _ = self._held.pop(card_id)
            self.waiting.pop(card_id, None)
            del self._cards[key][card_id]
            if not self._cards[key]:
                del self._cards[key]
                self._models.call_off(key, self)

    def cards_with(self, key: ModelKey) -> list[str]:
        return list(self._cards.get(key, ()))
