"""The host's side of voice: each packet goes, undecoded, to the slots that have its speaker."""

import heapq
import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from random import Random

from worldroom.replication import messages
from worldroom.replication.links import Links
from worldroom.replication.messages import Message, OnSlot, Voice
from worldroom.replication.room import Room
from worldroom.replication.viewer import Viewer
from worldroom.replication.voice.packets import SLOTS, VoicePacket
from worldroom.replication.voice.reach import Reach
from worldroom.replication.voice.slots import Slot, Slots
from worldroom.replication.voice.speakers import Speaker
from worldroom.worlds.simulation import Simulation

CHOOSE_EVERY_S = 0.1
COUNT_EVERY_S = 1.0
LIST_CROWD_EVERY_S = 0.5
"""In a crowd, who speaks changes at every look, and each list goes to everyone."""
_HURRIED_S = 0.04
_SECOND_VOICE_DB = -1000.0
"""All of an account's voices but its loudest get only the slots that nobody else needs."""
_NOBODY = messages.Slots((None, None, None, None))


@dataclass(slots=True, eq=False)
class _Member:
    viewer: Viewer
    speaker: Speaker
    slots: Slots
    wishes: Voice | None = None
    """It is told nothing of voice until it has sent these."""
    blocked: frozenset[str] = frozenset()
    loudness_db: dict[Speaker, float] = field(default_factory=dict)
    """Of all who speak within its hearing."""
    sent: int = 0
    is_backed_up: bool = False
    """As of the last look. It is then told nothing, so that no queue grows."""
    counted_at: float = -math.inf
    listed_at: float = -math.inf
    told: dict[type[Message], Message] = field(default_factory=dict)


class Forwarder:
    def __init__(
        self, world: Simulation, links: Links, rng: Random, time_ms: Callable[[float], int]
    ) -> None:
        self._world = world
        self._links = links
        self._rng = rng
        self._time_ms = time_ms
        self._members: dict[Viewer, _Member] = {}
        self._routes: dict[Speaker, dict[_Member, Slot]] = {}
        """For each who speaks, where their packets go."""
        self._sources = itertools.count(1)
        self._reach: tuple[Reach, list[_Member]] | None = None
        self._chosen_at = self._choose_at = -math.inf

    def add(self, viewer: Viewer, now: float) -> None:
        speaker = Speaker(viewer.link.far_end.visit, next(self._sources), now, viewer.user_id)
        member = self._members[viewer] = _Member(viewer, speaker, Slots(self._rng))
        member.told = {messages.Slots: _NOBODY, messages.Speaking: messages.Speaking(())}
        member.told[messages.Counts] = messages.Counts(0, 0)

    def remove(self, viewer: Viewer) -> None:
        gone = self._members.pop(viewer)
        self._routes.pop(gone.speaker, None)
        for routes in self._routes.values():
            routes.pop(gone, None)
        for member in self._members.values():
            member.loudness_db.pop(gone.speaker, None)
            for slot in member.slots.all:
                if slot.speaker is gone.speaker:
                    slot.speaker = None
        self._reach = None

    def wish(self, viewer: Viewer, wishes: Voice) -> None:
        member = self._members[viewer]
        member.wishes, member.blocked = wishes, frozenset(wishes.blocked)
        self._reach, self._choose_at = None, min(self._choose_at, self._chosen_at + _HURRIED_S)

    def receive(
        self, viewer: Viewer, packet: VoicePacket, room: Room, loading: bool, now: float
    ) -> None:
        """While cards are `loading`, a zone may be missing. Raises ProtocolError."""
        member = self._members[viewer]
        speaker = member.speaker
        if (number := speaker.take(packet, now)) is None or viewer.entity is None or loading:
            return
        if speaker not in self._routes:  # before its first packet goes, so nothing is clipped
            self._weigh([member], room, now)
            for listener in self._members.values():
                if speaker in listener.loudness_db:
                    self._seat(listener, now)
        for listener, slot in self._routes[speaker].items():
            if (renumbered := slot.renumber(number, packet, now)) is not None:
                listener.sent += 1
                self._links.send_voice(listener.viewer.link, slot.index, renumbered)

    def step(self, room: Room, is_backed_up: Callable[[int], bool], now: float) -> None:
        if now < self._choose_at:
            return
        self._chosen_at, self._choose_at, self._reach = now, now + CHOOSE_EVERY_S, None
        members = self._members.values()
        speaking = [m for m in members if m.speaker in self._routes and m.speaker.is_speaking(now)]
        self._routes = {}
        for member in members:
            member.loudness_db = {}
        if speaking:
            self._weigh(speaking, room, now)
        for member in members:
            if member.wishes is not None:
                member.is_backed_up = is_backed_up(member.viewer.link.id)
                self._seat(member, now)
                if not member.is_backed_up:
                    self._report(member, room, now)

    def _weigh(self, speaking: list[_Member], room: Room, now: float) -> None:
        """Notes how loud these are for each listener."""
        if self._reach is None:
            wishing = [member for member in self._members.values() if member.wishes is not None]
            self._reach = Reach(self._world, room, [each.viewer for each in wishing]), wishing
        reach, listeners = self._reach
        chose_stage = [bool(m.wishes and m.wishes.stage and _may_stage(m, room)) for m in speaking]
        gains_db, on_stage = reach.gains_db([member.viewer for member in speaking], chose_stage)
        for member, row, is_on_stage in zip(speaking, gains_db.tolist(), on_stage, strict=True):
            speaker, user_id = member.speaker, member.viewer.user_id
            speaker.on_stage, own_db = is_on_stage, speaker.loudness_db(now)
            self._routes[speaker] = {}
            for listener, gain_db in zip(listeners, row, strict=True):
                heard = gain_db > -math.inf and listener is not member
                if heard and user_id not in listener.blocked:
                    listener.loudness_db[speaker] = own_db + gain_db

    def _seat(self, member: _Member, now: float) -> None:
        heard = member.loudness_db if member.wishes and member.wishes.hearing else {}
        for slot in member.slots.all:
            if slot.speaker in self._routes:
                self._routes[slot.speaker].pop(member, None)
        member.slots.choose(_one_each(heard) if len(heard) > SLOTS else heard, now)
        seats: list[OnSlot | None] = []
        for slot in member.slots.all:
            if (speaker := slot.speaker) is None:
                seats.append(None)
                continue
            seats.append(OnSlot(speaker.visit, speaker.source, speaker.on_stage))
            if speaker in heard:
                self._routes[speaker][member] = slot
            elif speaker in self._routes:
                slot.interrupt()
        if not member.is_backed_up:
            self._tell(member, messages.Slots(tuple(seats)), now)

    def _report(self, member: _Member, room: Room, now: float) -> None:
        model, heard = room.rules.acoustics, member.loudness_db
        figures = model.reference_m, model.rolloff, model.earshot_m
        self._tell(member, messages.Acoustics(*figures, _may_stage(member, room)), now)
        if len(heard) <= SLOTS or now - member.listed_at >= LIST_CROWD_EVERY_S:
            member.listed_at = now
            loudest = heapq.nlargest(messages.MAX_SPEAKING - 1, heard, key=heard.__getitem__)
            loudest += [member.speaker] if member.speaker in self._routes else []
            visits = tuple(sorted(each.visit for each in loudest))
            self._tell(member, messages.Speaking(visits), now)
        if now - member.counted_at >= COUNT_EVERY_S:
            member.counted_at, time_ms = now, None
            if member.wishes and member.wishes.hearing:
                del member.told[messages.Counts]
                time_ms = self._time_ms(now)
            self._tell(member, messages.Counts(member.speaker.received, member.sent, time_ms), now)

    def _tell(self, member: _Member, message: Message, now: float) -> None:
        if member.told.get(type(message)) != message:
            member.told[type(message)] = message
            self._links.send(member.viewer.link, message, now)


def _one_each(heard: dict[Speaker, float]) -> dict[Speaker, float]:
    if len({speaker.user_id for speaker in heard}) == len(heard):
        return heard
    loudest = {speaker.user_id: speaker for speaker in sorted(heard, key=heard.__getitem__)}
    return {
        speaker: level_db if loudest[speaker.user_id] is speaker else level_db + _SECOND_VOICE_DB
        for speaker, level_db in heard.items()
    }


def _may_stage(member: _Member, room: Room) -> bool:
    return room.power(member.viewer.user_id) >= room.rules.stage
