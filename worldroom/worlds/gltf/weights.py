"""What a file will cost a viewer, from what it declares and with nothing decoded."""

import math
from typing import Any

from worldroom.worlds.errors import BadModel
from worldroom.worlds.gltf.accessors import WIDTHS
from worldroom.worlds.gltf.document import Document, image_bytes, open_compressed
from worldroom.worlds.gltf.limits import MIB
from worldroom.worlds.gltf.media import image_size
from worldroom.worlds.gltf.meshes import instance_attributes
from worldroom.worlds.gltf.refusals import check_index
from worldroom.worlds.gltf.schema import TRIANGLES, Primitive, Root

CARD_LIMITS = {
    "bytes": 64 * MIB,
    "triangles": 1_000_000,
    "parts": 20_000,
    "nodes": 50_000,
    "meshes": 2000,
    "memory": 512,
}
"""As in the viewer, which neither draws nor collides with a model past them."""
_BYTES_PER_PIXEL, _BYTES_PER_NUMBER = 5.4, 8
_MEASURES = {
    "parts": "mesh parts",
    "nodes": "bones and other nodes",
    "pixels": "pixels of texture",
    "numbers": "numbers in its meshes",
    "meshes": "different mesh parts",
    "memory": "MiB of meshes and textures once decoded",
}


def check_card_weight(data: bytes) -> None:
    """Raises `BadModel` if a viewer would not show this file as a card."""
    if found := excess(open_compressed(data), len(data), CARD_LIMITS, "a card's model"):
        raise BadModel(f"{found}. Simplify it, or use it as the scene.")


def excess(document: Document, size: int, limits: dict[str, int], kind: str) -> str | None:
    """The first limit that it is past, as a clause. Takes Draco meshes still encoded."""
    weight = {"bytes": size} | _weigh(document)
    memory = _BYTES_PER_PIXEL * weight["pixels"] + _BYTES_PER_NUMBER * weight["numbers"]
    weight["memory"] = math.ceil(memory / MIB)
    for measure, most in limits.items():
        if weight[measure] > most:
            what = _MEASURES.get(measure, measure)
            return f"it has {weight[measure]:,} {what}, and {kind} may have {most:,}"
    return None


def _weigh(document: Document) -> dict[str, int]:
    root = document.root
    sizes = [sum(_triangles(root, part) for part in mesh.primitives) for mesh in root.meshes]
    used = {skin.inverse_bind_matrices for skin in root.skins}
    triangles = parts = 0
    drawn = {node.mesh for node in root.nodes}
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
        "meshes": sum(len(root.meshes[mesh].primitives) for mesh in drawn if mesh is not None),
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
