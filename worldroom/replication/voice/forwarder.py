"""The host's side of voice: who is on each slot. It passes their packets on, undecoded, or has an
SFU do so where both speaker and listener have a call to it."""

import heapq
import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from random import Random

import numpy as np
from numpy.typing import NDArray

from worldroom.replication import messages
from worldroom.replication.effects import Effect, SfuNews
from worldroom.replication.links import Links
from worldroom.replication.messages import Level, Message, OnSlot, Voice
from worldroom.replication.room import Room
from worldroom.replication.viewer import Viewer
from worldroom.replication.voice.packets import SLOTS, VoicePacket
from worldroom.replication.voice.reach import Reach
from worldroom.replication.voice.sfu_calls import SfuCall, SfuCalls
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
    call: SfuCall | None = None
    """While it is up, as of the last look."""

    @property
    def is_hearing(self) -> bool:
        return self.wishes is not None and self.wishes.hearing


class Forwarder:
    def __init__(
        self,
        world: Simulation,
        links: Links,
        rng: Random,
        time_ms: Callable[[float], int],
        out: list[Effect],
    ) -> None:
        self.sfu = SfuCalls(links, out)
        self._world = world
        self._links = links
        self._rng = rng
        self._time_ms = time_ms
        self._members: dict[Viewer, _Member] = {}
        self._routes: dict[Speaker, dict[_Member, Slot]] = {}
        """For each who speaks, where their packets go."""
        self._on_sfu: dict[Speaker, tuple[SfuCall, list[bool]]] = {}
        """For each who can speak to the SFU, their call, and which listeners they would reach."""
        self._columns: dict[_Member, int] = {}
        """Where each listener is in those lists."""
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
        self.sfu.remove(viewer)
        self._on_sfu.pop(gone.speaker, None)
        self._routes.pop(gone.speaker, None)
        for routes in self._routes.values():
            routes.pop(gone, None)
        for member in self._members.values():
            member.loudness_db.pop(gone.speaker, None)
            for slot in member.slots.all:
                if slot.speaker is gone.speaker:
                    slot.speaker = None
        self._reach = None

    def hear(
        self, viewer: Viewer, message: messages.OfSpeaking, room: Room, loading: bool, now: float
    ) -> None:
        member = self._members[viewer]
        if isinstance(message, Level):
            if member.call is not None and viewer.entity is not None and not loading:
                member.speaker.note_level(message.level, now)
                if member.speaker.is_speaking(now):
                    self._begin(member, room, now)
            return
        if isinstance(message, Voice):
            member.wishes, member.blocked = message, frozenset(message.blocked)
        else:
            self.sfu.receive(viewer, message, now)
        self._look_soon()

    def hear_sfu(self, news: SfuNews, now: float) -> None:
        self.sfu.hear(news, now)
        self._look_soon()

    def _look_soon(self) -> None:
        self._reach, self._choose_at = None, min(self._choose_at, self._chosen_at + _HURRIED_S)

    def receive(
        self, viewer: Viewer, packet: VoicePacket, room: Room, loading: bool, now: float
    ) -> None:
        """While cards are `loading`, a zone may be missing. Raises ProtocolError."""
        member = self._members[viewer]
        speaker = member.speaker
        if (number := speaker.take(packet, now)) is None or viewer.entity is None or loading:
            return
        self._begin(member, room, now)  # before its first packet goes, so nothing is clipped
        for listener, slot in self._routes[speaker].items():
            if (renumbered := slot.renumber(number, packet, now)) is not None:
                listener.sent += 1
                self._links.send_voice(listener.viewer.link, slot.index, renumbered)

    def _begin(self, member: _Member, room: Room, now: float) -> None:
        """Finds slots for someone who was not speaking at the last look."""
        if member.speaker not in self._routes:
            self._weigh([member], room, now)
            for listener in self._members.values():
                if member.speaker in listener.loudness_db:
                    self._seat(listener, now)

    def step(
        self, room: Room, is_backed_up: Callable[[int], bool], loading: bool, now: float
    ) -> None:
        if now < self._choose_at:
            return
        self._chosen_at, self._choose_at, self._reach = now, now + CHOOSE_EVERY_S, None
        members = self._members.values()
        speaking = [m for m in members if m.speaker in self._routes and m.speaker.is_speaking(now)]
        self._routes = {}
        for member in members:
            member.loudness_db = {}
            if member.wishes is not None:
                member.is_backed_up = is_backed_up(member.viewer.link.id)
        if self.sfu.is_in_use or self._columns:
            self._look_at_sfu(room, loading, now)
        if speaking and not loading:
            self._weigh(speaking, room, now)
        for member in members:
            if member.wishes is not None:
                self._seat(member, now)
                if not member.is_backed_up:
                    self._report(member, room, now)

    def _look_at_sfu(self, room: Room, loading: bool, now: float) -> None:
        """The SFU forwards whatever is sent, so a slot is open only while its speaker may be heard
        there, whether or not they say that they speak."""
        members = self._members.values()
        self.sfu.step((each.viewer for each in members if _wants_sfu(each)), now)
        for member in members:
            member.call = self.sfu.up(member.viewer)
        self._on_sfu = {}
        self._columns = {member: 0 for member in members if member.call is not None}
        able = [member for member in self._columns if member.viewer.entity is not None]
        if loading or not able:
            return
        gains_db, listeners = self._gains_db(able, room)
        self._columns = {member: column for column, member in enumerate(listeners)}
        reached = gains_db > -math.inf
        left_out = [each.is_hearing and each.call is None for each in listeners]
        by_host = np.count_nonzero(reached & left_out, axis=1).tolist()
        for member, row, left in zip(able, reached.tolist(), by_host, strict=True):
            assert member.call is not None
            self._on_sfu[member.speaker] = member.call, row
            if left or not member.is_backed_up:
                self.sfu.set_only(member.call, not left, now)

    def _gains_db(
        self, speakers: list[_Member], room: Room
    ) -> tuple[NDArray[np.float64], list[_Member]]:
        """By speaker and listener, and those listeners. It also notes who is on the stage."""
        if self._reach is None:
            wishing = [member for member in self._members.values() if member.wishes is not None]
            self._reach = Reach(self._world, room, [each.viewer for each in wishing]), wishing
        reach, listeners = self._reach
        chose_stage = [bool(m.wishes and m.wishes.stage and _may_stage(m, room)) for m in speakers]
        gains_db, on_stage = reach.gains_db([member.viewer for member in speakers], chose_stage)
        for member, is_on_stage in zip(speakers, on_stage, strict=True):
            member.speaker.on_stage = is_on_stage
        return gains_db, listeners

    def _weigh(self, speaking: list[_Member], room: Room, now: float) -> None:
        """Notes how loud these are for each listener."""
        gains_db, listeners = self._gains_db(speaking, room)
        for member, row in zip(speaking, gains_db.tolist(), strict=True):
            speaker, user_id = member.speaker, member.viewer.user_id
            own_db, self._routes[speaker] = speaker.loudness_db(now), {}
            for listener, gain_db in zip(listeners, row, strict=True):
                heard = gain_db > -math.inf and listener is not member
                if heard and user_id not in listener.blocked:
                    listener.loudness_db[speaker] = own_db + gain_db

    def _seat(self, member: _Member, now: float) -> None:
        heard = member.loudness_db if member.is_hearing else {}
        for slot in member.slots.all:
            if slot.speaker in self._routes:
                self._routes[slot.speaker].pop(member, None)
        member.slots.choose(_one_each(heard) if len(heard) > SLOTS else heard, now)
        seats: list[OnSlot | None] = []
        for slot in member.slots.all:
            if (speaker := slot.speaker) is None:
                seats.append(None)
                continue
            by_sfu = member.call is not None and speaker in self._on_sfu
            seats.append(OnSlot(speaker.visit, speaker.source, speaker.on_stage, by_sfu))
            if speaker in heard and not by_sfu:
                self._routes[speaker][member] = slot
            elif speaker in self._routes:
                slot.interrupt()
                if speaker in heard:
                    slot.sfu_used_at = now
        if not member.is_backed_up:
            self._tell(member, messages.Slots(tuple(seats)), now)
        if member.call is not None:
            sources = (self._sfu_source(member, slot, heard) for slot in member.slots.all)
            self.sfu.route(member.call, tuple(sources))

    def _sfu_source(self, member: _Member, slot: Slot, heard: dict[Speaker, float]) -> int:
        """Only whom the listener has been told of, since it has no other way to know."""
        if (speaker := slot.speaker) is None or speaker not in self._on_sfu:
            return 0
        told = member.told[messages.Slots]
        assert isinstance(told, messages.Slots)
        seat, (call, reached) = told.slots[slot.index], self._on_sfu[speaker]
        may_hear = speaker in heard or (
            member.is_hearing
            and reached[self._columns[member]]
            and speaker.user_id not in member.blocked
        )
        return call.id if may_hear and seat and seat.source == speaker.source else 0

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
            if member.is_hearing:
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


def _wants_sfu(member: _Member) -> bool:
    """A bot that neither listens nor has spoken costs the SFU nothing."""
    uses_voice = member.is_hearing or member.speaker.received > 0
    return member.wishes is not None and member.wishes.sfu and uses_voice


def _may_stage(member: _Member, room: Room) -> bool:
    return room.power(member.viewer.user_id) >= room.rules.stage
