"""Uploads and authenticated downloads, with progress and limits."""

from collections.abc import AsyncIterator, Callable
from typing import TypeAlias
from urllib.parse import urlencode

from worldroom.matrix.errors import LoggedOut, MatrixError, RateLimited
from worldroom.matrix.session import Session, patiently
from worldroom.worlds.cards import MXC
from worldroom.worlds.errors import BadModel, Refused
from worldroom.worlds.space import is_number

Progress: TypeAlias = Callable[[int, int | None], None]
"""Bytes done, and bytes in all if known."""


_CHUNK_BYTES = 256 * 1024
_SILENCE_S = 120.0
"""A homeserver fetches remote media whole before it sends the first byte."""


async def upload(
    session: Session, data: bytes, name: str, progress: Progress, kind: str | None = None
) -> str:
    """`kind` is the media type, by default that of a glTF file."""
    limit = await upload_limit(session)
    too_large = f"{name} is {in_words(len(data))}, more than the homeserver takes"
    advice = "Make it smaller, or ask the operator to raise the upload limit."
    if limit is not None and len(data) > limit:
        raise Refused(f"{too_large} ({in_words(limit)}). {advice}")
    kind = kind or ("model/gltf-binary" if data.startswith(b"glTF") else "model/gltf+json")
    headers = {"Content-Type": kind, "Content-Length": str(len(data))}
    path = "/_matrix/media/v3/upload?" + urlencode({"filename": name}, errors="replace")

    async def chunks() -> AsyncIterator[bytes]:
        for start in range(0, len(data), _CHUNK_BYTES):
            progress(start, len(data))
            yield data[start : start + _CHUNK_BYTES]

    async def attempt() -> str:
        async with session.stream("POST", path, chunks(), headers, _SILENCE_S) as response:
            return str((await session.read_json(response))["content_uri"])

    try:
        url = await patiently(attempt)
    except MatrixError as error:
        if error.status == 413:
            raise Refused(f"{too_large}. {advice}") from None
        raise
    progress(len(data), len(data))
    return url


async def download(session: Session, url: str, max_bytes: int, progress: Progress) -> bytes:
    parts = MXC.fullmatch(url)
    if parts is None:
        raise BadModel("it is not an mxc:// URL, and nothing else is fetched.")
    path = f"/_matrix/client/v1/media/download/{parts[1]}/{parts[2]}"
    too_large = BadModel(f"it is larger than {in_words(max_bytes)}. Use a smaller file.")

    async def attempt() -> bytes:
        async with session.stream("GET", path, timeout_s=_SILENCE_S) as response:
            total = response.content_length
            if total is not None and total > max_bytes:
                raise too_large
            data = bytearray()
            async for chunk in response.content.iter_chunked(_CHUNK_BYTES):
                data += chunk
                if len(data) > max_bytes:
                    raise too_large
                progress(len(data), total)
        progress(len(data), len(data))
        return bytes(data)

    try:
        return await patiently(attempt)
    except MatrixError as error:
        if error.status == 404:
            raise Refused("the homeserver does not have it. Upload it again.") from None
        raise


async def upload_limit(session: Session) -> float | None:
    try:
        config = await session.request("GET", "/_matrix/client/v1/media/config")
    except (LoggedOut, RateLimited):
        raise
    except MatrixError:
        return None
    return limit if is_number(limit := config.get("m.upload.size")) else None


def in_words(count: float) -> str:
    return f"{count / 2**20:.1f} MiB" if count >= 2**20 else f"{count / 2**10:.0f} KiB"
