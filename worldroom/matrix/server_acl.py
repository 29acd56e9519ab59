"""Which servers a room's `m.room.server_acl` lets take part."""

import ipaddress
import re
from typing import Any

import numpy as np

SERVER_ACL = "m.room.server_acl"
_MAX_REMEMBERED = 10_000


class ServerAcl:
    """The specification's rules, in its order. Letter case does not count, as in Synapse."""

    def __init__(self, content: dict[str, Any]) -> None:
        self._allows_ip_literals = content.get("allow_ip_literals") is not False
        self._allow, self._deny = _Globs(content.get("allow")), _Globs(content.get("deny"))
        self._verdicts: dict[str, bool] = {}

    def allows(self, user_id: str) -> bool:
        server = user_id.partition(":")[2]
        if (verdict := self._verdicts.get(server)) is None:
            if len(self._verdicts) >= _MAX_REMEMBERED:
                self._verdicts.clear()
            verdict = self._verdicts[server] = self._judge(re.sub(r":[0-9]+\Z", "", server).lower())
        return verdict

    def _judge(self, host: str) -> bool:
        if not self._allows_ip_literals and _is_ip_literal(host):
            return False
        return not self._deny.match(host) and self._allow.match(host)


class _Globs:
    """Patterns with `*` and `?`, all matched in one pass over the name.

    An event holds thousands, which would take `re` most of a second to compile. Here each
    character of each pattern is a bit, set while the name so far fits the pattern up to it.
    """

    def __init__(self, listed: object) -> None:
        entries = listed if isinstance(listed, list) else []
        usable = {e.lower() for e in entries if isinstance(e, str) and e.isascii() and " " not in e}
        self._names = {each for each in usable if "*" not in each and "?" not in each}
        text = "".join(f" {each}" for each in usable - self._names)
        self._characters = text.replace("*", "")
        self._starts = _bits(self._characters, " ")
        self._ends = _bits(self._characters + " ", " ") >> 1
        self._starred = _bits(re.sub(r"[^*]\*+", "*", text), "*")
        self._any = _bits(self._characters, "?")
        self._fitting = {" ": self._any}

    def match(self, name: str) -> bool:
        if name in self._names:
            return True
        reached = self._starts
        for character in name.encode("ascii", "replace").decode():
            if character not in self._fitting:
                self._fitting[character] = _bits(self._characters, character) | self._any
            reached = (reached << 1) & self._fitting[character] | reached & self._starred
        return bool(reached & self._ends)


def _bits(text: str, character: str) -> int:
    """Bit n is set where that is the nth character."""
    found = np.frombuffer(text.encode(), np.uint8) == ord(character)
    return int.from_bytes(np.packbits(found, bitorder="little").tobytes(), "little")


def _is_ip_literal(host: str) -> bool:
    try:
        ipaddress.IPv4Address(host)
    except ValueError:
        return host.startswith("[")
    return True
