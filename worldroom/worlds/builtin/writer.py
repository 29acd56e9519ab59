"""Writes canvases out as a GLB file."""

from typing import Any

import numpy as np
import pygltflib as gltf
from numpy.typing import NDArray

from worldroom.worlds.builtin.canvas import Batch, Canvas

COMPONENT_TYPES = {"int8": 5120, "uint8": 5121, "uint16": 5123, "uint32": 5125, "float32": 5126}


def material(name: str, roughness: float, grey: float = 1.0, unlit: bool = False) -> Any:
    """A material that takes its colour from the vertices, times `grey`."""
    surface = gltf.PbrMetallicRoughness(
        baseColorFactor=[grey, grey, grey, 1.0], metallicFactor=0.0, roughnessFactor=roughness
    )
    extensions: dict[str, Any] = {"KHR_materials_unlit": {}} if unlit else {}
    return gltf.Material(name=name, pbrMetallicRoughness=surface, extensions=extensions)


class GlbWriter:
    def __init__(self, materials: list[Any], extensions: dict[str, Any] | None = None) -> None:
        self._file = gltf.GLTF2(
            asset=gltf.Asset(generator="worldroom"),
            materials=materials,
            extensions=extensions or {},
        )
        self._binary = bytearray()

    def node(self, name: str, canvas: Canvas | None = None, **fields: Any) -> int:
        """Adds a node and returns its index. `fields` are glTF's own, such as `translation`."""
        if canvas is not None:
            primitives = [self._primitive(batch) for batch in canvas.batches()]
            fields["mesh"] = len(self._file.meshes)
            self._file.meshes.append(gltf.Mesh(primitives=primitives))
        self._file.nodes.append(gltf.Node(name=name, **fields))
        return len(self._file.nodes) - 1

    def finish(self, roots: list[int]) -> bytes:
        file = self._file
        file.scene = 0
        file.scenes = [gltf.Scene(nodes=roots)]
        owners = [file, *file.nodes, *file.materials]
        used = {name for owner in owners for name in owner.extensions}
        file.extensionsRequired = ["KHR_mesh_quantization"]
        file.extensionsUsed = sorted(used.union(file.extensionsRequired))
        file.buffers = [gltf.Buffer(byteLength=len(self._binary))]
        file.set_binary_blob(bytes(self._binary))
        return b"".join(file.save_to_bytes())

    def _primitive(self, batch: Batch) -> Any:
        low, high = batch.positions.min(axis=0).tolist(), batch.positions.max(axis=0).tolist()
        attributes = gltf.Attributes(
            POSITION=self._accessor(batch.positions, "VEC3", min=low, max=high),
            NORMAL=self._accessor(batch.normals, "VEC3", normalized=True),
            COLOR_0=self._accessor(batch.colours, "VEC4", normalized=True),
        )
        indices = batch.indices.astype(np.uint16 if len(batch.positions) < 0xFFFF else np.uint32)
        return gltf.Primitive(
            attributes=attributes,
            indices=self._accessor(indices, "SCALAR"),
            material=[entry.name for entry in self._file.materials].index(batch.material),
        )

    def _accessor(self, values: NDArray[Any], kind: str, **fields: Any) -> int:
        data = values.astype(values.dtype.newbyteorder("<")).tobytes()
        view = gltf.BufferView(buffer=0, byteOffset=len(self._binary), byteLength=len(data))
        if kind == "SCALAR":
            view.target = gltf.ELEMENT_ARRAY_BUFFER
        else:
            view.target, view.byteStride = gltf.ARRAY_BUFFER, len(data) // len(values)
        self._file.bufferViews.append(view)
        self._binary += data + bytes(-len(data) % 4)
        self._file.accessors.append(
            gltf.Accessor(
                bufferView=len(self._file.bufferViews) - 1,
                componentType=COMPONENT_TYPES[values.dtype.name],
                count=len(values),
                type=kind,
                **fields,
            )
        )
        return len(self._file.accessors) - 1
