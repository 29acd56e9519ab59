"""Files on their way to and from the homeserver, worked on off the loop."""

import asyncio
import hashlib
import weakref
from collections import OrderedDict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, Literal, TypeAlias

from worldroom.audio.clips import decode
from worldroom.matrix import media
from worldroom.matrix.session import Session
from worldroom.storage.cache import MediaCache
from worldroom.storage.draco_trial import try_draco
from worldroom.storage.models import read_model_file, upload_name
from worldroom.storage.pictures import read_picture
from worldroom.worlds import gltf
from worldroom.worlds.errors import BadModel
from worldroom.worlds.gltf.weights import check_card_weight
from worldroom.worlds.ground import Ground, prepare_ground
from worldroom.worlds.scene import Piece
from worldroom.worlds.sound_files import MAX_SOUND_BYTES, BadSound, measure

MAX_KEPT_BYTES = 64 * 2**20
"""Of models that have been read, for other cards that use them at other sizes."""
_LEAST_BYTES = 64 * 1024

OnProgress: TypeAlias = Callable[[str, int, int | None], None]
"""A file's name or URL, bytes done, and bytes in all if known."""


class Assets:
    def __init__(self, session: Session, cache: MediaCache, on_progress: OnProgress) -> None:
        self._session = session
        self._cache = cache
        self._on_progress = on_progress
        self._pieces: OrderedDict[str, tuple[str, Piece | None]] = OrderedDict()
        """By URL, with the file's SHA-256."""
        self._grounds: weakref.WeakValueDictionary[str, Ground] = weakref.WeakValueDictionary()
        """By URL, so that all visits to a scene share one copy while any is in it."""
        self._locks: weakref.WeakValueDictionary[tuple[str, str], asyncio.Lock]
        self._locks = weakref.WeakValueDictionary()

    async def upload_scene(self, path: Path | None) -> str:
        """None stands for the built-in scene."""
        if path is None:
            return await self.upload("plaza.glb", await asyncio.to_thread(_plaza))
        data = await self.read_scene(path)
        return await self.upload(upload_name(path, data), data)

    async def read_scene(self, path: Path) -> bytes:
        """The file's bytes, if a host could stand on it."""
        return await asyncio.to_thread(_checked, path, _to_ground)

    async def upload_avatar(self, path: Path) -> str:
        data = await asyncio.to_thread(_checked, path, gltf.check_avatar)
        return await self.upload(upload_name(path, data), data)

    async def upload_model(self, path: Path) -> tuple[str, str]:
        """Returns the URL and the SHA-256."""
        data = await asyncio.to_thread(_checked, path, _to_model)
        return await self.upload(upload_name(path, data), data), await asyncio.to_thread(
            _hash, data
        )

    async def upload_picture(self, path: Path) -> dict[str, Any]:
        """Returns the keys of a card that shows it."""
        picture = await asyncio.to_thread(read_picture, path)
        return {
            "type": "2d",
            "textureLocation": await self.upload(path.name, picture.data, picture.media_type),
            "textureSha256": await asyncio.to_thread(_hash, picture.data),
            "scale": picture.scale,
        }

    async def upload_sound(self, path: Path) -> str:
        data, kind = await asyncio.to_thread(_read_sound, path)
        return await self.upload(path.name, data, kind)

    async def load_piece(self, url: str, sha256: str | None) -> Piece | None:
        """What is solid in a card's model."""
        async with self._alone("read", sha256 or url):
            for kept_sha256, piece in self._pieces.values():
                if kept_sha256 == sha256:  # perhaps under another URL
                    return piece
            found = self._pieces.pop(url, None)
            found = found or await asyncio.to_thread(_to_piece, await self.fetch(url))
            self._pieces[url] = found
            while sum(_size(piece) for _, piece in self._pieces.values()) > MAX_KEPT_BYTES:
                self._pieces.popitem(last=False)
        if sha256 not in (None, found[0]):
            raise BadModel("it is not the file that the card's dataSha256 names. Upload it again.")
        return found[1]

    async def load_ground(self, url: str) -> Ground:
        async with self._alone("ground", url):
            if (ground := self._grounds.get(url)) is None:
                data = await self.fetch(url)
                await asyncio.to_thread(try_draco, data)
                ground = self._grounds[url] = await asyncio.to_thread(_to_ground, data)
        return ground

    async def fetch(
        self,
        url: str,
        progress: media.Progress | None = None,
        max_bytes: int = gltf.MAX_MODEL_BYTES,
    ) -> bytes:
        async with self._alone("fetch", url):
            data = await asyncio.to_thread(self._cache.get, url)
            if data is None:
                progress = progress or partial(self._on_progress, url)
                data = await media.download(self._session, url, max_bytes, progress)
                await asyncio.to_thread(self._cache.put, url, data)
        return data

    async def upload(self, name: str, data: bytes, kind: str | None = None) -> str:
        url = await media.upload(self._session, data, name, partial(self._on_progress, name), kind)
        await asyncio.to_thread(self._cache.put, url, data)
        return url

    def _alone(self, job: str, url: str) -> asyncio.Lock:
        """Whoever comes second waits, and finds the first one's result."""
        return self._locks.setdefault((job, url), asyncio.Lock())


def check_file(path: Path, kind: Literal["model", "picture", "sound"]) -> str:
    """Blocks. Raises BadModel unless it could be uploaded. Returns the SHA-256 of what would be."""
    if kind == "model":
        return _hash(_checked(path, _to_model))
    return _hash(read_picture(path).data if kind == "picture" else _read_sound(path)[0])


def check_scene(data: bytes) -> None:
    """Blocks. Raises BadModel unless a host could stand on this self-contained file."""
    _to_ground(data)


def _hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _to_piece(data: bytes) -> tuple[str, Piece | None]:
    try_draco(data)
    return _hash(data), _to_model(data)


def _to_model(data: bytes) -> Piece | None:
    piece = gltf.read_model(data)
    check_card_weight(data)  # so that nothing is solid here that a browser walks through
    return piece


def _size(piece: Piece | None) -> int:
    return max(piece.vertices.nbytes + piece.triangles.nbytes if piece else 0, _LEAST_BYTES)


def _read_sound(path: Path) -> tuple[bytes, str]:
    """The file and its media type, if it plays."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_SOUND_BYTES + 1)
        decode(data, measured := measure(data))
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise BadModel(f"{path}: it cannot be read ({cause}). Check the path.") from None
    except BadSound as error:
        raise BadModel(f"{path}: {error}") from None
    return data, f"audio/{measured.format.replace('mp3', 'mpeg')}"


def _plaza() -> bytes:
    from worldroom.worlds.builtin import plaza  # spares a host the import of pygltflib

    return plaza()


def _to_ground(data: bytes) -> Ground:
    return prepare_ground(gltf.read_scene(data))


def _checked(path: Path, check: Callable[[bytes], object]) -> bytes:
    try:
        data = read_model_file(path)
        check(data)
    except BadModel as error:
        raise BadModel(f"{path}: {error}") from None
    return data
