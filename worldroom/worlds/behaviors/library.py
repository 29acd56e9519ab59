"""Which behaviour a name stands for: the world's script, else an installed or built-in class."""

from collections.abc import Mapping

from worldroom.worlds.behaviors.authoring import Behavior
from worldroom.worlds.behaviors.builtin import BEHAVIORS
from worldroom.worlds.behaviors.calls import Fault, Runner, Sandbox
from worldroom.worlds.behaviors.native import Guard, NativeRunner
from worldroom.worlds.errors import Refused


class Repertoire:
    """What a peer could run. The shell fills it, and it outlasts each time of hosting."""

    def __init__(self) -> None:
        self.installed: Mapping[str, type[Behavior]] = {}
        """Replaced, never changed in place."""
        self.guard = Guard()
        self.sandbox: Sandbox | str | None = None
        """None until it is loaded, or else why it could not be."""
        self.wants_sandbox = False


class Library:
    def __init__(self, repertoire: Repertoire) -> None:
        self._repertoire = repertoire
        self._installed = repertoire.installed
        self._sandbox = repertoire.sandbox
        self._sources: dict[str, str] = {}
        self._found: dict[str, Runner | Fault] = {}
        self._changed: set[str] = set()
        self._put_off: set[str] = set()
        """Saved scripts that wait for a later round, so that loading many stalls no tick."""

    def find(self, name: str) -> Runner | Fault | None:
        """None if there is none, or none yet."""
        if name not in self._found:
            if (source := self._sources.get(name)) is not None:
                if self.sandbox_is_loading():
                    return None
                if not isinstance(box := self._repertoire.sandbox, str | None) and box.is_busy():
                    self._put_off.add(name)
                    return None
                try:
                    self._found[name] = self._load(name, source)
                except Refused as refusal:
                    self._found[name] = Fault(refusal.reason)
            elif kind := self._installed.get(name) or BEHAVIORS.get(name):
                self._found[name] = NativeRunner(kind, self._repertoire.guard)
        return self._found.get(name)

    def is_coming(self, name: str) -> bool:
        """Whether it is a script that has yet to be loaded."""
        return name in self._sources and name not in self._found

    def names(self) -> list[str]:
        return sorted({*self._sources, *self._installed, *BEHAVIORS})

    def sandbox_is_loading(self) -> bool:
        self._repertoire.wants_sandbox = True
        return self._repertoire.sandbox is None

    def define(self, name: str, source: str) -> None:
        """Starts it afresh, even if it is the same. Raises Refused, and then nothing changes."""
        self._found[name], self._sources[name] = self._load(name, source), source
        self._changed.add(name)

    def note_saved(self, name: str, source: str | None) -> None:
        if source == self._sources.get(name):
            return
        self._sources.pop(name, None)
        if source is not None:
            self._sources[name] = source
        self._found.pop(name, None)
        self._changed.add(name)

    def begin_round(self) -> None:
        if not isinstance(sandbox := self._repertoire.sandbox, str | None):
            sandbox.begin_round()
            self._changed |= self._put_off - self._found.keys()
            self._put_off = set()

    def take_changed(self) -> set[str]:
        """The names that now stand for something else."""
        if (installed := self._repertoire.installed) is not self._installed:
            before, self._installed = self._installed, installed
            for name in {*before, *installed} - self._sources.keys():
                if before.get(name) is not installed.get(name):
                    self._found.pop(name, None)
                    self._changed.add(name)
        if self._sandbox is not self._repertoire.sandbox:
            self._sandbox = self._repertoire.sandbox
            self._changed |= self._sources.keys() - self._found.keys()
        changed, self._changed = self._changed, set()
        return changed

    def _load(self, name: str, source: str) -> Runner:
        if isinstance(sandbox := self._repertoire.sandbox, str | None):
            raise Refused(sandbox or "This host cannot run scripts yet. Try again.")
        return sandbox.load(name, source)
