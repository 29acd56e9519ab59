"""Proofreading one card of a template: which field is wrong, and which looks like a slip."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from worldroom.storage.templates.document import Document, Field, quoted
from worldroom.storage.templates.sections import what_is
from worldroom.storage.templates.spelling import Speller
from worldroom.worlds.behaviors.builtin import BEHAVIORS, PREFABS
from worldroom.worlds.cards import KNOWN_KEYS, MAX_SPEC_DEPTH, Spec, read_form
from worldroom.worlds.errors import Refused
from worldroom.worlds.space import is_number

MAX_WARNINGS = 50
_OTHER_WORDS = {
    **dict.fromkeys(("position", "pos", "location"), "translation"),
    **dict.fromkeys(("quaternion", "orientation"), "rotation"),
    **dict.fromkeys(("behaviors", "script", "scripts"), "behaviorModules"),
    **dict.fromkeys(("image", "picture", "texture"), "textureLocation"),
    "size": "scale",
    "children": "parts",
    "model": "dataLocation",
    "physics": "body",
}


class Proofreader:
    def __init__(self, document: Document, scripts: Iterable[str]) -> None:
        self.warnings: list[str] = []
        self._document = document
        settings = {key for tree in PREFABS.values() for card in cards_in(tree) for key in card}
        self._settings = settings - KNOWN_KEYS
        self._keys = Speller({*KNOWN_KEYS, "parts"}, _OTHER_WORDS)
        self._behaviors = Speller({*BEHAVIORS, *scripts})

    def check(self, spec: Spec, field: Field) -> None:
        """Raises BadTemplate."""
        try:
            read_form(spec)
        except Refused as refusal:
            where, reason = _first_non_json(spec, ()) or _blamed(spec, refusal.reason)
            raise self._document.error((*field, *where), reason) from None
        for key in spec:
            meant = None if key in self._settings else self._keys.meant(key)
            if meant and meant not in spec:
                slip = f"Did you mean {meant}? As it is, {quoted(key)} is the card's own data."
                self.warn((*field, key), slip)
        for index, name in enumerate(spec.get("behaviorModules") or ()):
            if meant := self._behaviors.meant(name):
                slip = f"Did you mean {meant}? {name} runs only on a host that has installed it."
                self.warn((*field, "behaviorModules", index), slip)

    def warn(self, field: Field, sentence: str) -> None:
        if len(self.warnings) < MAX_WARNINGS:
            self.warnings.append(f"{self._document.where(field)}: {sentence}")
        elif len(self.warnings) == MAX_WARNINGS:
            self.warnings.append(f"{self._document.path}: Further warnings are left out.")


def cards_in(tree: Spec) -> Iterator[Spec]:
    yield tree
    for part in tree.get("parts") or ():
        yield from cards_in(part)


def _first_non_json(value: Any, field: Field) -> tuple[Field, str] | None:
    if isinstance(value, dict | list):
        if len(field) >= MAX_SPEC_DEPTH:
            return field[:1], f"A card's data may be nested {MAX_SPEC_DEPTH} deep. Flatten it."
        children = value.items() if isinstance(value, dict) else enumerate(value)
        found = (_first_non_json(child, (*field, step)) for step, child in children)
        return next(filter(None, found), None)
    if value is None or isinstance(value, str | bool) or is_number(value):
        return None
    if isinstance(value, int | float):
        return field, f"A card holds only finite numbers, not {value!s:.20}. Give another."
    return field, f"A card holds only JSON. {what_is(value)} Put it in quotes."


def _blamed(spec: Spec, reason: str) -> tuple[Field, str]:
    """The known key that brings on that refusal. With none, the whole card is at fault."""
    growing: Spec = {}
    for key in sorted(KNOWN_KEYS.intersection(spec), key=lambda key: (key != "type", key)):
        try:
            read_form(growing | {key: spec[key]})
        except Refused as refusal:
            if refusal.reason == reason:
                given = json.dumps(spec[key], ensure_ascii=False)
                return (key,), f"{reason} Here it is {given}." if len(given) <= 60 else reason
        else:
            growing[key] = spec[key]
    return (), reason
