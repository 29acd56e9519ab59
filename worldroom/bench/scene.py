"""The standard scene: where people walk, who hears whom, and the cards."""

import math
from dataclasses import dataclass
from functools import cached_property
from random import Random

import numpy as np
from numpy.typing import NDArray

from worldroom.replication import poses
from worldroom.worlds.builtin import palette
from worldroom.worlds.builtin.canvas import MATTE, Canvas
from worldroom.worlds.builtin.shapes import lathe
from worldroom.worlds.builtin.writer import GlbWriter, material
from worldroom.worlds.cards import Spec

STEP_S = 0.05
STEPS = 4096
"""A walk passes this many different places before it repeats, so a place tells its step."""
STANDARD_PEOPLE = 100
MOVING_CARDS = 200
RESTING_CARDS = 800
_WALK_MPS = 3.0
_GROUP_SIZE = 10
_FIELD_M = 60.0
_NEIGHBOURS_M = 24.0
_CENTRES = [
    (metres * math.cos(math.radians(degrees)), metres * math.sin(math.radians(degrees)))
    for metres, degrees in [
        *((45, 60), (55, 60), (0, 0), (22, 0), (22, 120), (22, 240)),
        *((45, 180), (55, 180), (45, 300), (55, 300)),
    ]
]
"""Three pairs of groups, and one group with three around it. People keep within 3 m of their
group's centre, and centres are under 24 m or over 36 m apart, so nobody crosses the edge of
earshot, and the packets that are due are known without asking the host."""


@dataclass(frozen=True)
class Walk:
    """Round a circle."""

    centre: tuple[float, float]
    radius_m: float
    start: float

    @cached_property
    def poses(self) -> NDArray[np.int64]:
        """By step."""
        turns = round(_WALK_MPS * STEP_S * STEPS / (math.tau * self.radius_m)) | 1
        angles = self.start + np.arange(STEPS) * turns * math.tau / STEPS
        positions, rotations = np.zeros((STEPS, 3)), np.zeros((STEPS, 4))
        positions[:, 0] = self.centre[0] + self.radius_m * np.cos(angles)
        positions[:, 2] = self.centre[1] - self.radius_m * np.sin(angles)
        rotations[:, 1], rotations[:, 3] = np.sin(angles / 2), np.cos(angles / 2)
        return poses.quantise(positions, rotations)


@dataclass(frozen=True, slots=True)
class Scene:
    """Ten people to a group, up to ten groups, which then grow. The first of each one speaks."""

    people: int = STANDARD_PEOPLE
    voice: bool = True
    resting_cards: int = RESTING_CARDS

    @property
    def groups(self) -> int:
        return min(max(self.people // _GROUP_SIZE, 1), len(_CENTRES))

    @property
    def speakers(self) -> range:
        return range(self.groups if self.voice else 0)

    def heard_by(self, person: int) -> list[int]:
        here = _CENTRES[person % self.groups]
        near = (each for each in self.speakers if math.dist(_CENTRES[each], here) < _NEIGHBOURS_M)
        return [speaker for speaker in near if speaker != person]

    def walk(self, person: int) -> Walk:
        rng, (x, z) = Random(person), _CENTRES[person % self.groups]
        centre = (x + rng.uniform(-0.7, 0.7), z + rng.uniform(-0.7, 0.7))
        return Walk(centre, rng.uniform(1.5, 2.0), rng.uniform(0, math.tau))

    def cards(self) -> dict[str, Spec]:
        """Solid boxes, scattered evenly. The moving ones go to and fro overhead, and turn."""
        rng, cards = Random(0), {}
        for number in range(MOVING_CARDS + self.resting_cards):
            metres, angle = _FIELD_M * math.sqrt(rng.random()), rng.uniform(0, math.tau)
            x, z = round(metres * math.cos(angle), 2), round(metres * math.sin(angle), 2)
            spec: Spec = {"body": "static", "scale": 0.5, "translation": [x, 0.25, z]}
            if number < MOVING_CARDS:
                motion = {"by": [3, 1, 0], "seconds": rng.randint(5, 10), "spin": [0, 1, 0]}
                spec |= {"body": "kinematic", "translation": [x, 3, z], "motion": motion}
            cards[f"box{number}"] = spec | {"name": f"Box {number}", "color": "#c8553d"}
        return cards


def field() -> bytes:
    """The ground, as a GLB file."""
    writer, lawn = GlbWriter([material(MATTE, 0.95)], {}), Canvas()
    lawn.add(lathe([(_FIELD_M + 10, 0), (0, 0)], 24), palette.LEAF)
    spawn = writer.node("spawn", translation=[0, 0, 0], extensions={"OMI_spawn_point": {}})
    return writer.finish([writer.node("lawn", lawn), spawn])
