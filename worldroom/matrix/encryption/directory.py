"""Other people's devices, as their homeservers list them."""

import asyncio
import itertools
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from worldroom.matrix.chores import Chores
from worldroom.matrix.encryption.signatures import Device, read_device
from worldroom.matrix.session import Session, v3

MAX_DEVICES_EACH = 256
REMOTE_TIMEOUT_MS = 5000
SILENT_SERVER_S = 30.0
"""A server that did not answer is not waited for again so soon."""
_MAX_USERS = 10_000
_FRESH_S = 300.0
"""Sync reports changes, though only of those who share an encrypted room with us."""
_JUST_ASKED_S = 0.4
_LOOK_AGAIN_S = (0, 0.5, 1, 2, 4)
"""A new device's first message can outrun the news of it between servers."""


@dataclass(frozen=True, slots=True)
class _Query:
    asked_at: float
    answer: asyncio.Task[dict[str, list[Device]] | None]
    """None if their server was silent."""

    def serves(self, max_age_s: float) -> bool:
        if not self.answer.done():
            return True
        if self.answer.cancelled() or self.answer.exception():
            return False
        if self.answer.result() is None:
            max_age_s = min(max_age_s, SILENT_SERVER_S)
        return time.monotonic() - self.asked_at < max_age_s


class Directory:
    def __init__(self, session: Session, chores: Chores) -> None:
        self._session = session
        self._chores = chores
        self._queries: dict[str, _Query] = {}

    def forget(self, user_ids: Iterable[str]) -> None:
        for user_id in user_ids:
            self._queries.pop(user_id, None)

    async def devices(self, user_ids: list[str], max_age_s: float = _FRESH_S) -> list[Device]:
        """Each server is asked apart, so that a silent one delays only its own users."""
        unknown = defaultdict(list)
        for user_id in user_ids:
            if not (user_id in self._queries and self._queries[user_id].serves(max_age_s)):
                unknown[server_of(user_id)].append(user_id)
        for users in unknown.values():
            self.forget(users)
            query = _Query(time.monotonic(), self._chores.start(self._ask(users)))
            self._queries |= dict.fromkeys(users, query)
        answers = {user_id: self._queries[user_id].answer for user_id in user_ids}
        self.forget(list(itertools.islice(self._queries, max(0, len(self._queries) - _MAX_USERS))))
        found: list[Device] = []
        for user_id, answer in answers.items():
            found += (await asyncio.shield(answer) or {}).get(user_id, [])
        return found

    async def find(self, user_id: str, fits: Callable[[Device], bool]) -> Device | None:
        if known := next(filter(fits, await self.devices([user_id])), None):
            return known
        for wait_s in _LOOK_AGAIN_S:
            await asyncio.sleep(wait_s)
            if new := next(filter(fits, await self.devices([user_id], _JUST_ASKED_S)), None):
                return new
        return None

    async def _ask(self, user_ids: list[str]) -> dict[str, list[Device]] | None:
        asked = {"device_keys": {user: [] for user in user_ids}, "timeout": REMOTE_TIMEOUT_MS}
        reply = await self._session.request("POST", v3("keys", "query"), asked)
        listed = members(reply, "device_keys")
        if members(reply, "failures") and not listed:
            return None
        return await asyncio.to_thread(lambda: {user: _read(user, listed) for user in user_ids})


def server_of(user_id: str) -> str:
    return user_id.partition(":")[2]


def members(parent: object, key: str) -> dict[str, Any]:
    """The JSON object under that key. Another server's answer may be of any shape."""
    found = parent.get(key) if isinstance(parent, dict) else None
    return found if isinstance(found, dict) else {}


def _read(user_id: str, listed: dict[str, Any]) -> list[Device]:
    own = itertools.islice(members(listed, user_id).items(), MAX_DEVICES_EACH)
    devices = (read_device(user_id, device_id, keys) for device_id, keys in own if device_id != "*")
    return [device for device in devices if device]
