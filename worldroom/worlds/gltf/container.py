"""Unwraps a .glb or .gltf file into parsed JSON and a binary chunk.

GLB    "glTF"  version:u32  length:u32  chunk...      (little-endian)
chunk  length:u32  type:4 bytes  data
"""

import codecs
import json
import re
import struct
from typing import Any, NoReturn

import numpy as np

from worldroom.worlds.errors import BadModel
from worldroom.worlds.gltf import limits
from worldroom.worlds.gltf.refusals import damaged, quoted, too_large, too_many

HEADER = struct.Struct("<4sII")
CHUNK_HEADER = struct.Struct("<I4s")
MAX_CHUNKS = 16

CONVERT = "Open it in a 3D editor such as Blender and export it as a .glb."
CHOOSE = "Choose a .glb, .gltf or .vrm file, or a .zip that holds one."
FETCH = "Download or export it again."
UNPACK = "Unpack it and use the .glb inside."
LOOKALIKES = (
    (rb"\x89PNG", "a PNG image", CHOOSE),
    (rb"\xff\xd8\xff", "a JPEG image", CHOOSE),
    (rb"PK\x03\x04", "a ZIP archive", UNPACK),
    (rb"\x1f\x8b", "a gzip archive or a compressed Blender project", "Unpack or export it first."),
    (rb"\x28\xb5\x2f\xfd", "a compressed Blender project", CONVERT),
    (rb"BLENDER", "a Blender project", CONVERT),
    (rb"Kaydara FBX|; FBX", "an FBX model", CONVERT),
    (rb"version https://git-lfs", "a Git LFS pointer", "Run `git lfs pull` to get the real file."),
    (rb"(?i)\s*<(!doctype html|html)", "a web page", "Download the model itself, not its page."),
)

JSON_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*+\{")
LONG_DATA_URI = re.compile(rb'"data:[^"]{1024,}')
NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))


def unwrap(data: bytes) -> tuple[dict[str, Any], memoryview | None]:
    """The JSON of a glTF 2 file, and its binary chunk if it has one."""
    if not data:
        raise BadModel(f"the file is empty. {FETCH}")
    if len(data) > limits.MAX_MODEL_BYTES:
        raise too_large("the file")
    if data.startswith(b"glTF"):
        text, binary = _split_glb(data)
    elif JSON_START.match(data):
        text, binary = data, None
    else:
        raise _not_gltf(data)
    root = _parse_json(text)
    _check_version(root)
    return root, binary


def _not_gltf(data: bytes) -> BadModel:
    for signature, kind, advice in LOOKALIKES:
        if re.match(signature, data[:256]):
            return BadModel(f"this is not a glTF file: it looks like {kind}. {advice}")
    return BadModel(f"this is not a glTF file. {CHOOSE}")


def _other_version(version: str) -> BadModel:
    return BadModel(f"this is glTF version {version}, and only version 2 works. Convert it first.")


def _split_glb(data: bytes) -> tuple[bytes, memoryview | None]:
    if len(data) < HEADER.size:
        raise BadModel(f"the file is cut short inside its header. {FETCH}")
    _, version, length = HEADER.unpack_from(data)
    if version != 2:
        raise _other_version(str(version))
    if length > len(data):
        raise BadModel(f"the file is cut short: it has {len(data):,} of {length:,} bytes. {FETCH}")

    # Like viewers, we skip unknown chunks and do not insist on 4-byte alignment.
    chunks: dict[bytes, memoryview] = {}
    offset = HEADER.size
    for _ in range(MAX_CHUNKS):
        if offset + CHUNK_HEADER.size > length:
            break
        size, kind = CHUNK_HEADER.unpack_from(data, offset)
        start = offset + CHUNK_HEADER.size
        offset = start + size
        if offset > len(data):
            raise damaged("a chunk runs past the end")
        if kind in chunks and kind in (b"JSON", b"BIN\0"):
            # Readers differ on which one counts, so the viewer might load what we never checked.
            raise damaged("it has two chunks of the same type")
        chunks[kind] = memoryview(data)[start:offset]
    if offset + CHUNK_HEADER.size <= length:
        raise damaged(f"it has more than {MAX_CHUNKS} chunks")
    if b"JSON" not in chunks:
        raise damaged("it has no JSON chunk")
    return bytes(chunks[b"JSON"]), chunks.get(b"BIN\0")


def _parse_json(text: bytes) -> dict[str, Any]:
    text = text.removeprefix(codecs.BOM_UTF8).rstrip(b"\0 \t\r\n")
    _check_json_limits(text)
    try:
        # Browsers also replace bad UTF-8, which old exporters leave in names.
        root = json.loads(text.decode(errors="replace"), parse_constant=_refuse_constant)
    except json.JSONDecodeError as error:
        if error.pos >= len(error.doc) or error.msg.startswith("Unterminated"):
            raise BadModel(f"the file is cut short inside its JSON. {FETCH}") from None
        raise damaged(f"its JSON is invalid at line {error.lineno}, column {error.colno}") from None
    except (ValueError, RecursionError):
        raise damaged("its JSON holds a value that is too large to read") from None
    if not isinstance(root, dict):
        raise damaged("its JSON is not an object")
    return root


def _refuse_constant(name: str) -> NoReturn:
    raise damaged(f"its JSON holds {name} where a number belongs")


def _check_json_limits(text: bytes) -> None:
    embedded = sum(match.end() - match.start() for match in LONG_DATA_URI.finditer(text))
    if len(text) - embedded > limits.MAX_JSON_BYTES:
        raise too_many("bytes of JSON", len(text) - embedded, limits.MAX_JSON_BYTES)

    # Once the escapes are gone, a bracket is inside a string if an odd number of quotes precede it.
    plain = LONG_DATA_URI.sub(b'"', text).replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = np.frombuffer(plain.translate(None, NOT_STRUCTURE), np.uint8)
    quotes = marks == ord('"')
    brackets = marks[~quotes & ~np.logical_xor.accumulate(quotes)]
    opens = (brackets == ord("[")) | (brackets == ord("{"))
    if (count := int(opens.sum())) > limits.MAX_JSON_CONTAINERS:
        raise too_many("JSON objects and arrays", count, limits.MAX_JSON_CONTAINERS)
    depth = int(np.cumsum(opens.astype(np.int8) * 2 - 1, dtype=np.int32).max(initial=0))
    if depth > limits.MAX_JSON_DEPTH:
        raise too_many("levels of nested JSON", depth, limits.MAX_JSON_DEPTH)


def _check_version(root: dict[str, Any]) -> None:
    asset = root.get("asset")
    version = asset.get("version") if isinstance(asset, dict) else None
    if not isinstance(version, str | int | float):
        raise BadModel(f"this is JSON, but not glTF: it has no asset version. {CHOOSE}")
    if str(version).partition(".")[0] != "2":
        raise _other_version(quoted(str(version)))
