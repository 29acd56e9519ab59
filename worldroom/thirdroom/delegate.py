"""A follower inside the host's own process, which acts for one person in the call.

Its messages take the way of any link's, so the host checks and limits them as anyone's.
"""

import math
import secrets
from collections import deque
from collections.abc import Callable
from functools import partial

import numpy as np

from worldroom.client.visit import Visit
from worldroom.client.voice_hearing import Talkers
from worldroom.replication import effects, poses
from worldroom.replication.effects import Channel, Effect
from worldroom.replication.follower import Follower
from worldroom.replication.links import Links
from worldroom.replication.messages import (
    PROTOCOL_VERSION,
    Address,
    Answer,
    Bye,
    Command,
    Hello,
    new_visit,
)
from worldroom.replication.poses import Pose
from worldroom.replication.store import Store
from worldroom.replication.viewer import MAX_SPEED_MPS
from worldroom.replication.voice.packets import VoicePacket
from worldroom.worlds import space
from worldroom.worlds.errors import Refused
from worldroom.worlds.models import Models
from worldroom.worlds.space import Placement

_GLIDE_MPS = 0.9 * MAX_SPEED_MPS
"""A client cannot be told that a move was refused, so a jump is caught up with at this pace."""
_LONGEST_STEP_S = 0.25


class Delegate:
    def __init__(self, visit: Visit, user_id: str, device_id: str, at: Placement | None) -> None:
        """With no `at`, it stands at a spawn point. Raises Refused."""
        self.me = Address(user_id, device_id, new_visit(user_id, secrets.token_hex(4)))
        verdict = visit.admit(self.me, PROTOCOL_VERSION)
        if isinstance(verdict, Bye):
            raise Refused(verdict.message)
        self.why_over: Bye | None = None
        self.placement = at or space.UNMOVED
        self.hands: dict[int, Placement] = {}
        """By entity, where it holds cards."""
        self.talkers = Talkers()
        self._visit, self._link_id = visit, verdict
        self._out: list[Effect] = []
        self._arrived: deque[Callable[[], object]] = deque()
        self._on_answer: dict[int, Callable[[Answer], None]] = {}
        self._links = Links(self._out)
        self._frames = 0
        self._warp: int | None = None
        self._sent: list[tuple[int, Pose]] = []
        self._moved_at = now = visit.now()
        store = Store(self.me.visit, self._out)
        self.follower = Follower(False, Models(), store, self._links, self._out, now)
        self.follower.ears.hearing = True
        # A far end with no name is not trusted, so no SFU is asked for and no ledger is merged.
        self.follower.link = self._link = self._links.accept(Address("", "", ""), now)
        self._link.is_open = True
        visit.plug_in(verdict, self)
        pose = poses.to_pose(*at) if at else None
        hello = Hello(PROTOCOL_VERSION, True, pose, visit.peer.scene.url)
        self._links.send(self._link, hello, now)

    # From the host, in the middle of its work, so none of these acts at once

    def take_data(self, channel: Channel, data: bytes) -> None:
        receive = self.follower.receive
        self._arrived.append(partial(receive, channel, data, False, self._visit.now()))

    def take_voice(self, slot: int, packet: VoicePacket) -> None:
        self._arrived.append(partial(self.follower.receive_voice, slot, packet))

    def unplug(self, why: Bye) -> None:
        self.why_over = why

    # For the person

    @property
    def is_inside(self) -> bool:
        return self.follower.host is not None and self.why_over is None

    def speak(self, packet: VoicePacket) -> None:
        if self.is_inside:
            self._visit.link_voice(self._link_id, 0, packet)

    def ask(self, command: Command, on_answer: Callable[[Answer], None] | None = None) -> None:
        command_id = self.follower.outbox.add(command)
        if on_answer is not None:
            self._on_answer[command_id] = on_answer

    def move(self, to: Placement | None, now: float) -> None:
        """Call it 20 times a second."""
        step_m = _GLIDE_MPS * min(now - self._moved_at, _LONGEST_STEP_S)
        self._moved_at, welcome = now, self.follower.welcome
        if welcome is None or welcome.entity is None or self._warp is None:
            return
        if to is not None:
            feet = self.placement[0]
            is_near = math.dist(feet, to[0]) <= step_m
            step = space.capped(space.subtract(to[0], feet), step_m)
            self.placement = to[0] if is_near else space.add(feet, step), to[1]
        placed = {welcome.entity: self.placement} | self.hands
        records = [(entity, poses.to_pose(*each)) for entity, each in placed.items()]
        if records != self._sent:
            self._sent, self._frames = records, self._frames + 1
            entities, rows = zip(*records, strict=True)
            packed = poses.push_records(np.array(entities), np.array(rows))
            frame = poses.push_frame(welcome.epoch, self._frames, packed, self._warp)
            self._links.send_bytes(self._link, "poses", frame, now)

    def exchange(self, now: float) -> None:
        """Reads what the host has sent, and gives it what is due."""
        follower = self.follower
        while self._arrived:
            self._arrived.popleft()()
        if follower.warp != self._warp and (placed := follower.placed) is not None:
            self._warp = follower.warp
            self.placement = poses.position_of(placed), poses.rotation_of(placed)
        follower.step(None, False, now)
        follower.send_due(False, now)
        if follower.welcome is not None:
            follower.ears.tell_wishes(self._link, self._visit.peer.room, now)
        due = self._out.copy()
        self._out.clear()
        for effect in due:
            if isinstance(effect, effects.Send):
                self._visit.link_data(self._link_id, effect.channel, effect.data)
            elif isinstance(effect, effects.HeardVoice):
                self.talkers.push(effect, follower, now)
            elif isinstance(effect, Answer) and effect.id in self._on_answer:
                self._on_answer.pop(effect.id)(effect)

    def leave(self) -> None:
        self._visit.link_ended(self._link_id, Bye("leaving"))
