"""A world's scripts and prefabs. They are saved as cards are, under IDs that no card may have."""

import re
from typing import Literal, TypeAlias

import msgspec

from worldroom.worlds.cards import NAME_PATTERN, Spec, check_json
from worldroom.worlds.errors import Refused

Kind: TypeAlias = Literal["behavior", "prefab"]

WORDS: dict[Kind, str] = {"behavior": "behaviour", "prefab": "prefab"}
MAX_PER_KIND = 200
MAX_SOURCE_BYTES = 32_000
"""As JSON, in which a quote or a line's end takes two."""
_PREFIX = "define-"


def is_definition(card_id: str) -> bool:
    return card_id.startswith(_PREFIX)


def id_of(kind: Kind, name: object) -> str:
    """Raises Refused for a name that is not valid."""
    if not (isinstance(name, str) and re.match(NAME_PATTERN, name)):
        raise Refused(
            f"{name!r:.60} cannot name a {WORDS[kind]}. Use up to 48 ASCII letters, digits, _ and "
            "-, and start with a letter."
        )
    return f"{_PREFIX}{kind}-{name}"


def name_in(kind: Kind, card_id: str) -> str | None:
    """None unless the ID is that of a definition of this kind."""
    prefix = f"{_PREFIX}{kind}-"
    return card_id.removeprefix(prefix) if card_id.startswith(prefix) else None


def spec_of(kind: Kind, value: object) -> Spec:
    """How a script's source or a prefab's tree is saved. Raises Refused."""
    if not isinstance(value, str if kind == "behavior" else dict):
        raise Refused("A behaviour is defined by JavaScript as text, and a prefab by an object.")
    spec = {"value": value}
    if isinstance(value, str):
        if value.encode(errors="replace").decode() != value:
            raise Refused("A behaviour's source holds half of a surrogate pair. Remove it.")
        if len(msgspec.json.encode(value)) > MAX_SOURCE_BYTES:
            raise Refused(
                f"A behaviour may have {MAX_SOURCE_BYTES:,} bytes of source. Split it in two."
            )
        return spec
    try:
        check_json(spec)
    except Refused as refusal:
        raise Refused(f"A prefab, with its parts, is saved as one card. {refusal.reason}") from None
    return spec
