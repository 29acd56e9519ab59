"""A follower's side of voice: what it asks of the host, whose packets these are, and whether they
still flow."""

import math
from collections import OrderedDict, deque

from worldroom.replication import messages
from worldroom.replication.effects import Effect, HeardVoice
from worldroom.replication.links import Link, Links
from worldroom.replication.messages import OnSlot, Voice
from worldroom.replication.room import Room
from worldroom.replication.voice.packets import SLOTS, VoicePacket
from worldroom.replication.voice.sfu_end import SfuEnd
from worldroom.worlds.acoustics import Acoustics

DEAD_AFTER_PACKETS = 25
DEAD_AFTER_S = 2.5
FIRST_REPAIR_S = 10.0
MAX_REPAIR_S = 300.0
_HOST_LATELY_S = 0.5
_EARLY_PACKETS = 100
_REMEMBERED_SOURCES = 64
_ADVICE = "The link is being made anew. If this lasts, look for a firewall that drops RTP."


class _Stream:
    """One direction. It is dead if one end goes on sending, and the other counts nothing."""

    def __init__(self) -> None:
        self.dead = False
        self.start_over()

    def start_over(self) -> None:
        self._received = self._excused = 0
        """Excused is what was missing as of the last arrival. A stale count cannot lower it."""
        self._owed_since = math.inf

    def is_failing(self, sent: int, received: int, now: float) -> bool:
        if received != self._received:
            self._received, self._owed_since = received, math.inf
            self._excused = max(self._excused, sent - received)
            self.dead = False
        elif sent - received - self._excused >= DEAD_AFTER_PACKETS:
            self._owed_since = min(self._owed_since, now)
        failing = now - self._owed_since > DEAD_AFTER_S
        self.dead |= failing
        return failing


class Ears:
    def __init__(self, links: Links, out: list[Effect]) -> None:
        self.hearing = False
        self.stage = False
        self.blocked: frozenset[str] = frozenset()
        self.acoustics = Acoustics()
        self.may_stage = False
        self.sfu = SfuEnd(links, out)
        self._links = links
        self._out = out
        self._sequence = 0
        self._up, self._down = _Stream(), _Stream()
        self._repair_at = 0.0
        self._repair_s = FIRST_REPAIR_S
        self.start_over()

    def start_over(self) -> None:
        """The link to the host is gone."""
        self.slots: tuple[OnSlot | None, ...] = (None,) * SLOTS
        self.speaking: frozenset[str] = frozenset()
        self.sent = self.received = 0
        self._counts, self._received_by_then = messages.Counts(0, 0), 0
        self._wished: tuple[bool, bool, frozenset[str], bool, Room | None] | None = None
        self._told: Voice | None = None
        self._sources: OrderedDict[int, OnSlot] = OrderedDict()
        self._early: deque[tuple[int, VoicePacket]] = deque(maxlen=_EARLY_PACKETS)
        """They overtook the news of who is on their slot, or of who that is."""
        self.sfu.start_over()
        self._up.start_over()
        self._down.start_over()

    @property
    def problem(self) -> str | None:
        if self._up.dead:
            return f"Your voice does not reach the host. {_ADVICE}"
        return f"The host sends voices, and none arrives. {_ADVICE}" if self._down.dead else None

    def is_on_stage(self, visit: str) -> bool:
        seats = reversed(self._sources.values())
        return next((seat.stage for seat in seats if seat.visit == visit), False)

    def hear(self, message: messages.OfVoice) -> None:
        match message:
            case messages.Acoustics():
                self.acoustics = Acoustics(message.reference, message.rolloff, message.earshot)
                self.may_stage = message.may_stage
            case messages.Speaking():
                self.speaking = frozenset(message.visits)
            case messages.Counts():
                self._counts, self._received_by_then = message, self.received
            case messages.Slots():
                self.slots = message.slots
                for seat in filter(None, message.slots):
                    self._sources[seat.source] = seat
                    self._sources.move_to_end(seat.source)
                while len(self._sources) > _REMEMBERED_SOURCES:
                    self._sources.popitem(last=False)
            case _ if self._told is not None and self._told.sfu:
                self.sfu.hear(message)

    def receive(self, slot: int, packet: VoicePacket, roster: dict[str, str]) -> None:
        self.received += 1
        self._early.append((slot, packet))
        self.deliver(roster)

    def receive_from_sfu(self, slot: int, packet: VoicePacket, roster: dict[str, str]) -> None:
        """An SFU's packets do not say whose they are, so the host's last word counts."""
        self.sfu.watch.packets[slot] += 1
        seat = self.slots[slot]
        user_id = roster.get(seat.visit) if seat and seat.sfu else None
        if seat and user_id and self.hearing and user_id not in self.blocked:
            self._out.append(HeardVoice(seat.visit, slot, packet, self.sfu.call))

    def look_at_sfu(self, link: Link, now: float) -> None:
        """On each `Counts`, which shows that the list of speakers is fresh."""
        speaking = [bool(seat and seat.sfu and seat.visit in self.speaking) for seat in self.slots]
        if self.sfu.call and self.hearing and self.sfu.watch.has_failed(speaking, now):
            self.sfu.tell(link, messages.SfuHangup(self.sfu.call), now)

    def deliver(self, roster: dict[str, str]) -> None:
        for _ in range(len(self._early)):
            slot, packet = self._early.popleft()
            seat = self._sources.get(packet.source)
            if seat is None or seat.visit not in roster:
                self._early.append((slot, packet))
            elif self.hearing and roster[seat.visit] not in self.blocked:
                self._out.append(HeardVoice(seat.visit, slot, packet))

    def send(
        self, link: Link, payload: bytes, level: int, timestamp: int, marker: bool, now: float
    ) -> None:
        packet = VoicePacket(
            (self._sequence + 1) % 2**16, timestamp % 2**32, payload, level, marker
        )
        self.sfu.send(link, packet, now)
        if not self.sfu.only:
            self.sent += 1
            self._sequence = packet.sequence
            self._links.send_voice(link, 0, packet)

    def tell_wishes(self, link: Link, room: Room, now: float) -> None:
        """The host learns only of blocks that concern this room. A caretaker's SFU is not used."""
        sfu = link.twin is None and room.trusts(link.far_end.user_id)
        wished = self.hearing, self.stage, self.blocked, sfu, room if self.blocked else None
        if wished == self._wished:
            return
        self._wished = wished
        blocked = sorted(filter(room.admits, self.blocked))[: messages.MAX_BLOCKED]
        if (wishes := Voice(self.hearing, self.stage, tuple(blocked), sfu)) != self._told:
            self._told = wishes
            self._links.send(link, wishes, now)

    def needs_repair(self, host_heard_at: float, now: float) -> bool:
        """While the control channel stalls, so do the counts, and they prove nothing."""
        if now - host_heard_at > _HOST_LATELY_S:
            return False
        up = self._up.is_failing(self.sent, self._counts.received, now)
        down = self._down.is_failing(self._counts.sent, self._received_by_then, now)
        if self.problem is None:
            self._repair_s = FIRST_REPAIR_S
        if not (up or down) or now < self._repair_at:
            return False
        self._repair_at = now + self._repair_s
        self._repair_s = min(2 * self._repair_s, MAX_REPAIR_S)
        return True
