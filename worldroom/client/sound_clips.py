"""Fetches and decodes the sounds that are wanted, off the loop and within a budget."""

import asyncio
import logging
import math
import time
from collections import OrderedDict
from dataclasses import dataclass
from typing import TypeAlias

from worldroom.audio.clips import decode
from worldroom.audio.frames import Samples
from worldroom.client.assets import Assets
from worldroom.worlds.errors import BadModel, WorldroomError
from worldroom.worlds.sound_files import MAX_SOUND_BYTES, Measure, measure

File: TypeAlias = str | bytes

MAX_DECODED_BYTES = 256 * 2**20
MAX_KNOWN = 1024
MAX_LOADING = 4
RETRY_AFTER_S = 30.0

log = logging.getLogger(__name__)


@dataclass(slots=True)
class _Entry:
    measured: Measure | None = None
    clip: Samples | None = None
    retry_at: float = 0.0

    @property
    def size(self) -> int:
        return 4 * self.measured.samples * self.measured.channels if self.measured else 0


class Clips:
    def __init__(self, assets: Assets) -> None:
        self._assets = assets
        self._entries: OrderedDict[File, _Entry] = OrderedDict()
        """Those wanted longest ago first."""
        self._wanted: set[File] = set()
        self._loading: dict[File, asyncio.Task[None]] = {}
        self._decoding = asyncio.Lock()

    def get(self, file: File) -> Samples | None:
        return entry.clip if (entry := self._entries.get(file)) else None

    def length(self, file: File) -> int | None:
        """In samples, once it is known."""
        entry = self._entries.get(file)
        return entry.measured.samples if entry and entry.measured else None

    def has_failed(self, file: File) -> bool:
        return file in self._entries and self._entries[file].retry_at > time.monotonic()

    def want(self, files: list[File]) -> None:
        """The most wanted first. Others are kept only while there is room."""
        self._wanted, room = set(), MAX_DECODED_BYTES
        for file in dict.fromkeys(files):
            entry = self._entries.setdefault(file, _Entry())
            self._entries.move_to_end(file)
            if entry.size <= room:
                self._wanted.add(file)
                room -= entry.size
                is_due = entry.clip is None and file not in self._loading
                if is_due and len(self._loading) < MAX_LOADING:
                    self._loading[file] = asyncio.create_task(self._load(file, entry))
        for file, entry in reversed(self._entries.items()):
            if entry.clip is not None and file not in self._wanted:
                room -= entry.size
                entry.clip = entry.clip if room >= 0 else None
        while len(self._entries) > MAX_KNOWN:
            self._entries.popitem(last=False)

    def forget_embedded(self) -> None:
        """Lets go of the files that came in a scene."""
        for file in [file for file in self._entries if isinstance(file, bytes)]:
            del self._entries[file]

    def close(self) -> None:
        for task in self._loading.values():
            task.cancel()
        self._entries.clear()

    async def _load(self, file: File, entry: _Entry) -> None:
        try:
            data = file if isinstance(file, bytes) else await self._fetch(file)
            async with self._decoding:
                entry.measured = entry.measured or await asyncio.to_thread(measure, data)
                # One that does not fit beside those held waits until `want` has made room.
                held = sum(each.size for each in self._entries.values() if each.clip is not None)
                if file in self._wanted and held + entry.size <= MAX_DECODED_BYTES:
                    entry.clip = await asyncio.to_thread(decode, data, entry.measured)
        except WorldroomError as error:
            if not entry.retry_at:
                name = file if isinstance(file, str) else "embedded in the scene"
                log.warning("The sound %s is not played: %s", name, error)
            is_lasting = isinstance(error, BadModel)
            entry.retry_at = math.inf if is_lasting else time.monotonic() + RETRY_AFTER_S
        finally:
            del self._loading[file]

    async def _fetch(self, url: str) -> bytes:
        return await self._assets.fetch(url, lambda *_: None, MAX_SOUND_BYTES)
