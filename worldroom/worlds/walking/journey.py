"""Getting somewhere: a walk that plans its way and plans again when stopped, or a flight."""

import math

from worldroom.worlds import space
from worldroom.worlds.scene import Seat
from worldroom.worlds.space import ORIGIN, TICK_HZ, Vec3
from worldroom.worlds.walking.capsule import REACH_M, STRIDE_M, Capsule
from worldroom.worlds.walking.routes import plan
from worldroom.worlds.walking.search import Leg, NoWay
from worldroom.worlds.walking.strolls import SNAG_M, Task

WORK_PER_TICK = 1200
"""Queries that a search may make in one tick: about 3 ms."""
MAX_PLANS = 20
_MAX_PLANS_FROM_ONE_PLACE = 4
_DRIFT_M = 0.15
"""How far from its end a leg's last stride may leave one, as a platform or a step pushes."""
_PATIENCE_TICKS = TICK_HZ // 2
_PROGRESS_M = 0.02


class Journey:
    def __init__(self) -> None:
        self.over = False
        self.problem: str | None = None
        self.start_over()

    def end(self, problem: str | None) -> None:
        if not self.over:
            self.over, self.problem = True, problem

    def start_over(self) -> None:
        self._forget_progress()

    def _forget_progress(self) -> None:
        self._nearest_m, self._ticks_without_progress = math.inf, 0
        self._closing = False

    def _is_stuck(self, left_m: float) -> bool:
        """Call once a tick."""
        if left_m < self._nearest_m - _PROGRESS_M:
            self._nearest_m, self._ticks_without_progress = left_m, 0
        self._ticks_without_progress += 1
        return self._ticks_without_progress > _PATIENCE_TICKS


class Flight(Journey):
    """In a straight line, sliding along what it meets."""

    def __init__(self, goal: Vec3) -> None:
        super().__init__()
        self._goal = goal

    def stride(self, feet: Vec3, length_m: float) -> Vec3:
        left = space.subtract(self._goal, feet)
        left_m = math.hypot(*left)
        if left_m <= (_DRIFT_M if self._closing else 1e-3):
            self.end(None)
        elif self._is_stuck(left_m):  # a goal a little inside the floor or a wall is reached
            blocked = "Something is in the way of a straight flight. Fly round it in stages."
            self.end(None if left_m < 0.5 else blocked)
        self._closing = left_m <= length_m
        return ORIGIN if self.over else space.capped(left, length_m)


class Walk(Journey):
    def __init__(self, goal: Vec3 | Seat, sprint: bool) -> None:
        super().__init__()
        self.seat = goal if isinstance(goal, Seat) else None
        self.sprint = sprint
        self.arrived = False
        """A walk to a seat is not over until the walker has sat down."""
        self._goal = goal
        self._planned_from: list[Vec3] = []
        self._snags: list[Vec3] = []

    def start_over(self) -> None:
        self._forget_progress()
        self._planning: Task[list[Leg]] | None = None
        self._legs: list[Leg] = []
        """The next one is last."""

    def stride(self, capsule: Capsule, feet: Vec3, grounded: bool, length_m: float) -> Vec3:
        """This tick's level move. The walker stands still while the way is being found."""
        if not self._legs and grounded:
            try:
                self._plan(capsule, feet)
            except NoWay as error:
                self.end(str(error))
        while self._legs:
            (x, y, z), drops = self._legs[-1]
            left = (x - feet[0], 0.0, z - feet[2])
            left_m = math.hypot(*left)
            if left_m > (_DRIFT_M if self._closing else 1e-3):
                if self._ticks_without_progress % 8 == 7:
                    length_m = STRIDE_M  # as the way was tried: a shorter one can catch
                offset, self._closing = space.capped(left, length_m), left_m <= length_m
                ahead = space.add(feet, offset)
                at_edge = grounded and not drops and capsule.ground(*ahead, REACH_M) is None
                if not at_edge and not self._is_stuck(left_m):
                    return offset
                # The first time, it is most likely something new, which the next search will see.
                if self._plans_from(feet):
                    self._snags.append(space.add(feet, space.scaled(left, SNAG_M / left_m)))
                self.start_over()
            elif not grounded:
                break
            elif abs(y - feet[1]) > 2 * REACH_M:  # on another storey
                self.start_over()
            else:
                self._finish_leg()
        return ORIGIN

    def _finish_leg(self) -> None:
        self._legs.pop()
        self._forget_progress()
        self.arrived = not self._legs
        if self.arrived and self.seat is None:
            self.end(None)

    def _plans_from(self, feet: Vec3) -> int:
        return sum(math.dist(feet, place) < 0.5 for place in self._planned_from)

    def _plan(self, capsule: Capsule, feet: Vec3) -> None:
        if self._planning is None:
            from_here = self._plans_from(feet)
            if from_here >= _MAX_PLANS_FROM_ONE_PLACE or len(self._planned_from) >= MAX_PLANS:
                raise NoWay("Something keeps getting in the way. Try again, or go elsewhere.")
            self._planned_from.append(feet)
            capsule.snags = self._snags
            self._planning = plan(capsule, feet, self._goal)
        enough = capsule.work + WORK_PER_TICK
        try:
            while capsule.work < enough:
                next(self._planning)
        except StopIteration as done:
            self._planning, self._legs = None, done.value[::-1]
