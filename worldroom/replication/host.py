"""The authority: it steps the world, checks what followers send, and gives each its view."""

import zlib
from collections.abc import Callable
from random import Random

from worldroom.replication import messages, poses
from worldroom.replication.commands import Commands
from worldroom.replication.effects import Channel, Effect
from worldroom.replication.errors import Flood, ProtocolError
from worldroom.replication.grabs import MAX_HELD, Grabs
from worldroom.replication.links import HEARTBEAT_S, Link, Links
from worldroom.replication.living.life import Life
from worldroom.replication.messages import (
    PROTOCOL_VERSION,
    Address,
    Beat,
    Bye,
    Differs,
    Hello,
    Place,
    StanceChanged,
    Steer,
    Stored,
    Unseat,
    Versions,
    Wait,
    Welcome,
)
from worldroom.replication.pacing import Pacing, fit_frames
from worldroom.replication.permits import Permits
from worldroom.replication.poses import PoseFrame
from worldroom.replication.quotas import Quotas
from worldroom.replication.room import Room
from worldroom.replication.saves import Saves
from worldroom.replication.standbys import Standbys
from worldroom.replication.store import Store
from worldroom.replication.telling import Telling
from worldroom.replication.viewer import BURST_S, Limits, Viewer, account_messages_per_s
from worldroom.replication.voice.forwarder import Forwarder
from worldroom.replication.voice.packets import VoicePacket
from worldroom.worlds import space
from worldroom.worlds.behaviors.calls import CardEvent
from worldroom.worlds.behaviors.library import Repertoire
from worldroom.worlds.ground import Ground
from worldroom.worlds.guest_ids import is_guest
from worldroom.worlds.models import Models
from worldroom.worlds.simulation import Simulation
from worldroom.worlds.space import TICK_S, Quat, Stance, Vec3

MAX_WAITING_ANSWERS = 5000
RIVAL_MERGE_S = 10.0
MAX_CHAT_TOLD = 4000
"""Behaviours get this many characters of a message."""
CHAT_TOLD_PER_S = 2
CHAT_TOLD_AT_ONCE = 20
"""From one sender. Each message goes to every card that listens."""
_POSE_GAP_S = (0.05, 0.25)
"""Poses come in bunches, so the time between two says little of someone's pace outside this."""
_CHOOSE_EVERY_S = 0.1
_BEAT_ALONE_S = HEARTBEAT_S + TICK_S
"""Until then a beat waits for the viewer's next send, to share its packet."""


class Host:
    def __init__(
        self,
        me: Address,
        saving: bool,
        quotas: Quotas,
        scene: tuple[str, Ground],
        models: Models,
        repertoire: Repertoire,
        last_host: str | None,
        store: Store,
        links: Links,
        rng: Random,
        out: list[Effect],
    ) -> None:
        """A caretaker is not `saving`."""
        self.saving = saving
        self._scene_url, ground = scene
        self.world = Simulation(ground, models)
        self._term = store.begin_term()
        self._epoch = zlib.crc32(f"{self._term} {me.visit}".encode())
        self._links = links
        self._rng = rng
        self._viewers: dict[int, Viewer] = {}
        self._grabs = Grabs(self.world)
        self._telling = Telling(self.world, self._grabs, links, self._epoch)
        self.voice = Forwarder(self.world, links, Random(self._epoch), self._time_ms, out)
        self.pacing = Pacing()
        self._choose_at = 0.0
        self._awaited: dict[Viewer, float] = {}
        """Rivals that have yielded and are still sending their cards, and until when we wait."""
        self._held: list[tuple[Viewer, messages.Command, float]] = []
        """Commands that would meanwhile, or while cards load, act on stale cards or half a group,
        or be applied a second time."""
        self.standbys = Standbys(me.user_id, store, links, saving, last_host is not None)
        self.saves = Saves(store, self.world, self._grabs, self.standbys, saving)
        self._permits = permits = Permits(self.world, self.saves, quotas)
        self.life = Life(
            (self.world, self._grabs, self.saves, permits, self._telling),
            self._viewers,
            links,
            self._place,
            repertoire,
            (last_host, me.user_id),
            Random(f"{self._term} {me.visit}"),
            out,
        )
        self.commands = Commands(self._grabs, self.saves, permits, self.life, out)

    @property
    def roster(self) -> dict[str, str]:
        """Visit to user ID, for everyone with an avatar."""
        return self._telling.roster

    def step(
        self, room: Room, is_backed_up: Callable[[int], bool], late_s: float, now: float
    ) -> None:
        """One tick."""
        self.pacing.note_tick(late_s, len(self._viewers))
        if now >= self._choose_at:
            self._choose_at = now + _CHOOSE_EVERY_S
            self.standbys.choose(self._viewers.values(), room, now)
        self._run_held_commands(room, now)
        self.saves.step(now)
        self._grabs.carry_all()
        if not self.saves.loading:
            self.life.step(room, self._time_ms(now) / 1000, now)
            self.saves.save_settled(self.world.step(self.saves.store.wall_s))
            self.life.riding.step(now)
            self._telling.refresh()
        self.standbys.send(is_backed_up, now)
        self.voice.step(room, is_backed_up, self.saves.loading, now)
        self._send(room, is_backed_up, now)

    def _send(self, room: Room, is_backed_up: Callable[[int], bool], now: float) -> None:
        tick, ready, beating = self.world.tick, [], []
        for link_id, viewer in self._viewers.items():
            # Its own first view crosses no network, and the host serves nobody well without it.
            hurried = not viewer.has_first_view and viewer.link.twin is not None
            if not self.saves.loading and (hurried or self.pacing.is_due(viewer, tick)):
                fit_frames(viewer, must_wait := is_backed_up(link_id))
                if not must_wait:
                    ready.append(viewer)
            elif now - viewer.link.sent_at >= _BEAT_ALONE_S and not is_backed_up(link_id):
                beating.append(viewer)
        if ready:
            self._telling.send_views(ready, self.standbys.named, room, now)
        for viewer in ready + beating:
            if now - viewer.link.sent_at >= HEARTBEAT_S - TICK_S / 2:
                self._links.send(viewer.link, Beat(tick), now)

    def heed(self, room: Room) -> None:
        """Ends what is under way and no longer allowed. Flying and the stage follow by the next
        send, since those are worked out afresh for each."""
        for lease in list(self._grabs.by_entity.values()):
            if room.power(lease.holder.user_id) < room.rules.grab:
                self._grabs.end(lease.card)
        self._choose_at = 0.0

    def hear_chat(self, sender: str, text: str, now: float) -> None:
        if self._permits.spend("chat", sender, CHAT_TOLD_PER_S, CHAT_TOLD_AT_ONCE, now):
            event = CardEvent("chat", user_id=sender, text=text[:MAX_CHAT_TOLD])
            self.life.director.tell_all(event)

    def finish(self, successor: Address | None, now: float) -> None:
        """The last act: bodies in motion are saved where they are, and standbys get it all."""
        self.life.finish(successor.user_id if successor else None)
        self.saves.save_settled(self.world.settle_all())
        self.standbys.send_everything(now)
        self.saves.store.on_news = None
        self.voice.sfu.close_all()

    def receive(
        self, link: Link, channel: Channel, data: bytes, room: Room, now: float
    ) -> Bye | None:
        """Returns a Bye if the link is to end. Raises ProtocolError."""
        viewer = self._viewers[link.id]
        is_pose = channel == "poses" or data[:1] == bytes([poses.FORMAT])
        if link.twin is None and not viewer.limits.allow_message(len(data), is_pose, now):
            raise Flood
        if is_pose and len(data) > poses.frame_bytes(1 + MAX_HELD):
            raise ProtocolError("a frame moves more than one person can hold")
        message = poses.pull_frame(data) if is_pose else messages.pull_from_follower(data)
        if isinstance(message, Bye):
            return message
        if isinstance(message, Hello | Wait):
            raise ProtocolError("hello must come first, and once")
        if isinstance(message, PoseFrame):
            self._move(viewer, message, room, now)
        elif isinstance(message, messages.OfSpeaking):
            self.voice.hear(viewer, message, room, self.saves.loading, now)
        elif isinstance(message, StanceChanged):
            self._take_stance(viewer, message.stance)
        elif isinstance(message, Steer):
            self.life.riding.steer(viewer, message)
        elif isinstance(message, Unseat):
            self.life.riding.get_up(viewer, now)
        elif isinstance(message, Differs | Versions | Stored):
            self.standbys.receive(viewer, message, room, now)
            if isinstance(message, Versions) and message.serial:
                self._awaited.pop(viewer, None)
        elif not isinstance(message, Beat):
            waiting = len(viewer.answers) + viewer.unsafe_answers
            if link.twin is None and waiting >= MAX_WAITING_ANSWERS:
                raise ProtocolError("it sends commands faster than it reads answers")
            if isinstance(message, messages.OnACard):
                viewer.cards_asked_about[message.id] = message.card
            if getattr(message, "behalf", None):
                self.standbys.note_edit_by_chat(now)
                self._choose_at = now
            viewer.unsafe_answers += 1
            self._held.append((viewer, message, now))
            self._run_held_commands(room, now)
        return None

    def receive_voice(self, link: Link, packet: VoicePacket, room: Room, now: float) -> None:
        """Raises ProtocolError."""
        if (viewer := self._viewers.get(link.id)) is not None:
            if link.twin is None and not viewer.limits.allow_voice(now):
                raise Flood
            self.voice.receive(viewer, packet, room, self.saves.loading, now)

    def _run_held_commands(self, room: Room, now: float) -> None:
        if self._awaited:
            self._awaited = {
                rival: until
                for rival, until in self._awaited.items()
                if now < until and room.trusts(rival.user_id) and rival.link.id in self._viewers
            }
        if self._held and not (self._awaited or self.saves.loading):
            held, self._held = self._held, []
            waiting: set[Viewer] = set()
            for viewer, command, sent_at in held:
                must_wait = self.commands.defining.must_wait(command, viewer.user_id, room)
                if must_wait or viewer in waiting:
                    waiting.add(viewer)
                    self._held.append((viewer, command, sent_at))
                    continue
                viewer.unsafe_answers -= 1
                if viewer.link.id in self._viewers:
                    self.commands.run(viewer, command, room, sent_at, now)

    def drop(self, link: Link) -> None:
        viewer = self._viewers.pop(link.id, None)
        if viewer is None:
            return
        self.standbys.forget(viewer)
        self.voice.remove(viewer)
        if viewer.entity is None:
            return
        self._grabs.release_all(viewer)
        self.life.drop(viewer)
        self.world.people.remove(viewer.entity, self.world.tick)
        self._telling.depart(viewer.entity)

    def discard(self, card_id: str) -> None:
        """Removes a card, if it is there and nothing of it is saved."""
        family = list(card.family()) if (card := self.world.cards.get(card_id)) else []
        if all(each.temporary for each in family):
            for each in reversed(family):
                self._grabs.end(each)
                self.world.delete(each)

    def change_scene(self, url: str, ground: Ground, now: float) -> None:
        self._scene_url = url
        self.world.replace_ground(ground)
        self.saves.furnish()
        for viewer in self._viewers.values():
            self._respawn(viewer, now)

    def _time_ms(self, now: float) -> int:
        store = self.saves.store
        return store.clock.tell(store.wall_s, self.saving, now)

    # Arriving and moving

    def greet(self, link: Link, hello: Hello, now: float) -> Bye | None:
        if hello.version != PROTOCOL_VERSION:
            return Bye("version", messages.version_advice(PROTOCOL_VERSION, hello.version))
        if hello.pose is not None:
            poses.check_pose(hello.pose)
        if is_guest(link.far_end.user_id):  # never unseen, and never a rival or a standby
            hello = Hello(hello.version, True, hello.pose, hello.scene)
        entity = self.world.people.add(self.world.tick) if hello.avatar else None
        rate = account_messages_per_s(self._permits.quotas.visits_per_person)
        user_id = link.far_end.user_id
        limits = Limits(
            now, self._permits.allowance("messages", user_id, rate, rate * BURST_S, now)
        )
        viewer = self._viewers[link.id] = Viewer(
            link, self._telling.new_view(), limits, entity, hello.keeps, hello.can_host
        )
        if entity is not None:
            self._telling.arrive(entity, viewer)
        self.voice.add(viewer, now)
        self.standbys.is_occupied |= hello.avatar
        if hello.keeps or not self.standbys.named:  # before its first edit is answered
            self._choose_at = now
        if hello.yielded and self.saving:
            self._awaited[viewer] = now + RIVAL_MERGE_S
        tick, time_ms = self.world.tick, self._time_ms(now)
        welcome = Welcome(
            PROTOCOL_VERSION, self._term, self._epoch, tick, entity, self.saving, time_ms
        )
        self._links.send(link, welcome, now)
        if hello.pose is not None and hello.scene == self._scene_url:
            self._place(viewer, poses.position_of(hello.pose), poses.rotation_of(hello.pose), now)
        else:
            self._respawn(viewer, now)
        self.life.greet(viewer, is_new=hello.pose is None)
        return None

    def _move(self, viewer: Viewer, frame: PoseFrame, room: Room, now: float) -> None:
        current = (frame.epoch, frame.warp) == (self._epoch, viewer.warp)
        if not current or frame.tick <= viewer.newest_tick or viewer.entity is None:
            return
        viewer.newest_tick = frame.tick
        records = dict(frame.records)
        if (own := records.pop(viewer.entity, None)) is not None and viewer.seat is not None:
            self.life.riding.look(viewer, poses.rotation_of(own))
        elif own is not None:
            feet = poses.position_of(own)
            if feet[1] < self.world.ground.abyss_y:
                self._respawn(viewer, now)
            elif not viewer.limits.allow_move(viewer.feet, feet, now):
                self._place(viewer, *self.world.entities.pose(viewer.entity), now)
            else:
                gap_s = min(max(now - viewer.moved_at, _POSE_GAP_S[0]), _POSE_GAP_S[1])
                velocity = space.scaled(space.subtract(feet, viewer.feet), 1 / gap_s)
                viewer.feet, viewer.moved_at = feet, now
                self.world.people.move(viewer.entity, feet, poses.rotation_of(own))
                if room.power(viewer.user_id) >= room.rules.grab:
                    self.world.people.push(feet, velocity, self._grabs.gives_way)
        for entity, pose in records.items():
            if viewer.seat is not None and (held := self.world.card_of.get(entity)):
                self.life.riding.note_hold(viewer, held, now)
            self._grabs.move_hand(viewer, entity, poses.position_of(pose), poses.rotation_of(pose))

    def _take_stance(self, viewer: Viewer, stance: Stance) -> None:
        if viewer.entity is not None and viewer.seat is None and stance != viewer.stance:
            viewer.stance = stance
            self.world.entities.revise(viewer.entity)

    def _respawn(self, viewer: Viewer, now: float) -> None:
        self._grabs.release_all(viewer)
        self.life.riding.unseat(viewer, now)
        spawn = self._rng.choice(self.world.ground.spawns)
        self._place(viewer, spawn.position, space.from_yaw(spawn.yaw), now)

    def _place(self, viewer: Viewer, feet: Vec3, rotation: Quat, now: float) -> None:
        viewer.feet = feet
        viewer.warp = (viewer.warp + 1) % 256
        if viewer.entity is not None:
            self.world.people.move(viewer.entity, feet, rotation)
        place = Place(viewer.warp, poses.to_pose(feet, rotation), self._scene_url)
        self._links.send(viewer.link, place, now)
