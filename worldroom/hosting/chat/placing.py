"""How large a posted model is made, and where it is put."""

import hashlib
import math
from dataclasses import dataclass

from worldroom.client.visit import Visit
from worldroom.replication import poses
from worldroom.replication.messages import Ray
from worldroom.worlds import space
from worldroom.worlds.cards import Spec
from worldroom.worlds.errors import BadModel
from worldroom.worlds.gltf.inspection import inspect_model
from worldroom.worlds.gltf.weights import check_card_weight
from worldroom.worlds.space import Vec3

TRUE_SIZES_M = (0.1, 12.0)
"""A model whose longest side is within these is taken to be in metres, as in the editor."""
MODEL_M = 2.0
_GAP_M = 1.5
_WAIST_M = 1.0
_TURNS = (0.0, 0.7, -0.7, 1.4, -1.4, math.pi)
"""From straight ahead, in radians."""
_RINGS = 3


@dataclass(frozen=True, slots=True)
class Fitted:
    keys: Spec
    radius_m: float


def fit(data: bytes) -> Fitted:
    """Blocks. Its origin comes to lie under its middle."""
    check_card_weight(data)
    if (bounds := inspect_model(data).bounds) is None:
        raise BadModel("it has no triangles, so nobody would see it. Export it with its meshes.")
    low, high = bounds
    size = space.subtract(high, low)
    is_true = max(size) == 0 or TRUE_SIZES_M[0] <= max(size) <= TRUE_SIZES_M[1]
    scale = 1.0 if is_true else float(f"{MODEL_M / max(size):.4g}")
    foot = (low[0] + size[0] / 2, low[1], low[2] + size[2] / 2)
    keys = {
        "type": "3d",
        "body": "static",
        "dataSha256": hashlib.sha256(data).hexdigest(),
        "dataScale": scale,
        "dataTranslation": [round(float(-scale * metres), 4) for metres in foot],
    }
    return Fitted(keys, float(scale * math.hypot(size[0], size[2]) / 2))


async def place(visit: Visit, user_id: str, radius_m: float) -> Spec:
    """On free floor before that person if they are in view, or else before the spawn point."""
    follower = visit.peer.follower
    replica = follower.replica
    seen = (each.pose for key, each in replica.people.items() if replica.roster.get(key) == user_id)
    pose = next(seen, follower.placed or (0, 0, 0, 0))
    feet, yaw = poses.position_of(pose), space.yaw_of(poses.rotation_of(pose))
    taken = [poses.position_of(each.pose) for each in replica.people.values()]
    taken += [poses.position_of(each.pose) for each in replica.cards.values()]
    reach_m = radius_m + _GAP_M
    for ring in range(_RINGS):
        for turn in _TURNS:
            way = _ahead(yaw + turn)
            distance_m = reach_m + ring * (radius_m + reach_m)
            spot = space.add(feet, space.scaled(way, distance_m))
            is_free = all(math.dist(spot, each) > radius_m + _GAP_M / 3 for each in taken)
            if is_free and (floor := await _floor_at(visit, feet, way, distance_m, radius_m)):
                return _standing(floor, yaw + turn)
    return _standing(space.add(feet, space.scaled(_ahead(yaw), reach_m)), yaw)


async def _floor_at(
    visit: Visit, feet: Vec3, way: Vec3, distance_m: float, radius_m: float
) -> Vec3 | None:
    waist = space.add(feet, (0.0, _WAIST_M, 0.0))
    above = space.add(waist, space.scaled(way, distance_m))
    if not space.in_bounds(above):
        return None
    if (await visit.command(Ray(0, waist, way, distance_m + radius_m))).hit:
        return None
    floor = (await visit.command(Ray(0, above, (0.0, -1.0, 0.0), 3 * _WAIST_M))).hit
    return space.add(above, (0.0, -floor.distance, 0.0)) if floor and not floor.card else None


def _ahead(yaw: float) -> Vec3:
    return (-math.sin(yaw), 0.0, -math.cos(yaw))


def _standing(point: Vec3, yaw: float) -> Spec:
    """A glTF model's front is +Z, which so faces back the way that it was sent."""
    return {
        "translation": [round(metres, 3) for metres in point],
        "rotation": [round(part, 5) for part in space.from_yaw(yaw)],
    }
