"""What doors, buttons and signs share: finding a part, moving it and back, and locks."""

from collections.abc import Callable
from typing import TypeAlias

from worldroom.worlds import space
from worldroom.worlds.behaviors.active import ActiveCard
from worldroom.worlds.behaviors.card_world import CardWorld
from worldroom.worlds.cards import POSE_KEYS, Spec, read_form
from worldroom.worlds.errors import Refused
from worldroom.worlds.space import Placement, Vec3

Travel: TypeAlias = Callable[[Vec3, float], Placement]
"""From a card's scale and a share of the way, to where it then is in its own frame at rest."""


def part_or_self(world: CardWorld, card: ActiveCard, name: str) -> ActiveCard:
    parts = world.cards(name=name, under=card.id)
    return next((part for part in parts if part.get("parent") == card.id), card)


def change(world: CardWorld, card: ActiveCard, part: ActiveCard, changes: Spec) -> None:
    """`part` may be `card` itself."""
    news = {key: value for key, value in changes.items() if part.get(key) != value}
    if part is card:
        card.update(news)
    elif news:
        world.edit(part.id, news)


def share_of(part: ActiveCard) -> float:
    """How far it is from rest, from 0 to 1."""
    moved = part.get("displaced")
    share = moved.get("share") if isinstance(moved, dict) else None
    return min(max(share, 0), 1) if space.is_number(share) else 0


def displaced(part: ActiveCard, share: float, travel: Travel) -> Spec:
    """The changes that put it that share of the way from rest.

    Each pose is worked out from the one at rest, which is saved beside it, so nothing drifts.
    A translation or rotation that someone else has set since is the new one at rest.
    """
    moved = part.get("displaced")
    rest = {key: part.get(key) for key in POSE_KEYS}
    for key in POSE_KEYS if isinstance(moved, dict) else ():
        match moved.get(key):
            case [at_rest, as_left] if as_left == rest[key]:
                rest[key] = at_rest
    if share == 0:
        return rest | {"displaced": None}
    form = read_form(rest | {"scale": part.get("scale")})
    position, rotation = space.within((form.position, form.rotation), travel(form.scale, share))
    pose = {
        "translation": [round(number, 5) for number in position],
        "rotation": [round(number, 6) for number in rotation],
    }
    return pose | {"displaced": {"share": share} | {key: [rest[key], pose[key]] for key in pose}}


def lock_of(card: ActiveCard) -> float | None:
    lock = card.get("lock")
    if lock is None or space.is_number(lock):
        return lock
    raise Refused("A card's lock must be the power level that it takes, such as 50, or null.")


def has_key(world: CardWorld, card: ActiveCard, user_id: object) -> bool:
    """Its owner always has, since they could remove the lock."""
    if (lock := lock_of(card)) is None or user_id == card.owner:
        return True
    return isinstance(user_id, str) and world.power(user_id) >= lock


def box(size: Vec3, at: Vec3, color: str, *, solid: bool = True) -> Spec:
    """A piece of a prefab."""
    spec: Spec = {"shape": "box", "scale": list(size), "translation": list(at), "color": color}
    return spec | {"body": "static"} if solid else spec
