"""Writes canvases out as a GLB file."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pygltflib as gltf
from numpy.typing import NDArray

from worldroom.worlds.builtin.canvas import Batch, Canvas, joined
from worldroom.worlds.builtin.shapes import Floats

AUDIO = "KHR_audio_emitter"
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

    def skinned(self, name: str, parts: Mapping[int, tuple[Canvas, Floats]]) -> int:
        """Adds one mesh whose parts each move with a joint, and returns its node.

        `parts` gives, for each joint's node, what is drawn around it and where it is at rest.
        """
        pieces: dict[str, list[tuple[int, Batch]]] = {}
        for joint, (canvas, place) in enumerate(parts.values()):
            for batch in canvas.batches():
                moved = replace(batch, positions=(batch.positions + place).astype(np.float32))
                pieces.setdefault(batch.material, []).append((joint, moved))
        inverses = np.tile(np.eye(4, dtype=np.float32), (len(parts), 1, 1))
        inverses[:, 3, :3] = [-place for _, place in parts.values()]
        file = self._file
        matrices = self._accessor(inverses, "MAT4")
        file.skins.append(gltf.Skin(joints=list(parts), inverseBindMatrices=matrices))
        file.meshes.append(gltf.Mesh(primitives=[self._bound(same) for same in pieces.values()]))
        return self.node(name, mesh=len(file.meshes) - 1, skin=len(file.skins) - 1)

    def sound(self, name: str, mp3: bytes, emitter: dict[str, Any], **fields: Any) -> int:
        """Adds a node that plays the file for ever, and returns its index."""
        tables = self._file.extensions.setdefault(
            AUDIO, {"audio": [], "sources": [], "emitters": []}
        )
        index = len(tables["audio"])
        self._view(mp3)
        tables["audio"].append(
            {"bufferView": len(self._file.bufferViews) - 1, "mimeType": "audio/mpeg"}
        )
        tables["sources"].append({"audio": index, "loop": True, "autoPlay": True})
        tables["emitters"].append({"type": "positional", "sources": [index]} | emitter)
        return self.node(name, extensions={AUDIO: {"emitter": index}}, **fields)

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

    def _bound(self, pieces: list[tuple[int, Batch]]) -> Any:
        joints, batches = zip(*pieces, strict=True)
        counts = [len(batch.positions) for batch in batches]
        indices, weights = np.zeros((2, sum(counts), 4), np.uint8)
        indices[:, 0], weights[:, 0] = np.repeat(joints, counts), 255
        primitive = self._primitive(joined(batches))
        primitive.attributes.JOINTS_0 = self._accessor(indices, "VEC4")
        primitive.attributes.WEIGHTS_0 = self._accessor(weights, "VEC4", normalized=True)
        return primitive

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

    def _view(self, data: bytes) -> Any:
        view = gltf.BufferView(buffer=0, byteOffset=len(self._binary), byteLength=len(data))
        self._file.bufferViews.append(view)
        self._binary += data + bytes(-len(data) % 4)
        return view

    def _accessor(self, values: NDArray[Any], kind: str, **fields: Any) -> int:
        data = values.astype(values.dtype.newbyteorder("<")).tobytes()
        view = self._view(data)
        if kind == "SCALAR":
            view.target = gltf.ELEMENT_ARRAY_BUFFER
        elif kind != "MAT4":
            view.target, view.byteStride = gltf.ARRAY_BUFFER, len(data) // len(values)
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
