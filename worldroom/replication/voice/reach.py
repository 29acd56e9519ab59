"""How well each voice reaches each listener, by distance, zones and the stage."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from worldroom.replication.room import Room
from worldroom.replication.viewer import Viewer
from worldroom.worlds import space
from worldroom.worlds.acoustics import HEAD_HEIGHT_M, VoiceZone
from worldroom.worlds.simulation import Simulation

STAGE_DB = 100.0
"""A stage voice counts as this loud, so it always gets a slot."""


class Reach:
    """As of one moment."""

    def __init__(self, world: Simulation, room: Room, listeners: Sequence[Viewer]) -> None:
        zones = [*world.ground.voice_zones, *_card_zones(world)]
        self._acoustics = room.rules.acoustics
        self._centres = np.array([zone.position for zone in zones]).reshape(-1, 3)
        self._halves = np.array([zone.halves for zone in zones]).reshape(-1, 3)
        axes = [[space.rotated(axis, zone.rotation) for axis in space.AXES] for zone in zones]
        self._axes = np.array(axes).reshape(-1, 3, 3)
        flags = [(zone.keeps_in, zone.keeps_out, zone.is_stage) for zone in zones]
        self._keeps_in, self._keeps_out, self._stage = np.array(flags, np.bool_).reshape(-1, 3).T
        self._ears = _heads(listeners)
        # Without an avatar one is unseen, and must not listen in on a room from inside it.
        seen = np.array([viewer.entity is not None for viewer in listeners], np.bool_)
        self._inside = self._zones_around(self._ears) & seen[:, None]

    def gains_db(
        self, speakers: Sequence[Viewer], chose_stage: Sequence[bool]
    ) -> tuple[NDArray[np.float64], list[bool]]:
        """By speaker and listener, with -inf where nothing is heard; and who is on the stage."""
        mouths = _heads(speakers)
        gain = self._acoustics.gain(np.linalg.norm(mouths[:, None] - self._ears, axis=2))
        on_stage = np.array(chose_stage, np.bool_)
        if len(self._centres):
            inside = self._zones_around(mouths)
            on_stage |= (inside & self._stage).any(axis=1)
            gain[(inside & self._keeps_in) @ ~self._inside.T] = 0
            gain[~inside @ (self._inside & self._keeps_out).T] = 0
        with np.errstate(divide="ignore"):
            gains_db = 20 * np.log10(gain)
        gains_db[on_stage] = STAGE_DB
        return gains_db, on_stage.tolist()

    def _zones_around(self, points: NDArray[np.float64]) -> NDArray[np.bool_]:
        local = np.einsum("zij,pzj->pzi", self._axes, points[:, None] - self._centres)
        return np.asarray((np.abs(local) <= self._halves).all(axis=2))


def _heads(viewers: Sequence[Viewer]) -> NDArray[np.float64]:
    heads = [space.add(each.feet, (0, HEAD_HEIGHT_M[each.stance], 0)) for each in viewers]
    return np.array(heads, np.float64).reshape(-1, 3)


def _card_zones(world: Simulation) -> list[VoiceZone]:
    zones = []
    for card in world.voice_cards.values():
        is_stage = card.form.voice == "stage"
        halves = space.scaled(space.clamped(card.frame.scale, 0, 4 * space.BOUND_M), 0.5)
        placement = world.substance.pose_of(card)
        zones.append(VoiceZone(*placement, halves, not is_stage, not is_stage, is_stage))
    return zones
