"""The rigid part of a transform: where it is and how it is turned, without scale or mirror."""

import numpy as np
from numpy.typing import NDArray

from worldroom.worlds.space import Quat, Vec3


def frame_of(matrices: NDArray[np.float64]) -> NDArray[np.float64]:
    """Of one 4 by 4 matrix, or of many. As in three.js, a mirror is taken to be along X."""
    x, y = matrices[..., :3, 0], matrices[..., :3, 1]
    x = _unit(x) * np.where(np.linalg.det(matrices[..., :3, :3]) < 0, -1, 1)[..., None]
    y = _unit(y - x * (x * y).sum(axis=-1, keepdims=True))
    turn = np.stack((x, y, np.cross(x, y)), axis=-1)
    frames = matrices.copy()
    # What is squashed flat has no rotation of its own.
    usable = np.abs(np.linalg.det(np.nan_to_num(turn)) - 1) < 1e-6
    frames[..., :3, :3] = np.where(usable[..., None, None], turn, np.eye(3))
    return frames


def quaternions(frames: NDArray[np.float64]) -> NDArray[np.float64]:
    """Shape (n, 4), from n results of `frame_of`."""
    (xx, xy, xz), (yx, yy, yz), (zx, zy, zz) = frames[:, :3, :3].transpose(1, 2, 0)
    # Each row is a multiple of the quaternion, and the longest is the most exact.
    rows = np.array(
        [
            (1 + xx - yy - zz, xy + yx, xz + zx, zy - yz),
            (xy + yx, 1 - xx + yy - zz, yz + zy, xz - zx),
            (xz + zx, yz + zy, 1 - xx - yy + zz, yx - xy),
            (zy - yz, xz - zx, yx - xy, 1 + xx + yy + zz),
        ]
    ).transpose(2, 0, 1)
    return _unit(rows[np.arange(len(rows)), np.linalg.norm(rows, axis=2).argmax(axis=1)])


def pose_of(frame: NDArray[np.float64]) -> tuple[Vec3, Quat]:
    x, y, z, w = quaternions(frame[None])[0].tolist()
    return as_vec3(frame[:3, 3]), (x, y, z, w)


def as_vec3(values: NDArray[np.float64]) -> Vec3:
    x, y, z = values.tolist()
    return (x, y, z)


def _unit(vectors: NDArray[np.float64]) -> NDArray[np.float64]:
    lengths: NDArray[np.float64] = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return vectors / lengths
