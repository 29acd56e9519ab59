"""Where behaviours meet the host: its people, its saved definitions and its clock."""

import math
from collections.abc import Callable, Iterator, Mapping
from random import Random

from worldroom.replication.effects import BehaviorStopped, Effect
from worldroom.replication.grabs import Grabs
from worldroom.replication.links import Links
from worldroom.replication.living.deeds import TICKS_PER_ROUND, Deeds
from worldroom.replication.living.riding import Riding
from worldroom.replication.living.senses import Senses
from worldroom.replication.messages import MAX_SENTENCE, Notice, Use
from worldroom.replication.permits import Permits
from worldroom.replication.room import Room
from worldroom.replication.saves import Saves
from worldroom.replication.telling import Telling
from worldroom.replication.viewer import Viewer
from worldroom.worlds import definitions, scene_cards
from worldroom.worlds.behaviors import acts
from worldroom.worlds.behaviors.calls import CardEvent, Role
from worldroom.worlds.behaviors.director import Director
from worldroom.worlds.behaviors.effort import Effort
from worldroom.worlds.behaviors.library import Library, Repertoire
from worldroom.worlds.cards import Spec
from worldroom.worlds.errors import Refused
from worldroom.worlds.groups import LiveCard
from worldroom.worlds.sightings import Person
from worldroom.worlds.simulation import Simulation
from worldroom.worlds.space import Quat, Vec3

USE_REACH_M = 12.0
_FAULTS_ON_ARRIVAL = 20


class Life:
    def __init__(
        self,
        parts: tuple[Simulation, Grabs, Saves, Permits, Telling],
        viewers: Mapping[int, Viewer],
        links: Links,
        place: Callable[[Viewer, Vec3, Quat, float], None],
        repertoire: Repertoire,
        hosts: tuple[str | None, str],
        rng: Random,
        out: list[Effect],
    ) -> None:
        self.world, self._grabs, self._saves, permits, telling = parts
        self.library = Library(repertoire)
        self.effort = Effort(self.power)
        self.director = Director(self, self.library, rng, hosts)
        self.senses = Senses(self.world, telling, self.director)
        self.riding = Riding(self.world, links, place, self.director.tell)
        self._deeds = Deeds(self.world, self._grabs, self._saves, permits, self.effort)
        self._viewers = viewers
        self._out = out
        self._room = Room("", "", {})
        self._now = 0.0
        self._grabs.on_change = self.senses.hand_changed

    def step(self, room: Room, time_s: float, now: float) -> None:
        """Before the world's step."""
        if self.world.tick % TICKS_PER_ROUND == 0:
            self._room, self._now = room, now
            self.read_definitions()
            self.senses.step()
            self.director.run_round(time_s)
            self._deeds.backlog.step(self.director.quietly_changed, now)
            self.director.quietly_changed.clear()

    def read_definitions(self) -> None:
        for card_id in self._saves.take_redefined():
            if (name := definitions.name_in("behavior", card_id)) is not None:
                source = self._saves.defined(card_id)
                self.library.note_saved(name, source if isinstance(source, str) else None)

    def finish(self, successor: str | None) -> None:
        self.director.end(successor)
        self._deeds.backlog.save(list(self._deeds.backlog.unsaved))

    def greet(self, viewer: Viewer, is_new: bool) -> None:
        """One who comes from the last host is not new."""
        if is_new and viewer.entity is not None:
            self.director.tell_all(CardEvent("arrive", viewer.visit, viewer.user_id))
        theirs = [
            role for role in self.director.cast.stopped if viewer.user_id in self._makers(role)
        ]
        for role in theirs[-_FAULTS_ON_ARRIVAL:]:
            viewer.notify(_notice_of(role))

    def drop(self, viewer: Viewer) -> None:
        self.riding.forget(viewer)
        self.director.tell_all(CardEvent("depart", viewer.visit, viewer.user_id))

    def edited(self, card: LiveCard, viewer: Viewer, *, rebuilt: bool) -> None:
        """By a command, which gives its stopped behaviours another try."""
        if rebuilt:
            self.riding.clear(card, self._now)
        if card.form.behaviors:
            self.director.cast.catch_up()
            self.director.cast.restart(card, all_of_them=rebuilt)
            self.director.tell(card, CardEvent("edit", viewer.visit, viewer.user_id))

    def use(
        self, viewer: Viewer, card: LiveCard, use: Use, room: Room, now: float
    ) -> dict[LiveCard, Spec | None]:
        """Returns the cards that it changed, made or deleted at once, for the caller to save.
        With each is its spec before, or None if it is new."""
        if not card.form.pointable:
            raise Refused("That card cannot be used, since its layers lack 'pointer'.")
        radius_m = self.world.entities.radius[card.lineage()[-1].entity]
        gap_m = math.dist(viewer.feet, self.world.substance.pose_of(card)[0]) - radius_m
        unseen_admin = viewer.entity is None and room.power(viewer.user_id) >= room.rules.edit_all
        if gap_m > USE_REACH_M and use.action != "unhover" and not unseen_admin:
            raise Refused(f"That card is over {USE_REACH_M:.0f} m away. Go nearer to use it.")
        event = CardEvent(
            use.action, viewer.visit, viewer.user_id, text=use.text, position=use.position
        )
        if use.action != "use":
            self.senses.feel(card, event)
            return {}
        self.riding.note_use(viewer)
        for owner in self._visits_of({card.owner}):
            owner.notify(Notice("used", card.id, viewer.user_id, use.text or "", viewer.visit))
        self._room, self._now = room, now
        self.director.run_events()  # so that what others did is not saved as this person's edit
        self.senses.feel(card, event)
        changed: dict[LiveCard, Spec | None] = {}
        self._deeds.noted = changed
        self.director.run_events()
        self._deeds.noted = None
        return changed

    # The director's stage

    def people(self) -> dict[str, Person]:
        return {
            viewer.visit: Person(
                viewer.user_id,
                self._room.name(viewer.user_id),
                viewer.feet,
                stance=viewer.stance,
                rotation=self.world.entities.pose(viewer.entity)[1],
            )
            for viewer in self._viewers.values()
            if viewer.entity is not None
        }

    def holder(self, card: LiveCard) -> str | None:
        lease = self._grabs.by_entity.get(card.entity)
        return lease.holder.user_id if lease else None

    def power(self, user_id: str) -> float:
        return self._room.power(user_id)

    def revise(self, card: LiveCard, spec: Spec, changes: Spec, stepping: bool) -> None:
        self._deeds.revise(card, spec, changes, stepping, self._room, self._now)

    def carry_out(self, role: Role, asked: list[acts.Act]) -> None:
        card = role.card
        self._deeds.charge(card, len(asked), self._now)
        for act in asked:
            match act:
                case acts.Spawn() | acts.Edit() | acts.Delete() | acts.Throw():
                    self._deeds.do(card, act, self._room, self._now)
                case acts.Log():
                    for viewer in self._visits_of(self._makers(role)):
                        viewer.notify(
                            Notice("said", card.id, role.name, act.text, owner=card.owner)
                        )
                case acts.Seat() if self.world.cards.get(card.id) is not card:
                    pass
                case acts.Say() | acts.Place() | acts.Seat() | acts.Travel():
                    for viewer in list(self._viewers.values()):
                        if act.visit in (None, viewer.visit):
                            self._do_to(viewer, card, act)

    def report(self, role: Role) -> None:
        assert role.fault is not None
        self._out.append(BehaviorStopped(role.name, role.card.id, role.fault))
        for viewer in self._visits_of(self._makers(role)):
            viewer.notify(_notice_of(role))

    def _do_to(
        self, viewer: Viewer, card: LiveCard, act: acts.Say | acts.Place | acts.Seat | acts.Travel
    ) -> None:
        name = scene_cards.plain_name(card.spec.get("name") or "")
        match act:
            case acts.Say():
                viewer.notify(Notice("said", card.id, name, act.text, owner=card.owner))
            case acts.Travel():
                viewer.notify(Notice("travel", card.id, name, act.room))
            case acts.Place():
                self.riding.unseat(viewer, self._now, act.position)
            case acts.Seat() if act.at is not None:
                self.riding.seat(viewer, card, act.at, self._now)
            case acts.Seat() if self.riding.card_under(viewer) is card:
                self.riding.unseat(viewer, self._now)

    def _makers(self, role: Role) -> set[str]:
        """The card's owner, and the script's author."""
        script = self._saves.definitions.get(definitions.id_of("behavior", role.name))
        return {role.card.owner, script.owner} if script else {role.card.owner}

    def _visits_of(self, user_ids: set[str]) -> Iterator[Viewer]:
        return (viewer for viewer in self._viewers.values() if viewer.user_id in user_ids)


def _notice_of(role: Role) -> Notice:
    assert role.fault is not None
    message = role.fault.message[:MAX_SENTENCE].encode(errors="replace").decode()
    return Notice("fault", role.card.id, role.name, message, line=role.fault.line or 0)
