"""Voice for a crowd, sent a listener at a time."""

import asyncio
from collections.abc import Callable
from typing import Generic, TypeVar

from worldroom.replication.voice.packets import VoicePacket

CROWD = 40
"""From this many links on, a host batches. That delays voice by up to `BATCH_S`."""
BATCH_S = 0.02
"""The length of a usual packet, so that each speaker's delay stays the same."""

_To = TypeVar("_To")


class VoiceBatches(Generic[_To]):
    """Much of a packet's cost is fetching its link's state into the processor's cache, and a
    listener's second packet finds it there."""

    def __init__(self, send: Callable[[_To, list[tuple[int, VoicePacket]]], None]) -> None:
        """`send` gets slots, each with a packet."""
        self._send = send
        self._waiting: dict[_To, list[tuple[int, VoicePacket]]] = {}

    def add(self, to: _To, slot: int, packet: VoicePacket, links: int) -> None:
        if (batch := self._waiting.get(to)) is not None:
            batch.append((slot, packet))
        elif links < CROWD:
            self._send(to, [(slot, packet)])
        else:
            if not self._waiting:
                loop = asyncio.get_running_loop()
                loop.call_at((loop.time() // BATCH_S + 1) * BATCH_S, self._flush)
            self._waiting[to] = [(slot, packet)]

    def _flush(self) -> None:
        waiting, self._waiting = self._waiting, {}
        for to, batch in waiting.items():
            self._send(to, batch)
