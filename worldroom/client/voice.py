"""A stay's sound. Every 20 ms, while anything speaks or listens, one frame goes out and one in."""

import asyncio
import dataclasses
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from worldroom.audio import speech
from worldroom.audio.devices import Microphone, Speakers
from worldroom.audio.frames import FRAME_S, Samples, Sound
from worldroom.audio.mixer import Mixer
from worldroom.audio.mouth import Mouth
from worldroom.audio.panning import HrtfPanner, PlainPanner
from worldroom.client.base_visit import COMMAND_WAIT_S, LEFT, BaseVisit
from worldroom.client.voice_devices import Socket, warn
from worldroom.client.voice_hearing import Talkers, VoiceFrame, head_of
from worldroom.client.voice_queues import Readers, SpeechQueue, Stream, Utterance
from worldroom.replication.effects import HeardVoice
from worldroom.worlds.errors import Refused, WorldroomError
from worldroom.worlds.space import Placement

if TYPE_CHECKING:
    from worldroom.client.base_stay import BaseStay

SoundSource: TypeAlias = Callable[[Placement, float], Iterable[Sound]]
"""Given the listener's head and when a frame starts (`Visit.now()`), that frame's sounds."""

MAX_QUEUED_SPEECHES = 10_000
MAX_CATCH_UP_S = 0.8
"""After a longer stall the lost time is skipped: a host drops a second of voice sent at once."""
_MAX_PIECES = 20
"""Calls of `speak`, each after the last has returned, that can fill one frame."""
_BREATH_S = 0.002
"""Left to the network between frames, however far behind they are."""


class Voice:
    def __init__(self, stay: "BaseStay") -> None:
        self.sources: list[SoundSource] = []
        """Each is called once a frame, and only while `listen` or the speakers want the mix."""
        self.talkers = Talkers()
        self.speakers = Socket(Speakers)
        self.microphone = Socket(Microphone)
        self.stage = False
        self._stay = stay
        self._listeners: Readers[Samples] = Readers(np.copy)
        self._recorders: Readers[VoiceFrame] = Readers(
            lambda frame: dataclasses.replace(frame, samples=frame.samples.copy())
        )
        self._speech = SpeechQueue()
        self._mouth: Mouth | None = None
        self._mixer: Mixer | None = None
        self._hosted_at = 0.0
        self._wanted = asyncio.Event()
        self._why_over: WorldroomError | None = None

    def listen(self) -> Stream[Samples]:
        stream = Stream(self._listeners)
        self.wake()
        return stream

    def voices(self) -> Stream[VoiceFrame]:
        stream = Stream(self._recorders)
        self.wake()
        return stream

    async def speak(self, sound: Samples | Path) -> None:
        self.check_can_speak()
        waiting = self._speech.waiting
        if len(waiting) >= MAX_QUEUED_SPEECHES:
            raise Refused(f"{len(waiting)} calls of speak are waiting. Await them before more.")
        self._mouth = self._mouth or Mouth()
        waiting.append(utterance := Utterance())
        try:
            if isinstance(sound, Path):
                sound = await asyncio.to_thread(speech.read_file, sound)
            utterance.rest = sound
            self.wake()
            await utterance.played
        except BaseException:
            if utterance in waiting:
                waiting.remove(utterance)
            raise

    def check_present(self) -> None:
        if self._why_over is not None:
            raise self._why_over

    def check_can_speak(self) -> None:
        self.check_present()
        if self._stay.visit.peer.follower.avatar is None:
            raise WorldroomError("You joined with avatar=False. Join with an avatar to speak.")

    def wake(self) -> None:
        """Call it when what is wanted has changed, or the visit has."""
        if self._why_over is None:
            self._tell_core(self._stay.visit)
            self._stay.visit.tell_wishes()
            self._wanted.set()

    def end(self, error: WorldroomError | None) -> None:
        self._why_over = error or WorldroomError(LEFT)
        self.microphone.end()
        self.speakers.end()
        self._speech.fail(self._why_over)
        self._listeners.close(error)
        self._recorders.close(error)

    async def run(self) -> None:
        try:
            while True:
                await self._wanted.wait()
                await self._run_while_wanted()
                self._wanted.clear()
        except WorldroomError as error:  # there is no libopus
            warn(error)
            self.end(error)
        finally:
            if self._why_over is None:
                self.end(None)
            if self._mixer is not None:
                self._mixer.close()

    @property
    def _is_mixing(self) -> bool:
        return bool(self._listeners or self.speakers.device)

    @property
    def _is_hearing(self) -> bool:
        return self._is_mixing or bool(self._recorders)

    @property
    def _is_speaking(self) -> bool:
        is_open = self._mouth is not None and self._mouth.is_open
        return bool(self._speech.waiting or self.microphone.device or is_open)

    async def _run_while_wanted(self) -> None:
        due = self._hosted_at = self._stay.visit.now()
        while self._why_over is None:
            if self._is_mixing and self._mixer is None:
                self._mixer = await open_mixer()
            for _ in range(_MAX_PIECES):
                if not self._speech.release():
                    break
                await asyncio.sleep(0)  # a caller that speaks piece by piece leaves no gap
            self._tell_core(visit := self._stay.visit)
            if not self._is_hearing:
                self.talkers.clear()
                if not self._is_speaking:
                    return
            self._send(visit, due)
            self._hear(visit, due)
            due = max(due + FRAME_S, self._stay.visit.now() - MAX_CATCH_UP_S)
            await asyncio.sleep(max(due - self._stay.visit.now(), _BREATH_S))

    def _tell_core(self, visit: BaseVisit) -> None:
        ears = visit.peer.follower.ears
        ears.hearing, ears.stage = self._is_hearing, self.stage
        visit.on_voice = self._take

    def _take(self, heard: HeardVoice) -> None:
        if self._is_hearing and self._why_over is None:
            self.talkers.push(heard, self._stay.visit.peer.follower, self._stay.visit.now())

    def _send(self, visit: BaseVisit, now: float) -> None:
        if is_hosted := visit.peer.follower.host is not None:
            self._hosted_at = now
        elif now - self._hosted_at > COMMAND_WAIT_S:
            self._speech.fail(WorldroomError(_NO_HOST))
        for captured in self._captured(now):
            frame = self._speech.take_frame() if is_hosted else None
            if captured is not None:
                frame = captured if frame is None else np.clip(frame + captured, -1, 1)
            if frame is not None:
                self._mouth = self._mouth or Mouth()
            if self._mouth is not None and (spoken := self._mouth.say(frame, now)):
                visit.send_voice(spoken.payload, spoken.level, spoken.timestamp, spoken.marker)

    def _captured(self, now: float) -> Iterable[Samples | None]:
        """One item for each frame to send: an open microphone's clock sets the pace."""
        try:
            if self.microphone.device is not None:
                return self.microphone.device.read(now)
        except WorldroomError as error:
            self.microphone.fail(error)
        return [None]

    def _hear(self, visit: BaseVisit, now: float) -> None:
        follower = visit.peer.follower
        frames = self.talkers.pull(follower, now)
        for frame in frames:
            self._recorders.publish(frame)
        if not self._is_mixing or self._mixer is None:
            return
        head = head_of(follower)
        sounds = self.talkers.sounds(frames, follower, head[0])
        sounds += [sound for source in self.sources for sound in source(head, now)]
        heard = self._mixer.mix(sounds, head)
        self._listeners.publish(heard)
        try:
            for played in self.speakers.device.play(heard) if self.speakers.device else ():
                if self.microphone.device is not None:
                    self.microphone.device.cleaner.note_played(played)
        except WorldroomError as error:
            self.speakers.fail(error)


_NO_HOST = f"This world has had no host for {COMMAND_WAIT_S:.0f} s. Speak again once it has one."


async def open_mixer() -> Mixer:
    opening = asyncio.get_running_loop().run_in_executor(None, _new_mixer)
    try:
        return await asyncio.shield(opening)
    except asyncio.CancelledError:
        (await opening).close()
        raise


def _new_mixer() -> Mixer:
    try:
        return Mixer(HrtfPanner())
    except WorldroomError as error:
        warn(error)
        return Mixer(PlainPanner())
