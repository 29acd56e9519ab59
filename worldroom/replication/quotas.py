"""What a host's operator allows, whatever a room's own config says."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Quotas:
    people_per_host: int = 1000
    """Links, in all the worlds of one process together."""
    people_per_world: int = 256
    visits_per_person: int = 64
    cards_per_world: int = 100_000
    cards_per_person: int = 100_000
    commands_per_person_per_second: int = 10_000
