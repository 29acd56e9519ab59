"""An account's ignore list, which all of its Matrix clients share.

The homeserver withholds an ignored user's messages and invitations. Their state events and
to-device messages still arrive, so elections and calls work between people who ignore each other.
"""

from typing import Any

from worldroom.matrix.errors import MatrixError
from worldroom.matrix.login import USER_ID
from worldroom.matrix.session import Session, v3
from worldroom.worlds.errors import Refused

IGNORE_LIST = "m.ignored_user_list"
MAX_IGNORED = 10_000
"""Past this, nobody is added. A longer list from another client is heeded whole."""
_USERS = "ignored_users"


async def read_ignored(session: Session) -> frozenset[str]:
    return frozenset(_users(await _read(session))) - {session.user_id}


async def set_ignored(session: Session, user_id: str, ignored: bool) -> frozenset[str]:
    """Returns the new list. Whatever else the event holds is written back as it was."""
    content = await _read(session)
    users = _users(content)
    if user_id not in users and not (USER_ID.fullmatch(user_id) and len(user_id) <= 255):
        raise Refused(f"{user_id!r:.100} is no user ID. Give one such as @ada:example.org")
    if ignored and user_id == session.user_id:
        raise Refused("You cannot block yourself. Name someone else.")
    if ignored != (user_id in users):
        if not ignored:
            del users[user_id]
        elif len(users) < MAX_IGNORED:
            users[user_id] = {}
        else:
            raise Refused(f"You can block {MAX_IGNORED:,} people. Unblock someone first.")
        await session.request("PUT", _path(session), content | {_USERS: users})
    return frozenset(users) - {session.user_id}


async def _read(session: Session) -> dict[str, Any]:
    try:
        content = await session.request("GET", _path(session))
    except MatrixError as error:
        if error.status != 404:
            raise
        return {}
    return content if isinstance(content, dict) else {}


def _users(content: dict[str, Any]) -> dict[str, Any]:
    users = content.get(_USERS)
    return users if isinstance(users, dict) else {}


def _path(session: Session) -> str:
    return v3("user", session.user_id, "account_data", IGNORE_LIST)
