"""A capsule that walks and jumps. The viewer uses the same figures (docs/protocol.md)."""

import math

from worldroom.worlds import space
from worldroom.worlds.physics import Physics
from worldroom.worlds.space import TICK_HZ, TICK_S, Vec3
from worldroom.worlds.walking import capsule

WALK_SPEED_MPS = 3.0
JUMP_SPEED_MPS = 5.5
GRAVITY_MPS2 = 15.0
MAX_FALL_SPEED_MPS = 50.0
ARRIVED_WITHIN_M = 0.05
_PATIENCE_TICKS = 2 * TICK_HZ
_PROGRESS_M = 0.05
_JUMP_MEMORY_TICKS = 6
"""A jump asked for just before landing happens on landing."""


class Walker:
    def __init__(self, position: Vec3, yaw: float) -> None:
        self.position = position
        """The feet."""
        self.yaw = yaw
        self.grounded = False
        self.goal: Vec3 | None = None
        """Cleared on arrival. Its height is ignored: the ground decides that."""
        self._rise_mps = 0.0
        self._jump_ticks = 0
        self._nearest_m = math.inf
        self._ticks_without_progress = 0

    @property
    def stuck(self) -> bool:
        return self.goal is not None and self._ticks_without_progress > _PATIENCE_TICKS

    def head_for(self, goal: Vec3 | None) -> None:
        self.goal = goal
        self._nearest_m = math.inf
        self._ticks_without_progress = 0

    def place(self, position: Vec3, yaw: float) -> None:
        self.position, self.yaw = position, yaw
        self.grounded, self._rise_mps = False, 0.0
        self.head_for(self.goal)

    def jump(self) -> None:
        self._jump_ticks = _JUMP_MEMORY_TICKS

    def step(self, solid: Physics) -> None:
        east, south = self._stride()
        rise = self._rise()
        if self.grounded and not (east or south or rise) and self._floor(solid) is not None:
            return
        moved, touching = capsule.slide(solid, self.position, (east, rise, south))
        x, y, z = self.position = space.add(self.position, moved)
        if rise > 0 and moved[1] < rise / 2:  # hit a ceiling
            self._rise_mps = 0.0
        floor = self._floor(solid)
        if floor is not None and floor > y:  # along a seam, Rapier's capsule can sink; rays cannot
            self.position, touching = (x, floor, z), True
        # Rapier calls any slope ground, which would let repeated jumps climb a cliff.
        self.grounded = touching and self._rise_mps <= 0 and floor is not None

    def _stride(self) -> tuple[float, float]:
        if self.goal is None:
            return 0.0, 0.0
        east, _, south = space.subtract(self.goal, self.position)
        distance = math.hypot(east, south)
        if distance <= ARRIVED_WITHIN_M:
            self.goal = None
            return 0.0, 0.0
        if distance < self._nearest_m - _PROGRESS_M:
            self._nearest_m, self._ticks_without_progress = distance, 0
        self._ticks_without_progress += 1
        self.yaw = math.atan2(-east, -south)
        share = min(1.0, WALK_SPEED_MPS * TICK_S / distance)
        return east * share, south * share

    def _rise(self) -> float:
        wants_jump = self._jump_ticks > 0
        self._jump_ticks = max(0, self._jump_ticks - 1)
        if not self.grounded:
            self._rise_mps = max(self._rise_mps - GRAVITY_MPS2 * TICK_S, -MAX_FALL_SPEED_MPS)
        elif wants_jump:
            self._rise_mps, self._jump_ticks = JUMP_SPEED_MPS, 0
        else:
            # Pressing down while grounded makes Rapier's controller stall; it snaps instead.
            self._rise_mps = 0.0
        return self._rise_mps * TICK_S

    def _floor(self, solid: Physics) -> float | None:
        """The height of level ground underfoot. On the edge of a step, that is the step below."""
        knee = space.add(self.position, (0.0, 0.3, 0.0))
        hit = solid.cast_ray(knee, (0.0, -1.0, 0.0), 0.35 + capsule.MAX_STEP_M)
        if hit is None or abs(hit[1][1]) < math.cos(capsule.MAX_SLOPE) - 0.01:
            return None
        return knee[1] - hit[0]
