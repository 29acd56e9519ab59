"""All that `worldroom inspect` says of a file."""

from dataclasses import dataclass, replace

import numpy as np

from worldroom.worlds.errors import BadModel
from worldroom.worlds.gltf import limits
from worldroom.worlds.gltf.accessors import Accessors
from worldroom.worlds.gltf.avatars import overweight
from worldroom.worlds.gltf.document import Document, expanded, image_bytes, open_compressed
from worldroom.worlds.gltf.extensions import SUPPORTED
from worldroom.worlds.gltf.humanoid import Humanoid, find_humanoid
from worldroom.worlds.gltf.meaning.fields import hubs_components
from worldroom.worlds.gltf.meaning.places import find_spawns
from worldroom.worlds.gltf.meaning.scenes import MODEL_REACH_M, Interpreter, Meaning
from worldroom.worlds.gltf.media import image_size, media_type
from worldroom.worlds.gltf.meshes import Bounds, count_drawn, drawn_bounds
from worldroom.worlds.gltf.refusals import quoted
from worldroom.worlds.gltf.schema import Root
from worldroom.worlds.gltf.tree import Placed, place_nodes
from worldroom.worlds.ground import prepare_ground, sort_markers
from worldroom.worlds.physics import Physics
from worldroom.worlds.scene import Scene
from worldroom.worlds.space import Vec3

USUAL_UPLOAD_BYTES = 50 * limits.MIB
"""Synapse's default."""
HEAVY_TRIANGLES = 1_000_000
HEAVY_PARTS = 2000
HEAVY_PIXELS = 256 * limits.MIB
HEAVY_IMAGE_SIDE = 8192

_MAX_NAMED = 8
_IGNORED_COMPONENTS = {
    *("audio-target", "image", "media-frame", "model", "pdf", "text", "video"),
    *("mirror", "particle-emitter", "simple-water", "spawner", "water"),
}


@dataclass(frozen=True, slots=True, eq=False)
class Inspection:
    size: int
    triangles: int
    """As drawn: a mesh counts once for each node and instance that uses it."""
    parts: int
    """Each is a draw call."""
    bounds: Bounds | None
    images: int
    animations: int
    meaning: Meaning
    starts: tuple[Vec3, ...]
    """Where people's feet are put, which is on a floor."""
    marked: bool
    """Whether those are at the file's own spawn points."""
    humanoid: Humanoid | None
    skinned: bool
    warnings: tuple[str, ...]
    """Sentences, each safe to print on one line."""


def inspect_model(data: bytes) -> Inspection:
    """Takes a self-contained file. Raises `BadModel` if it can be used as nothing at all."""
    stored = open_compressed(data)
    # Overflow is not worth a warning: its results are checked for and refused.
    with np.errstate(all="ignore"):
        nodes = place_nodes(stored.root)
        plain = expanded(stored)
        root, accessors = plain.root, Accessors(plain)
        accessors.check_bounds()
        bounds = drawn_bounds(root, accessors, nodes)
        meaning = _meaning(root, accessors, nodes, bounds)
        humanoid = find_humanoid(root, nodes)
    triangles, parts = count_drawn(root, nodes)
    warnings = [*meaning.notes, *_unsupported(root, nodes), *_image_warnings(stored)]
    warnings += _too_heavy(len(data), triangles, parts)
    if humanoid and (excess := overweight(stored, len(data))):
        warnings.append(f"It is too heavy to wear: {excess}.")
    starts, marked, stranded = _starts(meaning.scene) if meaning.scene else ((), False, [])
    return Inspection(
        size=len(data),
        triangles=triangles,
        parts=parts,
        bounds=bounds,
        images=len(root.images),
        animations=len(root.animations),
        meaning=meaning,
        starts=starts,
        marked=marked,
        humanoid=humanoid,
        skinned=bool(root.skins),
        warnings=(*warnings, *stranded),
    )


def _meaning(
    root: Root, accessors: Accessors, nodes: list[Placed], bounds: Bounds | None
) -> Meaning:
    try:
        meaning = Interpreter(root, accessors, nodes).as_scene("")
    except BadModel as error:
        # A model in millimetres is too large for a scene, but a card can scale it down.
        if not (bounds and limits.MAX_COORDINATE_M < np.abs(bounds).max() <= MODEL_REACH_M):
            raise
        return Meaning(None, find_spawns(nodes), 0, "nothing", (f"It cannot be a scene: {error}",))
    if meaning.scene:
        return meaning
    return replace(meaning, notes=(*meaning.notes, "It cannot be a scene: it has no floor."))


def _starts(scene: Scene) -> tuple[tuple[Vec3, ...], bool, list[str]]:
    """Where people start, whether the file marks that, and any warning."""
    ground = prepare_ground(scene)
    usable, stranded = sort_markers(scene, Physics(ground.mesh))
    warnings = []
    if stranded:
        place = "({:g}, {:g}, {:g})".format(*(round(n, 2) + 0.0 for n in stranded[0].position))
        more = f" and {len(stranded) - 1:,} more" * (len(stranded) > 1)
        warnings.append(
            f"Nothing solid is under the spawn point at {place}{more}, so nobody starts there. "
            "In a scene with colliders, the floor needs one too."
        )
    return tuple(spawn.position for spawn in ground.spawns), bool(usable), warnings


def _unsupported(root: Root, nodes: list[Placed]) -> list[str]:
    components = {name for placed in nodes for name in hubs_components(placed)}
    warnings = []
    for kind, names in (
        ("extensions", sorted(set(root.extensions_used) - SUPPORTED)),
        ("Hubs components", sorted(components & _IGNORED_COMPONENTS)),
    ):
        if names:
            more = f" and {len(names) - _MAX_NAMED:,} more" * (len(names) > _MAX_NAMED)
            listed = ", ".join(map(quoted, names[:_MAX_NAMED]))
            warnings.append(f"These {kind} are ignored: {listed}{more}.")
    return warnings


def _image_warnings(document: Document) -> list[str]:
    images = image_bytes(document)
    sizes = list(filter(None, map(image_size, images)))
    warnings = []
    if unknown := [index for index, data in enumerate(images) if not media_type(data)]:
        warnings.append(
            f"Browsers cannot show {len(unknown):,} of its images, such as image {unknown[0]}. "
            "Use PNG, JPEG, WebP, AVIF or KTX2."
        )
    if (side := max(map(max, sizes), default=0)) > HEAVY_IMAGE_SIDE:
        warnings.append(
            f"An image is {side:,} pixels across, and many devices take {HEAVY_IMAGE_SIDE:,}."
        )
    if (pixels := sum(width * height for width, height in sizes)) > limits.MAX_SCENE_PIXELS:
        warnings.append(f"It cannot be a scene: its images have {pixels:,} pixels.")
    elif pixels > HEAVY_PIXELS:
        warnings.append(f"Its images have {pixels:,} pixels, which may not fit a graphics card.")
    return warnings


def _too_heavy(size: int, triangles: int, parts: int) -> list[str]:
    warnings = []
    if size > USUAL_UPLOAD_BYTES:
        warnings.append(f"Many homeservers take no file over {USUAL_UPLOAD_BYTES // 2**20} MiB.")
    if triangles > HEAVY_TRIANGLES:
        warnings.append(f"Over {HEAVY_TRIANGLES:,} triangles draw slowly on many devices.")
    if parts > HEAVY_PARTS:
        warnings.append(f"Over {HEAVY_PARTS:,} mesh parts draw slowly. Join or instance meshes.")
    return warnings
