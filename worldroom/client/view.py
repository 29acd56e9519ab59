"""What one stay has in view, as the public API shows it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

from worldroom.client.base_stay import BaseStay
from worldroom.replication import poses
from worldroom.replication.messages import CardState
from worldroom.replication.poses import Pose
from worldroom.replication.replica import Replica, SeenCard
from worldroom.worlds import cards, space
from worldroom.worlds.sightings import Person
from worldroom.worlds.space import Quat, Vec3

Kind: TypeAlias = Literal["person", "card"]

_TREMOR_M = 1e-5
"""Rounding moves someone who stands still by less, and that is no news."""


@dataclass(frozen=True, slots=True)
class Card:
    id: str
    spec: dict[str, Any]
    position: Vec3
    """In the world, whatever its parent."""
    holder: str | None
    """A user ID."""
    rotation: Quat = space.UPRIGHT
    visual_hash: str = ""
    """Equal for cards and groups that look the same, wherever they are."""
    owner: str = ""
    """A user ID."""


@dataclass(frozen=True, slots=True)
class Nearby:
    kind: Kind
    id: str
    """Its key in `World.people` or `World.cards`."""
    name: str
    position: Vec3
    distance: float


class _Shown(NamedTuple):
    state: CardState
    poses: tuple[Pose, Pose | None]
    """Its own, and its carrier's."""
    card: Card


class View:
    """A `Card` is made again only when it has changed, and its spec is the user's own copy."""

    def __init__(self, stay: BaseStay) -> None:
        self._stay = stay
        self._shown: dict[str, _Shown] = {}
        self._cards: dict[str, Card] = {}
        self._as_of: tuple[Replica, int] | None = None
        self._feet = space.ORIGIN

    @property
    def replica(self) -> Replica:
        return self._stay.visit.peer.follower.replica

    def cards(self) -> dict[str, Card]:
        """Shared, and so not to be changed. It is the same object until a card changes."""
        replica = self.replica
        if self._as_of != (replica, replica.card_revision):
            self._as_of = (replica, replica.card_revision)
            self._shown = {key: self._show(replica, seen) for key, seen in replica.cards.items()}
            self._cards = {key: shown.card for key, shown in self._shown.items()}
        return self._cards

    def card(self, card_id: str) -> Card | None:
        seen = self.replica.cards.get(card_id)
        return None if seen is None else self._show(self.replica, seen).card

    def people(self) -> dict[str, Person]:
        blocked = self._stay.visit.blocked
        roster = self.replica.roster.items()
        return {visit: self._person(visit, user) for visit, user in roster if user not in blocked}

    def person(self, visit: str) -> Person | None:
        user_id = self.replica.roster.get(visit)
        is_here = user_id is not None and user_id not in self._stay.visit.blocked
        return self._person(visit, user_id) if is_here and user_id else None

    def standpoint(self) -> Vec3:
        """The feet, or with no avatar, where one watches from."""
        follower = self._stay.visit.peer.follower
        if follower.avatar is not None:
            if math.dist(self._feet, follower.avatar.position) > _TREMOR_M:
                self._feet = follower.avatar.position
            return self._feet
        return poses.position_of(follower.placed) if follower.placed else space.ORIGIN

    def near(self, centre: Vec3, radius_m: float, kind: Kind | None) -> list[Nearby]:
        found = [
            Nearby(*sight, distance)
            for sight in self._sights(kind)
            if (distance := math.dist(centre, sight[3])) <= radius_m
        ]
        return sorted(found, key=lambda each: (each.distance, each.id))

    def _sights(self, kind: Kind | None) -> Iterator[tuple[Kind, str, str, Vec3]]:
        me = self._stay.visit.peer.me.visit
        for visit, person in self.people().items() if kind != "card" else ():
            if visit != me and person.position is not None:
                yield "person", visit, person.name, person.position
        for card in self.cards().values() if kind != "person" else ():
            yield "card", card.id, card.spec.get("name") or "", card.position

    def _person(self, visit: str, user_id: str) -> Person:
        current = self._stay.visit
        follower = current.peer.follower
        name, speaking = current.display_name(user_id), visit in follower.ears.speaking
        if visit == current.peer.me.visit and (avatar := follower.avatar) is not None:
            rotation = poses.rotation_of(avatar.pose)
            return Person(user_id, name, self.standpoint(), speaking, avatar.stance, rotation)
        if (seen := follower.replica.people.get(visit)) is None:
            return Person(user_id, name, None, speaking)
        position, rotation = poses.position_of(seen.pose), poses.rotation_of(seen.pose)
        return Person(user_id, name, position, speaking, seen.stance, rotation)

    def _show(self, replica: Replica, seen: SeenCard) -> _Shown:
        state, last = seen.state, self._shown.get(seen.state.id)
        carrier = state.carrier and replica.cards.get(state.carrier.card)
        placed = (seen.pose, carrier.pose if carrier else None)
        if last is not None and last.state is state:
            if last.poses == placed:
                return last
            spec = last.card.spec
        else:
            spec = cards.plain(state.spec)
        position, rotation = replica.placement(seen)
        card = Card(state.id, spec, position, state.holder, rotation, state.look, state.owner)
        return _Shown(state, placed, card)
