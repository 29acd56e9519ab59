"""What a script sends, and its changes put back into Python's kinds of number."""

from collections.abc import Iterator
from itertools import chain, repeat
from operator import is_
from typing import Any

import msgspec

from worldroom.worlds.behaviors.calls import GONE
from worldroom.worlds.cards import MAX_SPEC_DEPTH, Spec

_EXACT = 2**53
_NUMBERS = frozenset((int, float))
_NESTED = (list, dict)


class Hooks(msgspec.Struct, array_like=True, tag="hooks"):
    names: list[str]


class Next(msgspec.Struct, array_like=True, tag="next"):
    changes: dict[str, Any]
    gone: list[str]


class Ask(msgspec.Struct, array_like=True, tag="ask"):
    method: str
    arguments: list[Any]


_decoder: msgspec.json.Decoder[Hooks | Next | Ask] = msgspec.json.Decoder(Hooks | Next | Ask)


def read_message(data: bytes) -> Hooks | Next | Ask | None:
    try:
        return _decoder.decode(data)
    except (msgspec.DecodeError, ValueError, RecursionError):
        return None


def changes_to(spec: Spec, told: Next) -> Spec:
    """Only what differs. Within that, numbers that the script left alone are as they were."""
    changes = {key: GONE for key in told.gone if key in spec} if told.gone else {}
    for key, value in told.changes.items():
        old = spec.get(key, GONE)
        if type(value) in _NUMBERS and -_EXACT < value < _EXACT:
            if value != old or type(old) is bool:
                changes[key] = value
        elif _is_small_numbers(value) and _is_small_numbers(old) and len(value) == len(old):
            if value != old:
                changes[key] = [b if a == b else a for a, b in zip(value, old, strict=True)]
        else:
            large = {float(each): each for each in _large_numbers(old)}
            if (new := _restored(value, old, large, 0)) is not old:
                changes[key] = new
    return changes


def _is_small_numbers(value: Any) -> bool:
    if type(value) is list and value and _NUMBERS.issuperset(map(type, value)):
        return bool(min(value) > -_EXACT and max(value) < _EXACT)
    return False


def _restored(new: Any, old: Any, large: dict[float, float], depth: int) -> Any:
    """`old` itself, if JavaScript could not tell them apart. `large` are the numbers that it
    rounds, which may have moved, as in a list that was shifted."""
    kind = type(new)
    if kind is int or kind is float:
        if abs(new) > 1e308:
            return new
        if type(old) in (int, float) and float(old) == float(new):
            return old
        return large.get(float(new), new)
    if kind not in _NESTED or depth > MAX_SPEC_DEPTH:
        return old if kind is type(old) and new == old else new
    if kind is list:
        before = old if isinstance(old, list | tuple) else ()
        pairs = zip(new, chain(before, repeat(GONE)), strict=False)
        items = [_restored(item, was, large, depth + 1) for item, was in pairs]
        same = before is old and len(new) == len(old) and all(map(is_, items, old))
        return old if same else items
    known = old if isinstance(old, dict) else {}
    fields = {key: _restored(new[key], known.get(key, GONE), large, depth + 1) for key in new}
    same = known is old and len(new) == len(old)
    return old if same and all(old.get(key, GONE) is fields[key] for key in fields) else fields


def _large_numbers(value: Any) -> Iterator[float]:
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _large_numbers(item)
    elif isinstance(value, int | float) and abs(value) >= _EXACT:
        yield value
