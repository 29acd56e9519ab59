"""An account's avatar: kept in account data, and copied into each world's room state."""

import contextlib
import time

from worldroom.matrix import rooms
from worldroom.matrix.errors import MatrixError, RateLimited
from worldroom.matrix.session import Session, v3
from worldroom.matrix.state import WORLD_MEMBER, RoomState

ACCOUNT_DATA = "dev.worldroom.avatar"


async def choose_avatar(session: Session, url: str) -> None:
    """Worlds past the homeserver's rate limit get it when they are next entered."""
    content = {"avatar_url": url}
    await session.request("PUT", _path(session), content | {"chosen_at": int(time.time() * 1000)})
    for room_id, _ in await rooms.list_worlds(session):
        try:
            await rooms.write_event(session, room_id, WORLD_MEMBER, session.user_id, content, 0)
        except RateLimited:
            return
        except MatrixError:  # this room does not let members choose
            continue


async def bring_avatar(session: Session, state: RoomState) -> None:
    """Writes an event only if the room has another avatar than the account, and that is not one
    which was chosen since in its chat."""
    me = session.user_id
    with contextlib.suppress(MatrixError):  # none chosen, or no right to wear it here
        mine = await session.request("GET", _path(session))
        url, chosen_at = mine.get("avatar_url"), mine.get("chosen_at")
        worn = state.avatar_choice(me)
        given_at = worn.origin_server_ts if worn and worn.type != WORLD_MEMBER else -1
        is_newest = (chosen_at if type(chosen_at) is int else 0) > given_at
        if isinstance(url, str) and url != state.avatar_url(me) and is_newest:
            await rooms.write_event(session, state.room_id, WORLD_MEMBER, me, {"avatar_url": url})


def _path(session: Session) -> str:
    return v3("user", session.user_id, "account_data", ACCOUNT_DATA)
