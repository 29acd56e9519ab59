"""What someone probably meant by a name that is nearly a known one."""

import difflib
from collections import defaultdict
from collections.abc import Iterable, Mapping

_MAX_LETTERS = 64
_LIKENESS = 0.8
_LONG_WORD = 7
"""A shorter word for a name must be spelt right, or `mode` would pass for `model`."""
_MAX_SEARCHES = 5000
"""After this many, a speller finds only what differs in case, separators or British spelling."""


class Speller:
    def __init__(self, known: Iterable[str], other_words: Mapping[str, str] | None = None) -> None:
        self._known = frozenset(known)
        self._meanings = {_folded(word): name for word, name in (other_words or {}).items()}
        self._meanings |= {_folded(name): name for name in sorted(self._known)}
        self._by_initial: defaultdict[str, list[str]] = defaultdict(list)
        for word, name in self._meanings.items():
            if word == _folded(name) or len(word) >= _LONG_WORD:
                self._by_initial[word[:1]].append(word)
        self._searched: dict[str, str | None] = {}

    def meant(self, name: str) -> str | None:
        """None for a known name too."""
        if name in self._known or len(name) > _MAX_LETTERS:
            return None
        if (word := _folded(name)) in self._meanings:
            return self._meanings[word]
        if word not in self._searched and len(self._searched) < _MAX_SEARCHES:
            self._searched[word] = self._search(word)
        return self._searched.get(word)

    def hint(self, name: str, otherwise: str) -> str:
        return f"Did you mean {meant}?" if (meant := self.meant(name)) else otherwise

    def _search(self, word: str) -> str | None:
        """People seldom miss the first letter, and `players` is no slip for `layers`."""
        rivals = self._by_initial.get(word[:1], [])
        found = [rival for rival in rivals if sorted(rival) == sorted(word)]
        found = found or difflib.get_close_matches(word, rivals, 1, _LIKENESS)
        return self._meanings[found[0]] if found else None


def _folded(name: str) -> str:
    return "".join(filter(str.isalnum, name.lower())).replace("our", "or")
