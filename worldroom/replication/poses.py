"""The binary pose format. Little-endian; docs/protocol.md has the same layout in prose.

header, 10 bytes   u8 format, u8 warp, u32 epoch, u32 tick
record, 16 bytes   u24 entity, 3 x i24 millimetres, u32 smallest-three rotation
"""

import math
import struct
from typing import TypeAlias

import msgspec
import numpy as np
from numpy.typing import NDArray

from worldroom.replication.errors import ProtocolError
from worldroom.worlds import space
from worldroom.worlds.space import Quat, Vec3

Pose: TypeAlias = tuple[int, int, int, int]
"""Millimetres x, y and z, and a packed rotation."""

FORMAT = 1
RECORD_BYTES = 16
MAX_RECORDS = 68
"""Keeps a frame within one SCTP packet, so that losing a packet loses one frame."""
_HEADER = struct.Struct("<BBII")
_RECORD = struct.Struct("<HBHbHbHbI")
"""Its 24-bit numbers are read in two parts each."""
_BOUND_MM = int(space.BOUND_M * 1000)

# An odd number of levels makes zero exact, so an upright thing stays upright.
_HALF_RANGE = 511
_STEPS_PER_UNIT = _HALF_RANGE * math.sqrt(2)
_OTHERS = np.array([[1, 2, 3], [0, 2, 3], [0, 1, 3], [0, 1, 2]]).T.copy()


class PoseFrame(msgspec.Struct, frozen=True):
    """May be lost, repeated or late. The highest tick wins."""

    epoch: int
    tick: int
    warp: int
    records: list[tuple[int, Pose]]


def frame_bytes(records: int) -> int:
    return _HEADER.size + records * RECORD_BYTES


def quantise(positions: NDArray[np.float64], rotations: NDArray[np.float64]) -> NDArray[np.int64]:
    """One `Pose` per row. Rotations must be of unit length."""
    largest = np.abs(rotations).argmax(axis=1)
    starts = np.arange(0, rotations.size, 4)
    others = rotations.take(_OTHERS.take(largest, axis=1) + starts)
    others = others * np.copysign(_STEPS_PER_UNIT, rotations.take(starts + largest))
    a, b, c = np.floor(others + 0.5).astype(np.int64) + _HALF_RANGE
    poses = np.empty((len(positions), 4), np.int64)
    poses[:, :3] = np.floor(positions * 1000 + 0.5).clip(-_BOUND_MM, _BOUND_MM)
    poses[:, 3] = largest << 30 | a << 20 | b << 10 | c
    return poses


def to_pose(position: Vec3, rotation: Quat) -> Pose:
    return tuple(quantise(np.array([position]), np.array([rotation]))[0].tolist())


def position_of(pose: Pose) -> Vec3:
    return (pose[0] / 1000, pose[1] / 1000, pose[2] / 1000)


def rotation_of(pose: Pose) -> Quat:
    i, j, k = _smallest_three(pose[3])
    a, b, c = parts = [i / _STEPS_PER_UNIT, j / _STEPS_PER_UNIT, k / _STEPS_PER_UNIT]
    parts.insert(pose[3] >> 30, math.sqrt(max(0.0, 1 - (a * a + b * b + c * c))))
    return (parts[0], parts[1], parts[2], parts[3])


def check_pose(pose: Pose) -> None:
    x, y, z, packed = pose
    if abs(x) > _BOUND_MM or abs(y) > _BOUND_MM or abs(z) > _BOUND_MM:
        raise ProtocolError("a position is out of bounds")
    a, b, c = _smallest_three(packed)
    too_long = a * a + b * b + c * c > 2 * _HALF_RANGE**2
    if not 0 <= packed < 2**32 or _HALF_RANGE + 1 in (a, b, c) or too_long:
        raise ProtocolError("a rotation is malformed")


def _smallest_three(packed: int) -> tuple[int, int, int]:
    a, b, c = packed >> 20 & 1023, packed >> 10 & 1023, packed & 1023
    return a - _HALF_RANGE, b - _HALF_RANGE, c - _HALF_RANGE


def push_records(entities: NDArray[np.intp], poses: NDArray[np.int64]) -> NDArray[np.uint8]:
    """One row of 16 bytes per entity."""
    x, y, z = poses[:, :3].T & 0xFFFFFF
    words = np.empty((len(poses), 2), "<i8")
    words[:, 0] = entities | x << 24 | y << 48
    words[:, 1] = y >> 16 | z << 8 | poses[:, 3] << 32
    return words.view(np.uint8)


def push_header(epoch: int, tick: int, warp: int = 0) -> bytes:
    return _HEADER.pack(FORMAT, warp, epoch, tick)


def push_frame(epoch: int, tick: int, records: NDArray[np.uint8], warp: int = 0) -> bytes:
    return push_header(epoch, tick, warp) + records.tobytes()


def pull_frame(data: bytes) -> PoseFrame:
    count, spare = divmod(len(data) - _HEADER.size, RECORD_BYTES)
    if spare or not 1 <= count <= MAX_RECORDS:
        raise ProtocolError(f"a pose frame cannot be {len(data)} bytes long")
    version, warp, epoch, tick = _HEADER.unpack_from(data)
    if version != FORMAT:
        raise ProtocolError(f"pose format {version} is unknown")
    records = []
    for low, high, x0, x1, y0, y1, z0, z1, rotation in _RECORD.iter_unpack(data[_HEADER.size :]):
        pose = (x1 << 16 | x0, y1 << 16 | y0, z1 << 16 | z0, rotation)
        check_pose(pose)
        records.append((high << 16 | low, pose))
    return PoseFrame(epoch, tick, warp, records)
