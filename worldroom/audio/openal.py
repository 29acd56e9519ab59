"""The part of OpenAL Soft that is used here, on the library that PyOpenAL finds.

PyOpenAL's own wrappers check errors on a global device and context. These have neither: each
context is current only inside a block, and on that thread, so that none disturbs another.
"""

import contextlib
import ctypes
import functools
import os
import sys
import threading
from collections import deque
from collections.abc import Iterator
from ctypes import c_bool, c_char_p, c_float, c_int, c_uint, c_void_p
from typing import Any

import numpy as np

from worldroom.audio.frames import Samples
from worldroom.replication.voice.packets import SAMPLES_PER_S
from worldroom.worlds.errors import WorldroomError

FREQUENCY = 0x1007
HRTF, HRTF_STATUS, OUTPUT_LIMITER = 0x1992, 0x1993, 0x199A
CONNECTED = 0x313
_SOURCE_RELATIVE, _POSITION, _ROLLOFF, _DIRECT = 0x202, 0x1004, 0x1021, 0x1033
_STATE, _PLAYING, _PROCESSED = 0x1010, 0x1012, 0x1016
_FLOAT_FORMATS = {1: 0x10010, 2: 0x10011}

_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "alcOpenDevice": (c_void_p, c_char_p),
    "alcCloseDevice": (c_bool, c_void_p),
    "alcLoopbackOpenDeviceSOFT": (c_void_p, c_char_p),
    "alcRenderSamplesSOFT": (None, c_void_p, c_void_p, c_int),
    "alcCreateContext": (c_void_p, c_void_p, c_void_p),
    "alcDestroyContext": (None, c_void_p),
    "alcSetThreadContext": (c_bool, c_void_p),
    "alcGetIntegerv": (None, c_void_p, c_int, c_int, c_void_p),
    "alcGetString": (c_void_p, c_void_p, c_int),
    "alcCaptureOpenDevice": (c_void_p, c_char_p, c_uint, c_int, c_int),
    "alcCaptureCloseDevice": (c_bool, c_void_p),
    "alcCaptureStart": (None, c_void_p),
    "alcCaptureStop": (None, c_void_p),
    "alcCaptureSamples": (None, c_void_p, c_void_p, c_int),
    "alGenSources": (None, c_int, c_void_p),
    "alDeleteSources": (None, c_int, c_void_p),
    "alGenBuffers": (None, c_int, c_void_p),
    "alDeleteBuffers": (None, c_int, c_void_p),
    "alBufferData": (None, c_uint, c_int, c_void_p, c_int, c_int),
    "alSourcei": (None, c_uint, c_int, c_int),
    "alSourcef": (None, c_uint, c_int, c_float),
    "alSource3f": (None, c_uint, c_int, c_float, c_float, c_float),
    "alGetSourcei": (None, c_uint, c_int, c_void_p),
    "alSourcePlay": (None, c_uint),
    "alSourceQueueBuffers": (None, c_uint, c_int, c_void_p),
    "alSourceUnqueueBuffers": (None, c_uint, c_int, c_void_p),
}
_HOW_TO_INSTALL = {
    "darwin": "brew install openal-soft",
    "win32": "put its soft_oal.dll in a folder on PATH",
}
_loading = threading.Lock()


class NoOpenAL(WorldroomError):
    def __init__(self) -> None:
        how = _HOW_TO_INSTALL.get(sys.platform, "sudo apt install libopenal1")
        super().__init__(
            f"Speakers, the microphone and 3D sound need OpenAL Soft. To install it: {how}"
        )


def library() -> Any:
    """Raises NoOpenAL. The first call is slow."""
    with _loading:
        if (al := _load()) is None:
            raise NoOpenAL
    return al


@functools.cache
def _load() -> Any:
    path = os.environ.get("PATH")
    try:
        os.environ.setdefault("PATH", os.defpath)
        from openal.al_lib import lib
    except Exception:  # its own error class cannot be imported without the library
        return None
    finally:  # PyOpenAL appends to PATH in Windows' way on every system
        os.environ["PATH"] = os.defpath if path is None else path
    al = ctypes.CDLL(lib._name)  # our own handle, so that PyOpenAL's declarations stay as they are
    try:
        for name, (result, *arguments) in _SIGNATURES.items():
            function = getattr(al, name)
            function.restype, function.argtypes = result, arguments
    except AttributeError:  # another OpenAL than Soft
        return None
    return al


def device_integer(device: int, key: int) -> int:
    value = c_int()
    library().alcGetIntegerv(device, key, 1, ctypes.byref(value))
    return value.value


def device_names(key: int) -> list[str]:
    address, names = library().alcGetString(None, key), []
    while address and (name := ctypes.string_at(address)):
        names.append(name.decode(errors="replace"))
        address += len(name) + 1
    return names


class Context:
    """It owns its device."""

    def __init__(self, device: int, attributes: dict[int, int]) -> None:
        self.al, self.device = library(), device
        flat = [*(number for pair in attributes.items() for number in pair), 0]
        self._handle = self.al.alcCreateContext(device, (c_int * len(flat))(*flat))
        if not self._handle:
            self.al.alcCloseDevice(device)
            raise WorldroomError("OpenAL could not start. Check its settings (alsoft.conf).")

    @contextlib.contextmanager
    def current(self) -> Iterator[None]:
        self.al.alcSetThreadContext(self._handle)
        try:
            yield
        finally:
            self.al.alcSetThreadContext(None)

    def close(self) -> None:
        self.al.alcDestroyContext(self._handle)
        self.al.alcCloseDevice(self.device)


class Source:
    """A queue of samples, placed against the listener. Use it while its context is current."""

    def __init__(self, al: Any, *, direct: bool = False) -> None:
        """A `direct` one has two channels, which go to left and right as they are."""
        self._al = al
        self._name = c_uint()
        self._queued: deque[c_uint] = deque()
        self._spare: list[c_uint] = []
        al.alGenSources(1, ctypes.byref(self._name))
        al.alSourcei(self._name, _SOURCE_RELATIVE, 1)
        al.alSourcef(self._name, _ROLLOFF, 0)
        al.alSourcei(self._name, _DIRECT, direct)

    @property
    def is_playing(self) -> bool:
        return self._integer(_STATE) == _PLAYING

    def unplayed(self) -> int:
        """Takes back the buffers that have played, and counts the rest."""
        for _ in range(self._integer(_PROCESSED)):
            self._spare.append(self._queued.popleft())
            self._al.alSourceUnqueueBuffers(self._name, 1, ctypes.byref(c_uint()))
        return len(self._queued)

    def queue(self, samples: Samples) -> None:
        samples = np.ascontiguousarray(samples, np.float32)
        buffer = self._spare.pop() if self._spare else c_uint()
        if not buffer.value:
            self._al.alGenBuffers(1, ctypes.byref(buffer))
        layout = _FLOAT_FORMATS[samples.ndim]
        self._al.alBufferData(buffer, layout, samples.ctypes.data, samples.nbytes, SAMPLES_PER_S)
        self._al.alSourceQueueBuffers(self._name, 1, ctypes.byref(buffer))
        self._queued.append(buffer)

    def play(self) -> None:
        self._al.alSourcePlay(self._name)

    def point(self, direction: tuple[float, float, float]) -> None:
        self._al.alSource3f(self._name, _POSITION, *direction)

    def delete(self) -> None:
        self._al.alDeleteSources(1, ctypes.byref(self._name))
        for buffer in (*self._queued, *self._spare):
            self._al.alDeleteBuffers(1, ctypes.byref(buffer))

    def _integer(self, key: int) -> int:
        value = c_int()
        self._al.alGetSourcei(self._name, key, ctypes.byref(value))
        return value.value
