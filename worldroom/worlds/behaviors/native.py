"""Running Python behaviours. They are trusted, and may still be wrong."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import get_args

from worldroom.worlds.behaviors.active import ActiveCard
from worldroom.worlds.behaviors.authoring import Behavior
from worldroom.worlds.behaviors.calls import Call, Ending, Fault, Hook
from worldroom.worlds.behaviors.card_world import CardWorld
from worldroom.worlds.errors import Refused


class Overrun(BaseException):
    """Raised in a call that takes too long. It is no Exception, so that few can swallow it."""


@dataclass(slots=True, eq=False)
class Guard:
    """Shared with the shell's watchdog, which has the clock that the core lacks."""

    call: Call | None = None
    """The one that is under way."""
    aimed: bool = False
    """The watchdog is about to raise Overrun, or has. If it does not, it clears this."""


def overrides(kind: type[Behavior], method: str) -> bool:
    return getattr(kind, method) is not getattr(Behavior, method)


def fault_of(error: BaseException, kind: type[Behavior], was_made: bool) -> Fault:
    line, trace = None, error.__traceback__
    while trace is not None:
        if trace.tb_frame.f_globals.get("__name__") == kind.__module__:
            line = trace.tb_lineno
        trace = trace.tb_next
    if isinstance(error, Overrun):
        return Fault("It ran for over a second. Do slow work in a job.", line, error)
    # Whoever owns the card is told, and other errors may quote the operator's secrets.
    if isinstance(error, Refused):
        return Fault(str(error), line, error)
    who = "It" if was_made else "Its constructor"
    return Fault(f"{who} raised {type(error).__name__}.", line, error)


class NativeRunner:
    def __init__(self, kind: type[Behavior], guard: Guard) -> None:
        self.kind = kind
        self.hooks: frozenset[Hook] = frozenset(
            hook for hook in get_args(Hook) if overrides(kind, hook)
        )
        self._guard = guard
        self._instance: Behavior | None = None
        self._overran: Fault | None = None
        """Trying it on each of its cards would stall the host for a second each."""

    def instance(self) -> Behavior:
        if self._instance is None:
            self._instance = self.kind()
        return self._instance

    def run(self, calls: Sequence[Call], world: CardWorld, ending: Ending) -> int:
        guard, surroundings = self._guard, world._surroundings
        for call in calls:
            if self._overran is not None:
                ending.fail(call, self._overran)
                continue
            card = ActiveCard(call.role.card, surroundings, True)
            try:
                try:
                    guard.call = world._call = call
                    behavior = self._instance or self.instance()
                    behavior.world = world
                    if call.hook == "setup":
                        behavior.setup(card)
                    else:
                        getattr(behavior, call.hook)(card, call.argument)
                finally:
                    guard.call = world._call = None
                    while guard.aimed:  # an Overrun that is on its way must land in here
                        pass
            except KeyboardInterrupt:
                raise
            except BaseException as error:  # as from reading a task that was cancelled
                guard.aimed = False
                ending.fail(call, fault := fault_of(error, self.kind, self._instance is not None))
                if isinstance(error, Overrun):
                    self._overran = Fault(fault.message, fault.line)
            else:
                ending.succeed(call, card._own)
        return len(calls)
