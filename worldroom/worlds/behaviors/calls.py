"""One call of a behaviour, and what any language's runner must do with it."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypeAlias

from worldroom.worlds.behaviors.acts import Act
from worldroom.worlds.cards import Spec
from worldroom.worlds.groups import LiveCard
from worldroom.worlds.space import Vec3

Hook: TypeAlias = Literal["setup", "step", "on"]

GONE: Any = object()
"""As the value of a key in a call's changes: the key is removed."""


@dataclass(frozen=True, slots=True)
class CardEvent:
    """What a behaviour's `on` is told. Later releases add types, so ignore those you do not know.

    docs/behaviors.md says which fields each type has. The others are None.
    """

    type: str
    visit: str | None = None
    user_id: str | None = None
    card_id: str | None = None
    """The other card."""
    part: str | None = None
    """The ID of the card that it happened to: this one, or one of its parts."""
    name: str | None = None
    text: str | None = None
    data: Any = None
    position: Vec3 | None = None
    from_: str | None = None
    to: str | None = None


@dataclass(frozen=True, slots=True)
class Fault:
    message: str
    line: int | None = None
    error: BaseException | None = None
    """From Python, for the host's log."""


@dataclass(slots=True, eq=False)
class Role:
    """One behaviour on one card."""

    card: LiveCard
    name: str
    rank: int
    """Its place in the card's `behaviorModules`."""
    runner: "Runner | None" = None
    """None while it lies still: it is missing, stopped or gone."""
    fault: Fault | None = None
    waiting: deque[CardEvent | None] = field(default_factory=deque)
    """None stands for `setup`."""
    stepped_at: float = 0.0
    step: "Call | None" = None
    """Used again in each round."""


@dataclass(slots=True, eq=False)
class Call:
    role: Role
    hook: Hook
    argument: float | CardEvent | None
    acts: list[Act] = field(default_factory=list)
    """What it asked of the world. None of that is done unless the call succeeds."""


class Ending(Protocol):
    def succeed(self, call: Call, changes: Spec) -> None:
        """`changes` need not be valid, and may be kept."""

    def fail(self, call: Call, fault: Fault) -> None: ...


class Runner(Protocol):
    """One version of one behaviour."""

    @property
    def hooks(self) -> frozenset[Hook]: ...

    def run(self, calls: Sequence[Call], world: "CardWorld", ending: Ending) -> int:
        """Ends calls in order, each once, and returns how many. The rest are offered again later.

        No two are for one card. `world._call` must be a call while that one uses `world`.
        """


class Sandbox(Protocol):
    """Where the scripts of one world run."""

    def load(self, name: str, source: str) -> Runner:
        """Raises Refused, with the line, if the source is not valid or its top level fails."""

    def is_busy(self) -> bool:
        """It has loaded enough in this round, so what can wait for the next should."""

    def begin_round(self) -> None:
        """20 times a second. Scripts get their share of fuel."""


if TYPE_CHECKING:
    from worldroom.worlds.behaviors.card_world import CardWorld
