"""Where the bridge to a room's group call plugs in. It is loaded only if a room asks for it."""

import asyncio
import importlib
import logging
from typing import TYPE_CHECKING

from worldroom.worlds.errors import WorldroomError

if TYPE_CHECKING:
    from worldroom.client.visit import Visit

_RETRY_S = 15.0

log = logging.getLogger(__name__)


async def bridge_when_asked(visit: "Visit") -> None:
    """A fault there costs the bridge alone."""
    while visit.peer.wishes.can_host and not visit.peer.wishes.passing:
        await visit.watch.until(lambda state: state.is_bridged)
        try:
            await importlib.import_module("worldroom.thirdroom.bridge").run(visit)
        except Exception as fault:
            error: BaseException = fault
            while isinstance(error, ExceptionGroup):
                error = error.exceptions[0]
            trace = None if isinstance(error, WorldroomError) else error
            log.warning("The bridge in %s stopped. %s", visit.room_id, error, exc_info=trace)
            await asyncio.sleep(_RETRY_S)
