"""A host's saving: it stamps changes, shows what is merged, and answers once edits are safe."""

import contextlib
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass

import msgspec

from worldroom.replication import poses
from worldroom.replication.grabs import Grabs
from worldroom.replication.messages import Answer
from worldroom.replication.replica import SeenCard
from worldroom.replication.standbys import Standbys
from worldroom.replication.store import Store
from worldroom.replication.viewer import Viewer
from worldroom.worlds import definitions, scene_cards
from worldroom.worlds.cards import Spec, differing_keys
from worldroom.worlds.errors import Refused
from worldroom.worlds.groups import LiveCard
from worldroom.worlds.ledger import TAKEN_BACK, Version, mark
from worldroom.worlds.scene import SceneBody
from worldroom.worlds.simulation import MAX_CARDS, Simulation

_SHOWN_PER_TICK = 500
_FROM_THE_FILE = mark(0, "0" * 16, 0)
"""Every host stamps a scene's bodies alike, and below whatever has been done to them."""


@dataclass(frozen=True, slots=True)
class Change:
    before: Version | None
    after: Version


@dataclass(frozen=True, slots=True)
class _Unanswered:
    serial: int
    since: float
    viewer: Viewer
    answer: Answer
    changes: list[Change]


class Saves:
    def __init__(
        self, store: Store, world: Simulation, grabs: Grabs, standbys: Standbys, saving: bool
    ) -> None:
        """A caretaker is not `saving`: it shows the saved cards and stamps nothing."""
        self.store = store
        self.saving = saving
        self._world = world
        self._grabs = grabs
        self._standbys = standbys
        self.definitions: dict[str, Version] = {}
        """The scripts and prefabs, which the simulation never has."""
        self._redefined: dict[str, None] = {}
        self._unshown: dict[str, None] = {}
        """Cards whose current version the simulation does not have yet."""
        for version in store.ledger.current():
            if version.spec is not None:
                self._take_up(version)
        self._last_seen: dict[str, SeenCard] = {}
        self._unanswered: deque[_Unanswered] = deque()
        self.loading = bool(self._unshown)
        """Until every card is there, nothing may fall and no view is whole."""
        store.on_news = self._note

    def inherit(self, in_view: Iterable[SeenCard], from_saving_host: bool) -> None:
        """Keeps what this peer saw under the last host, where the ledger knows no better."""
        for seen in in_view:
            state = seen.state
            if scene_cards.is_scenes(state.id) and state.id not in self._scene_bodies:
                continue
            held = self.store.ledger.get(state.id)
            unsaved = state.temporary and (held is None or held.spec is None)
            if not self.saving or (unsaved and from_saving_host):
                self._unshown.pop(state.id, None)
                card = self._world.spawn(state.id, state.owner, state.spec)
                card.temporary = state.temporary
                self._last_seen[state.id] = seen
            elif from_saving_host:
                self._last_seen[state.id] = seen
                if held is None:
                    guess = Version(state.id, self.store.lowest_mark(), state.owner, state.spec)
                    self.store.merge([guess])
        self.loading |= bool(self._last_seen)

    def furnish(self) -> None:
        """Makes cards of the scene's bodies. Those of other scenes stay saved, and unseen."""
        for card in [
            each for each in self._world.cards.values() if each.owner == scene_cards.OWNER
        ]:
            if scene_cards.is_scenes(card.id) and card.id not in self._scene_bodies:
                self._grabs.end(card)
                self._world.delete(card)
        for card_id, body in self._scene_bodies.items():
            spec = scene_cards.first_spec(body)
            if card_id in self._world.cards:
                continue
            if self.store.ledger.get(card_id) is not None:
                self._unshown[card_id] = None
            elif self.saving:
                self.store.merge([Version(card_id, _FROM_THE_FILE, scene_cards.OWNER, spec)])
            else:
                self._world.spawn(card_id, scene_cards.OWNER, spec)
        self.loading |= bool(self._unshown)

    def step(self, now: float) -> None:
        for _ in range(min(_SHOWN_PER_TICK, len(self._unshown))):
            self._show(self._unshown.popitem()[0])
        if not self._unshown:
            self.loading = False
            self._resume()
        self._answer_what_is_safe(now)

    def find(self, card_id: str) -> LiveCard | None:
        if card_id in self._unshown:
            del self._unshown[card_id]
            self._show(card_id)
        return self._world.cards.get(card_id)

    def defined(self, card_id: str) -> object:
        """A script's source or a prefab's tree. From a forged checkpoint, it may be any JSON."""
        version = self.definitions.get(card_id)
        return version.spec.get("value") if version and version.spec else None

    def take_redefined(self) -> list[str]:
        changed, self._redefined = list(self._redefined), {}
        return changed

    def record(
        self,
        card_id: str,
        owner: str,
        spec: Spec | None,
        keys: list[str] | None,
        by: str,
        command: str,
    ) -> list[Change]:
        """Stamps a command's result. None for `spec` deletes."""
        before = self.store.ledger.get(card_id)
        was_saved = before is not None and before.spec is not None
        if not self.saving or (spec is None and not was_saved):
            return []
        whole = spec is None or not was_saved
        at = int(self.store.wall_s * 1000)
        mark = self.store.next_mark()
        after = Version(card_id, mark, owner, spec, None, by, at, command, None if whole else keys)
        self.store.merge([after])
        self._unshown.pop(card_id, None)
        return [Change(before, after)]

    def put(self, version: Version, spec: Spec | None, by: str, command: str) -> list[Change]:
        """Stamps a spec for a card, and has the simulation follow."""
        keys = differing_keys(version.spec or {}, spec or {})
        changes = self.record(version.card, version.owner, spec, keys, by, command)
        if not definitions.is_definition(version.card):
            self._unshown[version.card] = None
            self.find(version.card)
        return changes

    def save_settled(self, cards: Iterable[LiveCard]) -> None:
        for card in cards:
            self._save_automatically(card, card.spec)

    def save_deleted(self, card: LiveCard) -> None:
        """For one that a behaviour deleted."""
        self._save_automatically(card, None)

    def _save_automatically(self, card: LiveCard, spec: Spec | None) -> None:
        if not self.saving or card.temporary or card.id in self._unshown:
            return
        if (held := self.store.ledger.get(card.id)) and held.spec is not None:
            mark = self.store.next_mark()
            self.store.merge([msgspec.structs.replace(held, spec=spec, save=mark)])
            del self._unshown[card.id]

    def answer_once_safe(
        self, viewer: Viewer, answer: Answer, changes: list[Change], now: float
    ) -> None:
        viewer.unsafe_answers += 1
        self._unanswered.append(_Unanswered(self.store.serial, now, viewer, answer, changes))

    def take_back_unjournalled(self, problem: str) -> None:
        """The disk failed. What it does not hold is undone, here and on standbys, and refused."""
        while self._unanswered and self._unanswered[-1].serial > self.store.journalled:
            waiting = self._unanswered.pop()
            for change in reversed(waiting.changes):
                held = self.store.ledger.get(change.after.card)
                assert held is not None
                spec = change.before.spec if change.before else None
                self.put(held, spec, change.after.by, TAKEN_BACK + change.after.command)
            _deliver(waiting.viewer, Answer(waiting.answer.id, error=problem))

    def _answer_what_is_safe(self, now: float) -> None:
        while self._unanswered and (first := self._unanswered[0]).serial <= self.store.journalled:
            if not self._standbys.have_stored(first.serial, now - first.since, now):
                return
            _deliver(self._unanswered.popleft().viewer, first.answer)

    @property
    def _scene_bodies(self) -> dict[str, SceneBody]:
        return self._world.substance.scene_bodies

    def _note(self, version: Version) -> None:
        if self.store.ledger.get(version.card) is version:
            self._take_up(version)
        self._standbys.pass_on(version)

    def _take_up(self, version: Version) -> None:
        if not definitions.is_definition(version.card):
            self._unshown[version.card] = None
            return
        self._redefined[version.card] = None
        self.definitions.pop(version.card, None)
        if version.spec is not None:
            self.definitions[version.card] = version

    def _show(self, card_id: str) -> None:
        version, card = self.store.ledger.get(card_id), self._world.cards.get(card_id)
        assert version is not None
        if card is not None and (version.spec is None or card.owner != version.owner):
            self._grabs.end(card)
            self._world.delete(card)
            card = None
        if version.spec is None or (card is None and len(self._world.cards) >= MAX_CARDS):
            return
        with contextlib.suppress(Refused):  # it stays saved, for its scene or a later release
            if card is None:
                self._world.spawn(card_id, version.owner, version.spec)
            else:
                self._world.replace(card, version.spec)
                card.temporary = False
                self._grabs.reconcile(card)

    def _resume(self) -> None:
        """Only once all cards are there, as a parent that appears puts its parts in place."""
        for card_id, seen in self._last_seen.items():
            card = self._world.cards.get(card_id)
            if card and card.motion == "dynamic" and card.spec == seen.state.spec:
                self._world.put(card, poses.position_of(seen.pose), poses.rotation_of(seen.pose))
        self._last_seen.clear()


def _deliver(viewer: Viewer, answer: Answer) -> None:
    viewer.unsafe_answers -= 1
    viewer.answers.append(answer)
