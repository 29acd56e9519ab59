"""The scripts of one world."""

from weakref import WeakKeyDictionary

from worldroom.worlds.behaviors.calls import Runner
from worldroom.worlds.behaviors.scripts import limits
from worldroom.worlds.behaviors.scripts.loading import fault_of, prepared
from worldroom.worlds.behaviors.scripts.machine import Blueprint, Stopped
from worldroom.worlds.behaviors.scripts.runner import ScriptRunner
from worldroom.worlds.behaviors.scripts.shares import Account, Shares
from worldroom.worlds.errors import Refused

_ROUNDS_PER_AUDIT = 20


class ScriptSandbox:
    """For one thread. It keeps no script alive: one that is replaced is freed at once."""

    def __init__(self, blueprint: Blueprint) -> None:
        self._blueprint = blueprint
        self._shares = Shares()
        self._runners: WeakKeyDictionary[ScriptRunner, None] = WeakKeyDictionary()
        self._loaded_fuel = 0

    def load(self, name: str, source: str) -> Runner:
        account = Account(self._shares)
        spent, fault = self._shares.spent, None
        try:
            source = prepared(self._blueprint, source, account.pay)
            runner = ScriptRunner(self._blueprint, source, account)
        except Stopped as stopped:
            fault = fault_of(stopped)
        # It is counted apart, so that a new version takes over at once.
        self._loaded_fuel += self._shares.spent - spent
        self._shares.spent = spent
        account.start_afresh()
        if fault is not None:
            where = f", line {fault.line}" if fault.line else ""
            raise Refused(f"{name}{where}: {fault.message}")
        if not runner.hooks:
            raise Refused(
                f"{name} does nothing. Give it a top-level function setup(card), step(card, dt) "
                "or on(card, event)."
            )
        self._runners[runner] = None
        return runner

    def is_busy(self) -> bool:
        return self._loaded_fuel >= limits.LOADING_FUEL

    def begin_round(self) -> None:
        self._shares.begin_round()
        self._loaded_fuel = 0
        if self._shares.round % _ROUNDS_PER_AUDIT == 0:
            runners = sorted(self._runners, key=lambda runner: runner.memory_bytes)
            total = sum(runner.memory_bytes for runner in runners)
            while total > limits.WORLD_MEMORY_BYTES:
                total -= runners[-1].memory_bytes
                runners.pop().discard()
