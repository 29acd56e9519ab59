"""Finds what a scene plays. viewer/src/sound/emitters.ts has the same rules."""

import math
from collections.abc import Sequence

import numpy as np

from worldroom.worlds.cards import MXC
from worldroom.worlds.errors import BadModel
from worldroom.worlds.gltf import limits
from worldroom.worlds.gltf.buffers import decode_data_uri, is_data_uri
from worldroom.worlds.gltf.extensions import AUDIO, AUDIO_FORMATS
from worldroom.worlds.gltf.meaning.fields import (
    Malformed,
    Notes,
    Table,
    extensions_of,
    hubs_components,
    number,
    position_in,
    table,
)
from worldroom.worlds.gltf.meaning.frames import as_vec3, frame_of
from worldroom.worlds.gltf.schema import Root
from worldroom.worlds.gltf.tree import Placed
from worldroom.worlds.sound_files import BadSound, measure
from worldroom.worlds.sounds import DISTANCE_MODELS, Emitter, Playback, Spread

MAX_SOUNDS = 256
"""Those that are broken or never start count too."""
MAX_EMBEDDED_BYTES = 64 * limits.MIB
MAX_GAIN = 10.0
_MIN_REFERENCE_M = 0.01
_FAR_M = 10_000.0
_HUBS_DEFAULTS = {"gain": 0.5, "refDistance": 5, "rolloffFactor": 5, "coneOuterGain": 0.9}


class Sounds:
    """Good for one call of `find`."""

    def __init__(self, root: Root, views: Sequence[memoryview], notes: Notes) -> None:
        self._root, self._views, self._notes = root, views, notes
        self._found: list[Emitter] = []
        self._tried = 0
        self._embedded: dict[int | str, bytes | str] = {}
        """By buffer view or data URI: the file, or what is wrong with it."""
        self._embedded_bytes = 0

    def find(self, nodes: list[Placed]) -> tuple[Emitter, ...]:
        root = self._root
        self._attached(table(root.scenes[root.scene].extensions) if root.scenes else {}, None)
        for placed in (placed for placed in nodes if placed.node.extensions):
            self._attached(extensions_of(placed), placed)
            if "audio" in hubs_components(placed):
                with self._notes.forgiving("A sound", placed):
                    self._hubs(placed)
        return tuple(self._found)

    def _attached(self, extensions: Table, placed: Placed | None) -> None:
        """A file that has the same sounds under several names plays them once."""
        name = next((name for name in AUDIO if name in extensions), None)
        if name is None:
            return
        fields, tables = table(extensions[name]), table(table(self._root.extensions).get(name))
        listed = _either(fields, "emitters", "audioEmitters")
        emitters = _either(tables, "emitters", "audioEmitters")
        with self._notes.forgiving("A sound", placed):
            for index in _items(listed, _either(fields, "emitter", "audioEmitter")):
                self._check_room()
                before = self._tried
                with self._notes.forgiving("A sound", placed):
                    self._emitter(_entry(emitters, index, "emitter"), tables, placed)
                self._tried = max(self._tried, before + 1)

    def _emitter(self, emitter: Table, tables: Table, placed: Placed | None) -> None:
        spread = None
        if placed and emitter.get("type") == "positional":
            spread = _spread(emitter | table(emitter.get("positional")), placed, -1, 1.0)
        gain, sources = number(emitter, "gain", 1), _either(tables, "sources", "audioSources")
        if "source" in emitter:  # the first drafts: a source is a file, and the emitter plays it
            self._take_room()
            _check_starts(emitter.get("playing") is True or emitter.get("autoPlay") is True)
            file = self._file(_entry(sources, emitter["source"], "source"))
            self._add(file, gain, emitter.get("loop") is True, spread)
            return
        for index in _items(emitter.get("sources")):
            self._take_room()
            with self._notes.forgiving("A sound", placed):
                source = _entry(sources, index, "source")
                _check_starts(_either(source, "autoplay", "autoPlay") is True)
                formats = [table(table(source.get("extensions")).get(n)) for n in AUDIO_FORMATS]
                audio = next(
                    (each["audio"] for each in (source, *formats) if "audio" in each), None
                )
                file = self._file(_entry(tables.get("audio"), audio, "audio"))
                self._add(
                    file, gain * number(source, "gain", 1), source.get("loop") is True, spread
                )

    def _hubs(self, placed: Placed) -> None:
        self._take_room()
        components = hubs_components(placed)
        audio = table(components["audio"])
        older = {"gain": audio["volume"]} if "volume" in audio else {}
        fields = _HUBS_DEFAULTS | older | audio | table(components.get("audio-params"))
        _check_starts(audio.get("autoPlay") is not False)
        is_global = fields.get("audioType") == "stereo"
        spread = None if is_global else _spread(fields, placed, 1, math.pi / 180)
        file = self._file({"uri": audio.get("src")})
        self._add(file, number(fields, "gain", 1), audio.get("loop") is not False, spread)

    def _add(self, file: str | bytes, gain: float, loop: bool, spread: Spread | None) -> None:
        self._found.append(Emitter(Playback(file, min(gain, MAX_GAIN), loop), spread))

    def _check_room(self) -> None:
        if self._tried >= MAX_SOUNDS:
            raise Malformed(f"the scene has over {MAX_SOUNDS}")

    def _take_room(self) -> None:
        self._check_room()
        self._tried += 1

    def _file(self, entry: Table) -> str | bytes:
        uri = entry.get("uri")
        key: int | str
        if entry.get("bufferView") is not None:
            key = position_in(self._views, entry["bufferView"], "buffer view")
        elif isinstance(uri, str) and MXC.fullmatch(uri):
            return uri
        elif isinstance(uri, str) and is_data_uri(uri):
            key = uri
        else:
            raise Malformed("it is neither embedded nor at an mxc:// URL, and is never fetched")
        if key not in self._embedded:
            self._embedded[key] = self._embed(key)
        if isinstance(file := self._embedded[key], str):
            raise Malformed(file)
        return file

    def _embed(self, key: int | str) -> bytes | str:
        try:
            view = self._views[key] if isinstance(key, int) else decode_data_uri(key)
            if self._embedded_bytes + len(view) > MAX_EMBEDDED_BYTES:
                return f"the scene's sounds are over {MAX_EMBEDDED_BYTES // limits.MIB} MiB"
            self._embedded_bytes += len(view)
            measure(data := bytes(view))  # a copy, so that the scene's file can be let go
        except BadSound as error:
            return error.cause
        except BadModel:
            return "its data URI is damaged"
        return data


def _spread(fields: Table, placed: Placed, along_z: int, radians: float) -> Spread:
    """`radians` is the unit of its angles."""
    frame = frame_of(placed.matrix)
    if not np.abs(frame[:3, 3]).max() <= limits.MAX_COORDINATE_M:
        raise Malformed("it is outside the world")
    model = fields.get("distanceModel")
    if model is not None and model not in DISTANCE_MODELS:
        raise Malformed(f"its distanceModel is not one of {', '.join(DISTANCE_MODELS)}")
    reference = max(number(fields, "refDistance", 1), _MIN_REFERENCE_M)
    return Spread(
        position=as_vec3(frame[:3, 3]),
        ahead=as_vec3(along_z * frame[:3, 2]),
        model=model or "inverse",
        reference_m=reference,
        rolloff=number(fields, "rolloffFactor", 1),
        max_m=max(number(fields, "maxDistance", 0) or _FAR_M, reference + _MIN_REFERENCE_M),
        inner=number(fields, "coneInnerAngle", math.tau / radians) * radians,
        outer=number(fields, "coneOuterAngle", math.tau / radians) * radians,
        outer_gain=min(number(fields, "coneOuterGain", 0), 1),
    )


def _check_starts(starts: bool) -> None:
    if not starts:
        raise Malformed("it is not set to play by itself")


def _either(fields: Table, key: str, older: str) -> object:
    return fields.get(older) if fields.get(key) is None else fields[key]


def _items(listed: object, single: object = None) -> list[object]:
    return listed if isinstance(listed, list) else [] if single is None else [single]


def _entry(entries: object, index: object, kind: str) -> Table:
    return table(_items(entries)[position_in(entries, index, kind)])
