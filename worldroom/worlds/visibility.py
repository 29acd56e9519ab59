"""How far a group reaches from its root, so that a large one is seen by its nearest part."""

import math

from worldroom.worlds import space
from worldroom.worlds.entities import Entities
from worldroom.worlds.groups import LiveCard
from worldroom.worlds.space import Vec3
from worldroom.worlds.substance import Substance

_LARGE_RADIUS_M = 2.0
"""A smaller card comes into view by its position alone."""


def widen_view(entities: Entities, substance: Substance, card: LiveCard, radius_m: float) -> None:
    if (root := int(entities.root[card.entity])) != card.entity:
        radius_m += _farthest_m(substance, card, entities.pose(root)[0])
    if radius_m > max(_LARGE_RADIUS_M, entities.radius[root]):
        entities.radius[root], entities.touched[root] = radius_m, True


def _farthest_m(substance: Substance, part: LiveCard, point: Vec3) -> float:
    """How far it is from a point, or will be taken by its own or its carrier's course."""
    whole = part.carrier or part
    if whole.motion != "kinematic" or whole.parent is None:
        return math.dist(substance.pose_of(part)[0], point)
    by = whole.form.motion.by if whole.form.motion else space.ORIGIN
    offset = part.frame.position if part.carrier else space.ORIGIN
    beyond_m = math.hypot(*whole.parent.frame.direct(by)) + math.hypot(*offset)
    return math.dist(whole.frame.position, point) + beyond_m
