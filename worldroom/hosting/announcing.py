"""Telling a room where its world is: a widget, and a link in the chat."""

import logging
from urllib.parse import quote

from worldroom.client.account import Account
from worldroom.hosting.site import WIDGET
from worldroom.matrix import rooms
from worldroom.matrix.errors import MatrixError, RateLimited, Unreachable
from worldroom.matrix.references import shareable
from worldroom.matrix.session import v3
from worldroom.matrix.state import RoomState
from worldroom.worlds.errors import WorldroomError

WIDGET_EVENT = "im.vector.modular.widgets"
WIDGET_ID = "worldroom"
# After the `#`, so that no web server logs who looks at which room.
_FILLED_IN_BY_THE_CLIENT = (
    "room=$matrix_room_id&user=$matrix_user_id&device=$org.matrix.msc3819.matrix_device_id"
    "&widgetId=$matrix_widget_id"
)

log = logging.getLogger(__name__)


async def announce(account: Account, state: RoomState, site: str) -> None:
    """Once for each address. A widget that was removed, or is someone else's, is left so.

    Raises what may pass with time.
    """
    session, url = account.session, f"{site}/{WIDGET}#{_FILLED_IN_BY_THE_CLIENT}"
    content = {"id": WIDGET_ID, "type": "m.custom", "name": "3D world", "url": url, "data": {}}
    content["creatorUserId"] = session.user_id
    try:
        if await _is_wanted(account, state.room_id, url):
            await rooms.write_event(session, state.room_id, WIDGET_EVENT, WIDGET_ID, content)
            link = f"{site}/#/world/{quote(shareable(state.room_id, session.user_id), safe='')}"
            await account.mail.say(state, f"This room is a 3D world. Walk in: {link}")
    except (RateLimited, Unreachable):
        raise
    except WorldroomError as error:
        log.warning("The world in %s was not announced. %s", state.room_id, error)


async def _is_wanted(account: Account, room_id: str, url: str) -> bool:
    try:
        path = v3("rooms", room_id, "state", WIDGET_EVENT, WIDGET_ID)
        found: dict[str, object] = await account.session.request("GET", path)
    except MatrixError as error:
        if error.status == 404:
            return True
        raise
    return found.get("creatorUserId") == account.session.user_id and found.get("url") != url
