"""A follower's copy of what is in its view, for one epoch."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import get_args

import msgspec

from worldroom.replication import events, poses
from worldroom.replication.errors import ProtocolError
from worldroom.replication.events import Event
from worldroom.replication.messages import CardState, EntityState, Inside, Notice, View
from worldroom.replication.poses import Pose, PoseFrame
from worldroom.worlds import space
from worldroom.worlds.cards import Form, read_form
from worldroom.worlds.errors import Refused
from worldroom.worlds.simulation import MAX_CARDS
from worldroom.worlds.space import Placement, Stance
from worldroom.worlds.triggers import MAX_OCCUPANTS

MAX_PEOPLE = 1000
_CARD_EVENTS = (events.CardAdded, events.CardChanged, events.CardRemoved)
_STANCES: dict[str, Stance] = {stance: stance for stance in get_args(Stance)}


@dataclass(slots=True)
class SeenPerson:
    visit: str
    pose: Pose
    tick: int
    stance: Stance = "stand"


@dataclass(slots=True)
class SeenCard:
    entity: int
    state: CardState
    form: Form
    pose: Pose
    tick: int


class Replica:
    def __init__(self) -> None:
        self.roster: dict[str, str] = {}
        self.people: dict[str, SeenPerson] = {}
        self.cards: dict[str, SeenCard] = {}
        self.sounding: dict[str, SeenCard] = {}
        """The cards that have a sound."""
        self.may_fly = False
        self.card_revision = 0
        """It rises whenever a card comes, goes, changes or moves."""
        self.inside: dict[Inside, None] = {}
        self.changed: dict[str, bool] | None = None
        """Once its reader sets it: the cards that moved, and as True those that came, changed or
        went."""
        self._entities: dict[int, SeenPerson | SeenCard] = {}

    def placement(self, card: SeenCard) -> Placement:
        """In the world."""
        fixed = card.state.carrier
        if fixed is not None and (carrier := self.cards.get(fixed.card)) is not None:
            return space.within(_placement(carrier.pose), _placement(fixed.pose))
        return _placement(card.pose)

    def apply_frame(self, frame: PoseFrame) -> None:
        for entity, pose in frame.records:
            if (seen := self._entities.get(entity)) and frame.tick > seen.tick:
                self._move(seen, pose, frame.tick)

    def apply_view(self, view: View) -> list[Event]:
        happened: list[Event] = []
        for visit in view.departed:
            if visit in self.roster:
                happened.append(events.Departed(visit, self.roster.pop(visit)))
        for arrival in view.arrived:
            self.roster[arrival.visit] = arrival.user_id
            happened.append(events.Arrived(arrival.visit, arrival.user_id))
        for entity in view.delete:
            happened += self._delete(entity)
        for state in view.create:
            happened += self._create(state, view.tick)
        for state in view.update:
            happened += self._update(state, view.tick)
        for inside in view.exited:
            self.inside.pop(inside, None)
        self.inside.update(dict.fromkeys(view.entered))
        happened += _trigger_events(view.exited, view.entered)
        happened += filter(None, map(_event_of, view.notices))
        self.card_revision += any(isinstance(event, _CARD_EVENTS) for event in happened)
        self.may_fly = self.may_fly if view.fly is None else view.fly
        if (
            len(self.roster) > MAX_PEOPLE
            or len(self._entities) > MAX_CARDS + MAX_PEOPLE
            or len(self.inside) > 2 * MAX_OCCUPANTS
        ):
            raise ProtocolError("the view is larger than any world")
        if self.changed is not None:
            self.changed.update((e.card_id, True) for e in happened if isinstance(e, _CARD_EVENTS))
        return happened

    def changes_since(self, old: "Replica") -> list[Event]:
        """What a fresh view means to someone who was looking at `old`."""
        before, after = old.roster.items(), self.roster.items()
        happened: list[Event] = [events.Departed(*who) for who in before if who not in after]
        happened += [events.Arrived(*who) for who in after if who not in before]
        happened += [events.CardRemoved(card) for card in old.cards if card not in self.cards]
        for card_id, card in self.cards.items():
            if card_id not in old.cards:
                happened.append(events.CardAdded(card_id))
            elif card.state != old.cards[card_id].state:
                happened.append(events.CardChanged(card_id))
        exited = [inside for inside in old.inside if inside not in self.inside]
        entered = [inside for inside in self.inside if inside not in old.inside]
        return happened + _trigger_events(exited, entered)

    def _move(self, seen: SeenPerson | SeenCard, pose: Pose, tick: int) -> None:
        seen.pose, seen.tick = pose, tick
        self.card_revision += isinstance(seen, SeenCard)
        if self.changed is not None and isinstance(seen, SeenCard):
            self.changed.setdefault(seen.state.id, False)

    def _delete(self, entity: int) -> list[Event]:
        # A person or card can come back as a new entity before its old one is deleted.
        seen = self._entities.pop(entity, None)
        if isinstance(seen, SeenCard) and self.cards.get(seen.state.id) is seen:
            del self.cards[seen.state.id]
            self.sounding.pop(seen.state.id, None)
            return [events.CardRemoved(seen.state.id)]
        if isinstance(seen, SeenPerson) and self.people.get(seen.visit) is seen:
            del self.people[seen.visit]
        return []

    def _create(self, state: EntityState, tick: int) -> list[Event]:
        poses.check_pose(state.pose)
        if state.entity in self._entities:
            raise ProtocolError("an entity was created twice")
        if state.card is not None:
            card = SeenCard(state.entity, state.card, _form(state.card), state.pose, tick)
            self._entities[state.entity] = self.cards[state.card.id] = card
            self._note_sound(card)
            return [events.CardAdded(state.card.id)]
        if state.person is None:
            raise ProtocolError("an entity is neither person nor card")
        person = SeenPerson(state.person, state.pose, tick, _stance(state))
        self._entities[state.entity] = self.people[state.person] = person
        return []

    def _update(self, state: EntityState, tick: int) -> list[Event]:
        poses.check_pose(state.pose)
        seen = self._entities.get(state.entity)
        if seen is None:
            raise ProtocolError("an unknown entity was updated")
        if tick >= seen.tick:
            self._move(seen, state.pose, tick)
        if state.stance is not None and isinstance(seen, SeenPerson):
            seen.stance = _stance(state)
        if state.card is None:
            return []
        if not isinstance(seen, SeenCard) or seen.state.id != state.card.id:
            raise ProtocolError("an entity turned into another")
        seen.state, seen.form = state.card, _form(state.card)
        self._note_sound(seen)
        return [events.CardChanged(state.card.id)]

    def _note_sound(self, card: SeenCard) -> None:
        if card.form.sound is None:
            self.sounding.pop(card.state.id, None)
        elif self.cards.get(card.state.id) is card:
            self.sounding[card.state.id] = card


def _placement(pose: Pose) -> Placement:
    return poses.position_of(pose), poses.rotation_of(pose)


def _stance(state: EntityState) -> Stance:
    return _STANCES.get(state.stance or "", "stand")


def _trigger_events(exited: Iterable[Inside], entered: Iterable[Inside]) -> list[Event]:
    kinds = (events.TriggerExited, exited), (events.TriggerEntered, entered)
    return [kind(*msgspec.structs.astuple(each)) for kind, group in kinds for each in group]


def _event_of(notice: Notice) -> Event | None:
    match notice.kind:
        case "said":
            return events.CardSaid(notice.card, notice.name, notice.text, notice.owner or "")
        case "used":
            return events.CardUsed(notice.card, notice.person or "", notice.name, notice.text)
        case "travel":
            return events.PortalEntered(notice.card, notice.text)
        case "fault":
            return events.BehaviorFailed(notice.name, notice.card, notice.text, notice.line or None)
    return None


def _form(card: CardState) -> Form:
    if card.carrier is not None:
        poses.check_pose(card.carrier.pose)
    try:
        return read_form(card.spec)
    except Refused as refusal:
        raise ProtocolError(f"a card is not valid: {refusal.reason}") from None
