"""Tries a file's Draco meshes in a child process, before this one decodes them.

Counts deep inside a stream cannot be checked beforehand: one wrong byte there keeps the decoder
busy for many seconds and takes hundreds of megabytes. A child can be stopped, and may crash.
"""

import os
import subprocess
import sys
from pathlib import Path

from worldroom.worlds.errors import WorldroomError
from worldroom.worlds.gltf.document import open_compressed
from worldroom.worlds.gltf.draco import corrupt, measure_streams
from worldroom.worlds.gltf.extensions import DRACO

# Each is several times what a sound mesh takes, normals, skin and texture coordinates included.
_BASE_CPU_S, _CPU_S_PER_STREAM, _CPU_S_PER_TRIANGLE, _CPU_S_PER_BYTE = 1, 1e-3, 1e-5, 5e-7
_BASE_BYTES, _BYTES_PER_TRIANGLE, _BYTES_PER_BYTE = 2**30, 600, 20
_WALL_S_PER_CPU_S = 30
"""Where the system cannot limit processor time, only this stops the child."""


def try_draco(data: bytes) -> None:
    """Raises `BadModel` if decoding would fail or run away. Blocks, so keep it off the loop."""
    # JSON can also spell the name with escapes.
    if DRACO.encode() not in data and b"\\u00" not in data:
        return
    document = open_compressed(data)
    faces = measure_streams(document.root, document.views)
    if not faces:
        return
    streams = [document.views[view] for view in faces]
    size, triangles = sum(map(len, streams)), sum(faces.values())
    cpu_s = _BASE_CPU_S + _CPU_S_PER_STREAM * len(streams)
    cpu_s += _CPU_S_PER_TRIANGLE * triangles + _CPU_S_PER_BYTE * size
    memory = _BASE_BYTES + _BYTES_PER_TRIANGLE * triangles + _BYTES_PER_BYTE * size
    progress = _run_child(streams, cpu_s, memory)
    if not progress:
        raise WorldroomError("The Draco decoder did not start. Check that DracoPy is installed.")
    if len(progress) <= len(streams):
        raise corrupt(list(faces)[len(progress) - 1])


def _run_child(streams: list[memoryview], cpu_s: float, memory: int) -> bytes:
    script = Path(__file__).with_name("draco_child.py")
    try:
        return subprocess.run(
            [sys.executable, "-P", str(script), str(cpu_s), str(memory)],
            input=b"".join(len(stream).to_bytes(4, "little") + stream for stream in streams),
            capture_output=True,
            timeout=cpu_s * _WALL_S_PER_CPU_S,
            # Each thread of numpy's would reserve memory that counts towards the limit.
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
            check=False,
        ).stdout
    except subprocess.TimeoutExpired as error:
        return error.stdout or b""
    except OSError:
        return b""
