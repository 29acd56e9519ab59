"""An account's avatar: kept in account data, and copied into each world's room state."""

import asyncio
import contextlib
import time

from worldroom.matrix import rooms
from worldroom.matrix.errors import MatrixError, RateLimited
from worldroom.matrix.posts import text_at
from worldroom.matrix.session import Session, v3
from worldroom.matrix.state import GIVEN_AVATAR, SPARE, WORLD_MEMBER, RoomState

ACCOUNT_DATA = "dev.worldroom.avatar"
PROFILE_ROOM = "org.matrix.msc3815.profile"
PROFILE = "org.matrix.msc3815.world.profile"
MAX_ROOMS_SEARCHED = 500
_SEARCH_S = 3.0
"""How long the search may hold up an entry. The next entry goes on with it."""
_PARALLEL_READS = 8


class Profile:
    """The avatar in the account's Third Room profile room, to which nothing points."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._unread: list[str] | None = None
        self._url = ""

    async def avatar_url(self) -> str:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_SEARCH_S):
                if self._unread is None:
                    self._unread = (await rooms.joined_rooms(self._session))[:MAX_ROOMS_SEARCHED]
                while self._unread and not self._url:
                    found = await asyncio.gather(*map(self._read, self._unread[:_PARALLEL_READS]))
                    self._url = self._url or max(found)
                    del self._unread[:_PARALLEL_READS]
        return self._url

    async def _read(self, room_id: str) -> str:
        """Anyone can make such a room and invite us, so only our own counts."""
        session = self._session
        if (await rooms.read_event(session, room_id, "m.room.create")).get("type") != PROFILE_ROOM:
            return ""
        create = (await rooms.read_state(session, room_id)).events["m.room.create", ""]
        url = text_at(await rooms.read_event(session, room_id, PROFILE), "avatar_url")
        return url if create.sender == session.user_id and url.startswith("mxc://") else ""


async def choose_avatar(session: Session, url: str) -> None:
    """Worlds past the homeserver's rate limit get it when they are next entered."""
    content = {"avatar_url": url}
    await session.request("PUT", _path(session), content | {"chosen_at": int(time.time() * 1000)})
    for room_id, _ in await rooms.list_worlds(session):
        try:
            try:
                await rooms.write_event(session, room_id, WORLD_MEMBER, session.user_id, content, 0)
            except MatrixError as error:
                state = await rooms.read_state(session, room_id) if error.status == 403 else None
                if state is None or state.type_for(WORLD_MEMBER) != SPARE:
                    raise
                event = state.as_written(WORLD_MEMBER, session.user_id, content)
                await rooms.write_event(session, room_id, *event, 0)
        except RateLimited:
            return
        except MatrixError:  # this room does not let members choose
            continue


async def bring_avatar(session: Session, state: RoomState, profile: Profile) -> None:
    """Writes an event only if the room has another avatar than the account, and that is not one
    which was chosen since in its chat."""
    me = session.user_id
    with contextlib.suppress(MatrixError):  # no right to wear it here
        url, chosen_at = await _chosen(session, profile)
        worn = state.avatar_choice(me)
        given_at = worn.origin_server_ts if worn and worn.type == GIVEN_AVATAR else -1
        if isinstance(url, str) and url != state.avatar_url(me) and chosen_at > given_at:
            event = state.as_written(WORLD_MEMBER, me, {"avatar_url": url})
            await rooms.write_event(session, state.room_id, *event)


async def _chosen(session: Session, profile: Profile) -> tuple[object, int]:
    """The URL, if there is one, and when it was chosen."""
    try:
        mine = await session.request("GET", _path(session))
    except MatrixError as error:
        if error.status != 404:
            raise
        return await profile.avatar_url() or None, 0
    chosen_at = mine.get("chosen_at")
    return mine.get("avatar_url"), chosen_at if type(chosen_at) is int else 0


def _path(session: Session) -> str:
    return v3("user", session.user_id, "account_data", ACCOUNT_DATA)
