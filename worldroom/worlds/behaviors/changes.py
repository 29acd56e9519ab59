"""Checking and copying what a call wrote to its card. It runs for each card in each round."""

from typing import Any

import msgspec

from worldroom.worlds import cards
from worldroom.worlds.behaviors import effort
from worldroom.worlds.behaviors.calls import GONE
from worldroom.worlds.cards import Spec

_NUMBERS = frozenset((int, float))
_SHORT = 4
_EXACT = 2**53
SMALL_BYTES = 2 * cards.MAX_SPEC_VALUES
"""A value takes two bytes or more, so a spec of this size is within every limit."""


def copied(value: list[Any] | dict[str, Any]) -> Any:
    """For a value of a valid spec."""
    if type(value) is list and _NUMBERS.issuperset(map(type, value)):
        return value[:]
    return cards.plain(value)


def what_is_new(spec: Spec, written: Spec) -> Spec:
    """Copies of the values that differ from the spec's, or GONE. Raises Refused."""
    news = {}
    for key, value in written.items():
        kind = type(value)
        if key in spec and kind in _NUMBERS and -_EXACT < value < _EXACT:
            pass
        elif key in spec and kind is list and _is_vector(value):
            value = value[:]
        elif value is not GONE:
            if key not in spec:
                cards.check_json({key: None})
            value = cards.checked_value(key, value)
        before = spec.get(key, GONE)
        if before != value or _differ_in_truth(before, value):
            news[key] = value
    return news


def weight_of(spec: Spec) -> float:
    """The work of changing a card that has this spec."""
    size = len(msgspec.json.encode(spec))
    return size * (effort.BYTE_OF_LARGE if size > SMALL_BYTES else effort.BYTE)


def _differ_in_truth(one: Any, other: Any) -> bool:
    """For values that are equal to Python, to which 1 == True."""
    if not isinstance(other, list | dict):
        return (type(one) is bool) != (type(other) is bool)
    if msgspec.json.encode(one) == msgspec.json.encode(other):
        return False
    keys = other if isinstance(other, dict) else range(len(other))
    return any(_differ_in_truth(one[key], other[key]) for key in keys)


def _is_vector(value: list[Any]) -> bool:
    plain = len(value) <= _SHORT and _NUMBERS.issuperset(map(type, value))
    return plain and all(-_EXACT < number < _EXACT for number in value)
