"""Before a bot stops, it sees that another has all of each world, and is ready to take it."""

import asyncio
import contextlib
import logging
import time

from worldroom.hosting.resident import House, Resident
from worldroom.hosting.residents import Residents
from worldroom.replication.peer import Peer
from worldroom.worlds.errors import WorldroomError

DRAIN_S = 20.0
NOBODY_COMES_S = 5.0
"""A world to which no other bot has linked by then is waited for no longer."""
_LOOK_EVERY_S = 0.05

log = logging.getLogger(__name__)


async def drain(house: House, residents: Residents) -> None:
    """Leaving then hands each world to its standby."""
    house.is_draining = True
    due = [each for each in residents if _needs_a_successor(each)]
    found = await asyncio.gather(*map(_find_successor, due))
    if stranded := [each.room_id for each, has in zip(due, found, strict=True) if not has]:
        log.warning(
            "No other bot came to take over %s%s. What is unsaved goes into a checkpoint.",
            ", ".join(stranded[:5]),
            f" and {len(stranded) - 5} more" if len(stranded) > 5 else "",
        )


def _needs_a_successor(resident: Resident) -> bool:
    fleet, account = resident.watch.room().fleet(), resident.account
    if len(fleet) < 2 or account.session.user_id not in fleet or resident.watch.ended:
        return False
    if resident.stay is None:
        return resident.is_owed
    visit = resident.stay.visit
    is_unsaved = resident.is_owed or resident.room_id in account.readings.unsaved_since
    return visit.peer.host is not None and (visit.is_needed or is_unsaved)


async def _find_successor(resident: Resident) -> bool:
    with contextlib.suppress(TimeoutError, WorldroomError):
        async with asyncio.timeout(DRAIN_S), resident.awake() as stay:
            give_up_at = time.monotonic() + NOBODY_COMES_S
            while not _is_backed(peer := stay.visit.peer):
                if peer.host:
                    peer.host.standbys.is_draining = True
                linked = {link.far_end.user_id for link in peer.links.by_id.values()}
                if time.monotonic() > give_up_at and not linked & _mates(peer):
                    return False
                await asyncio.sleep(_LOOK_EVERY_S)
            return True
    return False


def _is_backed(peer: Peer) -> bool:
    """Another bot stands by, or hosts already and has merged with this one."""
    if peer.host:
        return any(each.user_id in _mates(peer) for each in peer.host.standbys.named)
    merge = peer.follower.merge
    return peer.follower.host is not None and merge.done and not merge.has_versions


def _mates(peer: Peer) -> set[str]:
    return set(peer.room.fleet()) - {peer.me.user_id}
