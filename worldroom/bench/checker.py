"""What a few of the crowd do besides: decode all that they get, and compare it with the scene."""

import math
from collections.abc import Container, Mapping, Sequence

from worldroom.audio.frames import FRAME_S, level_of
from worldroom.audio.opus import Decoder
from worldroom.bench.scene import Scene
from worldroom.bench.speech import speech
from worldroom.replication import messages, poses
from worldroom.replication.effects import Channel
from worldroom.replication.errors import ProtocolError
from worldroom.replication.replica import Replica
from worldroom.replication.views import ENTER_M
from worldroom.replication.voice.packets import FRAME_SAMPLES, SILENT_LEVEL, SLOTS, VoicePacket

_SURELY_IN_VIEW_M = ENTER_M - 6
"""Less what a walker and a card may have moved."""


class Checker:
    def __init__(self, scene: Scene, number: int) -> None:
        self.problems: dict[str, None] = {}
        self._scene = scene
        self._number = number
        self._replica = Replica()
        self._said_by = {
            payload: (speaker, frame)
            for speaker in scene.heard_by(number)
            for frame, (payload, _) in enumerate(speech(speaker))
        }
        self._arrivals: list[tuple[int, int, float]] = []
        """Speaker, frame and time."""
        self._decoders = {speaker: Decoder() for speaker in scene.heard_by(number)}
        self._told: dict[int, str] = {}
        """By source, the visit that the host named."""
        self._on_slots = [0] * SLOTS
        """Sources. An SFU's packets name none."""
        self._heard: set[tuple[int, int]] = set()
        """Sources, with whose speech they carried."""

    def receive(self, channel: Channel, data: bytes) -> None:
        try:
            if channel == "poses":
                self._replica.apply_frame(poses.pull_frame(data))
            elif isinstance(message := messages.pull_from_host(data), messages.View):
                self._replica.apply_view(message)
            elif isinstance(message, messages.Slots):
                self._told |= {seat.source: seat.visit for seat in message.slots if seat}
                self._on_slots = [seat.source if seat else 0 for seat in message.slots]
        except ProtocolError as error:
            self._complain(f"the host broke the protocol: {error}")

    def hear(self, slot: int, packet: VoicePacket, now: float) -> None:
        if (said := self._said_by.get(packet.payload)) is None:
            self._complain("a voice packet was damaged, or came from beyond earshot")
            return
        speaker, frame = said
        if level_of(self._decoders[speaker].decode(packet.payload, FRAME_SAMPLES)) > SILENT_LEVEL:
            self._complain("speech decoded as silence")
        self._heard.add((packet.source or self._on_slots[slot], speaker))
        self._arrivals.append((speaker, frame, now))

    def voice_delays_s(self, began_at: Sequence[float]) -> list[float]:
        """`began_at` is by speaker. Speech repeats, so a delay longer than it would look short."""
        return [
            (at - began_at[speaker] - frame * FRAME_S) % (len(speech(speaker)) * FRAME_S)
            for speaker, frame, at in self._arrivals
        ]

    def finish(self, visits: Mapping[int, str], gone: Container[int]) -> None:
        """Before anyone leaves. `visits` is by person."""
        present = {person: visit for person, visit in visits.items() if person not in gone}
        replica, here = self._replica, self._scene.walk(self._number).centre
        if not replica.roster.keys() >= set(present.values()):
            self._complain("someone was missing from the roster")
        for person, visit in present.items():
            near = math.dist(self._scene.walk(person).centre, here) < _SURELY_IN_VIEW_M
            if near and person != self._number and visit not in replica.people:
                self._complain("someone nearby was not in view")
        for card_id, spec in self._scene.cards().items():
            if card_id in replica.cards and replica.cards[card_id].state.spec != spec:
                self._complain("a card was not as it had been made")
            near = math.dist(spec["translation"][::2], here) < _SURELY_IN_VIEW_M
            if near and card_id not in replica.cards:
                self._complain("a card nearby was not in view")
        if any(self._told.get(source) != visits[speaker] for source, speaker in self._heard):
            self._complain("a voice was put down to someone else")

    def _complain(self, problem: str) -> None:
        self.problems[problem] = None
