"""The sounds of the scene and of cards, as one listener hears them. See docs/sound.md."""

import heapq
import math
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from worldroom.audio.clips import frame_at
from worldroom.audio.frames import Sound
from worldroom.client.assets import Assets
from worldroom.client.sound_clips import Clips
from worldroom.replication.peer import Peer
from worldroom.replication.voice.packets import FRAME_SAMPLES
from worldroom.worlds.sound_files import MAX_SOUND_S, RATE
from worldroom.worlds.sounds import Emitter, Playback
from worldroom.worlds.space import Vec3

MAX_PLAYING = 16
INAUDIBLE = 0.001
"""A gain of -60 dB."""
LOAD_AHEAD_S = 10.0
_CHOOSE_EVERY_FRAMES = 5
_MAX_SLIP_SAMPLES = 1440
"""30 ms. Past this, all sounds jump to where the world's clock has them."""


@dataclass(frozen=True, slots=True)
class _Heard:
    playback: Playback
    position: Vec3 | None
    gain: float


class Soundscape:
    def __init__(self, assets: Assets) -> None:
        self._clips = Clips(assets)
        self._sample = 0
        """The world's time at the start of this frame."""
        self._frames = 0
        self._emitters: tuple[Emitter, ...] = ()
        self._chosen: list[Emitter | str] = []
        """Text is the ID of a card."""
        self._playing: dict[Hashable, _Heard] = {}
        self._begun: dict[Emitter, Playback] = {}
        """The scene's one-shots, with the time at which this listener's began."""

    def sounds(self, peer: Peer, ears: Vec3, now: float) -> list[Sound]:
        """One frame. Nothing is fetched or decoded but through this."""
        if (time_s := peer.store.clock.read(now)) is None:
            return []
        self._sample += FRAME_SAMPLES
        if abs(self._sample - time_s * RATE) > _MAX_SLIP_SAMPLES:
            self._sample = round(time_s * RATE)
        if self._frames % _CHOOSE_EVERY_FRAMES == 0:
            self._choose(peer, ears)
        self._frames += 1
        before, self._playing = self._playing, {}
        for source in self._chosen:
            heard = self._heard(source, peer, ears)
            if heard is None or self._clips.get(heard.playback.file) is None:
                continue
            if isinstance(source, Emitter) and _waits_for_listener(heard.playback):
                self._begun[source] = replace(heard.playback, start=self._sample / RATE)
                heard = replace(heard, playback=self._begun[source])
            key = source, heard.playback.file, heard.playback.start
            # The mixer glides from one frame's gain to the next, so nothing is cut in or out.
            cuts_in = key not in before and self._place(heard.playback) > 0
            self._playing[key] = replace(heard, gain=0) if cuts_in else heard
        ending = {key: replace(was, gain=0) for key, was in before.items()}
        return list(self._frames_of(ending | self._playing))

    def close(self) -> None:
        self._clips.close()

    def _frames_of(self, playing: dict[Hashable, _Heard]) -> Iterator[Sound]:
        for key, heard in playing.items():
            if (clip := self._clips.get(heard.playback.file)) is not None:
                frame = frame_at(clip, self._place(heard.playback), heard.playback.loop)
                is_stereo = heard.position is None and frame.shape[1] == 2
                samples = frame if is_stereo else (frame[:, 0] + frame[:, -1]) / np.float32(2)
                yield Sound(key, samples, heard.position, heard.gain)

    def _choose(self, peer: Peer, ears: Vec3) -> None:
        emitters = peer.scene.ground.sounds if peer.scene.ground else ()
        if emitters is not self._emitters:
            self._emitters, self._begun = emitters, {}
            self._clips.forget_embedded()
        replica = peer.follower.replica
        distances = {
            card_id: math.dist(replica.placement(card)[0], ears)
            for card_id, card in replica.sounding.items()
            if card.form.sound and self._is_due(card.form.sound)
        }
        nearest = heapq.nsmallest(4 * MAX_PLAYING, distances, key=distances.__getitem__)
        sources: list[Emitter | str] = [*emitters, *nearest]
        audible = {
            source: heard
            for source in sources
            if (heard := self._heard(source, peer, ears))
            and heard.gain >= INAUDIBLE
            and self._is_due(heard.playback)
        }
        self._chosen = heapq.nlargest(MAX_PLAYING, audible, key=lambda each: audible[each].gain)
        self._clips.want([audible[source].playback.file for source in self._chosen])

    def _heard(self, source: Emitter | str, peer: Peer, ears: Vec3) -> _Heard | None:
        if isinstance(source, Emitter):
            playback, spread = self._begun.get(source, source.playback), source.spread
            if spread is None:
                return _Heard(playback, None, playback.gain)
            return _Heard(playback, spread.position, playback.gain * spread.gain(ears))
        follower = peer.follower
        card = follower.replica.sounding.get(source)
        if card is None or card.form.sound is None or card.state.owner in follower.ears.blocked:
            return None
        position = follower.replica.placement(card)[0]
        gain = float(follower.ears.acoustics.gain(math.dist(position, ears)))
        return _Heard(card.form.sound, position, card.form.sound.gain * gain)

    def _is_due(self, playback: Playback) -> bool:
        """Whether it plays now or soon, as far as is known."""
        if self._clips.has_failed(playback.file):
            return False
        length = math.inf if playback.loop else self._clips.length(playback.file)
        return playback.start is None or (
            -LOAD_AHEAD_S * RATE <= self._place(playback) < (length or MAX_SOUND_S * RATE)
        )

    def _place(self, playback: Playback) -> int:
        return self._sample - round((playback.start or 0) * RATE)


def _waits_for_listener(playback: Playback) -> bool:
    return playback.start is None and not playback.loop
