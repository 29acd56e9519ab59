"""A Python peer's own body: it walks among the scene and the solid cards in view."""

import math

from worldroom.replication import poses
from worldroom.replication.effects import Effect, WalkEnded
from worldroom.replication.poses import Pose
from worldroom.replication.ride import Ride
from worldroom.worlds import space
from worldroom.worlds.ground import Ground
from worldroom.worlds.physics import Physics
from worldroom.worlds.space import Stance, Vec3
from worldroom.worlds.walking import gaze
from worldroom.worlds.walking.journey import Journey
from worldroom.worlds.walking.walker import Walker

_ABYSS_TICKS = 2 * space.TICK_HZ
"""How long a host has to put back someone who fell out of the world, before they do it alone."""


class Avatar:
    def __init__(self, out: list[Effect]) -> None:
        self.walker = Walker(space.ORIGIN, 0.0)
        self.ride = Ride(self.walker)
        self.looking_at: Vec3 | None = None
        self._out = out
        self._reported: Journey | None = None
        self._ticks_in_abyss = 0

    @property
    def position(self) -> Vec3:
        return self.walker.position

    @property
    def stance(self) -> Stance:
        return self.walker.stance

    @property
    def pose(self) -> Pose:
        walker = self.walker
        rotation = gaze.rotation(walker.position, walker.stance, walker.yaw, self.looking_at)
        return poses.to_pose(walker.position, rotation)

    def place(self, pose: Pose) -> None:
        self.ride.note_place(poses.position_of(pose))
        self.walker.place(poses.position_of(pose), space.yaw_of(poses.rotation_of(pose)))

    def step(self, ground: Ground, solid: Physics | None, may_fly: bool) -> None:
        """`solid` is None while the model of a solid card nearby is loading."""
        walker = self.walker
        if not walker.on_card:
            walker.step(solid, may_fly)
        if self.looking_at is not None and not walker.under_way and walker.stance != "sit":
            walker.yaw = gaze.heading(walker.position, walker.yaw, self.looking_at)
        fallen = self.position[1] < ground.abyss_y and not walker.on_card
        self._ticks_in_abyss = self._ticks_in_abyss + 1 if fallen else 0
        journey = walker.journey
        if journey is not None and self._ticks_in_abyss:
            journey.end("You fell out of the world, and go back to where people start.")
        if self._ticks_in_abyss > _ABYSS_TICKS:
            spawn = min(ground.spawns, key=lambda each: math.dist(each.position, self.position))
            walker.place(spawn.position, spawn.yaw)
        if journey is not None and journey.over and journey is not self._reported:
            self._reported = journey
            self._out.append(WalkEnded(journey.problem))
