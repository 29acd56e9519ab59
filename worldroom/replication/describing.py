"""An entity as a view tells of it. Viewers share the work, since a crowd is told the same."""

from collections.abc import Mapping

import msgspec

from worldroom.replication import poses
from worldroom.replication.grabs import Grabs
from worldroom.replication.messages import CardState, Carrier, EntityState
from worldroom.replication.snapshot import Snapshot
from worldroom.replication.viewer import Viewer
from worldroom.worlds.groups import LiveCard
from worldroom.worlds.looks import look_of
from worldroom.worlds.simulation import Simulation
from worldroom.worlds.space import TICK_HZ

_KEPT_TICKS = 5 * TICK_HZ


class Descriptions:
    def __init__(
        self, world: Simulation, grabs: Grabs, snapshot: Snapshot, people: Mapping[int, Viewer]
    ) -> None:
        self._world = world
        self._grabs = grabs
        self._snapshot = snapshot
        self._people = people
        self._kept: dict[LiveCard, tuple[tuple[int, int], tuple[EntityState, int]]] = {}

    def forget_if_due(self) -> None:
        if self._world.tick % _KEPT_TICKS == 0:
            self._kept.clear()

    def describe(self, entity: int, whole: bool) -> tuple[EntityState, int]:
        """With its size in bytes. It holds the pose alone unless `whole`."""
        card = self._world.card_of.get(entity)
        if card is None or card.carrier is not None or not whole:
            return self._describe(entity, whole)
        version = self._world.entities.revision.item(entity), self._snapshot.changed_at.item(entity)
        if (kept := self._kept.get(card)) is not None and kept[0] == version:
            told = kept[1][0].card
            if told is not None and told.spec is card.spec:
                return kept[1]
        self._kept[card] = version, (described := self._describe(entity, whole))
        return described

    def _describe(self, entity: int, whole: bool) -> tuple[EntityState, int]:
        pose, card = self._snapshot.pose(entity), self._world.card_of.get(entity)
        if card is not None and card.carrier is not None:
            pose = poses.to_pose(*self._world.substance.pose_of(card))
        if not whole:
            state = EntityState(entity, pose)
        elif card is not None:
            state = EntityState(entity, pose, card=self._state_of(card))
        else:
            viewer = self._people[entity]
            state = EntityState(entity, pose, viewer.visit, stance=viewer.stance, seat=viewer.seat)
        return state, len(msgspec.json.encode(state))

    def _state_of(self, card: LiveCard) -> CardState:
        lease = self._grabs.by_entity.get(card.entity)
        body = self._world.substance.scene_bodies.get(card.id)
        fixed_to = card.carrier
        return CardState(
            card.id,
            card.spec,
            card.owner,
            holder=lease.holder.user_id if lease else None,
            lease=lease.number if lease else 0,
            temporary=card.temporary,
            solid=self._grabs.is_solid(card),
            scale=card.frame.scale if card.parent else None,
            carrier=Carrier(fixed_to.id, poses.to_pose(*card.frame.placement))
            if fixed_to
            else None,
            node=body.node if body else None,
            look=look_of(card),
        )
