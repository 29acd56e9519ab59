"""The shapes that a template may have, brought to one."""

from dataclasses import dataclass
from typing import Any

from worldroom.storage.templates.document import Document, Field, quoted
from worldroom.storage.templates.spelling import Speller
from worldroom.worlds.cards import KNOWN_KEYS

_SECTIONS = ("cards", "prefabs", "behaviors")
_OTHER_WORDS = {
    **dict.fromkeys(("objects", "entities", "items", "things", "defaultCards"), "cards"),
    **dict.fromkeys(("scripts", "behaviorModules"), "behaviors"),
    "templates": "prefabs",
}


@dataclass(frozen=True, slots=True)
class Entry:
    """What should be a card."""

    value: Any
    field: Field
    id: Any = None
    id_field: Field = ()


@dataclass(frozen=True, slots=True)
class Sections:
    cards: list[Entry]
    prefabs: dict[str, Any]
    behaviors: dict[str, Any]


def sections_of(document: Document) -> Sections:
    """Raises BadTemplate."""
    top = document.value
    if isinstance(top, list):
        return Sections(_entries(document, top, ()), {}, {})
    if not isinstance(top, dict):
        raise document.error((), f"A template is a list of cards, or a table. {what_is(top)}")
    if _is_one_card(top):
        return Sections([listed(top, ())], {}, {})
    for key in top:
        if key not in _SECTIONS:
            hint = Speller(_SECTIONS, _OTHER_WORDS).hint(key, "")
            if not hint or key in KNOWN_KEYS:
                where = 'the list "cards"' if document.is_json else "a [[cards]] table"
                hint = f"Put each card in {where}, with its keys."
            reason = f"A template takes cards, prefabs and behaviors, and no {quoted(key)}."
            raise document.error((key,), f"{reason} {hint}")
    cards = _entries(document, top.get("cards"), ("cards",))
    return Sections(
        cards,
        _named(document, "prefabs", "trees of cards"),
        _named(document, "behaviors", "JavaScript, or to .js files"),
    )


def listed(value: Any, field: Field) -> Entry:
    """A card may give its own ID. Microverse wraps one in `card`, an archive in `spec`."""
    if not isinstance(value, dict):
        return Entry(value, field)
    card = {key: each for key, each in value.items() if key != "id"}
    id_field = (*field, "id")
    for wrapper in ("card", "spec"):
        if card.keys() == {wrapper} and isinstance(card[wrapper], dict):
            card, field = card[wrapper], (*field, wrapper)
            break
    return Entry(card, field, value.get("id"), id_field)


def what_is(value: object) -> str:
    words = {str: "text", bool: "true or false", list: "a list", dict: "a table"}
    words |= {int: "a number", float: "a number", type(None): "null"}
    return f"This is {words.get(type(value), 'a date or a time')}."


def _is_one_card(top: dict[str, Any]) -> bool:
    """Not if anything in it looks like a section with a wrong name."""
    speller = Speller(_SECTIONS, _OTHER_WORDS)
    others = {key: top[key] for key in top if key not in KNOWN_KEYS and key != "parts"}
    return not KNOWN_KEYS.isdisjoint(top) and not any(
        key in _SECTIONS or speller.meant(key) or _holds_cards(value)
        for key, value in others.items()
    )


def _holds_cards(value: object) -> bool:
    inner = [value, *value.values()] if isinstance(value, dict) else value
    return isinstance(inner, list) and any(
        isinstance(each, dict) and not KNOWN_KEYS.isdisjoint(each) for each in inner
    )


def _entries(document: Document, cards: Any, field: Field) -> list[Entry]:
    if cards is None or isinstance(cards, list):
        return [listed(card, (*field, index)) for index, card in enumerate(cards or ())]
    shapes = "Write [[cards]] above each card, or [cards.ID]."
    if document.is_json:
        shapes = 'Write "cards": [{…}, {…}], or "cards": {"ID": {…}}.'
    if not isinstance(cards, dict):
        raise document.error(field, f"{what_is(cards)} {shapes}")
    entries = []
    for card_id, card in cards.items():
        where = (*field, card_id)
        if not isinstance(card, dict):
            raise document.error(where, f"A card is a table. {what_is(card)} {shapes}")
        entry = listed(card, where)
        if entry.id not in (None, card_id):
            raise document.error(entry.id_field, "This card has its ID as its key. Remove the id.")
        entries.append(Entry(entry.value, entry.field, card_id, where))
    return entries


def _named(document: Document, section: str, values: str) -> dict[str, Any]:
    if (found := document.value.get(section)) is None or found == []:
        return {}
    if isinstance(found, dict):
        return found
    example = "[prefabs.lamp]" if section == "prefabs" else 'Count = "count.js" under [behaviors]'
    advice = "Write it in {…}." if document.is_json else f"Write it as {example}."
    raise document.error(
        (section,), f"It must be a table from names to {values}. {what_is(found)} {advice}"
    )
