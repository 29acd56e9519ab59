"""An account's avatar: kept in account data, and copied into each world's room state."""

import asyncio
import contextlib
import time
from collections.abc import Callable

from worldroom.matrix import rooms
from worldroom.matrix.errors import MatrixError, RateLimited
from worldroom.matrix.own_events import write_own
from worldroom.matrix.posts import text_at
from worldroom.matrix.session import Session, v3
from worldroom.matrix.state import GIVEN_AVATAR, SPARE, WORLD_MEMBER, RoomState
from worldroom.worlds.errors import WorldroomError

ACCOUNT_DATA = "dev.worldroom.avatar"
PROFILE_ROOM = "org.matrix.msc3815.profile"
PROFILE = "org.matrix.msc3815.world.profile"
MAX_ROOMS_SEARCHED = 500
_PARALLEL_READS = 4


class Profile:
    """The avatar in the account's Third Room profile room, to which nothing points."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._searching = asyncio.Lock()
        self._unread: list[str] | None = None
        self._url = ""

    async def wear(self, current: Callable[[], RoomState]) -> None:
        """In a room where the account has no avatar yet. It may take long, and never fails."""
        session = self._session
        with contextlib.suppress(WorldroomError):
            if (url := await self._find()) and not current().avatar_url(session.user_id):
                await write_own(session, current(), WORLD_MEMBER, {"avatar_url": url})

    async def _find(self) -> str:
        """A search that is cancelled goes on the next time."""
        async with self._searching:
            if self._unread is None:
                self._unread = (await rooms.joined_rooms(self._session))[:MAX_ROOMS_SEARCHED]
            while self._unread and not self._url:
                self._url = max(
                    await asyncio.gather(*map(self._read, self._unread[:_PARALLEL_READS]))
                )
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
                await write_own(session, state, WORLD_MEMBER, content, 0)
        except RateLimited:
            return
        except MatrixError:  # this room does not let members choose
            continue


async def bring_avatar(session: Session, state: RoomState) -> bool:
    """Writes an event only if the room has another avatar than the account, and that is not one
    which was chosen since in its chat. Returns whether the account has ever chosen one."""
    me, mine = session.user_id, None
    with contextlib.suppress(MatrixError):  # none chosen, or no right to wear it here
        mine = await session.request("GET", _path(session))
        url, chosen_at = mine.get("avatar_url"), mine.get("chosen_at")
        worn = state.avatar_choice(me)
        given_at = worn.origin_server_ts if worn and worn.type == GIVEN_AVATAR else -1
        is_newest = (chosen_at if type(chosen_at) is int else 0) > given_at
        if isinstance(url, str) and url != state.avatar_url(me) and is_newest:
            await write_own(session, state, WORLD_MEMBER, {"avatar_url": url})
    return mine is not None


def _path(session: Session) -> str:
    return v3("user", session.user_id, "account_data", ACCOUNT_DATA)
