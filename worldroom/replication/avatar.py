"""A Python peer's own body: it walks among the scene and the solid cards in view."""

from worldroom.replication import poses
from worldroom.replication.effects import Effect, WalkEnded
from worldroom.replication.poses import Pose
from worldroom.replication.replica import SeenCard
from worldroom.worlds import space
from worldroom.worlds.ground import Ground
from worldroom.worlds.physics import Physics
from worldroom.worlds.walking import Walker


class Avatar:
    def __init__(self, out: list[Effect]) -> None:
        self.walker = Walker(space.ORIGIN, 0.0)
        self._out = out
        self._ground: Ground | None = None
        self._solid: Physics | None = None
        self._obstacles: dict[str, int] = {}
        """Card ID to entity, for the cards that are in `_solid`."""

    @property
    def pose(self) -> Pose:
        return poses.to_pose(self.walker.position, space.from_yaw(self.walker.yaw))

    def place(self, pose: Pose) -> None:
        self.walker.place(poses.position_of(pose), space.yaw_of(poses.rotation_of(pose)))

    def forget_obstacles(self) -> None:
        self._solid = None
        self._obstacles.clear()

    def note_card(self, card_id: str, card: SeenCard | None) -> None:
        """Call when a card appears, changes or goes."""
        if self._solid is None:
            return
        if card_id in self._obstacles:
            self._solid.remove(self._obstacles.pop(card_id))
        if card is not None and card.form.body in ("static", "kinematic"):
            self._obstacles[card_id] = card.entity
            pose = poses.position_of(card.pose), poses.rotation_of(card.pose)
            self._solid.add(card.entity, card.form, *pose)

    def step(self, ground: Ground, cards: dict[str, SeenCard]) -> None:
        if self._solid is None or ground is not self._ground:
            self.forget_obstacles()
            self._ground, self._solid = ground, Physics(ground.mesh)
            for card_id, card in cards.items():
                self.note_card(card_id, card)
        was_walking = self.walker.goal is not None
        self.walker.step(self._solid)
        if self.walker.stuck or (was_walking and self.walker.position[1] < ground.abyss_y):
            self.walker.head_for(None)
            self._out.append(WalkEnded(arrived=False))
        elif was_walking and self.walker.goal is None:
            self._out.append(WalkEnded(arrived=True))
