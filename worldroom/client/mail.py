"""All that an account sends to a world's members. It is encrypted if the room is."""

import secrets
from collections.abc import Mapping
from typing import Any

from worldroom.matrix import photos, rooms
from worldroom.matrix.inbox import Inbox
from worldroom.matrix.orders import Publish, SendEvent, SendSignal
from worldroom.matrix.session import Session, v3
from worldroom.matrix.signalling import send_signal
from worldroom.matrix.state import RoomState
from worldroom.matrix.sync import ChatLine, read_plain_chat, read_sealed_event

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
            await self.seal_signal(devices, event_type, content)
        else:
            await send_signal(self._session, devices, event_type, content)

    async def seal_signal(
        self,
        devices: Mapping[str, str],
        event_type: str,
        content: dict[str, Any],
        *,
        or_plain: bool = False,
    ) -> None:
        """By Olm, whatever the room. With `or_plain`, only to a device that has keys."""
        await self._inbox.order(SendSignal(dict(devices), event_type, content, or_plain))

    async def publish_keys(self) -> None:
        """So that others can signal by Olm, whatever the room."""
        await self._inbox.order(Publish())

    async def say(self, state: RoomState, text: str, more: Mapping[str, Any] | None = None) -> None:
        """`more` holds further keys of the message."""
        await self.post(state, {**(more or {}), **rooms.chat_content(text)})

    async def photo(self, state: RoomState, jpeg: bytes) -> None:
        await self.post(state, await photos.photo_content(self._session, state, jpeg))

    async def post(self, state: RoomState, content: dict[str, Any], once: str = "") -> None:
        """The homeserver takes only the first of this device's messages with the same `once`."""
        once = once or secrets.token_hex(12)
        if state.is_encrypted:
            order = SendEvent(state.room_id, once, _MESSAGE, content, *state.rotation)
            await self._inbox.order(order)
        else:
            path = v3("rooms", state.room_id, "send", _MESSAGE, once)
            await self._session.request("PUT", path, content)

    async def read(self, room_id: str, events: list[dict[str, Any]]) -> list[ChatLine]:
        """The messages among past events. One that cannot be decrypted has no `post`."""
        found = [read_sealed_event(room_id, event) for event in events]
        sealed = [each for each in found if each]
        in_order = iter(await self._inbox.decrypt(sealed) if sealed else ())
        lines = (
            next(in_order) if is_sealed else read_plain_chat(event)
            for event, is_sealed in zip(events, found, strict=True)
        )
        return [line for line in lines if line]
