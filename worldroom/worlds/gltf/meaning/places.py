"""Finds where people start, sit and follow links, and whether they may fly."""

import math
from collections.abc import Callable
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from worldroom.worlds.gltf import limits
from worldroom.worlds.gltf.meaning.fields import (
    Malformed,
    Notes,
    extensions_of,
    hubs_components,
    name_of,
    table,
    vector,
)
from worldroom.worlds.gltf.meaning.frames import as_vec3
from worldroom.worlds.gltf.meaning.solids import check_reach
from worldroom.worlds.gltf.schema import Root
from worldroom.worlds.gltf.tree import Placed
from worldroom.worlds.scene import Link, Seat, Spawn
from worldroom.worlds.space import Vec3

MAX_PLACES = 1000
"""Of spawn points, of seats and of links."""
MAX_URI_CHARS = 2000
HIPS_FROM_BACK_M = 0.15
SEAT_ABOVE_WAYPOINT_M = 0.85
"""Hubs puts the eyes 1.6 m above a waypoint, and a sitter's are 0.75 m above the seat."""

T = TypeVar("T")


def find_spawns(nodes: list[Placed]) -> tuple[Spawn, ...]:
    spawns = []
    for placed in nodes:
        if sign := _facing(placed):
            position = placed.matrix[:3, 3]
            check_reach(position, "a spawn point")
            spawns.append(Spawn(as_vec3(position), _yaw(sign * placed.matrix[:3, 2])))
    return tuple(spawns)


def find_seats(nodes: list[Placed], notes: Notes) -> tuple[Seat, ...]:
    return _find(_seat, "seat", nodes, notes)


def find_links(nodes: list[Placed], notes: Notes) -> tuple[Link, ...]:
    return _find(_link, "link", nodes, notes)


def lets_people_fly(root: Root) -> bool:
    extensions = root.scenes[root.scene].extensions if root.scenes else None
    return table(table(extensions).get("MX_character_controller")).get("type") == "fly"


def _find(
    read: Callable[[Placed], T | None], kind: str, nodes: list[Placed], notes: Notes
) -> tuple[T, ...]:
    found: list[T] = []
    for placed in (placed for placed in nodes if placed.node.extensions):
        with notes.forgiving(f"A {kind}", placed):
            if place := read(placed):
                if len(found) == MAX_PLACES:
                    raise Malformed(f"the scene has over {MAX_PLACES:,}")
                found.append(place)
    return tuple(found)


def _facing(placed: Placed) -> int | None:
    """Whether people face along the node's +Z (1) or -Z (-1); None if it is no spawn point.

    Markers are usually empty objects, so it is the key that counts.
    """
    extensions, components = extensions_of(placed), hubs_components(placed)
    # Third Room and Hubs both turn the player half a circle from the marker. They come first
    # because a file that carries two markers was laid out in the program that defines a facing.
    if "MX_spawn_point" in extensions or "spawn-point" in components:
        return 1
    if table(components.get("waypoint")).get("canBeSpawnPoint"):
        return 1
    # OMI's specification names no axis. We take that of glTF's cameras.
    return -1 if "OMI_spawn_point" in extensions else None


def _seat(placed: Placed) -> Seat | None:
    linear, origin = placed.matrix[:3, :3], placed.matrix[:3, 3]
    if "OMI_seat" in extensions_of(placed):
        fields = table(extensions_of(placed)["OMI_seat"])
        back, knee = (linear @ vector(fields, key) + origin for key in ("back", "knee"))
        thigh = knee - back
        share = HIPS_FROM_BACK_M / max(float(np.linalg.norm(thigh)), 2 * HIPS_FROM_BACK_M)
        return Seat(name_of(placed), _in_world(back + thigh * share), _yaw(thigh))
    waypoint = table(hubs_components(placed).get("waypoint"))
    if waypoint.get("willDisableMotion") is True or (
        waypoint.get("canBeOccupied") is True and waypoint.get("canBeSpawnPoint") is not True
    ):
        position = origin + np.array((0, SEAT_ABOVE_WAYPOINT_M, 0))
        return Seat(name_of(placed), _in_world(position), _yaw(linear[:, 2]))
    return None


def _link(placed: Placed) -> Link | None:
    extensions = extensions_of(placed)
    for holder, name, key in (
        (extensions, "OMI_link", "uri"),
        (extensions, "MX_portal", "uri"),
        (hubs_components(placed), "link", "href"),
    ):
        if name in holder:
            uri = table(holder[name]).get(key)
            if not (isinstance(uri, str) and 0 < len(uri) <= MAX_URI_CHARS):
                raise Malformed(f"its {key} is not text of 1 to {MAX_URI_CHARS:,} characters")
            text = uri.encode(errors="replace").decode()
            return Link(name_of(placed), text, _in_world(placed.matrix[:3, 3]))
    return None


def _in_world(point: NDArray[np.float64]) -> Vec3:
    if not np.abs(point).max() <= limits.MAX_COORDINATE_M:
        raise Malformed("it is outside the world")
    return as_vec3(point)


def _yaw(ahead: NDArray[np.float64]) -> float:
    x, y, z = ahead.tolist()
    # Subtracting from 0.0 avoids -0.0, which would turn a yaw of pi into -pi.
    return math.atan2(0.0 - x, -z) if math.hypot(x, z) > 1e-6 * abs(y) else 0.0
