"""A host's errand at its start: to have the holder of the keys cross-sign the device."""

import asyncio
import logging
from collections.abc import Awaitable, Callable

from worldroom.matrix.errors import LoggedOut, RateLimited, Unreachable
from worldroom.matrix.orders import CrossSign, Order
from worldroom.worlds.errors import WorldroomError

FIRST_RETRY_S = 1.0
MAX_RETRY_S = 3600.0
_SAY_AFTER_S = 60.0

log = logging.getLogger(__name__)


async def sign_own_device(give: Callable[[Order], Awaitable[object]], recovery: str) -> None:
    """Never raises. It outwaits a homeserver that is down, and says once what else is wrong."""
    order, retry_s = CrossSign(recovery.encode(errors="replace").decode()), FIRST_RETRY_S
    while True:
        try:
            await give(order)
        except (Unreachable, RateLimited) as error:
            if retry_s / 2 < _SAY_AFTER_S <= retry_s:
                log.warning("This device is not cross-signed yet. %s Retrying.", error)
            await asyncio.sleep(max(retry_s, getattr(error, "retry_after_s", 0)))
            retry_s = min(2 * retry_s, MAX_RETRY_S)
            continue
        except LoggedOut:
            pass  # the sync reports it
        except WorldroomError as error:
            log.warning("This device is not cross-signed, so some clients ignore it. %s", error)
        else:
            log.info("This device is cross-signed.")
        return
