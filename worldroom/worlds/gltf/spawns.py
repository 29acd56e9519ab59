"""Finds the nodes that mark where people start."""

import math
from typing import Any

from worldroom.worlds.gltf.solids import check_reach
from worldroom.worlds.gltf.tree import Placed
from worldroom.worlds.scene import Spawn

HUBS_EXTENSIONS = ("MOZ_hubs_components", "HUBS_components")


def find_spawns(nodes: list[Placed]) -> tuple[Spawn, ...]:
    spawns = []
    for placed in nodes:
        sign = _facing(placed.node.extensions or {})
        if sign is None:
            continue
        position = placed.matrix[:3, 3]
        check_reach(position, "a spawn point")
        x, y, z = position.tolist()
        ahead_x, ahead_y, ahead_z = (sign * placed.matrix[:3, 2]).tolist()
        has_heading = math.hypot(ahead_x, ahead_z) > 1e-6 * abs(ahead_y)
        # Subtracting from 0.0 avoids -0.0, which would turn a yaw of pi into -pi.
        yaw = math.atan2(0.0 - ahead_x, -ahead_z) if has_heading else 0.0
        spawns.append(Spawn((x, y, z), yaw))
    return tuple(spawns)


def _facing(extensions: dict[str, Any]) -> int | None:
    """Whether people face along the node's +Z (1) or -Z (-1); None if it is no spawn point.

    Markers are usually empty objects, so it is the key that counts.
    """
    # Third Room and Hubs both turn the player half a circle from the marker. They come first
    # because a file that carries two markers was laid out in the program that defines a facing.
    if "MX_spawn_point" in extensions:
        return 1
    if any(_is_hubs_spawn(extensions.get(name)) for name in HUBS_EXTENSIONS):
        return 1
    # OMI's specification names no axis. We take that of glTF's cameras.
    return -1 if "OMI_spawn_point" in extensions else None


def _is_hubs_spawn(components: object) -> bool:
    if not isinstance(components, dict):
        return False
    waypoint = components.get("waypoint")
    return "spawn-point" in components or (
        isinstance(waypoint, dict) and bool(waypoint.get("canBeSpawnPoint"))
    )
