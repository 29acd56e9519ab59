"""Opens a file, checks that it is whole, and undoes its compression."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from worldroom.worlds.errors import BadModel
from worldroom.worlds.gltf import limits
from worldroom.worlds.gltf.buffers import decode_data_uri, is_data_uri, read_views
from worldroom.worlds.gltf.container import unwrap
from worldroom.worlds.gltf.draco import expand_draco
from worldroom.worlds.gltf.extensions import SUPPORTED, TEXTURE_FORMATS, check_extensions
from worldroom.worlds.gltf.refusals import check_index, quoted, too_many
from worldroom.worlds.gltf.schema import Root, Texture, tidied, typed


@dataclass(frozen=True, slots=True)
class Document:
    """Self-contained, and every index in `root` is in range, those inside extensions aside."""

    root: Root
    views: tuple[memoryview, ...]
    """The bytes of each buffer view."""


def open_document(data: bytes) -> Document:
    """Nothing in it is compressed, but of a Draco mesh only positions and indices can be read."""
    return expanded(open_compressed(data))


def expanded(document: Document) -> Document:
    root, views = expand_draco(document.root, document.views)
    return Document(root, tuple(views))


def open_compressed(data: bytes) -> Document:
    """With its Draco meshes still encoded."""
    parsed, binary = unwrap(data)
    root = typed(tidied(parsed), Root)
    check_extensions(root)
    _check_counts(root)
    _check_self_contained(root)
    _check_references(root)
    _check_animations(root)
    _check_textures(root)
    return Document(root, tuple(read_views(root, binary)))


def image_bytes(document: Document) -> list[memoryview]:
    return [
        document.views[image.buffer_view]
        if image.buffer_view is not None
        else decode_data_uri(image.uri or "")
        for image in document.root.images
    ]


def _check_textures(root: Root) -> None:
    """A viewer gives up on the whole file at one of these."""
    for texture in root.textures:
        check_index(texture.source, root.images, "image")
        for name in TEXTURE_FORMATS:
            if (found := (texture.extensions or {}).get(name)) is not None:
                check_index(typed(found, Texture).source, root.images, "image")
    for material in root.materials:
        for index in _texture_indices(material):
            check_index(index, root.textures, "texture")


def _texture_indices(holder: dict[str, Any]) -> Iterator[int]:
    for key, value in holder.items():
        if not isinstance(value, dict):
            continue
        if key.endswith("Texture") and isinstance(index := value.get("index"), int):
            yield index
        elif key in ("pbrMetallicRoughness", "extensions") or key in SUPPORTED:
            yield from _texture_indices(value)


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
        if uri and not is_data_uri(uri):
            raise BadModel(
                f"it refers to a separate file, {quoted(uri)}. "
                "Upload it with worldroom, which packs such files, or export it as a single .glb."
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
        check_index(node.camera, root.cameras, "camera")
    for mesh in root.meshes:
        for primitive in mesh.primitives:
            for index in (*primitive.attributes.values(), primitive.indices):
                check_index(index, root.accessors, "accessor")
            for target in primitive.targets or ():
                check_index(max(target.values(), default=None), root.accessors, "accessor")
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
