"""How far voices carry in a world, and the boxes that change that."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from worldroom.worlds.space import Quat, Stance, Vec3

HEAD_HEIGHT_M: dict[Stance, float] = {"stand": 1.6, "fly": 1.6, "crouch": 1.0, "sit": 0.75}
"""Of mouth and ears, above a person's position."""
REFERENCE_M = (0.1, 60.0)
ROLLOFF = (0.0, 20.0)
EARSHOT_M = (1.0, 60.0)
"""Whoever is heard is also in view, so that their place is known."""
MAX_ZONES = 256
"""In the scene, and again as cards."""
FADE_PART = 0.2
"""Over this last part of earshot a voice fades out, so that none is cut off."""


@dataclass(frozen=True, slots=True)
class Acoustics:
    reference_m: float = 2.0
    rolloff: float = 1.0
    earshot_m: float = 30.0

    def gain(self, distance_m: ArrayLike) -> NDArray[np.float64]:
        """Of amplitude: Web Audio's inverse model, times the fade."""
        distance = np.asarray(distance_m, np.float64)
        beyond = np.maximum(distance - self.reference_m, 0)
        fade = np.clip((self.earshot_m - distance) / (FADE_PART * self.earshot_m), 0, 1)
        return np.asarray(fade * self.reference_m / (self.reference_m + self.rolloff * beyond))


@dataclass(frozen=True, slots=True)
class VoiceZone:
    """A box. A person is in it if their head is."""

    position: Vec3
    rotation: Quat
    halves: Vec3
    keeps_in: bool = True
    """Voices inside are not heard outside."""
    keeps_out: bool = True
    is_stage: bool = False
    """Voices inside are heard by everyone."""
