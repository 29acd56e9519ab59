"""Whether viewers will wear a file. viewer/src/drawing/avatar/weight.ts weighs it alike."""

from typing import Any

import numpy as np

from worldroom.worlds.errors import BadModel
from worldroom.worlds.gltf.accessors import WIDTHS, Accessors
from worldroom.worlds.gltf.document import Document, expanded, image_bytes, open_compressed
from worldroom.worlds.gltf.limits import MIB
from worldroom.worlds.gltf.media import image_size
from worldroom.worlds.gltf.meshes import drawn_bounds, instance_attributes
from worldroom.worlds.gltf.refusals import check_index
from worldroom.worlds.gltf.schema import TRIANGLES, Primitive, Root
from worldroom.worlds.gltf.tree import place_nodes

AVATAR_LIMITS = {
    "bytes": 64 * MIB,
    "triangles": 500_000,
    "parts": 512,
    "nodes": 4096,
    "pixels": 128 * MIB,
    "numbers": 64 * MIB,
}
_MEASURES = {
    "parts": "mesh parts",
    "nodes": "bones and other nodes",
    "pixels": "pixels of texture",
    "numbers": "numbers in its meshes",
}


def check_avatar(data: bytes) -> None:
    """Raises `BadModel` unless this self-contained file is sound, visible and light enough."""
    document = open_compressed(data)
    with np.errstate(all="ignore"):
        nodes = place_nodes(document.root)
        plain = expanded(document)
        accessors = Accessors(plain)
        accessors.check_bounds()
        if drawn_bounds(plain.root, accessors, nodes) is None:
            raise BadModel(
                "the avatar has no triangles, so nobody would see it. "
                "Export it again with its meshes."
            )
    if excess := overweight(document, len(data)):
        raise BadModel(
            f"{excess}, so others would see the default avatar. Simplify it and export it again."
        )


def overweight(document: Document, size: int) -> str | None:
    """The first limit that it is past, as a clause. Takes Draco meshes still encoded."""
    for measure, count in ({"bytes": size} | _weigh(document)).items():
        if count > (most := AVATAR_LIMITS[measure]):
            what = _MEASURES.get(measure, measure)
            return f"it has {count:,} {what}, and an avatar may have {most:,}"
    return None


def _weigh(document: Document) -> dict[str, int]:
    root = document.root
    sizes = [sum(_triangles(root, part) for part in mesh.primitives) for mesh in root.meshes]
    used = {skin.inverse_bind_matrices for skin in root.skins}
    triangles = parts = 0
    for node in root.nodes:
        instances = list(instance_attributes(node).values())
        check_index(max(instances, default=None), root.accessors, "accessor")
        used.update(instances)
        if node.mesh is not None:
            copies = root.accessors[instances[0]].count if instances else 1
            triangles += sizes[node.mesh] * max(copies, 1)
            parts += len(root.meshes[node.mesh].primitives)
    for mesh in root.meshes:
        for part in mesh.primitives:
            used.update((part.indices, *part.attributes.values()))
    kept = [root.accessors[index] for index in used if index is not None]
    images = filter(None, map(image_size, image_bytes(document)))
    return {
        "triangles": triangles,
        "parts": parts,
        "nodes": len(root.nodes),
        "pixels": sum(width * height for width, height in images),
        "numbers": sum(each.count * WIDTHS[each.type] for each in kept) + _morph_numbers(root),
    }


def _triangles(root: Root, part: Primitive) -> int:
    """A point or a line costs about as much as one."""
    corners = part.attributes.get("POSITION") if part.indices is None else part.indices
    count = 0 if corners is None else root.accessors[corners].count
    return count // 3 if part.mode == TRIANGLES else count


def _morph_numbers(root: Root) -> int:
    """Viewers drop the morph targets of a mesh whose weights are all 0."""
    shaped = {node.mesh for node in root.nodes if _any_set(node.weights)}
    return sum(
        4 * root.accessors[accessor].count
        for index, mesh in enumerate(root.meshes)
        if index in shaped or _any_set(mesh.weights)
        for part in mesh.primitives
        for target in part.targets or ()
        for accessor in target.values()
    )


def _any_set(weights: Any) -> bool:
    return isinstance(weights, list) and any(weights)
