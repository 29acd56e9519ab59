"""Finds the bytes of each buffer view: in the binary chunk, a data URI or a meshopt stream."""

import base64
from urllib.parse import unquote_to_bytes

import meshopt
import numpy as np

from worldroom.worlds.gltf import limits
from worldroom.worlds.gltf.extensions import MESHOPT
from worldroom.worlds.gltf.refusals import check_index, damaged, too_many
from worldroom.worlds.gltf.schema import BufferView, Meshopt, Root, typed


def read_views(root: Root, binary: memoryview | None) -> list[memoryview]:
    packed = [compression(view) for view in root.buffer_views]
    expanded = sum(each.count * each.byte_stride for each in packed if each)
    if expanded > limits.MAX_EXPANDED_BYTES:
        raise too_many("bytes once meshopt is decoded", expanded, limits.MAX_EXPANDED_BYTES)
    buffers = [
        decode_data_uri(buffer.uri) if buffer.uri else binary if index == 0 else None
        for index, buffer in enumerate(root.buffers)
    ]
    return [
        _decode(index, each, window(each, buffers)) if each else window(view, buffers)
        for index, (view, each) in enumerate(zip(root.buffer_views, packed, strict=True))
    ]


def compression(view: BufferView) -> Meshopt | None:
    for name in MESHOPT:
        if (found := (view.extensions or {}).get(name)) is not None:
            return typed(found, Meshopt)
    return None


def is_data_uri(uri: str) -> bool:
    return uri[:5].lower() == "data:" and "," in uri


def decode_data_uri(uri: str) -> memoryview:
    header, _, payload = uri.partition(",")
    try:
        data = unquote_to_bytes(payload)
        if header.lower().endswith(";base64"):
            # Browsers accept missing padding, and Python ignores any that is spare.
            data = base64.b64decode(data + b"==")
    except ValueError:
        raise damaged("a data URI in it is not valid base64") from None
    return memoryview(data)


def window(view: BufferView | Meshopt, buffers: list[memoryview | None]) -> memoryview:
    check_index(view.buffer, buffers, "buffer")
    buffer = buffers[view.buffer]
    if buffer is None:
        raise damaged(f"buffer {view.buffer} has no data")
    end = view.byte_offset + view.byte_length
    if end > len(buffer):
        raise damaged(f"buffer {view.buffer} has {len(buffer):,} bytes where {end:,} are needed")
    return buffer[view.byte_offset : end]


def _decode(index: int, how: Meshopt, stream: memoryview) -> memoryview:
    try:
        rows = meshopt.decode_gltf_buffer(stream, how.count, how.byte_stride, how.mode, how.filter)
    except (ValueError, RuntimeError):
        raise damaged(f"the meshopt data in buffer view {index} cannot be decoded") from None
    return memoryview(rows.reshape(-1).view(np.uint8))
