"""Sending signals, and the homeserver's TURN servers."""

import asyncio
import math
import secrets
import time
from collections.abc import Callable, Mapping
from typing import Any

import msgspec

from worldroom.matrix.errors import RateLimited, Unreachable
from worldroom.matrix.session import Session, v3
from worldroom.worlds.errors import WorldroomError

_TURN_TIMEOUT_S = 5.0
_ASK_AGAIN_S = 60.0
_AFTER_OUTAGE_S = 5.0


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
    """A relay checks credentials when a link is made, so links outlive them, and only a new link
    asks for more. They expire by the wall clock, which also runs while a laptop sleeps."""

    def __init__(self, session: Session, clock: Callable[[], float] = time.time) -> None:
        self._session = session
        self._clock = clock
        self._turn = _Turn()
        self._expires_at = self._asked_at = self._renew_at = -math.inf
        self._asking = asyncio.Lock()

    async def get(self) -> list[dict[str, Any]]:
        """As RTCIceServer objects, with half their life left unless the homeserver is away. Never
        fails, and never gives expired credentials: a direct link may still work."""
        async with self._asking:
            if not self._asked_at <= self._clock() < self._renew_at:
                await self._renew()
        turn, is_valid = self._turn, self._clock() < self._expires_at
        urls = [url for url in turn.uris if is_valid or url.lower().startswith("stun")]
        server = {"urls": urls, "username": turn.username, "credential": turn.password}
        return [server] if urls else []

    async def _renew(self) -> None:
        self._asked_at = self._clock()
        try:
            async with asyncio.timeout(_TURN_TIMEOUT_S):
                body = await self._session.request("GET", v3("voip", "turnServer"))
            self._turn = msgspec.convert(body, _Turn)
        except (Unreachable, RateLimited, TimeoutError):
            self._renew_at = self._clock() + _AFTER_OUTAGE_S
        except (WorldroomError, msgspec.ValidationError):
            self._renew_at = self._clock() + _ASK_AGAIN_S
        else:
            life_s = self._turn.ttl if self._turn.ttl > 0 else 2 * _ASK_AGAIN_S
            self._expires_at = self._asked_at + life_s
            self._renew_at = self._asked_at + life_s / 2
