"""Things to read: a sign that leads to an address, and a note that people write on."""

import re

from worldroom.worlds.behaviors.active import ActiveCard
from worldroom.worlds.behaviors.authoring import Behavior
from worldroom.worlds.behaviors.builtin import fittings
from worldroom.worlds.behaviors.builtin.fittings import box
from worldroom.worlds.behaviors.calls import CardEvent
from worldroom.worlds.behaviors.card_world import MAX_TEXT
from worldroom.worlds.cards import Spec
from worldroom.worlds.errors import Refused

_MAX_ON_SIGN = 60
_ADDRESS = re.compile(r"https?://(?:[^/\\?#]*@)?([^/\\?#].*)|(matrix:.+)", re.IGNORECASE)
"""A user name is left out, since it can pose as the host."""


class Link(Behavior):
    """Writes where `link` leads on its part `face`, or else on itself, and tells who uses it."""

    def setup(self, card: ActiveCard) -> None:
        words = _destination(card.get("link"))
        face = fittings.part_or_self(self.world, card, "face")
        if face.get("text") in (None, face.get("linkText")):  # words of the owner's stay
            fittings.change(self.world, card, face, {"text": words, "linkText": words})

    def on(self, card: ActiveCard, event: CardEvent) -> None:
        if event.type == "edit":
            self.setup(card)
        elif event.type == "use" and isinstance(link := card.get("link"), str):
            # Half an address would lead somewhere else.
            words = link if len(link) <= MAX_TEXT else "Its address is too long to show here."
            self.world.say(words, event.visit)


def _destination(link: object) -> str:
    if link is None:
        return "No address yet"
    if not (isinstance(link, str) and (found := _ADDRESS.fullmatch(link.strip()))):
        raise Refused("A card's link must be an address that starts http://, https:// or matrix:.")
    words = (found[1] or found[2]).removesuffix("/")
    return words if len(words) <= _MAX_ON_SIGN else words[: _MAX_ON_SIGN - 1] + "…"


class Note(Behavior):
    """Takes the text that it is used with as its own."""

    def setup(self, card: ActiveCard) -> None:
        fittings.lock_of(card)
        card.setdefault("editable", True)
        card.setdefault("prompt", "Write")

    def on(self, card: ActiveCard, event: CardEvent) -> None:
        if event.type == "edit":
            self.setup(card)
        if event.type != "use" or event.text is None:
            return
        if card.get("editable") is False and event.user_id != card.owner:
            self.world.say("Only its owner may write on it.", event.visit)
        elif not fittings.has_key(self.world, card, event.user_id):
            self.world.say(f"Writing on it takes power {card['lock']:g}.", event.visit)
        else:
            card["text"] = event.text


_WOOD = "#7a5638"

BEHAVIORS: tuple[type[Behavior], ...] = (Link, Note)
PREFABS: dict[str, Spec] = {
    "link": {
        "name": "link",
        "behaviorModules": ["Link"],
        "link": None,
        "parts": [
            box((0.09, 1.2, 0.09), (0, 0.6, 0), _WOOD),
            box((1.3, 0.6, 0.06), (0, 1.5, 0), _WOOD),
            {
                "name": "face",
                "type": "text",
                "color": "#1f4e8c",
                "translation": [0, 1.5, 0.04],
                "scale": [1.2, 0.5, 0.01],
            },
        ],
    },
    "note": {
        "name": "note",
        "behaviorModules": ["Note"],
        "type": "text",
        "text": "",
        "color": "#ffe680",
        "scale": [0.6, 0.6, 0.02],
        "body": "dynamic",
        "pinned": True,
        "editable": True,
        "prompt": "Write",
    },
}
