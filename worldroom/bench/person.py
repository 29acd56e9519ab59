"""One generated peer: a real link, with as little as may be behind it. What arrives is noted with
its time, and is read afterwards."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from random import Random
from typing import TypeAlias

import numpy as np

from worldroom.audio.frames import FRAME_S
from worldroom.bench.checker import Checker
from worldroom.bench.scene import STEP_S, STEPS, Walk
from worldroom.bench.speech import speech
from worldroom.replication import messages, poses
from worldroom.replication.effects import Channel
from worldroom.replication.messages import PROTOCOL_VERSION, Bye, Place, View, Welcome
from worldroom.replication.voice.packets import FRAME_SAMPLES, VoicePacket
from worldroom.replication.voice.sfu_end import LevelReports
from worldroom.webrtc import rtp
from worldroom.webrtc.ice import LOOPBACK, IceSettings
from worldroom.webrtc.link import Link
from worldroom.webrtc.sfu.links import MediaLink, SfuLinks

Call: TypeAlias = Callable[[str], Awaitable[str]]
"""Takes an offer, and gives the answer."""


@dataclass(slots=True)
class Log:
    """Times are those of `time.monotonic`."""

    frames: list[bytes] = field(default_factory=list)
    frame_times: list[float] = field(default_factory=list)
    control: list[bytes] = field(default_factory=list)
    control_times: list[float] = field(default_factory=list)
    voice_packets: int = 0


class _CountingLink(Link):
    """It counts voice packets, and does not decrypt them."""

    log: Log

    def _receive_media(self, data: bytes) -> None:
        self.log.voice_packets += not rtp.is_rtcp(data)


class _CountingMediaLink(MediaLink):
    log: Log

    def _receive(self, data: bytes) -> None:
        self._heard_at = time.monotonic()
        self.log.voice_packets += not rtp.is_rtcp(data)


class Person:
    def __init__(self, number: int, walk: Walk, checker: Checker | None) -> None:
        self.number = number
        self.walk = walk
        self.checker = checker
        self.log = Log()
        self.entity = number
        self.first_step_at = self.spoke_at = math.inf
        self.spoken = 0
        self.ended: Bye | None = None
        self._rng = Random(number)
        self._epoch = self._warp = self._step = 0
        self._records = np.zeros((0, poses.RECORD_BYTES), np.uint8)
        self._loop = asyncio.get_running_loop()
        self._opened, self._inside = asyncio.Event(), asyncio.Event()
        self._timers: dict[str, asyncio.TimerHandle] = {}
        self._link: Link | None = None
        self._sfu: SfuLinks | None = None
        self._sfu_tasks: list[asyncio.Task[None]] = []
        self._sfu_answer: asyncio.Future[str] = asyncio.Future()
        self._sfu_only = False
        self._levels = LevelReports()

    @property
    def is_on_sfu(self) -> bool:
        return self._sfu is not None and bool(self._sfu.streams)

    async def enter(self, call: Call, scene_url: str | None) -> None:
        """Returns once inside, or turned away. With no scene, there is no world to greet."""
        kind = Link if self.checker else _CountingLink
        self._link = link = kind(
            IceSettings(LOOPBACK), [], self._opened.set, self._receive, self._hear, self._end
        )
        if isinstance(link, _CountingLink):
            link.log = self.log
        await link.take_answer(await call(await link.make_offer()))
        await self._opened.wait()
        if scene_url is None:
            self._start_walking()
            return
        hello = messages.Hello(
            PROTOCOL_VERSION, True, tuple(self.walk.poses[0].tolist()), scene_url
        )
        self.tell(hello)
        self.tell(messages.Voice(hearing=True, sfu=True))
        await self._inside.wait()

    def tell(self, message: messages.Message) -> None:
        if self._link is not None:
            self._link.send("control", messages.push_message(message))

    def start_speaking(self) -> None:
        self.spoke_at = time.monotonic() + self._rng.uniform(0, FRAME_S)
        self._speak()

    def stop_speaking(self) -> None:
        self._timers.pop("voice").cancel()

    async def leave(self) -> None:
        for timer in self._timers.values():
            timer.cancel()
        self.tell(Bye("leaving"))
        self._leave_sfu()
        await asyncio.gather(*self._sfu_tasks, return_exceptions=True)
        if (link := self._link) is not None:
            self._link = None
            await link.close()

    def _receive(self, channel: Channel, data: bytes) -> None:
        if self.checker:
            self.checker.receive(channel, data)
        if channel == "poses":
            self.log.frames.append(data)
            self.log.frame_times.append(time.monotonic())
            return
        message = messages.pull_from_host(data)
        self.log.control.append(data)
        self.log.control_times.append(time.monotonic())
        if isinstance(message, Welcome):
            self._epoch, self.entity = message.epoch, message.entity or 0
        elif isinstance(message, Place):
            self._warp = message.warp
            self._start_walking()
        elif isinstance(message, View) and message.complete:
            self._inside.set()
        elif isinstance(message, Bye):
            self._end(message)
        elif isinstance(message, messages.OfSfu):
            self._follow_sfu(message)

    def _follow_sfu(self, message: messages.OfSfu) -> None:
        def reply(answer: str, offer: str | None) -> None:
            self.tell(messages.SfuReply(message.call, answer, offer))

        if isinstance(message, messages.SfuOffer):
            self._sfu, self._sfu_answer = SfuLinks(self._new_media_link, True), asyncio.Future()
            calling = self._sfu.run(message.sdp, reply, self._sfu_answer)
            self._sfu_tasks.append(asyncio.create_task(calling))
        elif isinstance(message, messages.SfuAnswer):
            self._sfu_answer.set_result(message.sdp)
        elif isinstance(message, messages.SfuOnly):
            self._sfu_only = message.only
        else:
            self._leave_sfu()

    def _new_media_link(self) -> MediaLink:
        if self.checker:
            return MediaLink(IceSettings(LOOPBACK), [], self._hear)
        link = _CountingMediaLink(IceSettings(LOOPBACK), [], self._hear)
        link.log = self.log
        return link

    def _leave_sfu(self) -> None:
        if self._sfu is not None:
            self._sfu_tasks[-1].cancel()
        self._sfu, self._sfu_only = None, False

    def _hear(self, slot: int, packet: VoicePacket) -> None:
        assert self.checker is not None
        self.log.voice_packets += 1
        self.checker.hear(slot, packet, time.monotonic())

    def _end(self, why: Bye) -> None:
        if self._link is not None:
            self.ended = self.ended or why
        self._opened.set()
        self._inside.set()

    def _start_walking(self) -> None:
        if self.first_step_at == math.inf:  # out of phase with the others, as real people are
            self._records = poses.push_records(np.full(STEPS, self.entity), self.walk.poses)
            self.first_step_at = time.monotonic() + self._rng.uniform(0, STEP_S)
            self._timers["walk"] = self._loop.call_at(self.first_step_at, self._take_step)

    def _take_step(self) -> None:
        """A step's time is when it was due, so the generator's own lateness counts as age."""
        assert self._link is not None
        step = max(self._step, int((time.monotonic() - self.first_step_at) / STEP_S))
        if not self._link.backed_up:
            record = self._records[step % STEPS]
            self._link.send("poses", poses.push_frame(self._epoch, step, record, self._warp))
        self._step = step + 1
        due = self.first_step_at + self._step * STEP_S
        self._timers["walk"] = self._loop.call_at(due, self._take_step)

    def _speak(self) -> None:
        assert self._link is not None
        frames = speech(self.number)
        while (due := self.spoke_at + self.spoken * FRAME_S) <= time.monotonic():
            count, self.spoken = self.spoken, self.spoken + 1
            timestamp = count * FRAME_SAMPLES % 2**32
            packet = VoicePacket(count % 2**16, timestamp, *frames[count % len(frames)], not count)
            if self._sfu is not None:
                self._sfu.send(packet)
            if not self._sfu_only:
                self._link.send_voice([(0, packet)])
            elif level := self._levels.take(packet.level or 0, due):
                self.tell(level)
        self._timers["voice"] = self._loop.call_at(due, self._speak)
