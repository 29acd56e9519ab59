"""What bots and behaviours both see: people, and where a ray ends."""

from dataclasses import dataclass

from worldroom.worlds.guest_ids import is_guest
from worldroom.worlds.space import Quat, Stance, Vec3


@dataclass(frozen=True, slots=True)
class Person:
    user_id: str
    name: str
    position: Vec3 | None
    """The feet, or None out of view."""
    speaking: bool = False
    stance: Stance = "stand"
    rotation: Quat | None = None
    """It turns -Z to where they look. None out of view."""

    @property
    def guest(self) -> bool:
        """They came by a guest link, and `user_id` names no Matrix account."""
        return is_guest(self.user_id)


@dataclass(frozen=True, slots=True)
class RayHit:
    position: Vec3
    normal: Vec3
    distance: float
    card_id: str | None
    """None for the scene."""
