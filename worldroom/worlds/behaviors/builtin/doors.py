"""Buttons, which send messages, and doors, which open on them."""

import math
from functools import partial

from worldroom.worlds import space
from worldroom.worlds.behaviors.active import ActiveCard
from worldroom.worlds.behaviors.authoring import Behavior
from worldroom.worlds.behaviors.builtin import fittings
from worldroom.worlds.behaviors.builtin.fittings import box
from worldroom.worlds.behaviors.calls import CardEvent
from worldroom.worlds.cards import Spec
from worldroom.worlds.errors import Refused
from worldroom.worlds.groups import MAX_DEPTH
from worldroom.worlds.space import Placement, Vec3

MAX_TARGETS = 16
MAX_TRAVEL_M = 20
MAX_CLOSE_AFTER_S = 86_400
_PRESSED_S = 0.3
_MAX_PRESS_M = 0.05
_STAGES = 8
"""A kinematic body glides from one to the next, so together they make a smooth arc."""
_STAGE_S = 0.1
_PROMPTS = {False: "Open", True: "Close"}


class Button(Behavior):
    """When it is used it sends `message` to `target`, and its part `cap`, or else itself, dips."""

    def setup(self, card: ActiveCard) -> None:
        _read_button(card)
        card.setdefault("prompt", "Press")
        if card.get("pressed") or fittings.share_of(self._cap(card)):
            self.world.after(_PRESSED_S, "rise")

    def on(self, card: ActiveCard, event: CardEvent) -> None:
        if event.type == "edit":
            self.setup(card)
        elif event.type == "timer":
            self._show(card, pressed=False)
        elif event.type == "use" and not card.get("pressed"):
            self._show(card, pressed=True)
            self.world.after(_PRESSED_S, "rise")
            self._send(card, event)

    def _cap(self, card: ActiveCard) -> ActiveCard:
        return fittings.part_or_self(self.world, card, "cap")

    def _show(self, card: ActiveCard, *, pressed: bool) -> None:
        card["pressed"], cap = pressed, self._cap(card)
        if cap.get("body") != "dynamic":  # whose spec says only where it last rested
            fittings.change(self.world, card, cap, fittings.displaced(cap, int(pressed), _dip))

    def _send(self, card: ActiveCard, use: CardEvent) -> None:
        targets, message = _read_button(card)
        above = self._ancestors(card)
        found = [] if targets else [each.id for each in above if each.get("behaviorModules")][:1]
        for target in targets:
            ids = self._find(target, [card, *above])
            if not ids:
                self.world.say(f"Its target, {target}, is not there.", use.visit)
            found += ids
        for card_id in list(dict.fromkeys(found))[:MAX_TARGETS]:
            self.world.send(card_id, message, {"user_id": use.user_id, "visit": use.visit})

    def _ancestors(self, card: ActiveCard) -> list[ActiveCard]:
        line: list[ActiveCard] = []
        while len(line) < MAX_DEPTH and (up := self.world.card(card.get("parent"))) is not None:
            line.append(card := up)
        return line

    def _find(self, target: str, line: list[ActiveCard]) -> list[str]:
        """The nearest of that name wins, so that two copies of a prefab in a group stay apart.
        A name comes before an ID, which anyone could give a card of their own."""
        for top in line:
            named = [top] if top is not line[0] and top.get("name") == target else []
            if named := named or self.world.cards(name=target, under=top.id):
                return [each.id for each in named]
        return [] if self.world.card(target) is None else [target]


def _dip(scale: Vec3, share: float) -> Placement:
    return (0, 0, -share * min(0.35 * scale[2], _MAX_PRESS_M)), space.UPRIGHT


def _read_button(card: ActiveCard) -> tuple[list[str], str]:
    target, message = card.get("target"), card.get("message")
    targets = [] if target is None else target if isinstance(target, list) else [target]
    if len(targets) > MAX_TARGETS or not all(map(_is_short_text, targets)):
        raise Refused(
            "A button's target must be a card's ID, the name of a card in its group, or a list "
            f"of up to {MAX_TARGETS} of those."
        )
    if not (message is None or _is_short_text(message)):
        raise Refused("A button's message must be 1 to 200 characters of text, such as 'open'.")
    return targets, message or "toggle"


def _is_short_text(value: object) -> bool:
    return isinstance(value, str) and 0 < len(value) <= 200


class Door(Behavior):
    """Swings or slides its part `leaf`, or else itself, until that agrees with `open`."""

    def setup(self, card: ActiveCard) -> None:
        _check_door(card)
        leaf = fittings.part_or_self(self.world, card, "leaf")
        if leaf.get("body") is None:
            fittings.change(self.world, card, leaf, {"body": "kinematic"})
        self._aim(card, bool(card.get("open")))
        if card["open"] or fittings.share_of(leaf):
            self.world.every(_STAGE_S, "move")

    def on(self, card: ActiveCard, event: CardEvent) -> None:
        if event.type == "edit":
            self.setup(card)
        elif event.type == "timer" and event.name == "move":
            self._move(card)
        elif event.type == "timer":
            card["closing"] = None
            self._turn(card, "close")
        elif event.type == "use":
            self._ask(card, "toggle", event.user_id, event.user_id, event.visit)
        elif event.type == "message" and event.name in ("open", "close", "toggle"):
            data = event.data if isinstance(event.data, dict) else {}
            presser = data.get("user_id", event.user_id)
            self._ask(card, event.name, event.user_id, presser, data.get("visit"))

    def _ask(
        self, card: ActiveCard, wish: str, sender: str | None, presser: object, visit: object
    ) -> None:
        """A sender can name anyone as the presser, so a lock takes the key from both."""
        believed = fittings.has_key(self.world, card, sender)
        if believed and fittings.has_key(self.world, card, presser):
            self._turn(card, wish)
            return
        person = self.world.people().get(visit) if isinstance(visit, str) else None
        if person is not None and (believed or person.user_id == sender):
            self.world.say(f"It is locked, and takes power {card['lock']:g}.", str(visit))

    def _turn(self, card: ActiveCard, wish: str) -> None:
        was_open = bool(card.get("open"))
        self._aim(card, not was_open if wish == "toggle" else wish == "open")
        leaf = fittings.part_or_self(self.world, card, "leaf")
        # On its way it needs nothing, so a stream of uses cannot spend the card's allowance.
        if fittings.share_of(leaf) == (not card["open"]):
            self.world.every(_STAGE_S, "move")

    def _aim(self, card: ActiveCard, is_open: bool) -> None:
        card["open"] = is_open
        if card.get("prompt") in (None, *_PROMPTS.values()):
            card["prompt"] = _PROMPTS[is_open]

    def _move(self, card: ActiveCard) -> None:
        _check_door(card)
        leaf, is_open = fittings.part_or_self(self.world, card, "leaf"), bool(card.get("open"))
        if leaf.get("body") == "dynamic":
            raise Refused("A door cannot be a dynamic body. Make it kinematic.")
        before = fittings.share_of(leaf)
        share = min(max(before + (1 if is_open else -1) / _STAGES, 0), 1)
        changes = fittings.displaced(leaf, share, partial(_opening, card))
        fittings.change(self.world, card, leaf, changes)
        if share == is_open:
            self.world.cancel("move")
        wait_s = card.get("closeAfter") if share == 1 else None
        if wait_s is None:
            self.world.cancel("close")
        elif before < 1 or card.get("closing") != wait_s:  # a new host keeps the time that is left
            self.world.after(wait_s, "close")
        if card.get("closing") != wait_s:
            card["closing"] = wait_s


def _opening(card: ActiveCard, scale: Vec3, share: float) -> Placement:
    if (slide := _offset(card, "slide")) is not None:
        return space.scaled(slide, share), space.UPRIGHT
    swing = card.get("swing")
    turn = space.from_yaw(share * (math.pi / 2 if swing is None else swing))
    hinge = _offset(card, "hinge") or (-scale[0] / 2, 0, 0)
    return space.subtract(hinge, space.rotated(hinge, turn)), turn


def _offset(card: ActiveCard, key: str) -> Vec3 | None:
    if (value := card.get(key)) is None:
        return None
    is_vector = isinstance(value, list) and len(value) == 3 and all(map(space.is_number, value))
    if is_vector and math.hypot(*value) <= MAX_TRAVEL_M:
        return value[0], value[1], value[2]
    raise Refused(f"A door's {key} must be three numbers within {MAX_TRAVEL_M} m, as in [1, 0, 0].")


def _check_door(card: ActiveCard) -> None:
    _offset(card, "slide")
    _offset(card, "hinge")
    fittings.lock_of(card)
    swing, wait_s = card.get("swing"), card.get("closeAfter")
    if not (swing is None or (space.is_number(swing) and abs(swing) <= 3.2)):
        raise Refused("A door's swing must be an angle in radians, from -3.2 to 3.2.")
    if not (wait_s is None or (space.is_number(wait_s) and 0 <= wait_s <= MAX_CLOSE_AFTER_S)):
        raise Refused(f"A door's closeAfter must be from 0 to {MAX_CLOSE_AFTER_S:,} s, or null.")
    if not isinstance(card.get("open"), bool | None):
        raise Refused("A door's open must be true or false.")


_FRAME, _LEAF, _PANEL, _BRASS, _RED = "#f1ece2", "#2f7f86", "#3c959c", "#e9bd5c", "#e5484d"
_DARK = "#39414f"
_LEAF_SIZE = (1.2, 2.2, 0.06)


def _cap(across_m: float, at: Vec3) -> Spec:
    size = (across_m, across_m, across_m * 0.6)
    return box(size, at, _RED, solid=False) | {"name": "cap", "shape": "sphere"}


def _wall_button(side: int) -> Spec:
    """On the frame's wider post. `side` is 1 at the front and -1 at the back."""
    return {
        "name": "button",
        "behaviorModules": ["Button"],
        "translation": [0.76, 1.25, 0.11 * side],
        "rotation": [0, 0 if side > 0 else math.pi, 0],
        "parts": [box((0.2, 0.2, 0.03), (0, 0, 0), _DARK, solid=False), _cap(0.13, (0, 0, 0.015))],
    }


def _on_leaf(size: Vec3, at: Vec3, color: str) -> Spec:
    """Given in metres, since the leaf's scale stretches its parts."""
    shrink = (1 / _LEAF_SIZE[0], 1 / _LEAF_SIZE[1], 1 / _LEAF_SIZE[2])
    return box(space.stretched(size, shrink), space.stretched(at, shrink), color, solid=False)


_DOOR_LEAF = box(_LEAF_SIZE, (0, 1.11, 0), _LEAF) | {
    "name": "leaf",
    "body": "kinematic",
    "parts": [
        _on_leaf((0.8, 0.95, 0.08), (0, 0.43, 0), _PANEL),
        _on_leaf((0.8, 0.65, 0.08), (0, -0.58, 0), _PANEL),
        _on_leaf((0.16, 0.035, 0.16), (0.45, -0.14, 0), _BRASS),
    ],
}

BEHAVIORS: tuple[type[Behavior], ...] = (Button, Door)
PREFABS: dict[str, Spec] = {
    "button": {
        "name": "button",
        "behaviorModules": ["Button"],
        "parts": [
            box((0.4, 0.05, 0.4), (0, 0.025, 0), _DARK) | {"shape": "cylinder"},
            box((0.08, 1.0, 0.08), (0, 0.55, 0), _FRAME),
            box((0.28, 0.28, 0.1), (0, 1.15, 0), _DARK),
            _cap(0.2, (0, 1.15, 0.05)),
        ],
    },
    "door": {
        "name": "door",
        "behaviorModules": ["Door"],
        "parts": [
            box((0.14, 2.22, 0.2), (-0.68, 1.11, 0), _FRAME),
            box((0.3, 2.22, 0.2), (0.76, 1.11, 0), _FRAME),
            box((1.76, 0.16, 0.26), (0.08, 2.3, 0), _FRAME),
            _DOOR_LEAF,
            _wall_button(1),
            _wall_button(-1),
        ],
    },
}
