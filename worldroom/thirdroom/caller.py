"""One person in the call, for as long as one connection to them lasts."""

import time
from collections.abc import Container
from typing import Protocol

from worldroom.client.visit import Visit
from worldroom.replication.allowance import Allowance
from worldroom.replication.errors import ProtocolError
from worldroom.replication.voice.packets import VoicePacket
from worldroom.thirdroom import wire
from worldroom.thirdroom.connection import Connection
from worldroom.thirdroom.delegate import Delegate
from worldroom.thirdroom.earphones import Earphones
from worldroom.thirdroom.membership import Device
from worldroom.thirdroom.mirror import Entity, Mirror
from worldroom.thirdroom.showing import Key, Names, Showing, in_view
from worldroom.worlds import space
from worldroom.worlds.errors import Refused
from worldroom.worlds.space import Placement

PACKETS_PER_S, BYTES_PER_S, BURST_S = 600, 500_000, 4
"""A stock client sends 180 packets a second at most, and 300 kB with 100 objects in motion."""
_BYTES_PER_ENTRY = 40
"""The least that each entity in a packet counts as, since reading it costs that much."""
CLAIMS_PER_S, CLAIMS_AT_ONCE = 4, 40
POSE_WAIT_S = 1.0
"""For a first pose. Without one, the person enters at a spawn point."""
_COMMAND_SHARE = 0.6
"""Of what the world allows a member, so that a grab or a release is never one too many."""
_GAIN_FROM_BELOW = 2.0
"""A stock client turns the mix down to a quarter, for its distance from the listener."""


class Ownership(Protocol):
    def claimed(self, caller: "Caller", nid: int, now: float) -> None: ...
    def created(self, caller: "Caller", entity: Entity) -> None: ...


class Caller:
    def __init__(
        self,
        visit: Visit,
        device: Device,
        connection: Connection,
        names: Names,
        things: Ownership,
    ) -> None:
        self.device = device
        self.connection = connection
        self.delegate: Delegate | None = None
        self.earphones: Earphones | None = None
        """Once it has been given a place."""
        self.claims = Allowance(CLAIMS_PER_S, CLAIMS_AT_ONCE, visit.now())
        self.mirror = Mirror(device.user_id)
        self.showing = Showing(names)
        self._visit = visit
        self._things = things
        self._connected_at: float | None = None
        self._knows_us = False
        """It has sent one of Third Room's messages. An entity of a peer that a stock client has not
        yet registered would stop it, and other clients have other uses for the channel."""
        now = visit.now()
        self._packets = Allowance(PACKETS_PER_S, BURST_S * PACKETS_PER_S, now)
        self._bytes = Allowance(BYTES_PER_S, BURST_S * BYTES_PER_S, now)
        self._commands = Allowance(0, 0, now)
        connection.on_data, connection.on_voice = self._take, self._speak

    @property
    def placement(self) -> Placement | None:
        """As their client has it."""
        if (avatar := self.mirror.avatar) is None or not avatar.is_placed:
            return None
        return avatar.position, space.from_yaw(space.yaw_of(avatar.rotation))

    @property
    def may_grab(self) -> bool:
        room = self._visit.peer.room
        return room.power(self.device.user_id) >= room.rules.grab

    def may_command(self, now: float) -> bool:
        peer = self._visit.peer
        most = (
            peer.room.rules.commands_per_second,
            peer.wishes.quotas.commands_per_person_per_second,
        )
        if (rate := _COMMAND_SHARE * min(most)) != self._commands.per_second:
            self._commands = Allowance(rate, max(rate, 1), now)
        return self._commands.spend(1, now)

    def step(self, now: float) -> None:
        """For each frame of sound."""
        if self.connection.problem or self.earphones is None:
            return
        if (delegate := self.delegate) is None:
            self._enter_if_ready(now)
        elif delegate.why_over is not None:
            self.connection.refuse(delegate.why_over.message or "The host closed the link.")
        else:
            delegate.exchange(now)
            gain = _GAIN_FROM_BELOW if self._knows_us else 1.0
            if packet := self.earphones.next_packet(delegate, gain, now):
                self.connection.send_voice(packet)

    def show(self, theirs: Container[Key], now: float) -> None:
        """A slow reader is told later, and then only how things stand."""
        delegate = self.delegate
        if self._knows_us and delegate and delegate.is_inside and not self.connection.is_backed_up:
            for packet in self.showing.news(in_view(delegate, theirs), now, _time_ms()):
                self.connection.send(packet)

    def tell_claim(self, nid: int) -> None:
        if self._knows_us:
            self.connection.send(wire.push_claim(wire.Claim(nid), _time_ms()))

    def _enter_if_ready(self, now: float) -> None:
        self._connected_at = self._connected_at or now
        if self.placement or now - self._connected_at >= POSE_WAIT_S:
            device = self.device
            try:
                self.delegate = Delegate(
                    self._visit, device.user_id, device.device_id, self.placement
                )
            except Refused as refusal:
                self.connection.refuse(refusal.reason, for_now=True)

    def _speak(self, packet: VoicePacket) -> None:
        if self.delegate:
            self.delegate.speak(packet)

    def _take(self, data: bytes) -> None:
        now = self._visit.now()
        try:
            message = wire.pull(data)
            size = max(len(data), _BYTES_PER_ENTRY * _entries_in(message))
        except ProtocolError:
            message, size = None, len(data) * _BYTES_PER_ENTRY // 4
        if not (self._packets.spend(1, now) and self._bytes.spend(size, now)):
            self.connection.refuse("It sent too much, too fast.")
        elif isinstance(message, wire.Claim):
            self._things.claimed(self, message.nid, now)
        elif isinstance(message, wire.Entities):
            for entity in self.mirror.apply(message, now):
                self._things.created(self, entity)
            self.showing.must_greet |= message.is_greeting
            self._knows_us |= message.is_greeting or self.mirror.avatar is not None


def _entries_in(message: wire.Message | None) -> int:
    if not isinstance(message, wire.Entities):
        return 0
    return len(message.creates) + len(message.changes) + len(message.deletes)


def _time_ms() -> float:
    return 1000 * time.time()
