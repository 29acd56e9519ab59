"""A portal: an arch that leads to another world room."""

import math
import re

from worldroom.worlds.behaviors.active import ActiveCard
from worldroom.worlds.behaviors.authoring import Behavior
from worldroom.worlds.behaviors.calls import CardEvent
from worldroom.worlds.cards import Spec
from worldroom.worlds.errors import Refused

_ROOM = re.compile(r"[!#]\S+|matrix:(r|roomid)/\S+|\S*(matrix\.to/#|/world)/\S+", re.I)
"""Loosely. The client of whoever enters is the judge."""
_MAX_ROOM_LENGTH = 1000
_MAX_LABEL_LENGTH = 60
_SIGN = "portal sign"


class Portal(Behavior):
    """Offers the room in `portal` to whoever enters its trigger or uses it.

    Its signs show `label`, or else the room.
    """

    def setup(self, card: ActiveCard) -> None:
        room = _room_of(card)
        if not isinstance(label := card.get("label"), str | None):
            raise Refused("A portal's label must be text.")
        text = label or room
        text = text if len(text) <= _MAX_LABEL_LENGTH else f"{text[: _MAX_LABEL_LENGTH - 1]}…"
        for sign in self.world.cards(name=_SIGN, under=card.id):
            if sign.owner == card.owner and sign.get("text") != text:
                self.world.edit(sign.id, {"text": text})

    def on(self, card: ActiveCard, event: CardEvent) -> None:
        if event.type == "edit":
            self.setup(card)
        elif event.type in ("enter", "use") and event.visit is not None:
            self.world.travel(event.visit, _room_of(card))


def _room_of(card: ActiveCard) -> str:
    room = card.get("portal")
    if not (
        isinstance(room, str) and len(room) <= _MAX_ROOM_LENGTH and _ROOM.fullmatch(room.strip())
    ):
        raise Refused(
            "A portal needs a room to lead to. Set its portal key to an alias such as "
            "#garden:example.org, a room ID or a matrix.to link."
        )
    return room.strip()


_STONE, _TRIM, _VEIL, _SLATE = "#e6dcc8", "#b9a888", "#62d2f0", "#26324a"
_HALF_WIDTH_M = 0.9
_SPRING_M = 1.9
"""The height at which the arch begins to curve."""
_THICK_M = 0.36
_STONES = 7


def _block(at: tuple[float, float], size: tuple[float, float, float], color: str) -> Spec:
    where = [round(at[0], 3), round(at[1], 3), 0]
    return {"shape": "box", "translation": where, "scale": list(size), "color": color}


def _pillar(side: int) -> list[Spec]:
    x = side * (_HALF_WIDTH_M + _THICK_M / 2)
    return [
        _block((x, _SPRING_M / 2), (_THICK_M, _SPRING_M, 0.4), _STONE) | {"body": "static"},
        _block((x, 0.12), (0.48, 0.24, 0.54), _TRIM),
        _block((x, _SPRING_M - 0.03), (0.46, 0.12, 0.52), _TRIM),
    ]


def _stone(index: int) -> Spec:
    """Neighbours overlap, so they differ in depth, or their faces would flicker."""
    angle, radius_m = math.pi * (index + 0.5) / _STONES, _HALF_WIDTH_M + _THICK_M / 2 - 0.02
    at = radius_m * math.cos(angle), _SPRING_M + radius_m * math.sin(angle)
    depth_m, color = (0.46, _TRIM) if index % 2 else (0.41, _STONE)
    return _block(at, (_THICK_M, 0.565, depth_m), color) | {"rotation": [0, 0, round(angle, 4)]}


def _sign(side: int) -> Spec:
    return {
        "name": _SIGN,
        "type": "text",
        "color": _SLATE,
        "translation": [0, 3.3, side * 0.26],
        "rotation": [0, 0 if side > 0 else round(math.pi, 4), 0],
        "scale": [2, 0.46, 1],
    }


BEHAVIORS: tuple[type[Behavior], ...] = (Portal,)
PREFABS: dict[str, Spec] = {
    "portal": {
        "name": "portal",
        "behaviorModules": ["Portal"],
        "parts": [
            _block((0, _SPRING_M / 2), (2 * _HALF_WIDTH_M, _SPRING_M, 0.06), _VEIL)
            | {"name": "portal opening", "body": "trigger"},
            _block((0, _SPRING_M), (2 * _HALF_WIDTH_M, 0.05, 2 * _HALF_WIDTH_M), _VEIL)
            | {"shape": "cylinder", "rotation": [round(math.pi / 2, 4), 0, 0]},
            *_pillar(-1),
            *_pillar(1),
            *map(_stone, range(_STONES)),
            _block((0, 3.3), (2.1, 0.56, 0.5), _TRIM),
            _sign(-1),
            _sign(1),
        ],
    }
}
