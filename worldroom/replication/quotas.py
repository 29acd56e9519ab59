"""What a host's operator allows. A room's own config can only be stricter."""

from dataclasses import dataclass
from typing import Annotated

from msgspec import Meta

from worldroom.replication.messages import Bye
from worldroom.replication.room import Room
from worldroom.worlds.guest_ids import is_guest
from worldroom.worlds.simulation import MAX_CARDS

PLACES_FOR_THE_TRUSTED = 8
"""In each world, past its quotas, so that a full one can still be saved and moderated."""


def _up_to(most: int, description: str) -> Meta:
    return Meta(ge=1, le=most, description=description)


@dataclass(frozen=True, slots=True)
class Quotas:
    people_per_host: Annotated[
        int, _up_to(100_000, "Visits at once, in all worlds together. Each tab or bot is one.")
    ] = 1000
    people_per_world: Annotated[
        int, _up_to(256, "Visits at once to one world. Guests get half of them at most.")
    ] = 256
    visits_per_person: Annotated[int, _up_to(256, "Visits of one account to one world.")] = 32
    cards_per_world: Annotated[int, _up_to(MAX_CARDS, "Cards in one world.")] = MAX_CARDS
    cards_per_person: Annotated[
        int, _up_to(MAX_CARDS, "Cards of one person in one world. Rooms allow 500 by default.")
    ] = MAX_CARDS
    card_mib_per_world: Annotated[
        int, _up_to(1000, "MiB of JSON in one world's cards. Models and pictures do not count.")
    ] = 128
    card_mib_per_person: Annotated[
        int, _up_to(1000, "MiB of JSON in the cards of one person in one world.")
    ] = 32
    commands_per_person_per_second: Annotated[
        int, _up_to(10_000, "Commands from one person to one world. Rooms allow 50 by default.")
    ] = 10_000

    def refuse_link(self, caller: str, linked: list[str], elsewhere: int, room: Room) -> Bye | None:
        """`linked` has a user ID for each link to this world, and `elsewhere` counts the rest."""
        later = "Try again when someone has left."
        if linked.count(caller) >= self.visits_per_person:
            quota = self.describe("visits_per_person", "visits of one account to a world")
            return Bye("full", f"{quota} Close one of yours.")
        if room.trusts(caller) and sum(map(room.trusts, linked)) < PLACES_FOR_THE_TRUSTED:
            return None
        guests = sum(map(is_guest, linked)) if is_guest(caller) else 0
        if len(linked) >= self.people_per_world or 2 * guests >= self.people_per_world:
            whom = "people in a world" + (", half of them guests" if guests else "")
            return Bye("full", f"{self.describe('people_per_world', whom)} {later}")
        if len(linked) + elsewhere >= self.people_per_host:
            quota = self.describe("people_per_host", "people in all its worlds")
            return Bye("full", f"{quota} {later}")
        return None

    def describe(self, key: str, what: str) -> str:
        """With the key, by which the operator finds it in the host's config."""
        return f"This host allows {getattr(self, key):,} {what} (quotas.{key})."
