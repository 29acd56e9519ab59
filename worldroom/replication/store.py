"""A peer's copy of the saved world: its ledger, and how much of that is safely on disk."""

from collections.abc import Callable, Iterable

from worldroom.replication.clock import WorldClock
from worldroom.replication.effects import Effect, LoadSaved, WriteJournal
from worldroom.worlds.ledger import Ledger, Version, is_plausible, mark

ELECTION_STEP = 16
"""A new host skips this many terms, past any that the last one reached and told nobody of."""


class Store:
    def __init__(self, visit: str, out: list[Effect]) -> None:
        self.ledger = Ledger()
        self.wall_s = 0.0
        """The shell keeps this at the time of day."""
        self.clock = WorldClock()
        self.loaded = False
        self.problem: str | None = None
        """Why the saved world cannot be loaded."""
        self.disk_problem: str | None = None
        """Why the last write to the journal failed."""
        self.serial = 1
        """Rises with every version that was news."""
        self.journalled = 1
        self.on_news: Callable[[Version], None] | None = None
        self._visit = visit
        self._out = out
        self._wanted = False
        self._unwritten: list[Version] = []
        self._heard_term = 0
        self._own_term = 0
        self._sequence = 0

    @property
    def term(self) -> int:
        """The highest that this peer has used, merged or heard of from a trusted one."""
        return max(self._own_term, self._heard_term, self.ledger.term)

    @property
    def obstacle(self) -> str | None:
        """Why this peer must not host. A lost checkpoint is none once cards came from elsewhere."""
        return None if self.loaded and self.ledger.digest else self.problem

    @property
    def is_loading(self) -> bool:
        return self._wanted and not self.loaded and self.problem is None

    def want(self) -> None:
        if not self._wanted:
            self._wanted = True
            self._out.append(LoadSaved())

    def note_term(self, term: int) -> None:
        if is_plausible(term, self.wall_s):
            self._heard_term = max(self._heard_term, term)

    def begin_term(self) -> int:
        self._own_term = self.term + ELECTION_STEP
        return self._own_term

    def next_mark(self) -> str:
        """Above every stamp seen. The term needs no record of its own: each stamp holds it."""
        if self.term > self._own_term:
            self._own_term = self.term + 1
        self._sequence += 1
        return mark(self._own_term, self._visit, self._sequence)

    def lowest_mark(self) -> str:
        return mark(0, self._visit, 0)

    def merge(self, versions: Iterable[Version], *, from_journal: bool = False) -> None:
        for version in versions:
            if not self.ledger.merge(version):
                continue
            if version.term == self._own_term and self._visit not in max(version.stamp):
                self._heard_term = max(self._heard_term, self._own_term + 1)  # a rival's, as high
            if not from_journal:
                self.serial += 1
                self._unwritten.append(version)
            if self.on_news is not None:
                self.on_news(version)

    def flush(self) -> None:
        if self._unwritten:
            self._out.append(WriteJournal(self._unwritten, self.serial))
            self._unwritten = []
