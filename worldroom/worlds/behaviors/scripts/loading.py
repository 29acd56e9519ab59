"""From a script's source to a machine that is ready for its calls."""

import re
from collections.abc import Callable
from random import Random
from typing import get_args

import msgspec

from worldroom.worlds.behaviors.calls import Fault, Hook
from worldroom.worlds.behaviors.scripts import limits, lines, values
from worldroom.worlds.behaviors.scripts.machine import Blueprint, Machine, Stopped

_MIB = 2**20
_CAUSES = {
    "fuel": "It ran for too long. Look for an endless loop, or spread the work over several steps.",
    "memory": f"It filled the script's {limits.MEMORY_BYTES // _MIB} MB of memory. Keep less.",
    "stack": "It nested too deeply. Look for a function that calls itself without end.",
    "output": f"It handed the world over {limits.MAX_OUT_BYTES // 1024} KiB at once. Use less.",
}
_TOO_EARLY = "The world and its clock can be used only within setup, step and on. Move it to setup."
TAMPERED = "It broke something built in that cards need, such as a prototype. Leave those alone."


def fault_of(stopped: Stopped) -> Fault:
    return Fault(_CAUSES.get(stopped.cause, stopped.text), stopped.line)


class Loading:
    """One run of a script's top level. That has no world, but may log and draw random numbers."""

    def __init__(self, blueprint: Blueprint, source: str, pay: Callable[[int], None]) -> None:
        """Raises Stopped."""
        self.machine = machine = Machine(blueprint)
        self.hooks: frozenset[Hook] = frozenset()
        self.lines: list[str] = []
        self._rng = Random(source)
        try:
            machine.evaluate(source, self._answer)
            machine.enter("begin", self._answer)
        finally:
            pay(limits.INSTANCE_FUEL + machine.burnt())

    def _answer(self, data: bytes) -> bytes:
        self.machine.burn(limits.CROSSING_FUEL + limits.BYTE_OUT_FUEL * len(data))
        match values.read_message(data):
            case values.Hooks(names):
                self.hooks = frozenset(hook for hook in get_args(Hook) if hook in names)
                return b"null"
            case values.Ask("random", _):
                return msgspec.json.encode([[self._rng.random() for _ in range(limits.RANDOMS)]])
            case values.Ask("log", [str(line)]):
                if len(self.lines) < limits.MAX_EARLY_LINES:
                    self.lines.append(line)
                return b"[null]"
            case values.Ask():
                return msgspec.json.encode([None, _TOO_EARLY])
        raise Stopped("error", TAMPERED)


def prepared(blueprint: Blueprint, source: str, pay: Callable[[int], None]) -> str:
    """What is run, with the lines that the author's editor shows. Raises Stopped."""
    text = re.sub(r"\r\n?", "\n", source.removeprefix("\ufeff"))
    text = "//" + text[2:] if text.startswith("#!") else text
    _refuse_waiting(blueprint, text, pay)
    return lines.marked(text, lambda each: _syntax_error(blueprint, each, pay) is None)


def _refuse_waiting(blueprint: Blueprint, source: str, pay: Callable[[int], None]) -> None:
    """Raises Stopped if valid source has an async function or an import(), which would wait for
    ever. With those words swapped for others, it is still valid only if they were no keywords."""
    for word, other, advice in (
        ("async", "asyn$", "A script cannot have async functions. Use world.after to wait."),
        ("import", "enum", "A script cannot import modules. Put all its code in one source."),
    ):
        if (swapped := re.sub(rf"(?<![\w$#]){word}(?![\w$])", other, source)) != source:
            error = _syntax_error(blueprint, swapped, pay)
            if error is not None and _syntax_error(blueprint, source, pay) is None:
                raise Stopped("error", advice, error.line)


def _syntax_error(blueprint: Blueprint, source: str, pay: Callable[[int], None]) -> Fault | None:
    """All of the source is compiled before any is run, and the first thing run is a throw."""
    machine = Machine(blueprint)
    try:
        machine.evaluate(f"throw 0;{source}", lambda _: b"null")
    except Stopped as stopped:
        return None if stopped.text == "0" else fault_of(stopped)
    finally:
        pay(limits.INSTANCE_FUEL + machine.burnt())
    return None
