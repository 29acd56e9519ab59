"""The parts of glTF's JSON that we read, with their types. All other keys are ignored."""

import contextlib
from typing import Annotated, Any, Literal, TypeVar

import msgspec
import numpy as np

from worldroom.worlds.gltf.refusals import damaged

T = TypeVar("T")

Natural = Annotated[int, msgspec.Meta(ge=0, lt=2**32)]
ComponentType = Literal[5120, 5121, 5122, 5123, 5125, 5126]
DTYPES: dict[int, np.dtype[Any]] = {
    5120: np.dtype("i1"),
    5121: np.dtype("u1"),
    5122: np.dtype("<i2"),
    5123: np.dtype("<u2"),
    5125: np.dtype("<u4"),
    5126: np.dtype("<f4"),
}

TRIANGLES, TRIANGLE_STRIP, TRIANGLE_FAN = 4, 5, 6


class Entry(msgspec.Struct, frozen=True, rename="camel"):
    pass


class Buffer(Entry, frozen=True):
    uri: str | None = None
    extensions: dict[str, Any] | None = None


class BufferView(Entry, frozen=True):
    buffer: Natural
    byte_length: Natural
    byte_offset: Natural = 0
    byte_stride: Natural = 0
    extensions: dict[str, Any] | None = None


class Meshopt(Entry, frozen=True):
    """EXT_meshopt_compression or KHR_meshopt_compression, on a buffer view."""

    buffer: Natural
    byte_length: Natural
    byte_stride: Annotated[int, msgspec.Meta(ge=1, le=256)]
    count: Natural
    mode: Literal["ATTRIBUTES", "TRIANGLES", "INDICES"]
    byte_offset: Natural = 0
    filter: Literal["NONE", "OCTAHEDRAL", "QUATERNION", "EXPONENTIAL", "COLOR"] = "NONE"


class Image(Entry, frozen=True):
    uri: str | None = None
    buffer_view: Natural | None = None


class Texture(Entry, frozen=True):
    source: Natural | None = None
    extensions: dict[str, Any] | None = None


class SparseIndices(Entry, frozen=True):
    buffer_view: Natural
    component_type: Literal[5121, 5123, 5125]
    byte_offset: Natural = 0


class SparseValues(Entry, frozen=True):
    buffer_view: Natural
    byte_offset: Natural = 0


class Sparse(Entry, frozen=True):
    count: Natural
    indices: SparseIndices
    values: SparseValues


class Accessor(Entry, frozen=True):
    component_type: ComponentType
    count: Natural
    type: Literal["SCALAR", "VEC2", "VEC3", "VEC4", "MAT2", "MAT3", "MAT4"]
    buffer_view: Natural | None = None
    byte_offset: Natural = 0
    normalized: bool = False
    sparse: Sparse | None = None


class Primitive(Entry, frozen=True):
    attributes: dict[str, Natural]
    indices: Natural | None = None
    material: Natural | None = None
    mode: Literal[0, 1, 2, 3, 4, 5, 6] = 4
    targets: tuple[dict[str, Natural], ...] | None = None
    extensions: dict[str, Any] | None = None


class Draco(Entry, frozen=True):
    """KHR_draco_mesh_compression, on a primitive."""

    buffer_view: Natural
    attributes: dict[str, Natural]


class Mesh(Entry, frozen=True):
    primitives: tuple[Primitive, ...]
    weights: Any = None


class Instancing(Entry, frozen=True):
    """EXT_mesh_gpu_instancing."""

    attributes: dict[str, Natural] = {}


class Node(Entry, frozen=True):
    name: str = ""
    """A stranger's text, of any length."""
    children: tuple[Natural, ...] = ()
    mesh: Natural | None = None
    skin: Natural | None = None
    camera: Natural | None = None
    weights: Any = None
    matrix: Annotated[tuple[float, ...], msgspec.Meta(min_length=16, max_length=16)] | None = None
    translation: tuple[float, float, float] = (0.0, 0.0, 0.0)
    rotation: tuple[float, float, float, float] = (0.0, 0.0, 0.0, 1.0)
    scale: tuple[float, float, float] = (1.0, 1.0, 1.0)
    extensions: dict[str, Any] | None = None
    extras: Any = None


class SceneRoots(Entry, frozen=True):
    nodes: tuple[Natural, ...] = ()
    extensions: dict[str, Any] | None = None
    extras: Any = None


class Skin(Entry, frozen=True):
    joints: tuple[Natural, ...] = ()
    inverse_bind_matrices: Natural | None = None


class Target(Entry, frozen=True):
    path: str
    """translation, rotation, scale, weights, or an extension's own."""
    node: Natural | None = None


class Channel(Entry, frozen=True):
    sampler: Natural
    target: Target


class Sampler(Entry, frozen=True):
    input: Natural
    output: Natural
    interpolation: str = "LINEAR"
    """Or STEP or CUBICSPLINE. Viewers take any other as LINEAR."""


class Animation(Entry, frozen=True):
    name: str = ""
    channels: tuple[Channel, ...] = ()
    samplers: tuple[Sampler, ...] = ()


class Root(Entry, frozen=True):
    scene: Natural = 0
    scenes: tuple[SceneRoots, ...] = ()
    nodes: tuple[Node, ...] = ()
    meshes: tuple[Mesh, ...] = ()
    materials: tuple[dict[str, Any], ...] = ()
    textures: tuple[Texture, ...] = ()
    cameras: tuple[Entry, ...] = ()
    skins: tuple[Skin, ...] = ()
    animations: tuple[Animation, ...] = ()
    accessors: tuple[Accessor, ...] = ()
    buffer_views: tuple[BufferView, ...] = ()
    buffers: tuple[Buffer, ...] = ()
    images: tuple[Image, ...] = ()
    extensions_used: tuple[str, ...] = ()
    extensions_required: tuple[str, ...] = ()
    extensions: dict[str, Any] | None = None


def tidied(parsed: dict[str, Any]) -> dict[str, Any]:
    """A copy without the oddities that viewers forgive."""
    tables = {
        key: [tidy(entry) for entry in table]
        for key, tidy in (("nodes", _tidy_name), ("animations", _tidy_name), ("meshes", _tidy_mesh))
        if isinstance(table := parsed.get(key), list)
    }
    return parsed | tables


def _tidy_mesh(mesh: object) -> object:
    if not (isinstance(mesh, dict) and isinstance(parts := mesh.get("primitives"), list)):
        return mesh
    return mesh | {"primitives": [_tidy_targets(part) for part in parts]}


def _tidy_targets(part: object) -> object:
    """Older UniVRM writes a morph target's name into it, and -1 for an attribute that it lacks."""
    if not (isinstance(part, dict) and isinstance(targets := part.get("targets"), list)):
        return part
    kept = [
        {key: value for key, value in target.items() if value != -1 and not key.startswith("ext")}
        if isinstance(target, dict)
        else target
        for target in targets
    ]
    return part | {"targets": kept}


def _tidy_name(entry: object) -> object:
    """It may be null, a number or half of a surrogate pair."""
    if not isinstance(entry, dict) or "name" not in entry:
        return entry
    name = entry["name"]
    return entry | {"name": name.encode(errors="replace").decode() if isinstance(name, str) else ""}


def typed(value: object, kind: type[T]) -> T:
    """Checks parsed JSON against one of the types above."""
    try:
        # Not strict, because some exporters write an index as 3.0.
        with contextlib.suppress(msgspec.ValidationError):
            return msgspec.convert(value, kind, strict=False)
        return msgspec.convert(_whole(value), kind, strict=False)
    except msgspec.ValidationError as error:
        # msgspec's account of the value may quote any amount of the file; its path never does.
        _, found, path = str(error).rpartition(" - at `$.")
        place = path.rstrip("`") if found else kind.__name__.lower()
        raise damaged(f"{place} has a missing or invalid value") from None
    except (OverflowError, UnicodeError):
        raise damaged("its JSON holds a number or a name that cannot be read") from None


def _whole(value: object) -> object:
    """With 5126 for 5126.0, which msgspec takes as an index, but not as one of a few codes."""
    if isinstance(value, dict):
        return {key: _whole(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_whole(each) for each in value]
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**32:
        return int(value)
    return value
