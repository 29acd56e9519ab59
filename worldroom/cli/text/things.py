"""Cards as someone who cannot see them is told of them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from worldroom.cli.text import wording
from worldroom.client.view import Card
from worldroom.worlds.groups import MAX_DEPTH

_TEXT_IN_A_LIST = 80
_LINK_IN_A_LIST = 500
_TYPES = {"3d": "model", "2d": "picture", "text": "sign"}
_OF_ITS_OWN = ("behaviorModules", "prompt", "link", "prefab")


@dataclass(slots=True)
class Thing:
    card: Card
    name: str
    parts: list[Card] = field(default_factory=list)
    """Those that are not things themselves."""

    @property
    def text(self) -> str:
        shown = (card.spec.get("text") for card in (self.card, *self.parts) if _is_shown(card))
        return " ".join(dict.fromkeys(filter(None, shown)))

    def notes(self, *, in_full: bool = False) -> tuple[str, ...]:
        spec, text = self.card.spec, self.text
        room = spec.get("portal") if spec.get("behaviorModules") else None
        leads = spec.get("link") or (room if isinstance(room, str) else "")
        prompt = wording.brief(spec.get("prompt") or "", 80)
        words = wording.brief(text, len(text) if in_full else _TEXT_IN_A_LIST)
        notes = (
            "held" if self.card.holder else "",
            f'reads "{words}"' if text and text != leads else "",
            leads and f"leads to {wording.brief(leads, 2048 if in_full else _LINK_IN_A_LIST)}",
            prompt and f"use: {prompt}",
        )
        return tuple(filter(None, notes))


def things_among(cards: Mapping[str, Card]) -> dict[str, Thing]:
    """By card ID. A part that is nameless, or only a piece of a prefab, counts as its group."""
    visible = {
        each.id
        for card in filter(_is_shown, cards.values())
        for each in (card, *_above(card, cards))
    }
    named = ((card, _name_of(card, cards)) for card in cards.values() if card.id in visible)
    things = {card.id: Thing(card, name) for card, name in named if name}
    for card in cards.values():
        if card.id not in things:
            whole = next((up.id for up in _above(card, cards) if up.id in things), None)
            if whole is not None:
                things[whole].parts.append(card)
    return things


def _name_of(card: Card, cards: Mapping[str, Card]) -> str:
    spec = card.spec
    name = wording.name(spec.get("name"), spec.get("prefab") or "")
    stands_out = any(map(spec.get, _OF_ITS_OWN))
    if not (_is_shown(card) or stands_out):
        return ""
    if spec.get("parent") and not stands_out:
        if any(up.spec.get("prefab") for up in _above(card, cards)):
            return ""
        return name or "sign" * bool(spec.get("text"))
    is_solid = spec.get("body") not in (None, "trigger")
    looks = _TYPES.get(spec.get("type") or "") or spec.get("shape") or "box" * is_solid
    if spec.get("body") == "trigger" and not (looks or spec.get("text")):
        return ""
    return name or looks or ("sign" if spec.get("text") else "thing" * stands_out)


def _is_shown(card: Card) -> bool:
    return not card.spec.get("hidden")


def _above(card: Card, cards: Mapping[str, Card]) -> Iterator[Card]:
    for _ in range(MAX_DEPTH):
        if (up := cards.get(card.spec.get("parent") or "")) is None:
            return
        yield (card := up)
