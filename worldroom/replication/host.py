"""The authority: it steps the world, checks what followers send, and gives each its view."""

import zlib
from collections.abc import Callable
from random import Random

from worldroom.replication import messages, poses
from worldroom.replication.commands import Commands
from worldroom.replication.effects import Channel
from worldroom.replication.errors import ProtocolError
from worldroom.replication.grabs import Grabs
from worldroom.replication.links import Link, Links
from worldroom.replication.messages import (
    PROTOCOL_VERSION,
    Address,
    Arrival,
    Beat,
    Bye,
    CardState,
    EntityState,
    Hello,
    Place,
    View,
    Welcome,
)
from worldroom.replication.poses import PoseFrame
from worldroom.replication.room import Room
from worldroom.replication.viewer import Limits, Viewer
from worldroom.replication.views import Snapshot, ViewerState
from worldroom.worlds import space
from worldroom.worlds.ground import Ground
from worldroom.worlds.simulation import Simulation
from worldroom.worlds.space import Quat, Vec3

TICKS_PER_SEND = 3
MAX_WAITING_ANSWERS = 5000
_ANSWERS_PER_BATCH = 100


class Host:
    def __init__(
        self, me: Address, term: int, scene_url: str, ground: Ground, links: Links, rng: Random
    ) -> None:
        self.term = term
        self.world = Simulation(ground)
        self.roster: dict[str, str] = {}
        """Visit to user ID, for everyone with an avatar. Replaced, never changed in place."""
        self._epoch = zlib.crc32(f"{term} {me.visit}".encode())
        self._scene_url = scene_url
        self._links = links
        self._rng = rng
        self._viewers: dict[int, Viewer] = {}
        self._visit_of: dict[int, str] = {}
        self._snapshot = Snapshot(self.world.entities)
        self._grabs = Grabs(self.world)
        self.commands = Commands(self.world, self._grabs)

    def step(self, is_backed_up: Callable[[int], bool], now: float) -> None:
        """One tick. A third of the viewers are sent to on each."""
        self._grabs.carry_all()
        self.world.step()
        self._snapshot.refresh(self.world.tick)
        for link_id, viewer in self._viewers.items():
            if (link_id + self.world.tick) % TICKS_PER_SEND == 0 and not is_backed_up(link_id):
                self._send_view(viewer, now)

    def receive(
        self, link: Link, channel: Channel, data: bytes, room: Room, now: float
    ) -> Bye | None:
        """Returns a Bye if the link is to end. Raises ProtocolError."""
        viewer = self._viewers.get(link.id)
        if viewer and link.twin is None and not viewer.limits.allow_message(len(data), now):
            raise ProtocolError("it sent too much, too fast")
        is_pose = channel == "poses" or data[:1] == bytes([poses.FORMAT])
        message = poses.pull_frame(data) if is_pose else messages.pull_from_follower(data)
        if isinstance(message, Bye):
            return message
        if isinstance(message, Hello):
            if viewer is not None:
                raise ProtocolError("hello came twice")
            return self._greet(link, message, now)
        if viewer is None:
            raise ProtocolError("hello must come first")
        if isinstance(message, PoseFrame):
            self._move(viewer, message, now)
        elif not isinstance(message, Beat):
            if link.twin is None and len(viewer.answers) >= MAX_WAITING_ANSWERS:
                raise ProtocolError("it sends commands and reads no answers")
            viewer.answers.append(self.commands.run(viewer, message, room, now))
        return None

    def drop(self, link: Link) -> None:
        viewer = self._viewers.pop(link.id, None)
        if viewer is None or viewer.entity is None:
            return
        self._grabs.release_all(viewer)
        self.world.entities.destroy(viewer.entity, self.world.tick)
        gone = self._visit_of.pop(viewer.entity)
        self.roster = {visit: user for visit, user in self.roster.items() if visit != gone}

    def change_scene(self, url: str, ground: Ground, now: float) -> None:
        self._scene_url = url
        self.world.replace_ground(ground)
        for viewer in self._viewers.values():
            self._respawn(viewer, now)

    def all_cards(self) -> list[CardState]:
        return [
            CardState(
                card.id,
                self.world.current_spec(card) if card.form.body == "dynamic" else card.spec,
                card.owner,
            )
            for card in self.world.cards.values()
        ]

    # Arriving and moving

    def _greet(self, link: Link, hello: Hello, now: float) -> Bye | None:
        if hello.version != PROTOCOL_VERSION:
            return Bye("version", messages.version_advice(PROTOCOL_VERSION, hello.version))
        if hello.pose is not None:
            poses.check_pose(hello.pose)
        entity = None
        if hello.avatar:
            entity = self.world.entities.create(space.ORIGIN, space.UPRIGHT, self.world.tick)
            self._visit_of[entity] = link.far_end.visit
            self.roster = self.roster | {link.far_end.visit: link.far_end.user_id}
        view = ViewerState(self._snapshot, self._describe)
        viewer = self._viewers[link.id] = Viewer(link, view, Limits(now), entity)
        welcome = Welcome(PROTOCOL_VERSION, self.term, self._epoch, self.world.tick, entity)
        self._links.send(link, welcome, now)
        if hello.pose is not None and hello.scene == self._scene_url:
            self._place(viewer, poses.position_of(hello.pose), poses.rotation_of(hello.pose), now)
        else:
            self._respawn(viewer, now)
        return None

    def _move(self, viewer: Viewer, frame: PoseFrame, now: float) -> None:
        current = (frame.epoch, frame.warp) == (self._epoch, viewer.warp)
        if not current or frame.tick <= viewer.newest_tick or viewer.entity is None:
            return
        viewer.newest_tick = frame.tick
        records = dict(frame.records)
        if (own := records.pop(viewer.entity, None)) is not None:
            feet = poses.position_of(own)
            if feet[1] < self.world.ground.abyss_y:
                self._respawn(viewer, now)
            elif not viewer.limits.allow_move(viewer.feet, feet, now):
                self._place(viewer, *self.world.entities.pose(viewer.entity), now)
            else:
                viewer.feet = feet
                self.world.entities.move(viewer.entity, feet, poses.rotation_of(own))
        for entity, pose in records.items():
            self._grabs.move_hand(viewer, entity, poses.position_of(pose))

    def _respawn(self, viewer: Viewer, now: float) -> None:
        self._grabs.release_all(viewer)
        spawn = self._rng.choice(self.world.ground.spawns)
        self._place(viewer, spawn.position, space.from_yaw(spawn.yaw), now)

    def _place(self, viewer: Viewer, feet: Vec3, rotation: Quat, now: float) -> None:
        viewer.feet = feet
        viewer.warp = (viewer.warp + 1) % 256
        if viewer.entity is not None:
            self.world.entities.move(viewer.entity, feet, rotation)
        place = Place(viewer.warp, poses.to_pose(feet, rotation), self._scene_url)
        self._links.send(viewer.link, place, now)

    # Sending

    def _send_view(self, viewer: Viewer, now: float) -> None:
        tick = self.world.tick
        changes = viewer.view.advance(viewer.feet, viewer.entity)
        departed, arrived = self._roster_changes(viewer)
        # An answer waits for the view, so that whoever awaits it finds its effect there.
        answers = tuple(viewer.answers[:_ANSWERS_PER_BATCH]) if changes.caught_up else ()
        del viewer.answers[: len(answers)]
        complete = changes.caught_up and not viewer.has_first_view
        viewer.has_first_view |= complete
        batch = View(
            tick,
            departed,
            arrived,
            changes.delete,
            changes.create,
            changes.update,
            answers,
            complete,
        )
        if len(changes.records):
            frame = poses.push_frame(self._epoch, tick, changes.records)
            self._links.send_bytes(viewer.link, "poses", frame, now)
        if batch != View(tick):
            self._links.send(viewer.link, batch, now)
        self._links.beat_if_due(viewer.link, tick, now)

    def _roster_changes(self, viewer: Viewer) -> tuple[tuple[str, ...], tuple[Arrival, ...]]:
        told, viewer.roster = viewer.roster, self.roster
        if told is self.roster:
            return (), ()
        return (
            tuple(visit for visit, user in told.items() if self.roster.get(visit) != user),
            tuple(Arrival(*entry) for entry in self.roster.items() if entry not in told.items()),
        )

    def _describe(self, entity: int, whole: bool) -> EntityState:
        pose = self._snapshot.pose(entity)
        if not whole:
            return EntityState(entity, pose)
        if entity in self._visit_of:
            return EntityState(entity, pose, person=self._visit_of[entity])
        card = self.world.card_of[entity]
        lease = self._grabs.by_entity.get(entity)
        holder, number = (lease.holder.user_id, lease.number) if lease else (None, 0)
        state = CardState(card.id, card.spec, card.owner, holder, number)
        return EntityState(entity, pose, card=state)
