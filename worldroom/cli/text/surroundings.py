"""Who and what is around, and which of them a name or a number means."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

from worldroom.cli.text import wording
from worldroom.cli.text.things import things_among
from worldroom.client.stay import Stay
from worldroom.client.world import World
from worldroom.worlds.errors import Refused
from worldroom.worlds.groups import MAX_DEPTH
from worldroom.worlds.scene import Seat
from worldroom.worlds.space import Vec3
from worldroom.worlds.walking.walker import Walker

PAGE = 8
"""Lines of a list that are read out at a time."""
_SEATING = frozenset(("Seat", "Car"))
_STANCES = {"crouch": "crouching", "sit": "sitting", "fly": "flying"}

Tell: TypeAlias = Callable[[str], None]
Kind: TypeAlias = Literal["person", "thing", "seat", "link"]


@dataclass(frozen=True, slots=True)
class Sight:
    kind: Kind
    id: str
    name: str
    position: Vec3 | None
    """None out of view."""
    notes: tuple[str, ...] = ()
    user_id: str = ""
    seat: Seat | None = None

    @property
    def has_id(self) -> bool:
        """Whether the bot API knows it by its ID."""
        return self.kind in ("person", "thing")


class Surroundings:
    def __init__(self, stay: Stay, world: World, tell: Tell) -> None:
        self._stay = stay
        self._world = world
        self._tell = tell
        self._listed: Sequence[Sight] = ()
        self._told = 0

    @property
    def walker(self) -> Walker:
        avatar = self._stay.visit.peer.follower.avatar
        assert avatar is not None
        return avatar.walker

    @property
    def room_name(self) -> str:
        name = self._stay.watch.state.content("m.room.name").get("name")
        return (wording.brief(name) if isinstance(name, str) else "") or "a world with no name"

    def names(self, user_ids: Iterable[str]) -> dict[str, str]:
        """Members who sound alike are told apart by their user IDs."""
        state = self._stay.watch.state
        names = {
            user_id: wording.brief(state.display_name(user_id)) or user_id
            for user_id in {*user_ids, *self._members()}
        }
        uses = Counter(map(wording.plain, names.values()))
        return {
            user_id: name if uses[wording.plain(name)] == 1 else f"{name} ({user_id})"
            for user_id, name in names.items()
        }

    def people(self) -> list[Sight]:
        people, names = self._world.people, self.names(())
        people.pop(self._world.me.visit, None)
        sights = []
        for visit, person in people.items():
            notes = filter(None, (_STANCES.get(person.stance), "speaking" * person.speaking))
            name = names.get(person.user_id, person.user_id)
            sights.append(Sight("person", visit, name, person.position, (*notes,), person.user_id))
        return sights

    def accounts(self, user_ids: Iterable[str] | None = None) -> list[Sight]:
        """Those named, or else the guests inside and the room's members, wherever they are."""
        wanted = self._members() if user_ids is None else sorted(user_ids)
        names = self.names(wanted)
        return [Sight("person", each, names[each], None, user_id=each) for each in wanted]

    def things(self, *, in_full: bool = False) -> list[Sight]:
        return [
            Sight("thing", key, thing.name, thing.card.position, thing.notes(in_full=in_full))
            for key, thing in things_among(self._world.cards).items()
        ]

    def line_of(self, card_id: str) -> list[str]:
        """Its ID, and those of the cards above it."""
        cards, line = self._world.cards, [card_id]
        while len(line) <= MAX_DEPTH and (card := cards.get(line[-1])) and card.spec.get("parent"):
            line.append(card.spec["parent"])
        return line

    def name_of(self, card_id: str) -> str:
        things = things_among(self._world.cards)
        names = (things[each].name for each in self.line_of(card_id) if each in things)
        return next(names, "something")

    def all_seats(self) -> list[Sight]:
        """The scene's, and the cards that have one of the built-in behaviours that seat."""
        cards = self._world.cards
        return self.seats() + [
            sight
            for sight in self.things()
            if _SEATING.intersection(cards[sight.id].spec.get("behaviorModules") or ())
        ]

    def seats(self) -> list[Sight]:
        return [
            Sight("seat", str(index), wording.name(seat.name, "seat"), seat.position, seat=seat)
            for index, seat in enumerate(self._world.seats)
        ]

    def links(self) -> list[Sight]:
        return [
            Sight("link", str(index), wording.name(link.name, "link"), link.position, (leads,))
            for index, link in enumerate(self._world.links)
            for leads in [f"leads to {wording.brief(link.uri, 500)}"]
        ]

    def everything(self, *, in_full: bool = False) -> list[Sight]:
        return [*self.people(), *self.things(in_full=in_full), *self.seats(), *self.links()]

    def now(self, sight: Sight) -> Sight | None:
        kinds = {"person": self.people, "thing": self.things, "seat": self.seats}
        current = kinds.get(sight.kind, self.links)()
        return next((each for each in current if each.id == sight.id), None)

    def by_distance(self, sights: Iterable[Sight]) -> list[Sight]:
        feet = self.walker.position
        return sorted(sights, key=lambda s: math.dist(feet, s.position) if s.position else math.inf)

    def whereabouts(self, point: Vec3) -> str:
        return wording.whereabouts(self.walker.position, self.walker.yaw, point)

    def describe(self, sight: Sight) -> str:
        kind = "" if sight.kind in wording.plain(sight.name).split() else sight.kind
        if sight.id == sight.user_id:
            return f"{sight.name}."
        place = self.whereabouts(sight.position) if sight.position else "far away"
        return ", ".join(filter(None, (sight.name, kind, place, *sight.notes))) + "."

    def read_out(self, sights: Iterable[Sight], if_none: str) -> None:
        """Nearest first. The numbers hold until the next list."""
        if found := self.by_distance(sights):
            self._listed, self._told = found, 0
            self.read_on()
        else:
            self._tell(if_none)

    def read_on(self) -> None:
        start, self._told = self._told, min(self._told + PAGE, len(self._listed))
        for number, sight in enumerate(self._listed[start : self._told], start + 1):
            self._tell(f"{number}. {self.describe(sight)}")
        if left := len(self._listed) - self._told:
            self._tell(f"{left} more. Type more to hear them.")
        elif start == self._told:
            self._tell("There is no more.")

    def find(self, words: str, among: Sequence[Sight], lister: str) -> Sight:
        """Of several with one name, the nearest. `lister` is the command that lists them."""
        if words.isdecimal() and len(words) < 10 and 0 < int(words) <= len(self._listed):
            chosen = self._listed[int(words) - 1]
            for sight in among:
                if (sight.kind, sight.id) == (chosen.kind, chosen.id) or sight.id == chosen.user_id:
                    return sight
            raise Refused(f"{chosen.name} is gone, or not of the right kind. Type {lister}.")
        if not words:
            raise Refused(f"Add a name, or a number from a list. Type {lister} for one.")
        matches = self.by_distance(best_matches(words, among))
        if not matches:
            raise Refused(f"Nothing here is called {wording.brief(words)}. Type {lister}.")
        if len({(each.kind, each.name) for each in matches}) > 1:
            self.read_out(matches, "")
            raise Refused("Which one? Give the command again with its number.")
        return matches[0]

    def _members(self) -> list[str]:
        state = self._stay.watch.state
        guests = {person.user_id for person in self._world.people.values() if person.guest}
        return [
            key for kind, key in state.events if kind == "m.room.member" and state.is_joined(key)
        ] + sorted(guests)


def best_matches(words: str, sights: Sequence[Sight]) -> list[Sight]:
    """By user ID, or else by the whole name, the start of one of its words, or any part."""
    if by_id := [sight for sight in sights if sight.user_id == words]:
        return by_id
    wanted = wording.plain(words)
    names = [wording.plain(sight.name) for sight in sights]
    tests: tuple[Callable[[str], bool], ...] = (
        lambda name: name == wanted,
        lambda name: f" {wanted}" in f" {name}",
        lambda name: wanted in name,
    )
    for test in tests if wanted and not wanted.isdecimal() else tests[:1]:
        if found := [sight for sight, name in zip(sights, names, strict=True) if test(name)]:
            return found
    return []
