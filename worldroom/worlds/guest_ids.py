"""A guest's user ID is `guest:LINK:KEY:NAME`, which no Matrix account can have."""

import re
from typing import NamedTuple

MAX_NAME_LENGTH = 24
MARK = "(guest)"
_FORM = re.compile(rf"guest:([0-9a-f]{{8}}):([0-9a-f]{{16}}):([^:]{{1,{MAX_NAME_LENGTH}}})")


class Guest(NamedTuple):
    link: str
    key: str
    """Tells this guest from the link's others, under whatever name."""
    name: str

    @property
    def user_id(self) -> str:
        return f"guest:{self.link}:{self.key}:{self.name}"

    @property
    def display_name(self) -> str:
        return f"{self.name} {MARK}"


def read_guest(user_id: str) -> Guest | None:
    found = _FORM.fullmatch(user_id)
    return Guest(*found.groups()) if found and found[3].isprintable() else None


def is_guest(user_id: str) -> bool:
    return read_guest(user_id) is not None
