"""Opens a file and checks that it is whole, without decoding any geometry."""

import base64
from collections.abc import Sized
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote_to_bytes

from worldroom.worlds.errors import BadModel
from worldroom.worlds.gltf import limits
from worldroom.worlds.gltf.container import unwrap
from worldroom.worlds.gltf.extensions import check_extensions
from worldroom.worlds.gltf.refusals import damaged, quoted, too_many
from worldroom.worlds.gltf.schema import BufferView, Root, typed


@dataclass(frozen=True, slots=True)
class Document:
    """Self-contained, and every index in `root` is in range, those inside extensions aside."""

    root: Root
    views: tuple[memoryview, ...]
    """The bytes of each buffer view."""


def open_document(data: bytes) -> Document:
    parsed, binary = unwrap(data)
    _tidy_names(parsed)
    root = typed(parsed, Root)
    check_extensions(root)
    _check_counts(root)
    _check_self_contained(root)
    _check_references(root)
    _check_animations(root)
    buffers = [
        binary if index == 0 and not buffer.uri else _decode_data_uri(buffer.uri)
        for index, buffer in enumerate(root.buffers)
    ]
    return Document(root, tuple(_slice(view, buffers) for view in root.buffer_views))


def check_index(index: int | None, table: Sized, kind: str) -> None:
    if index is not None and index >= len(table):
        raise damaged(f"it refers to {kind} {index}, which does not exist")


def _tidy_names(parsed: dict[str, Any]) -> None:
    """Viewers forgive a name that is null, a number or half of a surrogate pair."""
    for table in (parsed.get("nodes"), parsed.get("animations")):
        for entry in table if isinstance(table, list) else ():
            if isinstance(entry, dict) and "name" in entry:
                name = entry["name"]
                text = name if isinstance(name, str) else ""
                entry["name"] = text.encode(errors="replace").decode()


def _check_animations(root: Root) -> None:
    for skin in root.skins:
        check_index(max(skin.joints, default=None), root.nodes, "node")
        check_index(skin.inverse_bind_matrices, root.accessors, "accessor")
    for animation in root.animations:
        for channel in animation.channels:
            check_index(channel.sampler, animation.samplers, "animation sampler")
            check_index(channel.target.node, root.nodes, "node")
        for sampler in animation.samplers:
            check_index(max(sampler.input, sampler.output), root.accessors, "accessor")


def _check_counts(root: Root) -> None:
    if len(root.nodes) > limits.MAX_NODES:
        raise too_many("nodes", len(root.nodes), limits.MAX_NODES)
    primitives = sum(len(mesh.primitives) for mesh in root.meshes)
    if primitives > limits.MAX_PRIMITIVES:
        raise too_many("mesh primitives", primitives, limits.MAX_PRIMITIVES)


def _check_self_contained(root: Root) -> None:
    """The viewer would fetch any other URI, which tells its server who is in the world."""
    for uri in [buffer.uri for buffer in root.buffers] + [image.uri for image in root.images]:
        if uri and not (uri[:5].lower() == "data:" and "," in uri):
            raise BadModel(
                f"it refers to a separate file, {quoted(uri)}. "
                "Export it as a single .glb, with its textures inside."
            )


def _check_references(root: Root) -> None:
    if root.scenes:
        check_index(root.scene, root.scenes, "scene")
    for scene in root.scenes:
        check_index(max(scene.nodes, default=None), root.nodes, "node")
    for node in root.nodes:
        check_index(max(node.children, default=None), root.nodes, "node")
        check_index(node.mesh, root.meshes, "mesh")
        check_index(node.skin, root.skins, "skin")
    for mesh in root.meshes:
        for primitive in mesh.primitives:
            for index in (*primitive.attributes.values(), primitive.indices):
                check_index(index, root.accessors, "accessor")
            check_index(primitive.material, root.materials, "material")
    for accessor in root.accessors:
        check_index(accessor.buffer_view, root.buffer_views, "buffer view")
        if accessor.sparse:
            check_index(accessor.sparse.indices.buffer_view, root.buffer_views, "buffer view")
            check_index(accessor.sparse.values.buffer_view, root.buffer_views, "buffer view")
    for image in root.images:
        check_index(image.buffer_view, root.buffer_views, "buffer view")
    for view in root.buffer_views:
        check_index(view.buffer, root.buffers, "buffer")


def _decode_data_uri(uri: str | None) -> memoryview | None:
    if not uri:
        return None
    header, _, payload = uri.partition(",")
    try:
        data = unquote_to_bytes(payload)
        if header.lower().endswith(";base64"):
            # Browsers accept missing padding, and Python ignores any that is spare.
            data = base64.b64decode(data + b"==")
    except ValueError:
        raise damaged("an embedded buffer is not valid base64") from None
    return memoryview(data)


def _slice(view: BufferView, buffers: list[memoryview | None]) -> memoryview:
    buffer = buffers[view.buffer]
    if buffer is None:
        raise damaged(f"buffer {view.buffer} has no data")
    end = view.byte_offset + view.byte_length
    if end > len(buffer):
        raise damaged(f"buffer {view.buffer} has {len(buffer):,} bytes where {end:,} are needed")
    return buffer[view.byte_offset : end]
