"""A follower's copy of what is in its view, for one epoch."""

from dataclasses import dataclass

from worldroom.replication import events, poses
from worldroom.replication.errors import ProtocolError
from worldroom.replication.events import Event
from worldroom.replication.messages import CardState, EntityState, View
from worldroom.replication.poses import Pose, PoseFrame
from worldroom.worlds.cards import Form, read_form
from worldroom.worlds.errors import Refused
from worldroom.worlds.simulation import MAX_CARDS
from worldroom.worlds.space import Stance

MAX_PEOPLE = 1000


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
        self.may_fly = False
        self._entities: dict[int, SeenPerson | SeenCard] = {}

    def apply_frame(self, frame: PoseFrame) -> None:
        for entity, pose in frame.records:
            if (seen := self._entities.get(entity)) and frame.tick > seen.tick:
                seen.pose, seen.tick = pose, frame.tick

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
        if len(self.roster) > MAX_PEOPLE or len(self._entities) > MAX_CARDS + MAX_PEOPLE:
            raise ProtocolError("the view is larger than any world")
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
        return happened

    def _delete(self, entity: int) -> list[Event]:
        # A person or card can come back as a new entity before its old one is deleted.
        seen = self._entities.pop(entity, None)
        if isinstance(seen, SeenCard) and self.cards.get(seen.state.id) is seen:
            del self.cards[seen.state.id]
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
            return [events.CardAdded(state.card.id)]
        if state.person is None:
            raise ProtocolError("an entity is neither person nor card")
        person = SeenPerson(state.person, state.pose, tick)
        self._entities[state.entity] = self.people[state.person] = person
        return []

    def _update(self, state: EntityState, tick: int) -> list[Event]:
        poses.check_pose(state.pose)
        seen = self._entities.get(state.entity)
        if seen is None:
            raise ProtocolError("an unknown entity was updated")
        if tick >= seen.tick:
            seen.pose, seen.tick = state.pose, tick
        if state.card is None:
            return []
        if not isinstance(seen, SeenCard) or seen.state.id != state.card.id:
            raise ProtocolError("an entity turned into another")
        seen.state, seen.form = state.card, _form(state.card)
        return [events.CardChanged(state.card.id)]


def _form(card: CardState) -> Form:
    try:
        return read_form(card.spec)
    except Refused as refusal:
        raise ProtocolError(f"a card is not valid: {refusal.reason}") from None
