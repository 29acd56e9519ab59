"""A camera. This counts down; the page of whoever used it takes the photo and posts it."""

import math

from worldroom.worlds.behaviors.active import ActiveCard
from worldroom.worlds.behaviors.authoring import Behavior
from worldroom.worlds.behaviors.calls import CardEvent
from worldroom.worlds.cards import Spec
from worldroom.worlds.errors import Refused

_COUNT_S = 3
_RETURN_S = 30
"""How long its owner has to follow a new host."""
_FROM_A_PAGE = "photo"
"""The text with which a page uses any card that has a `camera` key."""


class Camera(Behavior):
    """Counts down in `text` when it is used, and says in `camera` whose photo is due when.

    One that is not saved is personal: it replaces its owner's last, and goes when they leave.
    """

    def setup(self, card: ActiveCard) -> None:
        if card.get("camera") is None:
            card["camera"] = {}
        if not card.get("noSave"):
            return
        if not _is_time(since := card.setdefault("cameraSince", self.world.time)):
            raise Refused("A camera's cameraSince is for the camera to set. Remove it.")
        for other in self.world.cards(behavior="Camera"):
            theirs = other.get("cameraSince")
            is_personal = other.owner == card.owner and other.get("noSave")
            if other.id != card.id and is_personal and _is_time(theirs) and theirs <= since:
                self.world.delete(other.id)

    def on(self, card: ActiveCard, event: CardEvent) -> None:
        if event.type == "use" and event.visit is not None:
            self._start(card, event.visit, event.text)
        elif event.type == "timer" and event.name == "count":
            self._count(card)
        elif not card.get("noSave"):
            return
        elif event.type == "host":
            self.world.after(_RETURN_S, "owner")
        elif (event.type, event.user_id or event.name) in (
            ("depart", card.owner),
            ("timer", "owner"),
        ) and all(person.user_id != card.owner for person in self.world.people().values()):
            self.world.delete(card.id)

    def _start(self, card: ActiveCard, visit: str, text: str | None) -> None:
        if text != _FROM_A_PAGE:
            self.world.say("Photos need a browser. Run worldroom join without --text.", visit)
        elif self._seconds_left(card) > 0:
            self.world.say("A photo is already being taken. Wait for it.", visit)
        else:
            if "cameraLabel" not in card:
                card["cameraLabel"] = card.get("text")
            card["camera"] = {"visit": visit, "at": round(self.world.time + _COUNT_S, 3)}
            self._count(card)

    def _count(self, card: ActiveCard) -> None:
        """By the clock and not by counting calls, so that a change of host loses no beat."""
        left_s = self._seconds_left(card)
        if left_s > -1:
            shown = math.ceil(left_s)
            card["text"] = str(shown) if shown else "Click!"
            self.world.after(left_s - shown + 1, "count")
            return
        card["camera"] = {}
        card.pop("text", None)
        if isinstance(label := card.pop("cameraLabel", None), str):
            card["text"] = label

    def _seconds_left(self, card: ActiveCard) -> float:
        """Minus infinity if no photo is due. Timers ring to the millisecond, hence the rounding."""
        shot = card.get("camera")
        if not (isinstance(shot, dict) and _is_time(shot.get("at"))):
            return -math.inf
        left_s: float = round(shot["at"] - self.world.time, 2)
        return left_s if left_s <= _COUNT_S else -math.inf


def _is_time(value: object) -> bool:
    return isinstance(value, int | float) and 0 <= value < 1e11


_SIZE_M = (0.44, 0.32, 0.14)
_ALONG_Z = [round(math.pi / 2, 4), 0, 0]


def _part(shape: str, at: tuple[float, ...], size: tuple[float, ...], color: str) -> Spec:
    """In metres. A part is scaled with its parent, which this undoes."""
    turned = shape == "cylinder"
    across = (_SIZE_M[0], _SIZE_M[2], _SIZE_M[1]) if turned else _SIZE_M
    return {
        "shape": shape,
        "color": color,
        "translation": [round(own / whole, 3) for own, whole in zip(at, _SIZE_M, strict=True)],
        "scale": [round(own / whole, 3) for own, whole in zip(size, across, strict=True)],
    } | ({"rotation": _ALONG_Z} if turned else {})


BEHAVIORS: tuple[type[Behavior], ...] = (Camera,)
PREFABS: dict[str, Spec] = {
    "camera": {
        "name": "camera",
        "behaviorModules": ["Camera"],
        "shape": "box",
        "scale": list(_SIZE_M),
        "color": "#30343d",
        "body": "dynamic",
        "pinned": True,
        "noSave": True,
        "camera": {},
        "parts": [
            _part("cylinder", (0, 0, -0.11), (0.22, 0.08, 0.22), "#c9ced6"),
            _part("cylinder", (0, 0, -0.12), (0.17, 0.08, 0.17), "#14233f"),
            _part("box", (-0.16, 0.11, -0.07), (0.07, 0.04, 0.02), "#fff3c4"),
            _part("sphere", (0.17, 0.11, -0.07), (0.04, 0.04, 0.04), "#e5383b"),
        ],
    }
}
