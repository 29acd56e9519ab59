"""What a scene means to the rules: what is solid, what moves, and where people start."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from worldroom.worlds.acoustics import VoiceZone
from worldroom.worlds.sounds import Emitter
from worldroom.worlds.space import ORIGIN, Quat, Vec3


@dataclass(frozen=True, slots=True)
class Spawn:
    position: tuple[float, float, float]
    yaw: float
    """Radians about +Y. At 0 an avatar faces -Z."""


@dataclass(frozen=True, slots=True)
class Seat:
    name: str
    position: Vec3
    """The point of its surface under the hips."""
    yaw: float
    """The way that a sitter faces, in radians about +Y. 0 is -Z."""


@dataclass(frozen=True, slots=True)
class Link:
    name: str
    uri: str
    """As the file has it, so a stranger's text."""
    position: Vec3


@dataclass(frozen=True, slots=True)
class Primitive:
    shape: Literal["box", "sphere", "cylinder", "capsule"]
    halves: Vec3
    """Of its bounding box, a capsule's caps included. A round one is not stretched, and its axis
    is Y."""
    position: Vec3
    rotation: Quat


@dataclass(frozen=True, slots=True, eq=False)
class Piece:
    """One collider, in the frame of whatever has it. It has at least one triangle."""

    vertices: NDArray[np.float32]
    triangles: NDArray[np.uint32]
    primitive: Primitive | None = None
    """Set if the triangles only approximate this, which rolls better and costs less."""


@dataclass(frozen=True, slots=True, eq=False)
class Route:
    """World poses at evenly spaced times from 0 to `seconds` inclusive, repeated for ever."""

    seconds: float
    positions: NDArray[np.float64]
    """Shape (n, 3), with n at least 2."""
    rotations: NDArray[np.float64]
    """Shape (n, 4), of unit length."""


@dataclass(frozen=True, slots=True, eq=False)
class SceneBody:
    """A part of the scene that moves. Its frame is its node's, without the scale."""

    node: int
    name: str
    kind: Literal["dynamic", "kinematic"]
    position: Vec3
    rotation: Quat
    pieces: tuple[Piece, ...]
    """At least one."""
    mass_kg: float | None = None
    velocity: Vec3 = ORIGIN
    """With which a dynamic body starts, in world space."""
    spin: Vec3 = ORIGIN
    """Radians a second about the world's axes, for a kinematic body with no route."""
    route: Route | None = None
    """A kinematic body's animation."""


@dataclass(frozen=True, slots=True, eq=False)
class Trigger:
    node: int
    name: str
    pieces: tuple[Piece, ...]
    """In world space. Each counts as its convex hull."""


@dataclass(frozen=True, slots=True, eq=False)
class Scene:
    """The triangles are those that never move, in world space: finite, in range, with an area."""

    vertices: NDArray[np.float32]
    """Shape (n, 3), metres."""
    triangles: NDArray[np.uint32]
    """Shape (m, 3), with m at least 1."""
    spawns: tuple[Spawn, ...]
    """As the file marks them, so possibly none."""
    bodies: tuple[SceneBody, ...] = ()
    triggers: tuple[Trigger, ...] = ()
    seats: tuple[Seat, ...] = ()
    links: tuple[Link, ...] = ()
    flying: bool = False
    """It lets everyone fly."""
    sha256: str = ""
    """Of the file. The IDs of its bodies come from this, so they outlast a change of URL."""
    voice_zones: tuple[VoiceZone, ...] = ()
    sounds: tuple[Emitter, ...] = ()


def floor_scene(size_m: float) -> Scene:
    """A level square about the origin."""
    corners = np.array([(-1, 0, -1), (-1, 0, 1), (1, 0, 1), (1, 0, -1)]) * size_m / 2
    return Scene(corners.astype(np.float32), np.array([(0, 1, 2), (0, 2, 3)], np.uint32), ())
