"""Short, unseen visits to a world's live host. With no trusted host there, they host it briefly."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from datetime import datetime

from worldroom.client.account import Account
from worldroom.client.stay import stay_in
from worldroom.client.visit import Visit
from worldroom.matrix import rooms
from worldroom.matrix.login import USER_ID, normal_user
from worldroom.matrix.state import RoomState
from worldroom.replication.messages import Undo
from worldroom.replication.roles import Wishes
from worldroom.worlds.errors import Refused, WorldroomError
from worldroom.worlds.guest_ids import is_guest
from worldroom.worlds.ledger import Ledger, Version

MERGE_WAIT_S = 120.0


async def live_cards(account: Account, room: str) -> tuple[RoomState, list[Version]]:
    """Tombstones included."""
    async with _passing_visit(account, room, "Exporting") as visit:
        return visit.watch.state, list((await whole_ledger(visit)).current())


async def whole_ledger(visit: Visit) -> Ledger:
    """Waits until a trusted visit has all the saved cards that its host has."""
    peer = visit.peer
    try:
        async with asyncio.timeout(MERGE_WAIT_S):
            while not (peer.host or peer.follower.merge.done):
                visit.check_present()
                if peer.store.problem and not peer.store.loaded:
                    raise WorldroomError(peer.store.problem)
                await asyncio.sleep(0.02)
    except TimeoutError:
        raise WorldroomError("The host did not send its cards in time. Try again.") from None
    return peer.store.ledger


async def undo(account: Account, room: str, user: str, since: datetime) -> int:
    user_id = user if is_guest(user) else normal_user(user)
    if not (is_guest(user) or USER_ID.fullmatch(user_id)) or len(user_id) > 255:
        raise Refused(f"{user!r} is no user ID. Name the person as in @name:example.org")
    since_ms = max(0, int(since.timestamp() * 1000)) if since.year > 1970 else 0
    async with _passing_visit(account, room, "Undoing") as visit:
        return (await visit.command(Undo(0, user_id, since_ms))).count


@contextlib.asynccontextmanager
async def _passing_visit(account: Account, room: str, action: str) -> AsyncIterator[Visit]:
    state = await rooms.join_world(account.session, room)
    if not state.to_room().trusts(account.session.user_id):
        raise Refused(f"{action} takes power 50 in this room. Ask a room admin.")
    async with stay_in(account, state.room_id, Wishes(avatar=False, passing=True)) as stay:
        yield stay.visit
