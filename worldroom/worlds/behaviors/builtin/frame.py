"""A media frame: it snaps and fits what is dropped in it, until that is carried out again."""

import math
from typing import Any

from worldroom.worlds import space
from worldroom.worlds.behaviors.active import ActiveCard
from worldroom.worlds.behaviors.authoring import Behavior
from worldroom.worlds.behaviors.calls import CardEvent
from worldroom.worlds.cards import Spec, read_form
from worldroom.worlds.errors import Refused

_TRUSTED_POWER = 50
_IN_PLACE_M = 0.01
_FLAT = ("2d", "text")


class Frame(Behavior):
    """The opening is the card itself if it is a trigger, or else its first part that is one.

    `holds` names what is in it. That card's `placedBy` names the frame and keeps its own size, so
    nobody can resize another's card by writing to a frame.
    """

    def setup(self, card: ActiveCard) -> None:
        self._check(card)

    def on(self, card: ActiveCard, event: CardEvent) -> None:
        if event.type == "grab":
            self.world.every(0.05, "follow")
        elif event.type == "release":
            self.world.cancel("follow")
            self.world.after(0.1, "settle")
        elif event.type in ("drop", "enter") and (thing := self.world.card(event.card_id or "")):
            held = self._held(card)
            if (held.id == thing.id) if held else self._may_take(card, thing, event.user_id):
                self._snap(card, thing)
        elif event.type == "exit" and event.card_id == card.get("holds"):
            self._check(card, has_left=True)
        elif event.type in ("edit", "timer"):
            self._check(card)
            if card.holder is None:  # a host that was lost in mid-carry leaves the timer running
                self.world.cancel("follow")

    def _held(self, card: ActiveCard) -> ActiveCard | None:
        thing = self.world.card(card.get("holds"))
        return thing if thing and _note_on(thing).get("card") == card.id else None

    def _may_take(self, card: ActiveCard, thing: ActiveCard, dropped_by: str | None) -> bool:
        """Resizing a card takes the say of its owner, or of someone who could edit it anyway."""
        users = filter(None, (card.owner, dropped_by))
        other = self.world.card(_note_on(thing).get("card", ""))
        return (
            _is_loose(thing)
            and not (other and other.id != card.id and other.get("holds") == thing.id)
            and any(u == thing.owner or self.world.power(u) >= _TRUSTED_POWER for u in users)
        )

    def _check(self, card: ActiveCard, *, has_left: bool = False) -> None:
        """The frame may have moved, or what is in it may have been taken."""
        if (thing := self._held(card)) is None or not _is_loose(thing):
            card.pop("holds", None)
        elif thing.holder is None and _is_at(thing, _note_on(thing).get("at")):
            self._snap(card, thing)
        elif has_left:
            note = _note_on(thing)
            scale = note.get("scale") if _is_size(note.get("scale")) else thing.get("scale")
            pinned = note.get("pinned") is True
            self._edit(thing, {"scale": scale, "pinned": pinned, "placedBy": None})
            del card["holds"]

    def _snap(self, card: ActiveCard, thing: ActiveCard) -> None:
        triggers = (
            e for e in (card, *self.world.cards(under=card.id)) if e.get("body") == "trigger"
        )
        if (opening := next(triggers, None)) is None or thing.holder or not _is_loose(thing):
            return
        low, high = thing.bounds
        axes = range(2 if thing.get("type") in _FLAT else 3)
        factor = min(opening.scale[axis] / max(high[axis] - low[axis], 1e-9) for axis in axes)
        factor = 1.0 if abs(factor - 1) < 1e-3 else factor
        origin = space.scaled(space.add(low, high), -factor / 2)
        position, rotation = space.within(
            (opening.position, opening.rotation), (origin, space.UPRIGHT)
        )
        at = [round(coordinate, 4) for coordinate in position]
        before = _note_on(thing) or {
            "scale": list(thing.scale),
            "pinned": bool(thing.get("pinned")),
        }
        changes = {
            "translation": at,
            "rotation": [round(part, 5) for part in rotation],
            "scale": list(space.clamped(space.scaled(thing.scale, factor), 1e-6, 1e6)),
            "pinned": True,
            "placedBy": {"card": card.id, "at": at}
            | {"scale": before.get("scale"), "pinned": before.get("pinned")},
        }
        fits = _is_at(thing, at) and all(thing.get(key) == new for key, new in changes.items())
        if fits or self._edit(thing, changes):
            card["holds"] = thing.id

    def _edit(self, thing: ActiveCard, changes: Spec) -> bool:
        """A refusal would stop the frame for all, and anyone can drop in a card that is full."""
        try:
            read_form({**thing, **changes})
        except Refused:
            return False
        self.world.edit(thing.id, changes)
        return True


def _note_on(thing: ActiveCard) -> dict[str, Any]:
    return note if isinstance(note := thing.get("placedBy"), dict) else {}


def _is_loose(thing: ActiveCard) -> bool:
    return thing.get("body") == "dynamic" and thing.owner != "scene" and not thing.get("parent")


def _is_triple(value: Any) -> bool:
    return isinstance(value, list) and len(value) == 3 and all(map(space.is_number, value))


def _is_size(value: Any) -> bool:
    return _is_triple(value) and min(value) > 0


def _is_at(thing: ActiveCard, at: Any) -> bool:
    return _is_triple(at) and math.dist(thing.position, at) < _IN_PLACE_M


def _board(x: float, y: float, z: float, scale: list[float], color: str = "#7a5230") -> Spec:
    return {"shape": "box", "translation": [x, y, z], "scale": scale, "color": color}


BEHAVIORS: tuple[type[Behavior], ...] = (Frame,)
PREFABS: dict[str, Spec] = {
    "frame": {
        "name": "Frame",
        "behaviorModules": ["Frame"],
        "layers": [],
        "parts": [
            {"body": "trigger", "translation": [0, 1.5, 0], "scale": [1.6, 1.2, 1]},
            _board(0, 1.5, -0.04, [1.6, 1.2, 0.02], "#efe9dc"),
            _board(0, 2.14, -0.01, [1.76, 0.08, 0.1]),
            _board(0, 0.86, -0.01, [1.76, 0.08, 0.1]),
            _board(-0.84, 1.05, -0.01, [0.08, 2.1, 0.1]),
            _board(0.84, 1.05, -0.01, [0.08, 2.1, 0.1]),
        ],
    }
}
