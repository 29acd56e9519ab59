"""A Python peer's own body: it walks among the scene and the solid cards in view."""

from worldroom.replication import poses
from worldroom.replication.effects import Effect, WalkEnded
from worldroom.replication.poses import Pose
from worldroom.worlds import space
from worldroom.worlds.ground import Ground
from worldroom.worlds.physics import Physics
from worldroom.worlds.space import Stance, Vec3
from worldroom.worlds.walking.walker import Walker


class Avatar:
    def __init__(self, out: list[Effect]) -> None:
        self.walker = Walker(space.ORIGIN, 0.0)
        self._out = out

    @property
    def position(self) -> Vec3:
        return self.walker.position

    @property
    def stance(self) -> Stance:
        return "stand"

    @property
    def pose(self) -> Pose:
        return poses.to_pose(self.walker.position, space.from_yaw(self.walker.yaw))

    def place(self, pose: Pose) -> None:
        self.walker.place(poses.position_of(pose), space.yaw_of(poses.rotation_of(pose)))

    def step(self, ground: Ground, solid: Physics | None, may_fly: bool) -> None:
        """`solid` is None while the model of a solid card nearby is loading."""
        if solid is None:
            return
        was_walking = self.walker.goal is not None
        self.walker.step(solid)
        if self.walker.stuck or (was_walking and self.walker.position[1] < ground.abyss_y):
            self.walker.head_for(None)
            self._out.append(WalkEnded("A wall or a drop is in the way of a straight line."))
        elif was_walking and self.walker.goal is None:
            self._out.append(WalkEnded(None))
