"""Packs a model and its side files into one GLB.

Only buffers, offsets into them and the URIs of side files change. Every index keeps its meaning,
so extensions that we do not know stay whole, and the same files always give the same bytes.
"""

import base64
import contextlib
import json
import re
from collections.abc import Callable, Iterator
from typing import Any

from worldroom.worlds.errors import BadModel
from worldroom.worlds.gltf import limits
from worldroom.worlds.gltf.buffers import compression, decode_data_uri, is_data_uri, window
from worldroom.worlds.gltf.container import CHUNK_HEADER, HEADER, unwrap
from worldroom.worlds.gltf.extensions import MESHOPT, check_extensions
from worldroom.worlds.gltf.media import is_remote, media_type
from worldroom.worlds.gltf.refusals import check_index, damaged, too_large, too_many
from worldroom.worlds.gltf.schema import Root, tidied, typed

Json = dict[str, Any]

_MEDIA_TABLES = (
    ("EXT_lights_ies", "lights"),
    ("KHR_audio", "audio"),
    ("KHR_audio_emitter", "audio"),
    ("MSFT_audio_emitter", "clips"),
    ("OMI_audio_emitter", "audioSources"),
)
"""Lists in root extensions whose entries, like images, have a `uri` or else a `bufferView`."""
_MEDIA_NAME = re.compile(r"(?i)\.(png|jpe?g|webp|avif|ktx2|hdr|mp3|ogg|wav)$")
_UNKNOWN_TYPE = "application/octet-stream"
_LINKS = ("OMI_link", "MX_portal")


def pack(data: bytes, read: Callable[[str], bytes]) -> bytes:
    """`data` itself if it needs no other file. `read` gives the file that a URI names."""
    parsed, binary = unwrap(data)
    root = typed(tidied(parsed), Root)
    check_extensions(root)
    media = [entry for entry in _media(parsed) if _is_outside(entry.get("uri"))]
    outside = {entry["uri"] for entry in media}
    outside |= {buffer.uri for buffer in root.buffers if _is_outside(buffer.uri)}
    known = set(map(id, media))
    others = [entry for entry in _other_media(parsed, False) if id(entry) not in known]
    if (count := len(outside) + len(others)) > limits.MAX_SIDE_FILES:
        raise too_many("side files", count, limits.MAX_SIDE_FILES)
    if not _inline(others, read) and not outside:
        return data
    chunk = _Chunk(read)
    _merge_buffers(parsed, root, binary, chunk)
    # Images in data URIs move too, which makes them a quarter smaller.
    media += [image for image in parsed.get("images", ()) if is_data_uri(image.get("uri") or "")]
    for entry in media:
        _embed(parsed, entry, chunk)
    parsed["buffers"][0]["byteLength"] = chunk.size
    return _glb(parsed, chunk)


class _Chunk:
    """The binary chunk. A file is stored once, however often it is named."""

    def __init__(self, read: Callable[[str], bytes]) -> None:
        self.parts: list[bytes | memoryview] = []
        self.size = 0
        self._read = read
        self._placed: dict[str, tuple[int, memoryview]] = {}

    def place(self, uri: str) -> tuple[int, memoryview]:
        if uri not in self._placed:
            data = decode_data_uri(uri) if is_data_uri(uri) else memoryview(self._read(uri))
            self._placed[uri] = self.append(data)
        return self._placed[uri]

    def append(self, data: memoryview) -> tuple[int, memoryview]:
        offset, padding = self.size, bytes(-len(data) % 4)
        self.parts += [data, padding]
        self.size += len(data) + len(padding)
        if self.size > limits.MAX_MODEL_BYTES:
            raise too_large("with its side files it")
        return offset, data


def _is_outside(uri: object) -> bool:
    return isinstance(uri, str) and bool(uri) and not is_data_uri(uri)


def _media(parsed: Json) -> Iterator[Json]:
    yield from parsed.get("images", ())
    for name, key in _MEDIA_TABLES:
        extension = (parsed.get("extensions") or {}).get(name)
        table = extension.get(key) if isinstance(extension, dict) else None
        for entry in table if isinstance(table, list) else ():
            # A radio stream cannot be packed, and the scene does not depend on it.
            if isinstance(entry, dict) and not is_remote(str(entry.get("uri"))):
                yield entry


def _other_media(value: Json | list[Any], in_extension: bool) -> Iterator[Json]:
    """What seems to name an image or a sound, in extensions that we do not know."""
    if isinstance(value, dict) and in_extension:
        uri = value.get("uri")
        if isinstance(uri, str) and _is_outside(uri) and _MEDIA_NAME.search(uri):
            yield value
    for key, child in value.items() if isinstance(value, dict) else enumerate(value):
        if isinstance(child, dict | list) and key != "extras" and key not in _LINKS:
            yield from _other_media(child, in_extension or key == "extensions")


def _inline(entries: list[Json], read: Callable[[str], bytes]) -> bool:
    """Uses data URIs, since `uri` may be all that their readers know. Says if any was found."""
    size = 0
    for entry in entries:
        with contextlib.suppress(BadModel):  # then it may not be a file's name at all
            data = read(entry["uri"])
            kind = media_type(memoryview(data)) or _UNKNOWN_TYPE
            entry["uri"] = f"data:{kind};base64,{base64.b64encode(data).decode()}"
            size += len(entry["uri"])
        if size > limits.MAX_MODEL_BYTES:
            raise too_large("with its side files it")
    return size > 0


def _merge_buffers(parsed: Json, root: Root, binary: memoryview | None, chunk: _Chunk) -> None:
    """Buffer 0 takes all the data. Meshopt's placeholders, which have none, come after it."""
    merged: Json = {}
    table = [merged]
    moves: list[tuple[int, int]] = []
    contents: list[memoryview | None] = []
    for index, buffer in enumerate(root.buffers):
        entry = parsed["buffers"][index]
        if buffer.uri:
            offset, data = chunk.place(buffer.uri)
        elif index == 0 and binary is not None:
            offset, data = chunk.append(binary)
        else:
            moves.append((len(table), 0))
            contents.append(None)
            table.append(entry)
            continue
        moves.append((0, offset))
        contents.append(data)
        if not merged and not any(name in (buffer.extensions or {}) for name in MESHOPT):
            merged |= {key: value for key, value in entry.items() if key != "uri"}
    parsed["buffers"] = table
    for view, entry in zip(root.buffer_views, parsed.get("bufferViews", ()), strict=True):
        packed = compression(view)
        # Once merged, a view that overran its own buffer would read the next one unnoticed.
        window(packed or view, contents)
        check_index(view.buffer, moves, "buffer")
        _move(entry, moves[view.buffer], view.byte_offset)
        if packed:
            name = next(name for name in MESHOPT if entry["extensions"].get(name) is not None)
            _move(entry["extensions"][name], moves[packed.buffer], packed.byte_offset)


def _move(entry: Json, move: tuple[int, int], offset: int) -> None:
    entry["buffer"], shift = move
    if shift:
        entry["byteOffset"] = offset + shift


def _embed(parsed: Json, entry: Json, chunk: _Chunk) -> None:
    uri = entry.pop("uri")
    offset, data = chunk.place(uri)
    views = parsed.setdefault("bufferViews", [])
    views.append({"buffer": 0, "byteOffset": offset, "byteLength": len(data)})
    entry["bufferView"] = len(views) - 1
    entry["mimeType"] = media_type(data) or entry.get("mimeType") or _UNKNOWN_TYPE


def _glb(parsed: Json, chunk: _Chunk) -> bytes:
    try:
        text = json.dumps(parsed, separators=(",", ":"), allow_nan=False).encode()
    except ValueError:
        raise damaged("its JSON holds a value that is too large to read") from None
    text += b" " * (-len(text) % 4)
    length = HEADER.size + 2 * CHUNK_HEADER.size + len(text) + chunk.size
    if length > limits.MAX_MODEL_BYTES:
        raise too_large("with its side files it")
    header = HEADER.pack(b"glTF", 2, length) + CHUNK_HEADER.pack(len(text), b"JSON")
    return b"".join([header, text, CHUNK_HEADER.pack(chunk.size, b"BIN\0"), *chunk.parts])
