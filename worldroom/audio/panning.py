"""Mono sounds from directions, as two ears hear them. One straight ahead keeps its level."""

import math
from collections.abc import Hashable, Mapping
from typing import Protocol, TypeAlias

import numpy as np

from worldroom.audio import openal
from worldroom.audio.frames import Samples, ramped, silence
from worldroom.replication.voice.packets import FRAME_SAMPLES, SAMPLES_PER_S
from worldroom.worlds.errors import WorldroomError
from worldroom.worlds.space import Vec3

Directed: TypeAlias = Mapping[Hashable, tuple[Samples, Vec3]]
"""A frame and a unit vector for each source. X is to the right, Y up, and Z behind."""

AHEAD: Vec3 = (0.0, 0.0, -1.0)
_CHANNELS, _STEREO, _SAMPLE_TYPE, _FLOAT = 0x1990, 0x1501, 0x1991, 0x1406
_LEAD_SAMPLES = 64
"""A source that plays all it has stops, and would click as it starts again."""
_SPEECH_HZ = (200, 4000)


class Panner(Protocol):
    def render(self, sounds: Directed) -> Samples: ...
    def close(self) -> None: ...


class HrtfPanner:
    """OpenAL Soft, rendering to memory. It needs no sound card."""

    def __init__(self) -> None:
        if not (device := openal.library().alcLoopbackOpenDeviceSOFT(None)):
            raise WorldroomError("OpenAL cannot render to memory. Install a newer OpenAL Soft.")
        layout = {_CHANNELS: _STEREO, _SAMPLE_TYPE: _FLOAT, openal.FREQUENCY: SAMPLES_PER_S}
        self._context = openal.Context(device, layout | {openal.HRTF: 1, openal.OUTPUT_LIMITER: 0})
        self._sources: dict[Hashable, openal.Source] = {}
        self.has_hrtf = bool(openal.device_integer(device, openal.HRTF))
        self._gain = 1.0
        self._gain = 1 / self._gain_ahead()

    def render(self, sounds: Directed) -> Samples:
        heard = np.zeros((FRAME_SAMPLES, 2), np.float32)
        if not sounds and not self._sources:
            return heard
        al, ended = self._context.al, self._sources.keys() - sounds.keys()
        with self._context.current():
            for key, (samples, direction) in sounds.items():
                if is_new := key not in self._sources:
                    self._sources[key] = openal.Source(al)
                    samples = np.pad(samples, (_LEAD_SAMPLES, 0))
                source = self._sources[key]
                source.unplayed()
                source.point(direction)
                source.queue(samples)
                if is_new:
                    source.play()
            for key in ended:  # one frame more lets it ring out
                self._sources[key].queue(silence())
            al.alcRenderSamplesSOFT(self._context.device, heard.ctypes.data, FRAME_SAMPLES)
            for key in ended:
                self._sources.pop(key).delete()
        return heard * np.float32(self._gain)

    def close(self) -> None:
        with self._context.current():
            while self._sources:
                self._sources.popitem()[1].delete()
        self._context.close()

    def _gain_ahead(self) -> float:
        """It differs from one set of HRTFs to another."""
        click = silence()
        click[FRAME_SAMPLES // 2] = 1
        response = np.concatenate([self.render({None: (click, AHEAD)}), self.render({})])
        hz = np.fft.rfftfreq(len(response), 1 / SAMPLES_PER_S)
        band = (hz >= _SPEECH_HZ[0]) & (hz <= _SPEECH_HZ[1])
        power = np.abs(np.fft.rfft(response, axis=0)[band]) ** 2
        return max(math.sqrt(np.average(power.mean(axis=1), weights=1 / hz[band])), 0.01)


class PlainPanner:
    """Left and right by level alone, for where there is no OpenAL."""

    def __init__(self) -> None:
        self._gains: dict[Hashable, tuple[float, float]] = {}

    def render(self, sounds: Directed) -> Samples:
        heard, before = np.zeros((FRAME_SAMPLES, 2), np.float32), self._gains
        self._gains = {
            key: (math.sqrt(1 - 0.8 * right), math.sqrt(1 + 0.8 * right))
            for key, (_, (right, _, _)) in sounds.items()
        }
        for key, gains in self._gains.items():
            for ear, start in enumerate(before.get(key, gains)):
                heard[:, ear] += ramped(sounds[key][0], start, gains[ear])
        return heard

    def close(self) -> None:
        self._gains.clear()
