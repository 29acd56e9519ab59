"""The scene's bodies and triggers, each made of pieces."""

import numpy as np
from numpy.typing import NDArray

from worldroom.worlds import space
from worldroom.worlds.gltf.meaning.colliders import Colliders, Motion
from worldroom.worlds.gltf.meaning.fields import Notes, name_of, number, vector
from worldroom.worlds.gltf.meaning.frames import as_vec3, frame_of, pose_of
from worldroom.worlds.gltf.meaning.routes import Animations
from worldroom.worlds.gltf.meaning.shapes import Box, OfMesh, Part
from worldroom.worlds.gltf.meaning.solids import Solids, check_reach
from worldroom.worlds.gltf.tree import Placed
from worldroom.worlds.scene import Piece, Primitive, SceneBody, Trigger
from worldroom.worlds.space import ORIGIN

MAX_BODIES = 2000
MAX_TRIGGERS = 1000
MAX_PIECES = 10_000
"""Of all bodies, and again of all triggers."""
MAX_SPEED = 100.0
"""Metres or radians a second."""
MASS_KG = (0.001, 1e6)
_MAX_STRETCH = 1e-3


def read_bodies(
    motions: list[Motion], solids: Solids, animations: Animations, notes: Notes
) -> tuple[list[SceneBody], list[Part]]:
    """The bodies, and the colliders of those past the limits, which stay where they are."""
    bodies: list[SceneBody] = []
    fixed: list[Part] = []
    count = 0
    for motion in motions:
        if motion.parts and (len(bodies) == MAX_BODIES or count + len(motion.parts) > MAX_PIECES):
            notes.add(
                f"Bodies past the first {MAX_BODIES:,}, or past {MAX_PIECES:,} colliders, "
                "are fixed in place",
                motion.placed,
            )
            fixed += motion.parts
            continue
        count += len(motion.parts)
        frame = frame_of(motion.placed.matrix)
        check_reach(frame[:3, 3], "a body")
        if pieces := pieces_of(motion.parts, solids, frame):
            bodies.append(_body(motion, frame, pieces, animations, notes))
        else:
            notes.add("A body with no collider does not move", motion.placed)
    return bodies, fixed


def read_triggers(
    colliders: Colliders, nodes: list[Placed], solids: Solids, notes: Notes
) -> tuple[Trigger, ...]:
    triggers: list[Trigger] = []
    count = 0
    for placed in nodes:
        if parts := colliders.triggers.get(placed.index):
            count += len(parts)
            if len(triggers) == MAX_TRIGGERS or count > MAX_PIECES:
                notes.add(
                    f"Triggers past the first {MAX_TRIGGERS:,}, or past {MAX_PIECES:,} shapes, "
                    "are ignored",
                    placed,
                )
            elif pieces := pieces_of(parts, solids, np.eye(4)):
                triggers.append(Trigger(placed.index, name_of(placed), pieces))
    return tuple(triggers)


def pieces_of(parts: list[Part], solids: Solids, frame: NDArray[np.float64]) -> tuple[Piece, ...]:
    soups = ((part, solids.triangles([part], frame)) for part in parts)
    return tuple(Piece(*soup, primitive_of(part, frame)) for part, soup in soups if len(soup[1]))


def primitive_of(part: Part, frame: NDArray[np.float64]) -> Primitive | None:
    """None if it is a mesh, or sheared, flattened, tapered or stretched out of round."""
    shape = part.shape
    if isinstance(shape, OfMesh):
        return None
    matrix = np.linalg.inv(frame) @ part.matrices[0]
    own = frame_of(matrix)
    scale = np.linalg.norm(matrix[:3, :3], axis=0)
    if not np.abs(np.abs(own[:3, :3].T @ matrix[:3, :3]) / scale - np.eye(3)).max() < _MAX_STRETCH:
        return None
    if isinstance(shape, Box):
        return Primitive("box", as_vec3(scale / 2), *pose_of(own))
    radius, half = shape.top_radius, shape.length / 2
    even = scale[::2] if shape.kind == "cylinder" else scale
    if radius != shape.bottom_radius or np.ptp(even) > _MAX_STRETCH * even.max():
        return None
    if shape.kind == "cylinder":
        halves = (radius * scale[0], half * scale[1], radius * scale[0])
        return Primitive("cylinder", as_vec3(np.array(halves)), *pose_of(own)) if half else None
    halves = as_vec3(np.array((radius, half + radius, radius)) * scale[0])
    return Primitive("capsule" if half else "sphere", halves, *pose_of(own))


def _body(
    motion: Motion,
    frame: NDArray[np.float64],
    pieces: tuple[Piece, ...],
    animations: Animations,
    notes: Notes,
) -> SceneBody:
    placed, fields = motion.placed, motion.fields
    mass_kg, velocity, spin, route = None, ORIGIN, ORIGIN, None
    with notes.forgiving("The animation of a body", placed):
        route = animations.route(placed)
    # The specification puts animation before simulation.
    kind = "kinematic" if route else motion.kind
    if kind == "dynamic":
        with notes.forgiving("The mass of a body", placed):
            mass_kg = min(max(number(fields, "mass", 1.0) or 1.0, MASS_KG[0]), MASS_KG[1])
    with notes.forgiving("The velocity of a body", placed):
        if kind == "dynamic":
            velocity = space.capped(vector(fields, "linearVelocity", ORIGIN), MAX_SPEED)
        elif route is None:
            spin = space.capped(vector(fields, "angularVelocity", ORIGIN), MAX_SPEED)
    name, (position, rotation) = name_of(placed), pose_of(frame)
    return SceneBody(
        placed.index, name, kind, position, rotation, pieces, mass_kg, velocity, spin, route
    )
