"""What the host tells each viewer: the roster, its view, its answers, and who is in triggers."""

from itertools import takewhile

import msgspec
import numpy as np
from numpy.typing import NDArray

from worldroom.replication import messages, poses
from worldroom.replication.describing import Descriptions
from worldroom.replication.grabs import Grabs
from worldroom.replication.links import Links
from worldroom.replication.messages import (
    Address,
    Answer,
    Arrival,
    Inside,
    Notice,
    View,
)
from worldroom.replication.room import Room
from worldroom.replication.snapshot import Snapshot
from worldroom.replication.urgency import Urgency
from worldroom.replication.viewer import Viewer
from worldroom.replication.views import (
    BATCH_BYTES,
    FIRST_VIEW_BATCH_BYTES,
    NO_CHANGES,
    ViewChanges,
    ViewerState,
)
from worldroom.worlds.simulation import Simulation

_ANSWERS_PER_BATCH = 100
_NOTICES_PER_BATCH = 3
_TRIGGER_NEWS_BYTES = 8 * 1024


class Telling:
    def __init__(self, world: Simulation, grabs: Grabs, links: Links, epoch: int) -> None:
        self.roster: dict[str, str] = {}
        """Visit to user ID, for everyone with an avatar. Replaced, never changed in place."""
        self.inside: frozenset[Inside] = frozenset()
        """Who and what is in triggers. Replaced when that changes."""
        self._world = world
        self._links = links
        self._epoch = epoch
        self._snapshot = Snapshot(world.entities)
        self.people: dict[int, Viewer] = {}
        """By entity."""
        self._descriptions = Descriptions(world, grabs, self._snapshot, self.people)
        self._triggers_revision = 0

    def new_view(self) -> ViewerState:
        return ViewerState(self._snapshot, self._descriptions.describe)

    def arrive(self, entity: int, viewer: Viewer) -> None:
        self.people[entity] = viewer
        self.roster = self.roster | {viewer.link.far_end.visit: viewer.user_id}

    def depart(self, entity: int) -> None:
        gone = self.people.pop(entity).link.far_end.visit
        self.roster = {visit: user for visit, user in self.roster.items() if visit != gone}

    def refresh(self) -> None:
        """After each step of the world."""
        world = self._world
        self._snapshot.refresh(world.tick)
        self._descriptions.forget_if_due()
        if world.triggers.revision != self._triggers_revision:
            self._triggers_revision = world.triggers.revision
            self.inside = frozenset(
                Inside(zone.id, zone.name, card=world.card_of[entity].id)
                if entity in world.card_of
                else Inside(zone.id, zone.name, self.people[entity].link.far_end.visit)
                for zone in world.triggers.zones.values()
                for entity in zone.seen_at
                if entity in world.card_of or entity in self.people
            )

    def send_views(
        self, viewers: list[Viewer], standbys: tuple[Address, ...], room: Room, now: float
    ) -> None:
        """Each gets at most one frame and one batch."""
        for viewer in viewers:
            viewer.view.fit()
        urgency = Urgency(self._snapshot, viewers) if len(self._snapshot.moving) else None
        batches = []
        for index, viewer in enumerate(viewers):
            changes, ready = self._advance(viewer, urgency.crossing[index] if urgency else None)
            batches.append(self._batch(viewer, changes, ready, room))
            if urgency and changes is not NO_CHANGES:
                urgency.note_view_changed(index)
        frames = urgency.take_records() if urgency else [b""] * len(viewers)
        header, empty = poses.push_header(self._epoch, self._world.tick), View(self._world.tick)
        for viewer, records, batch in zip(viewers, frames, batches, strict=True):
            if viewer.standbys != standbys:
                viewer.standbys = standbys
                self._links.send(viewer.link, messages.Standbys(standbys), now)
            if records:
                self._links.send_bytes(viewer.link, "poses", header + records, now)
            if batch != empty:
                self._links.send(viewer.link, batch, now)

    def _advance(
        self, viewer: Viewer, crossing: NDArray[np.intp] | None
    ) -> tuple[ViewChanges, tuple[Answer, ...]]:
        """Also gives the answers that may go with the changes."""
        pace = BATCH_BYTES if viewer.has_first_view else FIRST_VIEW_BATCH_BYTES
        if not viewer.answers:
            return viewer.view.advance(viewer.feet, viewer.entity, crossing, pace), ()
        ready = [
            (answer, self._entity_asked_about(viewer, answer)) for answer in _next_answers(viewer)
        ]
        if any(answer.value is not None for answer, _ in ready):
            pace = 1  # a definition is as large as a card, and both must fit the batch
        urgent = [entity for _, entity in ready if entity is not None]
        changes = viewer.view.advance(viewer.feet, viewer.entity, crossing, pace, urgent)
        # An answer waits for its card, so that whoever awaits it finds the effect in their view.
        answers = tuple(
            answer
            for answer, entity in ready
            if changes.first_view_told and (entity is None or entity not in changes.untold)
        )
        for answer in answers:
            viewer.answers.remove(answer)
            viewer.cards_asked_about.pop(answer.id, None)
        return changes, answers

    def _batch(
        self, viewer: Viewer, changes: ViewChanges, answers: tuple[Answer, ...], room: Room
    ) -> View:
        complete = changes.first_view_told and not viewer.has_first_view
        viewer.has_first_view |= complete
        return View(
            self._world.tick,
            *self._roster_changes(viewer),
            changes.delete,
            changes.create,
            changes.update,
            answers,
            complete,
            self._flight_news(viewer, room),
            *self._trigger_news(viewer),
            # A first view's batch has no room.
            _take_notices(viewer) if viewer.notices and not complete else (),
        )

    def _entity_asked_about(self, viewer: Viewer, answer: Answer) -> int | None:
        card = self._world.cards.get(viewer.cards_asked_about.get(answer.id, ""))
        return card.entity if card else None

    def _roster_changes(self, viewer: Viewer) -> tuple[tuple[str, ...], tuple[Arrival, ...]]:
        told, viewer.roster = viewer.roster, self.roster
        if told is self.roster:
            return (), ()
        return (
            tuple(visit for visit, user in told.items() if self.roster.get(visit) != user),
            tuple(Arrival(*entry) for entry in self.roster.items() if entry not in told.items()),
        )

    def _flight_news(self, viewer: Viewer, room: Room) -> bool | None:
        told = viewer.may_fly
        viewer.may_fly = self._world.ground.flying or room.power(viewer.user_id) >= room.rules.fly
        return None if viewer.may_fly == told else viewer.may_fly

    def _trigger_news(self, viewer: Viewer) -> tuple[tuple[Inside, ...], tuple[Inside, ...]]:
        """Those that exited, and those that entered."""
        told, inside = viewer.inside, self.inside
        if told is inside:
            return (), ()
        exited, entered = _batch_of(told - inside), _batch_of(inside - told)
        told = told.difference(exited).union(entered)
        viewer.inside = inside if told == inside else told
        return exited, entered


def _next_answers(viewer: Viewer) -> list[Answer]:
    """One that holds a definition goes in a batch of its own."""
    waiting = viewer.answers[:_ANSWERS_PER_BATCH]
    return list(takewhile(lambda answer: answer.value is None, waiting)) or waiting[:1]


def _take_notices(viewer: Viewer) -> tuple[Notice, ...]:
    count = min(len(viewer.notices), _NOTICES_PER_BATCH) if viewer.has_first_view else 0
    return tuple(viewer.notices.popleft() for _ in range(count))


def _batch_of(news: frozenset[Inside]) -> tuple[Inside, ...]:
    """In an order that does not depend on the set's."""
    ordered = sorted(news, key=lambda each: (each.trigger, each.person or "", each.card or ""))
    size = count = 0
    while count < len(ordered) and size < _TRIGGER_NEWS_BYTES:
        size, count = size + len(msgspec.json.encode(ordered[count])), count + 1
    return tuple(ordered[:count])
