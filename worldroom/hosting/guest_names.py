"""The names that guests may take. What marks a guest is the "(guest)" after every one of them."""

import functools
import re
import unicodedata
from collections.abc import Iterable, Mapping

from worldroom.worlds.errors import Refused
from worldroom.worlds.guest_ids import MAX_NAME_LENGTH

_PUNCTUATION = " .-_'\u2019\u00b7\u30fb"
_UNSEEN = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\ufe00-\ufe0f\U000e0100-\U000e01ef]"
)
"""Letters and marks that draw nothing."""
_MOST_MARKS = 3
"""On one letter. More would spill over other lines."""
_LATIN_TWINS = {
    # Cyrillic and Greek, and what is mistaken within Latin, all after folding the case.
    "a": "\u0430\u03b1\u0251",
    "b": "\u0432\u03b2\u044c",
    "c": "\u0441\u03f2",
    "d": "\u0501",
    "e": "\u0435\u03b5",
    "h": "\u043d\u03b7\u04bb",
    "j": "\u0458",
    "k": "\u043a\u03ba",
    "l": "i1\u0456\u03b9\u0131\u04cf",
    "m": "\u043c\u03bc",
    "n": "\u03bd",
    "o": "0\u043e\u03bf",
    "p": "\u0440\u03c1",
    "s": "\u0455",
    "t": "\u0442\u03c4",
    "x": "\u0445\u03c7",
    "y": "\u0443\u03c5",
    "z": "\u03b6",
}
_TO_LATIN = {ord(twin): letter for letter, twins in _LATIN_TWINS.items() for twin in twins}


def tidy_name(given: str) -> str:
    """Raises Refused."""
    letters = _UNSEEN.sub("", unicodedata.normalize("NFKC", given[:1000]))
    name = " ".join("".join(c for c in letters if unicodedata.category(c) != "Cf").split())
    kinds = "".join("P" if c in _PUNCTUATION else _kind(c) for c in name)
    if len(name) > MAX_NAME_LENGTH:
        raise Refused(f"A name may have {MAX_NAME_LENGTH} characters. Shorten it.")
    if "?" in kinds or "M" * (_MOST_MARKS + 1) in kinds or not re.search("[LN]", kinds):
        raise Refused("Write a name of letters and digits. Spaces, dots and hyphens are fine.")
    return name


def is_taken(name: str, others: Iterable[str]) -> bool:
    return _outline(name) in map(_outline, others)


class MemberNames:
    """Worked through once for each change, since whoever has a link may try names at any rate."""

    def __init__(self) -> None:
        self._names: Mapping[str, str] = {}
        self._outlines: set[str] = set()

    def is_taken(self, name: str, names: Mapping[str, str]) -> bool:
        """`names` are display names by user ID. The IDs count too."""
        if names is not self._names:
            forms = (*names.values(), *names, *(user_id.partition(":")[0] for user_id in names))
            self._names, self._outlines = names, set(map(_outline, forms))
        return _outline(name) in self._outlines


def _kind(char: str) -> str:
    kind = unicodedata.category(char)[0]
    return kind if kind in "LMN" else "?"


@functools.lru_cache(maxsize=2**14)
def _outline(name: str) -> str:
    """Equal for names that differ in case, accents, spacing or the commonest look-alikes."""
    letters = unicodedata.normalize("NFKD", name[:256]).casefold().translate(_TO_LATIN)
    return "".join(filter(str.isalnum, _UNSEEN.sub("", letters))).replace("rn", "m")
