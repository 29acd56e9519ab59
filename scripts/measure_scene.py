"""Measures how long a host takes, and how much memory, to get a million triangles ready.

Each run is a fresh process, which goes from a downloaded file's bytes to ground to stand on.
Exits with status 1 if a median time or a peak misses the target.
"""

import json
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import DracoPy
import numpy as np

from worldroom.storage.draco_trial import try_draco
from worldroom.worlds.gltf import read_scene
from worldroom.worlds.gltf.extensions import DRACO
from worldroom.worlds.gltf.packing import pack
from worldroom.worlds.ground import prepare_ground

RUNS = 3
TARGET_S, TARGET_MB = 5.0, 1000.0
SCENES = {
    "one mesh": ((1, 1), (1000, 500), False),
    "10,000 meshes": ((100, 100), (10, 5), False),
    "one Draco mesh": ((1, 1), (1000, 500), True),
    "10,000 Draco meshes": ((100, 100), (10, 5), True),
}
"""Tiles along X and Z, squares of 1 m along each tile's sides, and whether it is compressed."""


def tile(corner: tuple[int, int], squares: tuple[int, int]) -> dict[str, np.ndarray]:
    """Hills, with the attributes that an exporter writes."""
    x, z = np.mgrid[: squares[0] + 1, : squares[1] + 1]
    y = 3 * np.sin((x + corner[0]) / 17) * np.cos((z + corner[1]) / 23)
    normals = np.stack([-np.gradient(y, axis=0), np.ones_like(y), -np.gradient(y, axis=1)], -1)
    row = squares[1] + 1
    a = (x * row + z)[:-1, :-1].ravel()
    return {
        "POSITION": np.stack([x, y, z], -1).reshape(-1, 3),
        "NORMAL": (normals / np.linalg.norm(normals, axis=-1, keepdims=True)).reshape(-1, 3),
        "TEXCOORD_0": np.stack([x, z], -1).reshape(-1, 2) / squares,
        "indices": np.c_[a, a + 1, a + row + 1, a, a + row + 1, a + row].reshape(-1, 1),
    }


class Writer:
    def __init__(self) -> None:
        self.tables: dict[str, list[object]] = {}
        self.binary = bytearray()

    def add(self, table: str, entry: object) -> int:
        self.tables.setdefault(table, []).append(entry)
        return len(self.tables[table]) - 1

    def view(self, data: bytes) -> int:
        view = {"buffer": 0, "byteOffset": len(self.binary), "byteLength": len(data)}
        self.binary += data + bytes(-len(data) % 4)
        return self.add("bufferViews", view)

    def accessor(self, values: np.ndarray, stored: bool) -> int:
        count, width = values.shape
        code, dtype, kind = (5125, "<u4", "SCALAR") if width == 1 else (5126, "<f4", f"VEC{width}")
        entry = {"componentType": code, "count": count, "type": kind}
        if stored:
            entry["bufferView"] = self.view(values.astype(dtype).tobytes())
        return self.add("accessors", entry)

    def mesh(self, arrays: dict[str, np.ndarray], draco: bool) -> int:
        accessors = {name: self.accessor(values, not draco) for name, values in arrays.items()}
        primitive: dict[str, object] = {"indices": accessors.pop("indices")}
        if draco:
            stream = DracoPy.encode(
                arrays["POSITION"],
                arrays["indices"].reshape(-1, 3),
                normals=arrays["NORMAL"],
                tex_coord=arrays["TEXCOORD_0"],
                # Blender's defaults.
                compression_level=6,
                quantization_bits=14,
                normal_quantization_bits=10,
                tex_coord_quantization_bits=12,
            )
            names = {0: "POSITION", 1: "NORMAL", 3: "TEXCOORD_0"}
            held = DracoPy.decode(stream).attributes
            ids = {names[each["attribute_type"]]: each["unique_id"] for each in held}
            primitive["extensions"] = {DRACO: {"bufferView": self.view(stream), "attributes": ids}}
        return self.add("meshes", {"primitives": [primitive | {"attributes": accessors}]})


def terrain(tiles: tuple[int, int], squares: tuple[int, int], draco: bool) -> bytes:
    writer = Writer()
    for column, row in np.ndindex(tiles):
        x, z = column * squares[0] - 500, row * squares[1] - 250
        mesh = writer.mesh(tile((x, z), squares), draco)
        writer.add("nodes", {"mesh": mesh, "translation": [x, 0, z]})
    writer.add("scenes", {"nodes": list(range(len(writer.tables["nodes"])))})
    writer.add("buffers", {"uri": "terrain.bin", "byteLength": len(writer.binary)})
    head = {"asset": {"version": "2.0"}, "extensionsUsed": [DRACO] * draco}
    return pack(json.dumps(head | writer.tables).encode(), lambda _: bytes(writer.binary))


def load(path: Path) -> None:
    data = path.read_bytes()
    start = time.perf_counter()
    try_draco(data)
    scene = read_scene(data)
    prepare_ground(scene)
    seconds = time.perf_counter() - start
    # The peaks of this process and of the Draco trial are added, though they do not coincide.
    whose = (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
    peak = sum(resource.getrusage(who).ru_maxrss for who in whose)
    megabytes = peak * (1 if sys.platform == "darwin" else 1024) / 1e6
    print(json.dumps([len(scene.triangles), seconds, megabytes]))


def again(*arguments: str) -> bytes:
    """Building has a process of its own too, since a child starts at its parent's peak."""
    return subprocess.check_output([sys.executable, __file__, *arguments])


def measure(name: str, path: Path) -> bool:
    again("build", str(path), name)
    runs = [json.loads(again("load", str(path))) for _ in range(RUNS)]
    triangles, times, peaks = zip(*runs, strict=True)
    seconds, peak = statistics.median(times), max(peaks)
    met: bool = seconds <= TARGET_S and peak <= TARGET_MB
    print(
        f"{triangles[0]:,} triangles as {name} ({path.stat().st_size / 1e6:.1f} MB): "
        f"{seconds:.1f} s, {peak:.0f} MB at the peak{'' if met else ', which misses the target'}",
        flush=True,
    )
    return met


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["build", file, name]:
            Path(file).write_bytes(terrain(*SCENES[name]))
        case ["load", file]:
            load(Path(file))
        case _:
            with tempfile.TemporaryDirectory() as folder:
                results = [measure(name, Path(folder, "scene.glb")) for name in SCENES]
            sys.exit(not all(results))
