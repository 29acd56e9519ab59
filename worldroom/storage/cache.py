"""Downloaded media, by mxc:// URL. The content behind such a URL never changes."""

import contextlib
import hashlib
import os
from pathlib import Path

from worldroom.storage.folders import write_private
from worldroom.worlds.errors import WorldroomError

MAX_CACHE_BYTES = 2**30
_DIGEST_BYTES = 32


class MediaCache:
    """Each file starts with the SHA-256 of the rest. Every method blocks, and none fails."""

    def __init__(self, folder: Path, max_bytes: int = MAX_CACHE_BYTES) -> None:
        self._folder = folder
        self._max_bytes = max_bytes

    def get(self, url: str) -> bytes | None:
        try:
            with self._path(url).open("rb") as file:
                digest, data = file.read(_DIGEST_BYTES), file.read()
            os.utime(self._path(url))
        except OSError:
            return None
        return data if hashlib.sha256(data).digest() == digest else None

    def put(self, url: str, data: bytes) -> None:
        with contextlib.suppress(WorldroomError, OSError):
            write_private(self._path(url), hashlib.sha256(data).digest() + data)
            self._evict_least_recently_used()

    def _evict_least_recently_used(self) -> None:
        files = [(path.stat(), path) for path in self._folder.iterdir()]
        room_left = self._max_bytes
        for status, path in sorted(files, key=lambda file: -file[0].st_mtime_ns):
            room_left -= status.st_size
            if room_left < 0:
                path.unlink(missing_ok=True)

    def _path(self, url: str) -> Path:
        return self._folder / hashlib.sha256(url.encode()).hexdigest()
