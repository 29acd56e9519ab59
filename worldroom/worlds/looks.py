"""Visual hashes. A card's covers how it looks and not where it is; a group's, its parts too."""

import hashlib
from dataclasses import astuple
from functools import lru_cache

from worldroom.worlds.groups import LiveCard
from worldroom.worlds.scene_cards import is_scenes
from worldroom.worlds.space import Quat, Vec3


def look_of(card: LiveCard) -> str:
    """Whoever changes a card clears `look` in it and its ancestors."""
    if card.look is None:
        parts = sorted(
            look_of(part) + _place(part.form.position, part.form.rotation)
            for part in card.parts.values()
        )
        described = repr((_own_look(card), _plain(card.form.scale), parts))
        card.look = hashlib.sha256(described.encode()).hexdigest()[:32]
    return card.look


def _own_look(card: LiveCard) -> object:
    return None if card.spec.get("hidden") else (_body_look(card), card.spec.get("text") or None)


def _body_look(card: LiveCard) -> object:
    spec, form, model = card.spec, card.form, card.form.model
    if is_scenes(card.id):
        return card.id
    if model is not None:
        # Two uploads of one file look the same.
        position, rotation, scale = astuple(model)[2:]
        return model.sha256 or model.url, _plain(position), _turn(rotation), _plain(scale)
    shape = form.shape or ("box" if form.body not in (None, "trigger") else None)
    kind, light = spec.get("type") or "object", spec.get("light")
    texture = spec.get("textureLocation") and (
        str(spec.get("textureSha256") or "").lower() or spec["textureLocation"]
    )
    shines = sorted(light.items()) if kind == "lighting" and isinstance(light, dict) else []
    return None if kind in ("2d", "text") else shape, kind, spec.get("color"), texture, shines


@lru_cache(maxsize=4096)
def _place(position: Vec3, rotation: Quat) -> str:
    """Remembered, since a change to one part has all of its group described again."""
    return repr((_plain(position), _turn(rotation)))


def _turn(rotation: Quat) -> list[float]:
    """A quaternion and its negative are one rotation."""
    return max(_plain(rotation), _plain(tuple(-part for part in rotation)))


def _plain(numbers: tuple[float, ...]) -> list[float]:
    return [round(number, 6) + 0.0 for number in numbers]  # adding turns -0.0 into 0.0
