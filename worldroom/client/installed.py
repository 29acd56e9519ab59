"""The Python behaviours that an operator has installed, reloaded as their files change."""

import asyncio
import codecs
import contextlib
import functools
import hashlib
import importlib.metadata
import inspect
import logging
import os
import re
import sys
import traceback
from collections.abc import AsyncIterator, Iterable, Mapping
from pathlib import Path
from types import ModuleType
from typing import TypeAlias, cast

from worldroom.client.background import in_background
from worldroom.worlds.behaviors.authoring import Behavior
from worldroom.worlds.cards import NAME_PATTERN
from worldroom.worlds.errors import WorldroomError

ENTRY_POINTS = "worldroom.behaviors"
VARIABLE = "WORLDROOM_BEHAVIORS"
MAX_FILES = 1000
_LOOK_EVERY_S = 0.2
_PARAMETERS = {
    "__init__": ["self"],
    "setup": ["self", "card"],
    "step": ["self", "card", "dt"],
    "on": ["self", "card", "event"],
    "job": ["self", "job"],
}

Source: TypeAlias = type[Behavior] | str | os.PathLike[str]
_Kinds: TypeAlias = dict[str, type[Behavior]]
_Stamps: TypeAlias = dict[Path, tuple[int, int]]

log = logging.getLogger(__name__)


@contextlib.asynccontextmanager
async def installing(sources: Source | Iterable[Source]) -> AsyncIterator["Installed"]:
    """Raises WorldroomError, with the file and line, unless all of them load."""
    installed = await asyncio.to_thread(Installed, sources)
    async with in_background(installed.follow_files()):
        yield installed


class Installed:
    def __init__(self, sources: Source | Iterable[Source]) -> None:
        is_one = isinstance(sources, str) or not isinstance(sources, Iterable)
        listed = list(cast(Iterable[Source], [sources] if is_one else sources))
        self._paths = [Path(each) for each in listed if isinstance(each, str | os.PathLike)]
        if not self._paths:
            self._paths = list(
                map(Path, filter(None, os.environ.get(VARIABLE, "").split(os.pathsep)))
            )
        given = [each for each in listed if not isinstance(each, str | os.PathLike)]
        self._given = _by_name(given, "behaviors=")
        self._stamps = self._look()
        self._files = {path: _load(path) for path in self._stamps}
        self.digest = _digest(self._stamps)
        """Of the files' contents, wherever they are and however their lines end."""
        self.kinds: Mapping[str, type[Behavior]] = self._combine(self._files)
        """Replaced, never changed in place."""

    async def follow_files(self) -> None:
        last, problem = self._stamps, ""
        while self._paths:
            await asyncio.sleep(_LOOK_EVERY_S)
            try:
                stamps = await asyncio.to_thread(self._look)
            except WorldroomError as error:
                if problem != (problem := str(error)):
                    log.warning("The behaviours stay as they were. %s", error)
                continue
            # A file that an editor is still writing is left until it has stopped changing.
            if stamps == last and stamps != self._stamps:
                await asyncio.to_thread(self._reload, stamps)
            last, problem = stamps, ""

    def _reload(self, stamps: _Stamps) -> None:
        before, self._stamps = self._stamps, stamps
        files = {path: kinds for path, kinds in self._files.items() if path in stamps}
        for path in stamps:
            if stamps[path] != before.get(path):
                try:
                    files[path] = _load(path)
                except WorldroomError as error:
                    log.warning("The last version goes on running. %s", error)
        self._files, self.digest = files, _digest(stamps)
        try:
            self.kinds = self._combine(files)
        except WorldroomError as error:
            log.warning("The behaviours stay as they were. %s", error)

    def _look(self) -> _Stamps:
        stamps: _Stamps = {}
        for top in self._paths:
            try:
                found = sorted(filter(_is_module, top.iterdir())) if top.is_dir() else [top]
                stats = {path.absolute(): path.stat() for path in found[: MAX_FILES + 1]}
            except OSError as error:
                raise WorldroomError(
                    f"The behaviours in {top} cannot be read: {error.strerror}. "
                    "Name a folder of Python files, or one such file."
                ) from None
            if len(found) > MAX_FILES:
                raise WorldroomError(f"{top} holds over {MAX_FILES:,} Python files. Name another.")
            stamps |= {path: (stat.st_mtime_ns, stat.st_size) for path, stat in stats.items()}
        return stamps

    def _combine(self, files: Mapping[Path, _Kinds]) -> _Kinds:
        homes: dict[str, Path] = {}
        for path, kinds in files.items():
            for name in kinds:
                if (other := homes.setdefault(name, path)) != path:
                    raise WorldroomError(f"Both {other} and {path} define {name}. Rename one.")
        from_files = {name: files[path][name] for name, path in homes.items()}
        return _from_entry_points() | from_files | self._given


def _digest(paths: Iterable[Path]) -> str:
    digests = []
    for path in paths:
        with contextlib.suppress(OSError):
            source = path.read_bytes().removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")
            digests.append(hashlib.sha256(source).digest())
    return hashlib.sha256(b"".join(sorted(digests))).hexdigest()


def _is_module(path: Path) -> bool:
    return path.suffix.lower() == ".py" and path.name[0] not in "._" and path.is_file()


def _load(path: Path) -> _Kinds:
    """From the source, since a cached compilation can miss a change made within one second."""
    package = "_worldroom_behaviors_" + hashlib.sha256(bytes(path.parent)).hexdigest()[:12]
    sys.modules.setdefault(package, ModuleType(package)).__path__ = [str(path.parent)]
    module = ModuleType(f"{package}.{path.stem.replace('.', '_')}")
    module.__file__, module.__package__ = str(path), package
    sys.modules[module.__name__] = module
    try:
        exec(compile(path.read_bytes(), str(path), "exec"), vars(module))
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == str(path)]
        if isinstance(error, SyntaxError) and not lines:
            lines, reason = [error.lineno], error.msg
        else:
            reason = f"{type(error).__name__}: {error}"
        where = f"{path}, line {lines[-1]}" if lines and lines[-1] else str(path)
        raise WorldroomError(f"{where}: {reason}. Correct the file.") from None
    return _defined_in(module, str(path))


def _defined_in(module: ModuleType, origin: str) -> _Kinds:
    own = [
        each
        for each in vars(module).values()
        if isinstance(each, type)
        and issubclass(each, Behavior)
        and each.__module__.startswith(module.__name__)
        and not each.__name__.startswith("_")
    ]
    return _by_name(own, origin)


def _by_name(kinds: Iterable[object], origin: str) -> _Kinds:
    named = {}
    for kind in kinds:
        if not (isinstance(kind, type) and issubclass(kind, Behavior)):
            raise WorldroomError(
                f"{origin} gives {kind!r:.100}. Give a class that extends worldroom.Behavior."
            )
        if not re.match(NAME_PATTERN, kind.__name__):
            raise WorldroomError(
                f"{origin}: no card could name {kind.__name__}. Use up to 48 ASCII letters, digits "
                "and _, and start with a letter."
            )
        for method in _PARAMETERS:
            _check_method(kind, method, origin)
        named[kind.__name__] = kind
    return named


def _check_method(kind: type[Behavior], method: str, origin: str) -> None:
    """Calling a coroutine or a generator would do nothing, and say nothing."""
    function, parameters = inspect.getattr_static(kind, method), _PARAMETERS[method]
    if not inspect.isfunction(function):
        return
    head = f"{'async ' * (method == 'job')}def {method}({', '.join(parameters)})"
    where = f"{origin}, line {function.__code__.co_firstlineno}: {kind.__name__}.{method}"
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise WorldroomError(f"{where} cannot yield. Use a timer, or wait in `async def job`.")
    if inspect.iscoroutinefunction(function) and method != "job":
        raise WorldroomError(f"{where} cannot be async. Write `{head}`, and wait in a job.")
    try:
        inspect.signature(function, follow_wrapped=False).bind(*parameters)
    except TypeError:
        raise WorldroomError(f"{where} has the wrong parameters. Write `{head}`.") from None
    if method == "job" and not any(
        map(inspect.iscoroutinefunction, (function, inspect.unwrap(function)))
    ):
        raise WorldroomError(f"{where} must be async. Write `{head}`.")


@functools.cache
def _from_entry_points() -> _Kinds:
    """A broken package costs only its own behaviours."""
    kinds: _Kinds = {}
    for point in importlib.metadata.entry_points(group=ENTRY_POINTS):
        try:
            found, origin = point.load(), f"The entry point {point.name}"
            is_module = isinstance(found, ModuleType)
            kinds |= _defined_in(found, origin) if is_module else _by_name([found], origin)
        except Exception as error:
            log.warning("The behaviours of %s did not load: %r", point.value, error)
    return kinds
