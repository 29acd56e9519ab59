"""The keys of a card that the rules do not act on, and pages show. See docs/cards.md."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from worldroom.worlds.errors import Refused
from worldroom.worlds.space import is_number

MAX_TEXT = 4000
"""In characters, as are the next two."""
MAX_PROMPT = 80
MAX_LINK = 2048
_LIGHT_RANGES = {"intensity": (0, 10_000), "range": (0.1, 1000), "angle": (0.01, 1.57)}
# Only a browser knows which names and functions CSS has.
_COLOR = re.compile(
    r"#([0-9a-f]{3,4}|[0-9a-f]{6}|[0-9a-f]{8})|[a-z]{3,30}|[a-z-]{3,12}\([ -~]{1,100}\)",
    re.IGNORECASE | re.ASCII,
)
_LINK = re.compile(r"(?ai:https?://(?![/?#\\])|matrix:)[^\s\x00-\x1f\x7f-\x9f]+")


def check(spec: Mapping[str, Any]) -> None:
    """Raises Refused, naming the key."""
    for key, check_one in _CHECKS.items():
        if (value := spec.get(key)) is not None:
            check_one(value)
    if spec.get("type") == "lighting" and (light := spec.get("light")) is not None:
        _light(light)


def _color(value: object) -> None:
    if isinstance(value, str) and _COLOR.fullmatch(value.strip()):
        return
    if not (is_number(value) and 0 <= value <= 0xFFFFFF and value % 1 == 0):
        raise Refused(
            "A card's color must be a CSS colour, such as 'teal' or '#e07a3f', "
            "or a whole number up to 0xffffff."
        )


def _text(value: object) -> None:
    if not isinstance(value, str):
        raise Refused("A card's text must be a string. Convert a number to one first.")
    if len(value) > MAX_TEXT:
        raise Refused(f"A card's text may be {MAX_TEXT:,} characters long. Use several cards.")


def _prompt(value: object) -> None:
    if not (isinstance(value, str) and len(value) <= MAX_PROMPT):
        raise Refused(
            f"A card's prompt must be text of up to {MAX_PROMPT} characters, such as 'Open'."
        )


def _link(value: object) -> None:
    if not (isinstance(value, str) and len(value) <= MAX_LINK and _LINK.fullmatch(value)):
        raise Refused(
            f"A card's link must be an https://, http:// or matrix: URL of up to {MAX_LINK:,} "
            "characters. Write a space in it as %20."
        )


def _camera(value: object) -> None:
    if isinstance(value, bool):
        return
    if isinstance(value, dict) and value.keys() <= {"visit", "at"}:
        visit, at = value.get("visit"), value.get("at")
        if isinstance(visit, str | None) and (at is None or is_number(at)):
            return
    raise Refused(
        "A card's camera must be true, or an object with visit (an ID) and at "
        "(seconds by the world's clock)."
    )


def _light(value: object) -> None:
    if not (isinstance(value, dict) and value.keys() <= {"kind", *_LIGHT_RANGES}):
        raise Refused(
            "A card's light takes kind, intensity, range and angle, "
            "as in {'kind': 'spot', 'intensity': 40}."
        )
    if value.get("kind") not in (None, "point", "spot"):
        raise Refused("The kind of a card's light must be one of: point, spot.")
    for key, (low, high) in _LIGHT_RANGES.items():
        number = value.get(key)
        if not (number is None or (is_number(number) and low <= number <= high)):
            raise Refused(f"The {key} of a card's light must be a number from {low} to {high:,}.")


_CHECKS: dict[str, Callable[[object], None]] = {
    "color": _color,
    "text": _text,
    "prompt": _prompt,
    "link": _link,
    "camera": _camera,
}
