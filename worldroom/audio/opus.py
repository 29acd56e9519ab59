"""Opus through libopus itself: PyAV ships the library, but cannot conceal a loss or use FEC."""

import ctypes
import ctypes.util
import functools
from ctypes import c_char_p, c_int, c_void_p
from pathlib import Path

import numpy as np

from worldroom.audio.frames import Samples
from worldroom.replication.voice.packets import (
    MAX_PACKET_SAMPLES,
    MAX_PAYLOAD_BYTES,
    SAMPLES_PER_S,
)
from worldroom.worlds.errors import WorldroomError

BITS_PER_S = 40_000
_APPLICATION_AUDIO = 2049
"""Unlike VOIP, it does not filter what it is given."""
_SET_BITRATE, _SET_COMPLEXITY, _SET_INBAND_FEC, _SET_LOSS_PERCENT = 4002, 4010, 4012, 4014
_SETTINGS = {
    1: {_SET_BITRATE: BITS_PER_S, _SET_COMPLEXITY: 5, _SET_INBAND_FEC: 1, _SET_LOSS_PERCENT: 10},
    2: {_SET_BITRATE: 2 * BITS_PER_S, _SET_COMPLEXITY: 2},
}
"""By channels. A host encodes a stereo mix for each listener, where FEC would cost too much."""


@functools.cache
def library() -> ctypes.CDLL:
    import av

    package = Path(av.__file__).parent
    bundled = [*package.parent.glob("av.libs/*opus*"), *package.glob(".dylibs/*opus*")]
    name = str(bundled[0]) if bundled else ctypes.util.find_library("opus")
    if name is None:
        raise WorldroomError(
            "Voice needs libopus, which was not found. Install it with your system's package "
            "manager, as in: sudo apt install libopus0"
        )
    opus = ctypes.CDLL(name)
    opus.opus_encoder_init.argtypes = [c_void_p, c_int, c_int, c_int]
    opus.opus_encoder_ctl.argtypes = [c_void_p, c_int]  # the rest are variadic
    opus.opus_encode_float.argtypes = [c_void_p, c_void_p, c_int, c_void_p, c_int]
    opus.opus_decoder_init.argtypes = [c_void_p, c_int, c_int]
    opus.opus_decode_float.argtypes = [c_void_p, c_char_p, c_int, c_void_p, c_int, c_int]
    return opus


class Encoder:
    def __init__(self, channels: int = 1) -> None:
        self._opus = library()
        self._state = ctypes.create_string_buffer(self._opus.opus_encoder_get_size(channels))
        self._payload = ctypes.create_string_buffer(MAX_PAYLOAD_BYTES)
        _checked(
            self._opus.opus_encoder_init(self._state, SAMPLES_PER_S, channels, _APPLICATION_AUDIO)
        )
        for request, value in _SETTINGS[channels].items():
            _checked(self._opus.opus_encoder_ctl(self._state, request, c_int(value)))

    def encode(self, frame: Samples) -> bytes:
        frame = np.ascontiguousarray(frame, np.float32)
        size = self._opus.opus_encode_float(
            self._state, frame.ctypes.data, len(frame), self._payload, MAX_PAYLOAD_BYTES
        )
        return self._payload.raw[: _checked(size)]


class Decoder:
    """Whatever it is given, it returns the samples asked for, finite and within ±1."""

    def __init__(self) -> None:
        self._opus = library()
        self._state = ctypes.create_string_buffer(self._opus.opus_decoder_get_size(1))
        _checked(self._opus.opus_decoder_init(self._state, SAMPLES_PER_S, 1))

    def decode(self, payload: bytes, count: int) -> Samples:
        return self._run(payload, count, from_next=False)

    def recover(self, next_payload: bytes, count: int) -> Samples:
        """What was lost just before a packet: from its FEC if it has any, or else concealed."""
        return self._run(next_payload, count, from_next=True)

    def conceal(self, count: int) -> Samples:
        return self._run(None, count, from_next=False)

    def _run(self, payload: bytes | None, count: int, from_next: bool) -> Samples:
        assert 0 < count <= MAX_PACKET_SAMPLES
        samples = np.zeros(count, np.float32)
        made = self._opus.opus_decode_float(
            self._state, payload, len(payload or b""), samples.ctypes.data, count, from_next
        )
        if made < 0 and payload is not None:
            return self.conceal(count)
        samples[~np.isfinite(samples)] = 0
        return np.clip(samples, -1, 1, out=samples)


def _checked(result: int) -> int:
    if result < 0:
        raise WorldroomError(f"libopus failed with error {result}. Reinstall the av package.")
    return result
