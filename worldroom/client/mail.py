"""All that an account sends to a world's members. It is encrypted if the room is."""

import secrets
from collections.abc import Mapping
from typing import Any

from worldroom.matrix import photos, rooms
from worldroom.matrix.inbox import Inbox
from worldroom.matrix.orders import SendEvent, SendSignal
from worldroom.matrix.session import Session
from worldroom.matrix.signalling import send_signal
from worldroom.matrix.state import RoomState

_MESSAGE = "m.room.message"


class Mail:
    """`state` is that of a room which the account is watching."""

    def __init__(self, session: Session, inbox: Inbox) -> None:
        self._session = session
        self._inbox = inbox

    async def signal(
        self, state: RoomState, devices: Mapping[str, str], event_type: str, content: dict[str, Any]
    ) -> None:
        """`devices` maps a user ID to one device, or to * for all."""
        if state.is_encrypted:
            await self._inbox.order(SendSignal(dict(devices), event_type, content))
        else:
            await send_signal(self._session, devices, event_type, content)

    async def say(self, state: RoomState, text: str, more: Mapping[str, Any] | None = None) -> None:
        """`more` holds further keys of the message."""
        await self._post(state, {**(more or {}), **rooms.chat_content(text)})

    async def photo(self, state: RoomState, jpeg: bytes) -> None:
        await self._post(state, await photos.photo_content(self._session, state, jpeg))

    async def _post(self, state: RoomState, content: dict[str, Any]) -> None:
        if state.is_encrypted:
            order = SendEvent(
                state.room_id, secrets.token_hex(12), _MESSAGE, content, *state.rotation
            )
            await self._inbox.order(order)
        else:
            await self._session.call(lambda nio: nio.room_send(state.room_id, _MESSAGE, content))
