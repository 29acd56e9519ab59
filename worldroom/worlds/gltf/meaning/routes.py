"""Which nodes are animated, and the routes on which that takes kinematic bodies."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from worldroom.worlds.errors import BadModel
from worldroom.worlds.gltf import limits
from worldroom.worlds.gltf.accessors import Accessors
from worldroom.worlds.gltf.meaning.fields import Malformed
from worldroom.worlds.gltf.meaning.frames import frame_of, quaternions
from worldroom.worlds.gltf.schema import Animation, Root, Sampler
from worldroom.worlds.gltf.tree import Placed, compose
from worldroom.worlds.scene import Route

MAX_KEYS_READ = 2_000_000
"""Past this, a channel is taken to move its node, and makes no route."""
STILL = 1e-4
SAMPLES_PER_S = 30
MAX_SAMPLES = 3600
"""A longer route is sampled more coarsely."""
MAX_SAMPLES_IN_ALL = 1_000_000
"""A sample counts once for the body and once for each node above it."""

_TYPES = {"translation": "VEC3", "rotation": "VEC4", "scale": "VEC3"}


@dataclass(frozen=True, slots=True, eq=False)
class _Track:
    clip: int
    sampler: Sampler
    values: NDArray[np.float32] | None
    """None if they cannot be read."""


class Animations:
    def __init__(self, root: Root, accessors: Accessors, nodes: list[Placed]) -> None:
        self._root, self._accessors = root, accessors
        self._placed = {placed.index: placed for placed in nodes}
        self._tracks: dict[int, dict[str, _Track]] = {}
        self._seconds: dict[int, float] = {}
        self._samples = keys = 0
        for clip, animation in enumerate(root.animations):
            for channel in animation.channels:
                node, path = channel.target.node, channel.target.path
                if node is None or path not in _TYPES or path in self._tracks.get(node, ()):
                    continue
                sampler = animation.samplers[channel.sampler]
                keys += root.accessors[sampler.output].count
                values = self._read(sampler.output, _TYPES[path]) if keys <= MAX_KEYS_READ else None
                if values is None or self._moves(node, path, sampler, values):
                    self._tracks.setdefault(node, {})[path] = _Track(clip, sampler, values)

    @property
    def moved(self) -> set[int]:
        """Exporters also write channels that hold a node where it is, and those do not count."""
        return set(self._tracks)

    def route(self, placed: Placed) -> Route | None:
        """Raises `Malformed`. Each property follows the first clip that moves it."""
        chain = [placed]
        while (parent := chain[-1].parent) is not None:
            chain.append(self._placed[parent])
        while chain and chain[-1].index not in self._tracks:
            chain.pop()
        clips = {t.clip for link in chain for t in self._tracks.get(link.index, {}).values()}
        seconds = max((self._length(clip) for clip in clips), default=0.0)
        if seconds <= 0:
            return None
        count = min(math.ceil(seconds * SAMPLES_PER_S) + 1, MAX_SAMPLES)
        self._samples += count * len(chain)
        if self._samples > MAX_SAMPLES_IN_ALL:
            raise Malformed(f"the scene's routes have over {MAX_SAMPLES_IN_ALL:,} samples")
        times, top = np.linspace(0, seconds, count), chain[-1].parent
        matrices = np.eye(4) if top is None else self._placed[top].matrix
        for link in reversed(chain):
            matrices = matrices @ self._local(link, times)
        if not (np.isfinite(matrices).all() and _within_reach(matrices)):
            raise Malformed("it leaves the world")
        return Route(seconds, matrices[:, :3, 3].copy(), quaternions(frame_of(matrices)))

    def _read(self, accessor: int, kind: str) -> NDArray[np.float32] | None:
        try:
            return self._accessors.vectors(accessor, kind)
        except BadModel:
            return None

    def _moves(self, node: int, path: str, sampler: Sampler, values: NDArray[np.float32]) -> bool:
        rest = np.array(getattr(self._root.nodes[node], path))
        keys = values[1::3] if sampler.interpolation == "CUBICSPLINE" else values
        gaps = np.abs(keys - rest).max(axis=1)
        if path == "rotation":
            gaps = np.minimum(gaps, np.abs(keys + rest).max(axis=1))
        return bool((gaps > STILL).any())

    def _length(self, clip: int) -> float:
        if clip not in self._seconds:
            self._seconds[clip] = self._last_time(self._root.animations[clip])
        return self._seconds[clip]

    def _last_time(self, animation: Animation) -> float:
        last = 0.0
        for index in {sampler.input for sampler in animation.samplers}:
            if count := self._root.accessors[index].count:
                last = max(last, float(self._times(index, np.array([count - 1], np.uint32))[0]))
        return last

    def _times(self, accessor: int, rows: NDArray[np.uint32] | None = None) -> NDArray[np.float64]:
        try:
            return self._accessors.vectors(accessor, "SCALAR", rows)[:, 0].astype(np.float64)
        except BadModel:
            raise Malformed("its times cannot be read") from None

    def _local(self, placed: Placed, times: NDArray[np.float64]) -> NDArray[np.float64]:
        node, tracks = placed.node, self._tracks.get(placed.index, {})
        parts = {path: getattr(node, path) for path in _TYPES}
        if node.matrix is not None:
            matrix = np.reshape(node.matrix, (4, 4), order="F")
            if not tracks:
                return matrix
            frame = frame_of(matrix)
            scale = (frame[:3, :3] * matrix[:3, :3]).sum(axis=0)
            parts = dict(
                zip(_TYPES, (frame[:3, 3], quaternions(frame[None])[0], scale), strict=True)
            )
        return compose(
            *(
                self._sample(tracks[path], times)
                if path in tracks
                else np.tile(rest, (len(times), 1))
                for path, rest in parts.items()
            )
        )

    def _sample(self, track: _Track, times: NDArray[np.float64]) -> NDArray[np.float64]:
        sampler, values, seconds = track.sampler, track.values, self._length(track.clip)
        count = self._root.accessors[sampler.input].count
        cubic = sampler.interpolation == "CUBICSPLINE"
        if values is None or len(values) != count * (3 if cubic else 1):
            raise Malformed("its keys cannot be read")
        stamps = self._times(sampler.input)
        if seconds > 0:
            # A short clip repeats within a long one. Its end belongs to the lap that it ends.
            times = times - seconds * np.maximum(np.ceil(times / seconds) - 1, 0)
        first = np.clip(np.searchsorted(stamps, times, "right") - 1, 0, count - 1)
        second = np.minimum(first + 1, count - 1)
        span = (stamps[second] - stamps[first])[:, None]
        share = np.where(span > 0, np.clip((times - stamps[first])[:, None] / span, 0, 1), 0)
        if cubic:
            sampled = _spline(values, first, second, share, span)
        else:
            share = share * (sampler.interpolation != "STEP")
            sampled = _between(values[first].astype(float), values[second].astype(float), share)
        if values.shape[1] == 4:
            sampled /= np.linalg.norm(sampled, axis=1, keepdims=True)
        return sampled


def _within_reach(matrices: NDArray[np.float64]) -> bool:
    return bool(np.abs(matrices[:, :3, 3]).max() <= limits.MAX_COORDINATE_M)


def _between(
    start: NDArray[np.float64], end: NDArray[np.float64], share: NDArray[np.float64]
) -> NDArray[np.float64]:
    """A quaternion turns evenly by the shorter way, and is left to be normalised."""
    if start.shape[1] == 3:
        return start + (end - start) * share
    cosine = (start * end).sum(axis=1, keepdims=True)
    angle = np.maximum(np.arccos(np.minimum(np.abs(cosine), 1)), 1e-6)
    turned: NDArray[np.float64] = start * np.sin((1 - share) * angle) + end * np.copysign(
        np.sin(share * angle), cosine
    )
    return turned


def _spline(
    values: NDArray[np.float32],
    first: NDArray[np.intp],
    second: NDArray[np.intp],
    t: NDArray[np.float64],
    span: NDArray[np.float64],
) -> NDArray[np.float64]:
    """Each key is three rows: the tangent in, the value, and the tangent out."""
    ease = t * t * (3 - 2 * t)
    return (
        (1 - ease) * values[3 * first + 1]
        + ease * values[3 * second + 1]
        + span * t * (1 - t) * ((1 - t) * values[3 * first + 2] - t * values[3 * second])
    )
