"""The following side of a peer: one link at a time, a replica, and perhaps an avatar."""

import numpy as np

from worldroom.replication import events, messages, poses
from worldroom.replication.avatar import Avatar
from worldroom.replication.effects import Channel, Effect
from worldroom.replication.errors import ProtocolError
from worldroom.replication.hand import Hand
from worldroom.replication.links import Link, Links
from worldroom.replication.merging import BATCH_BYTES, FollowersMerge
from worldroom.replication.messages import (
    PROTOCOL_VERSION,
    Address,
    Beat,
    Bye,
    Compare,
    Counts,
    Hello,
    Place,
    Seated,
    StanceChanged,
    Standbys,
    Versions,
    View,
    Welcome,
)
from worldroom.replication.obstacles import Obstacles
from worldroom.replication.outbox import Outbox
from worldroom.replication.pacing import TICKS_PER_SEND
from worldroom.replication.poses import Pose
from worldroom.replication.replica import Replica
from worldroom.replication.store import Store
from worldroom.replication.voice.ears import Ears
from worldroom.replication.voice.packets import VoicePacket
from worldroom.worlds.ground import Ground
from worldroom.worlds.models import Models
from worldroom.worlds.space import Stance


class Follower:
    def __init__(
        self,
        has_avatar: bool,
        models: Models,
        store: Store,
        links: Links,
        out: list[Effect],
        now: float,
    ) -> None:
        self.link: Link | None = None
        self.host: Address | None = None
        """Set from the moment that the first view is whole."""
        self.last_host: str | None = None
        """The user ID of the last that gave a whole view."""
        self.replica = Replica()
        """The last whole view. It stays as it was between hosts."""
        self.scene_url: str | None = None
        """The scene that the host uses."""
        self.welcome: Welcome | None = None
        self.avatar = Avatar(out) if has_avatar else None
        self.hand = Hand()
        self.placed: Pose | None = None
        """Where a host last put this peer. With no avatar, it sees and hears from there."""
        self.warp: int | None = None
        """That of `placed`, on this link."""
        self.obstacles = Obstacles(models)
        self.ears = Ears(links, out)
        self.control_heard_at = now
        self.outbox = Outbox(now)
        self.merge = FollowersMerge(store)
        self.standbys: tuple[Address, ...] = ()
        """As the last host named them."""
        self.view_is_saved = False
        """Whether `replica` came from a trusted host."""
        self.progress_at = now
        """When a part of a view last arrived."""
        self._store = store
        self._may_send_versions = False
        self._links = links
        self._out = out
        self._incoming = Replica()
        self._tick = 0
        self._sent_pose: Pose | None = None
        self._sent_hand: list[tuple[int, Pose]] = []
        self._rest_is_assured = True
        self._sent_stance: Stance | None = "stand"

    def greet(self, *, keeps: bool, can_host: bool, yielded: bool, now: float) -> None:
        assert self.link is not None
        pose = self.avatar.pose if self.avatar and self.scene_url else None
        if self.avatar:
            self.avatar.ride.note_hello()
        hello = Hello(
            PROTOCOL_VERSION,
            self.avatar is not None,
            pose,
            self.scene_url,
            keeps,
            can_host,
            yielded,
        )
        self._links.send(self.link, hello, now)

    def detach(self) -> None:
        self.link = self.welcome = self.warp = None
        self._incoming = Replica()
        self.ears.start_over()
        if self.avatar:
            self.avatar.ride.lose_host()
        self.merge = FollowersMerge(self._store)
        if self.host is not None:
            self.host = None
            self._out.append(events.HostChanged(None))

    def receive(
        self, channel: Channel, data: bytes, host_is_trusted: bool, now: float
    ) -> Bye | None:
        """Returns a Bye if the link is to end. Raises ProtocolError."""
        if channel == "poses":
            frame = poses.pull_frame(data)
            if self.welcome is not None and frame.epoch == self.welcome.epoch:
                self._incoming.apply_frame(frame)
            return None
        message, self.control_heard_at = messages.pull_from_host(data), now
        if isinstance(message, Bye):
            return message
        if isinstance(message, Beat):
            return None
        if isinstance(message, Welcome) != (self.welcome is None):
            raise ProtocolError("welcome must come first, and once")
        match message:
            case Welcome(version=version) if version != PROTOCOL_VERSION:
                return Bye("version", messages.version_advice(version, PROTOCOL_VERSION))
            case Welcome():
                self.welcome, self._sent_stance = message, "stand"
                self.outbox.start_over()
                if host_is_trusted:
                    self._store.note_term(message.term)
            case Place():
                self._place(message)
            case Seated():
                self._seat(message)
            case View():
                self.progress_at = now
                self._see(message)
                if self.host is not None and self.welcome is not None:
                    self.view_is_saved = self.welcome.saving and host_is_trusted
            case Standbys():
                self.standbys = message.standbys
            case Versions() if not host_is_trusted:
                return Bye("leaving")
            case Compare() | Versions():
                self.merge.receive(message)
            case _:
                self.ears.hear(message)
        if isinstance(message, Welcome | Counts):
            self._hear_time(message, host_is_trusted, now)
        if isinstance(message, Counts) and self.link is not None:
            self.ears.look_at_sfu(self.link, now)
        self.ears.deliver(self._incoming.roster)
        return None

    def receive_voice(self, slot: int, packet: VoicePacket) -> None:
        self.ears.receive(slot, packet, self._incoming.roster)

    def receive_from_sfu(self, slot: int, packet: VoicePacket) -> None:
        self.ears.receive_from_sfu(slot, packet, self._incoming.roster)

    def step(self, ground: Ground | None, backed_up: bool, now: float) -> None:
        """`ground` is None until the host's scene has loaded, and nothing moves until then."""
        self._tick += 1
        being_placed = self.welcome is not None and self.host is None
        if self.avatar and not being_placed:
            self.avatar.ride.step(self.replica, has_host=self.host is not None)
        if self.avatar and ground and not being_placed:
            solid = self.obstacles.current(ground, self.replica, self.avatar.position)
            self.avatar.step(ground, solid, self.replica.may_fly)
        if self.link is None or not self.link.is_open or backed_up:
            return
        if (
            self._may_send_versions
            and self.merge.has_versions
            and self.outbox.allows(2 * BATCH_BYTES, now)
        ):
            self._links.send(self.link, self.merge.next_versions(), now)
        if self._tick % TICKS_PER_SEND == 0:
            self._send_pose(self.link, now)
        self._links.beat_if_due(self.link, now)

    def send_due(self, host_is_trusted: bool, now: float) -> None:
        if self.link is None or self.welcome is None:
            return
        for data in self.outbox.due(now):
            self._links.send_bytes(self.link, "control", data, now)
        if host_is_trusted and (reply := self.merge.reply()):
            self._links.send(self.link, reply, now)
        self._may_send_versions = host_is_trusted

    def _hear_time(self, message: Welcome | Counts, host_is_trusted: bool, now: float) -> None:
        if isinstance(message, Welcome):
            self._store.clock.start_over()
        # A host that set its clock by its own messages would lose a little with each.
        if message.time is not None and self.link is not None and self.link.twin is None:
            self._store.clock.hear(message.time, host_is_trusted, now)

    def _place(self, place: Place) -> None:
        poses.check_pose(place.pose)
        if self.scene_url not in (None, place.scene):
            self._out.append(events.SceneChanged(place.scene))
        self.scene_url, self.warp = place.scene, place.warp
        self._sent_pose, self._rest_is_assured = place.pose, True
        self.placed = place.pose
        if self.avatar:
            self.avatar.place(place.pose)

    def _seat(self, seated: Seated) -> None:
        if self.avatar:
            self.avatar.ride.hear(seated.seat)
            self._sent_stance = None  # the host has set its own, which may have crossed with ours

    def _see(self, view: View) -> None:
        assert self.link is not None
        if self.warp is None:
            raise ProtocolError("place must come before a view")
        happened = self._incoming.apply_view(view)
        if self.host is not None:
            self._out += happened
        elif view.complete:
            self._out += self._incoming.changes_since(self.replica)
            self.replica, self.host = self._incoming, self.link.far_end
            self.last_host = self.host.user_id
            self._out.append(events.HostChanged(self.host.user_id))
            self._out += [event for event in happened if _is_notice(event)]
        self._out += [answer for answer in view.answers if self.outbox.forget(answer.id)]

    def _send_pose(self, link: Link, now: float) -> None:
        welcome = self.welcome
        if not self.avatar or not welcome or welcome.entity is None or self.warp is None:
            return
        if self.avatar.stance != self._sent_stance:
            self._sent_stance = self.avatar.stance
            self._links.send(link, StanceChanged(self._sent_stance), now)
        if (message := self.avatar.ride.take_message()) is not None:
            self._links.send(link, message, now)
        if self.avatar.ride.in_doubt:
            return
        pose = self.avatar.pose
        hand = self.hand.records(self.replica, self.avatar.position, self.avatar.walker.yaw)
        still = pose == self._sent_pose and hand == self._sent_hand
        if still and self._rest_is_assured:
            return
        self._sent_pose, self._sent_hand, self._rest_is_assured = pose, hand, still
        entities, rows = zip((welcome.entity, pose), *hand, strict=True)
        records = poses.push_records(np.array(entities), np.array(rows))
        frame = poses.push_frame(welcome.epoch, self._tick, records, self.warp)
        self._links.send_bytes(link, "control" if still else "poses", frame, now)


def _is_notice(event: events.Event) -> bool:
    """Comparing two views cannot find these."""
    kinds = events.CardSaid | events.CardUsed | events.PortalEntered | events.BehaviorFailed
    return isinstance(event, kinds)
