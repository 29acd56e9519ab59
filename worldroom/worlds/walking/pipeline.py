"""The steps that make one tick of movement, in their order. Users add their own."""

import copy
import inspect
import math
from collections.abc import Callable, Mapping
from typing import TypeAlias

from worldroom.worlds import space
from worldroom.worlds.errors import Refused
from worldroom.worlds.space import Stance, Vec3

BUILT_IN = ("wait", "sit", "ride", "fly", "steer", "jump", "fall", "collide")
MAX_OWN_STEPS = 32


class Move:
    """One tick of your movement, as the steps so far propose it.

    A step may change `position` and `yaw`, and call `end()`. The rest is for reading.
    """

    __slots__ = ("ended", "grounded", "position", "seconds", "stance", "start", "yaw")

    def __init__(self, start: Vec3, yaw: float, grounded: bool, stance: Stance) -> None:
        self.position = start
        """Where the feet are to go."""
        self.yaw = yaw
        """Radians about +Y. 0 faces -Z."""
        self.start = start
        """Where the feet were."""
        self.grounded = grounded
        self.stance = stance
        self.seconds = space.TICK_S
        self.ended = False

    def end(self) -> None:
        """Makes this the tick's pose: no later step runs."""
        self.ended = True


Step: TypeAlias = Callable[[Move], object]
Report: TypeAlias = Callable[[str, Exception], None]
"""Told of a step that failed, and so was removed."""


class Pipeline:
    def __init__(self) -> None:
        self.names: tuple[str, ...] = BUILT_IN
        self._own: dict[str, tuple[Step, Report]] = {}

    def add(self, name: str, step: Step, before: str | None, report: Report) -> None:
        if not isinstance(name, str) or not name:
            raise Refused('A step needs a name, as in add_step("wind", blow).')
        if name in self.names:
            raise Refused(f"There is already a step {name!r}. Choose another name.")
        if not callable(step) or inspect.iscoroutinefunction(step):
            raise Refused("A step must be a plain function of one Move, and not async.")
        if before is not None and before not in self.names:
            raise Refused(f"There is no step {before!r:.100}. There are: {', '.join(self.names)}.")
        if len(self._own) >= MAX_OWN_STEPS:
            raise Refused(f"You have added {MAX_OWN_STEPS} steps, the most. Remove one first.")
        index = len(self.names) if before is None else self.names.index(before)
        self.names = (*self.names[:index], name, *self.names[index:])
        self._own[name] = (step, report)

    def remove(self, name: str) -> None:
        if name not in self.names or name in BUILT_IN:
            own = ", ".join(self._own) or "none"
            raise Refused(f"{name!r:.100} is not a step that you added. Yours are: {own}.")
        del self._own[name]
        self.names = tuple(each for each in self.names if each != name)

    def run(self, move: Move, built_in: Mapping[str, Step]) -> None:
        for name in self.names:
            if step := built_in.get(name):
                step(move)
            elif name in self._own:  # unless an earlier step has just removed it
                self._run_own(name, move)
            if move.ended:
                return

    def _run_own(self, name: str, move: Move) -> None:
        (step, report), draft = self._own[name], copy.copy(move)
        try:
            step(draft)
            move.position, move.yaw, move.ended = *_checked(draft), bool(draft.ended)
        except Exception as error:
            if name in self._own:
                self.remove(name)
            report(name, error)


def _checked(move: Move) -> tuple[Vec3, float]:
    try:
        x, y, z, yaw = map(float, (*move.position, move.yaw))
        if space.in_bounds((x, y, z)) and math.isfinite(yaw) and not isinstance(move.position, str):
            return (x, y, z), yaw
    except (TypeError, ValueError, OverflowError):
        pass
    raise Refused(
        f"It proposed the position {move.position!r:.100} and the yaw {move.yaw!r:.100}. "
        f"A position must be three numbers within ±{space.BOUND_M:.0f}, and a yaw a finite number."
    )
