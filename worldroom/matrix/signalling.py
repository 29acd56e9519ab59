"""Sending signals, and the homeserver's TURN servers."""

import asyncio
import secrets
import time
from collections.abc import Mapping
from typing import Any

import msgspec

from worldroom.matrix.session import Session, v3
from worldroom.worlds.errors import WorldroomError

_TURN_TIMEOUT_S = 5.0
_ASK_AGAIN_S = 60.0


async def send_signal(
    session: Session, devices: Mapping[str, str], event_type: str, content: Any
) -> None:
    """`devices` maps a user ID to one device, or to * for all. nio sends to one at a time."""
    messages = {user_id: {device_id: content} for user_id, device_id in devices.items()}
    path = v3("sendToDevice", event_type, secrets.token_hex(12))
    await session.request("PUT", path, {"messages": messages})


class _Turn(msgspec.Struct):
    uris: list[str] = []
    username: str = ""
    password: str = ""
    ttl: float = 2 * _ASK_AGAIN_S


class TurnServers:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._servers: list[dict[str, Any]] = []
        self._renew_at = 0.0
        self._asking = asyncio.Lock()

    async def get(self) -> list[dict[str, Any]]:
        """As RTCIceServer objects with half their life or more left. Never fails: a direct link
        may still work."""
        async with self._asking:
            if time.monotonic() >= self._renew_at:
                await self._renew()
        return self._servers

    async def _renew(self) -> None:
        try:
            path = v3("voip", "turnServer")
            body = await self._session.request("GET", path, timeout_s=_TURN_TIMEOUT_S)
            turn = msgspec.convert(body, _Turn)
        except (WorldroomError, msgspec.ValidationError):
            self._renew_at = time.monotonic() + _ASK_AGAIN_S
            return
        server = {"urls": turn.uris, "username": turn.username, "credential": turn.password}
        self._servers = [server] if turn.uris else []
        self._renew_at = time.monotonic() + turn.ttl / 2
