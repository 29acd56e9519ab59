"""Sound that is not voice: what plays, and how loud it is at a place. See docs/sound.md."""

import math
from dataclasses import dataclass

from worldroom.worlds import space
from worldroom.worlds.space import Vec3

DISTANCE_MODELS = ("inverse", "linear", "exponential")


@dataclass(frozen=True, slots=True)
class Playback:
    file: str | bytes
    """An mxc:// URL, or the file itself."""
    gain: float
    loop: bool
    start: float | None = None
    """By the world's clock. With None, a loop has always run, and a one-shot plays on arrival."""


@dataclass(frozen=True, slots=True)
class Spread:
    """Where a sound is, and Web Audio's model of how it falls off."""

    position: Vec3
    ahead: Vec3
    """The axis of its cone, of unit length."""
    model: str
    reference_m: float
    rolloff: float
    max_m: float
    """Only for the linear model, and then beyond `reference_m`."""
    inner: float
    outer: float
    """The cones' angles from side to side, in radians."""
    outer_gain: float

    def gain(self, ears: Vec3) -> float:
        offset = space.subtract(ears, self.position)
        distance = math.hypot(*offset)
        along = sum(a * b for a, b in zip(offset, self.ahead, strict=True))
        cosine = min(max(along / distance, -1), 1) if distance else 1
        return self._by_distance(distance) * self._by_angle(2 * math.acos(cosine))

    def _by_distance(self, distance: float) -> float:
        reference = self.reference_m
        beyond = max(distance - reference, 0)
        if self.model == "linear":
            return 1 - min(self.rolloff, 1) * min(beyond / (self.max_m - reference), 1)
        if self.model == "exponential":
            return math.pow(1 + beyond / reference, -self.rolloff)
        return reference / (reference + self.rolloff * beyond)

    def _by_angle(self, angle: float) -> float:
        if angle <= self.inner:
            return 1.0
        if angle >= self.outer:
            return self.outer_gain
        return 1 - (1 - self.outer_gain) * (angle - self.inner) / (self.outer - self.inner)


@dataclass(frozen=True, slots=True, eq=False)
class Emitter:
    """One sound of a scene."""

    playback: Playback
    spread: Spread | None
    """None if it is the same everywhere."""
