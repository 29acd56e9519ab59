"""The entities that one client says it has. It can speak of its own alone."""

import math
from dataclasses import dataclass, field

from worldroom.thirdroom import wire
from worldroom.thirdroom.prefabs import AVATAR, OBJECTS
from worldroom.worlds import space
from worldroom.worlds.space import Quat, Vec3

MAX_OBJECTS = 256
"""Of one client. Third Room's own default is 100. More are ignored."""
_MOVED_M = 0.005


@dataclass(slots=True, eq=False)
class Entity:
    nid: int
    prefab: str
    values: list[float] = field(default_factory=lambda: [0.0] * wire.FIELDS)
    is_placed: bool = False
    """A create holds no pose. That follows in an update."""
    is_gone: bool = False
    moved_at: float = 0.0

    @property
    def position(self) -> Vec3:
        return self.values[0], self.values[1], self.values[2]

    @property
    def velocity(self) -> Vec3:
        return self.values[3], self.values[4], self.values[5]

    @property
    def rotation(self) -> Quat:
        x, y, z, w = self.values[6:]
        length = math.hypot(x, y, z, w)
        return (x / length, y / length, z / length, w / length) if length > 1e-6 else space.UPRIGHT

    def change(self, values: dict[int, float], now: float) -> None:
        before = self.position
        for number, value in values.items():
            if abs(value) <= space.BOUND_M:
                self.values[number] = value
        if not self.is_placed or math.dist(before, self.position) > _MOVED_M:
            self.moved_at = now
        self.is_placed = True


class Mirror:
    def __init__(self, user_id: str) -> None:
        self.avatar: Entity | None = None
        self._index = wire.peer_index(user_id)
        self._objects: dict[int, Entity] = {}

    def apply(self, message: wire.Entities, now: float) -> list[Entity]:
        """Returns the objects that are new."""
        made = []
        for nid, prefab in message.creates:
            if nid & 0xFFFF != self._index or self._find(nid):
                continue
            if prefab == AVATAR:
                self.avatar = Entity(nid, prefab)
            elif prefab in OBJECTS and len(self._objects) < MAX_OBJECTS:
                made.append(self._objects.setdefault(nid, Entity(nid, prefab)))
        for nid, values in message.changes:
            if entity := self._find(nid):
                entity.change(values, now)
        for nid in message.deletes:
            if entity := self._find(nid):
                self.forget(entity)
        return [entity for entity in made if not entity.is_gone]

    def forget(self, entity: Entity) -> None:
        """Its ID may now be used again."""
        entity.is_gone = True
        if entity is self.avatar:
            self.avatar = None
        elif self._objects.get(entity.nid) is entity:
            del self._objects[entity.nid]

    def _find(self, nid: int) -> Entity | None:
        return self.avatar if self.avatar and self.avatar.nid == nid else self._objects.get(nid)
