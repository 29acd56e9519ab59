"""Doing to cards what behaviours ask, with the rights of their own card's owner."""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

from worldroom.replication.allowance import Allowance
from worldroom.replication.grabs import Grabs
from worldroom.replication.living.backlog import Backlog
from worldroom.replication.permits import Permits, require
from worldroom.replication.room import Room
from worldroom.replication.saves import Saves
from worldroom.worlds.behaviors import acts, effort, timers
from worldroom.worlds.behaviors.changes import weight_of
from worldroom.worlds.cards import BUILD_KEYS, KNOWN_KEYS, POSE_KEYS, Spec
from worldroom.worlds.errors import Refused
from worldroom.worlds.groups import LiveCard
from worldroom.worlds.scene_cards import OWNER
from worldroom.worlds.simulation import Simulation

TICKS_PER_ROUND = 3
ACTS_PER_S = 200
SPAWNS_PER_S = 10
BURST_S = 10
_PLACING_KEYS = frozenset(("translation", "rotation", "scale", "pinned", "placedBy"))
"""Of a dynamic body, these may be set on behalf of anyone who may grab it."""
_POSE_KEYS = frozenset(POSE_KEYS)
_GUARDED_KEYS = frozenset(("parent", "voiceZone", "noSave"))


@dataclass(slots=True)
class _Purse:
    acts: Allowance
    spawns: Allowance
    """A card shares it with all that it spawns, so that offspring do not multiply it."""


class Deeds:
    def __init__(
        self, world: Simulation, grabs: Grabs, saves: Saves, permits: Permits, work: effort.Effort
    ) -> None:
        self.backlog = Backlog(world, saves)
        self.noted: dict[LiveCard, Spec | None] | None = None
        """While it is set: each card that is changed or deleted and its spec before, or None for
        one that is made. Whoever set it saves them."""
        self._effort = work
        self._world = world
        self._grabs = grabs
        self._saves = saves
        self._permits = permits
        self._purses: WeakKeyDictionary[LiveCard, _Purse] = WeakKeyDictionary()

    def revise(
        self, card: LiveCard, spec: Spec, changes: Spec, stepping: bool, room: Room, now: float
    ) -> None:
        """A card's change to itself."""
        if not KNOWN_KEYS.isdisjoint(changes) and self._is_guarded(card, changes):
            self._check(card.owner, card, {key: spec.get(key) for key in changes}, room)
        self._write(card.owner, card, spec, changes, stepping, now)

    def charge(self, card: LiveCard, count: int, now: float) -> None:
        if not self._purse(card, now).acts.spend(count, now):
            raise Refused(f"A card may ask the world for {ACTS_PER_S} things a second. Ask less.")

    def do(
        self,
        actor: LiveCard,
        act: acts.Spawn | acts.Edit | acts.Delete | acts.Throw,
        room: Room,
        now: float,
    ) -> None:
        if isinstance(act, acts.Spawn):
            self._spawn(actor, act, room, now)
            return
        if (card := self._saves.find(act.card_id)) is None:
            return
        placing = isinstance(act, acts.Edit) and act.changes.keys() <= _PLACING_KEYS
        if card.motion == "dynamic" and (placing or isinstance(act, acts.Throw)):
            if card.owner != actor.owner:
                require(room, actor.owner, room.rules.grab, "Moving bodies")
        else:
            self._permits.check_owner(actor.owner, card, room)
        match act:
            case acts.Edit():
                self._check(actor.owner, card, act.changes, room)
                self._effort.spend(actor.owner, weight_of(card.spec))
                self._write(actor.owner, card, card.spec | act.changes, act.changes, False, now)
                if timers.KEY in act.changes:
                    self._world.recast[card.id] = None
            case acts.Throw():
                self._grabs.end(card)
                self._world.throw(card, act.velocity)
            case acts.Delete():
                for each in reversed(list(card.family())):
                    self._grabs.end(each)
                    self._world.delete(each)
                    if self.noted is None:
                        self._saves.save_deleted(each)
                    else:
                        self.noted.setdefault(each, each.spec)
                if self.noted is None:
                    self.backlog.save([actor])

    def _check(self, user_id: str, card: LiveCard, changes: Spec, room: Room) -> None:
        if "noSave" in changes and bool(changes["noSave"]) == card.form.saved:
            raise Refused("A behaviour cannot change whether a card is saved. Spawn a new one.")
        self._permits.check_edit(user_id, card, changes, room)

    def _is_guarded(self, card: LiveCard, changes: Spec) -> bool:
        """Whether any rule could forbid the change. Most steps are spared the check."""
        has_zone = bool(card.parts and self._world.voice_cards) or card.form.voice is not None
        return has_zone or card.owner == OWNER or not _GUARDED_KEYS.isdisjoint(changes)

    def _write(
        self, user_id: str, card: LiveCard, spec: Spec, changes: Spec, stepping: bool, now: float
    ) -> None:
        before = card.spec
        told = self._world.revise(card, spec, changes.keys(), TICKS_PER_ROUND if stepping else None)
        if told or card.parts:
            self._effort.spend(user_id, _work_of(card, changes, told))
        if told:
            self._grabs.reconcile(card)
        elif stepping and changes.keys() <= _POSE_KEYS:
            self.backlog.moving.setdefault(card, (spec, 0))
        elif stepping:
            self.backlog.untold[card] = None
        else:
            self._world.retell(card)
        self.backlog.unsaved.setdefault(card, now)
        if self.noted is not None:
            self.noted.setdefault(card, before)

    def _spawn(self, actor: LiveCard, act: acts.Spawn, room: Room, now: float) -> None:
        spawns = self._purse(actor, now).spawns
        if not spawns.spend(1, now):
            raise Refused(
                f"A card and its offspring may spawn {SPAWNS_PER_S} cards a second, and "
                f"{SPAWNS_PER_S * BURST_S} at once. Spawn fewer."
            )
        if room.replaced or self._saves.store.disk_problem:
            return  # it will pass, and is no fault of the behaviour's
        saved = self._saves.saving and not act.spec.get("noSave")
        made = self._permits.spawn(actor.owner, act.card_id, act.spec, room, now, daily=saved)
        for card in made:
            card.temporary = not (self._saves.saving and card.form.saved)
            if card.form.behaviors:
                self._purse(card, now).spawns = spawns
            self._effort.spend(actor.owner, effort.CARD_BUILT + weight_of(card.spec))
            if self.noted is not None:
                self.noted[card] = None
            elif not card.temporary:
                self._saves.record(card.id, card.owner, card.spec, None, card.owner, "")
        if act.velocity is not None:
            self._world.throw(made[0], act.velocity)
        # With what it spawned, or the next host would have it spawn that again.
        if saved and self.noted is None:
            self.backlog.save([actor])

    def _purse(self, card: LiveCard, now: float) -> _Purse:
        if (purse := self._purses.get(card)) is None:
            purse = self._purses[card] = _Purse(
                Allowance(ACTS_PER_S, ACTS_PER_S * BURST_S, now),
                Allowance(SPAWNS_PER_S, SPAWNS_PER_S * BURST_S, now),
            )
        return purse


def _work_of(card: LiveCard, changes: Spec, rewritten: bool) -> float:
    """A part that is fixed to a body has all of that body put together again."""
    moves = not _POSE_KEYS.isdisjoint(changes) and card.motion != "kinematic"
    if not rewritten:
        return effort.CARD_MOVED * card.size * moves
    if not moves and changes.keys().isdisjoint(BUILD_KEYS):
        return effort.CARD_BUILT / 2
    return effort.CARD_BUILT * card.size + effort.CARD_MOVED * (card.carrier or card).size
