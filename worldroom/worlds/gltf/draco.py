"""KHR_draco_mesh_compression: turns each compressed primitive into an ordinary one.

stream       "DRACO"  major:u8  minor:u8  geometry:u8  method:u8  flags:u16  [metadata]  counts ...
metadata     attributes:varint  (id:varint  block)...  block
block        entries:varint  (name  size:varint  bytes)...  children:varint  (name  block)...
counts       faces  points                               if the method is sequential
             traversal:u8  [new:varint]  points  faces   if it is edgebreaker; `new` before 2.2
"""

from collections.abc import Iterator, Sequence
from typing import Any

import DracoPy
import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from worldroom.worlds.errors import BadModel
from worldroom.worlds.gltf import limits
from worldroom.worlds.gltf.extensions import DRACO
from worldroom.worlds.gltf.refusals import check_index, damaged, quoted, too_many
from worldroom.worlds.gltf.schema import (
    DTYPES,
    TRIANGLES,
    Accessor,
    BufferView,
    Draco,
    Primitive,
    Root,
    typed,
)

_MESH, _SEQUENTIAL, _HAS_METADATA = 1, 0, 0x8000
_MAX_HEADER_BYTES = 2**16


def measure_streams(root: Root, views: Sequence[memoryview]) -> dict[int, int]:
    """The triangles in each buffer view that holds a Draco mesh. Holds the limits, decoding none.

    The streams' own counts are used, as viewers use them: those of accessors often differ.
    """
    faces: dict[int, int] = {}
    points = 0
    for extension in _extensions(root):
        if (view := extension.buffer_view) not in faces:
            check_index(view, views, "buffer view")
            faces[view], count = _Header(views[view], view).counts()
            points += count
    if faces and DRACO not in root.extensions_used:
        raise damaged(f"it uses Draco, but does not list {DRACO} in extensionsUsed")
    if (total := sum(faces.values())) > limits.MAX_TRIANGLES:
        raise too_many("triangles in Draco meshes", total, limits.MAX_TRIANGLES)
    if points > limits.MAX_VERTICES:
        raise too_many("vertices in Draco meshes", points, limits.MAX_VERTICES)
    return faces


def expand_draco(root: Root, views: Sequence[memoryview]) -> tuple[Root, list[memoryview]]:
    """Gives each primitive new accessors for its positions and indices. No other is kept."""
    if not measure_streams(root, views):
        return root, list(views)
    plain = _Expansion(root, views)
    meshes = tuple(
        replace(mesh, primitives=tuple(map(plain.primitive, mesh.primitives)))
        for mesh in root.meshes
    )
    tables = {"accessors": tuple(plain.accessors), "buffer_views": tuple(plain.buffer_views)}
    return replace(root, meshes=meshes, **tables), plain.views


def corrupt(view: int) -> BadModel:
    return damaged(f"the Draco mesh in buffer view {view} cannot be decoded")


def _extension(primitive: Primitive) -> Draco | None:
    found = (primitive.extensions or {}).get(DRACO)
    return None if found is None or primitive.mode < TRIANGLES else typed(found, Draco)


def _extensions(root: Root) -> Iterator[Draco]:
    return filter(None, (_extension(part) for mesh in root.meshes for part in mesh.primitives))


class _Expansion:
    def __init__(self, root: Root, views: Sequence[memoryview]) -> None:
        self.accessors = list(root.accessors)
        self.buffer_views = list(root.buffer_views)
        self.views = list(views)
        self._decoded: dict[int, tuple[int, int | None, set[int]]] = {}

    def primitive(self, primitive: Primitive) -> Primitive:
        extension = _extension(primitive)
        if extension is None:
            return primitive
        view = extension.buffer_view
        if view not in self._decoded:
            self._decoded[view] = self._decode(primitive, extension)
        indices, position, held = self._decoded[view]
        for name, number in extension.attributes.items():
            if number not in held:
                raise damaged(f"the Draco mesh in buffer view {view} has no {quoted(name)}")
        attributes = primitive.attributes | ({} if position is None else {"POSITION": position})
        return replace(primitive, attributes=attributes, indices=indices, mode=TRIANGLES)

    def _decode(self, primitive: Primitive, extension: Draco) -> tuple[int, int | None, set[int]]:
        """The new accessors of its indices and positions, and the IDs of all its attributes."""
        try:
            mesh = DracoPy.decode(bytes(self.views[extension.buffer_view]))
            corners = np.asarray(mesh.faces, "<u4").reshape(-1)
            held = {each["unique_id"]: each["data"] for each in mesh.attributes}
        except Exception:  # DracoPy passes on whatever C++ or numpy raised
            raise corrupt(extension.buffer_view) from None
        indices = self._add(corners, Accessor(5125, len(corners), "SCALAR"))
        points = held.get(extension.attributes.get("POSITION"))
        if points is None or "POSITION" not in primitive.attributes:
            return indices, None, {key for key, data in held.items() if data is not None}
        if np.shape(points)[1:] != (3,):
            raise corrupt(extension.buffer_view)
        declared = self.accessors[primitive.attributes["POSITION"]]
        with np.errstate(all="ignore"):
            points = np.ascontiguousarray(points, DTYPES[declared.component_type])
        kind = Accessor(declared.component_type, len(points), "VEC3", None, 0, declared.normalized)
        return indices, self._add(points, kind), set(held)

    def _add(self, values: NDArray[Any], accessor: Accessor) -> int:
        self.views.append(values.reshape(-1).view(np.uint8).data)
        self.buffer_views.append(BufferView(0, values.nbytes))
        self.accessors.append(replace(accessor, buffer_view=len(self.views) - 1))
        return len(self.accessors) - 1


class _Header:
    def __init__(self, stream: memoryview, view: int) -> None:
        self._stream = stream[:_MAX_HEADER_BYTES]
        self._view = view
        self._at = 0

    def counts(self) -> tuple[int, int]:
        """Faces and points."""
        magic, (major, minor, geometry, method) = self._take(5), self._take(4)
        if bytes(magic) != b"DRACO" or major != 2 or geometry != _MESH:
            raise corrupt(self._view)
        if self._fixed(2) & _HAS_METADATA:
            for _ in range(self._varint()):
                self._varint()
                self._skip_block()
            self._skip_block()
        if method == _SEQUENTIAL:
            if minor < 2:
                return self._fixed(4), self._fixed(4)
            return self._varint(), self._varint()
        self._take(1)
        if minor < 2:
            self._varint()
        points = self._varint()
        return self._varint(), points

    def _skip_block(self) -> None:
        pending = 0
        while True:
            for _ in range(self._varint()):
                self._take(self._fixed(1))
                self._take(self._varint())
            pending += self._varint()
            if not pending:
                return
            pending -= 1
            self._take(self._fixed(1))

    def _varint(self) -> int:
        value = 0
        for shift in range(0, 35, 7):
            byte = self._fixed(1)
            value |= (byte & 0x7F) << shift
            if byte < 0x80:
                return value
        raise corrupt(self._view)

    def _fixed(self, size: int) -> int:
        return int.from_bytes(self._take(size), "little")

    def _take(self, size: int) -> memoryview:
        self._at += size
        if self._at > len(self._stream):
            raise corrupt(self._view)
        return self._stream[self._at - size : self._at]
