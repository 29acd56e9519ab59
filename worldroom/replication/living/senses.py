"""What happens to cards in the world, made into events for their behaviours."""

from dataclasses import replace

from worldroom.replication.messages import Inside
from worldroom.replication.telling import Telling
from worldroom.replication.viewer import Viewer
from worldroom.worlds.behaviors.calls import CardEvent
from worldroom.worlds.behaviors.director import Director
from worldroom.worlds.groups import LiveCard
from worldroom.worlds.simulation import Simulation


class Senses:
    def __init__(self, world: Simulation, telling: Telling, director: Director) -> None:
        self._world = world
        self._telling = telling
        self._director = director
        self._inside: frozenset[Inside] = frozenset()
        self._entered: dict[Inside, CardEvent] = {}

    def feel(self, part: LiveCard, event: CardEvent) -> None:
        """It goes to the nearest card with behaviours, from the part up."""
        if card := next((each for each in part.lineage() if each.form.behaviors), None):
            self._director.tell(card, replace(event, part=part.id))

    def step(self) -> None:
        """Before each round."""
        self._feel_touches()
        before, self._inside = self._inside, self._telling.inside
        if before is self._inside:
            return
        for inside in sorted(before - self._inside, key=repr):
            self._feel_in(inside, replace(self._entered.pop(inside), type="exit"))
        for inside in sorted(self._inside - before, key=repr):
            user_id = self._telling.roster.get(inside.person or "")
            self._entered[inside] = CardEvent("enter", inside.person, user_id, inside.card)
            self._feel_in(inside, self._entered[inside])

    def hand_changed(self, card: LiveCard, holder: Viewer, holds: bool) -> None:
        event = CardEvent("grab" if holds else "release", holder.visit, holder.user_id)
        self.feel(card, event)
        for inside in () if holds else self._entered:
            if inside.card == card.id:
                self._feel_in(inside, replace(event, type="drop", card_id=card.id))

    def _feel_touches(self) -> None:
        people, cards = self._telling.people, self._world.card_of
        feet = {entity: viewer.feet for entity, viewer in people.items()}
        for entity, other in self._world.touches.take(feet):
            if entity not in cards:
                continue
            if other is None:
                self.feel(cards[entity], CardEvent("touch"))
            elif person := people.get(other):
                self.feel(cards[entity], CardEvent("touch", person.visit, person.user_id))
            elif other in cards:
                self.feel(cards[entity], CardEvent("touch", card_id=cards[other].id))

    def _feel_in(self, inside: Inside, event: CardEvent) -> None:
        if (trigger := self._world.cards.get(inside.trigger)) is not None:
            self.feel(trigger, event)
