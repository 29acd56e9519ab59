"""Commands that await an answer. They outlive links, so one sent between hosts is not lost."""

import itertools
from collections import deque
from collections.abc import Iterator

import msgspec

from worldroom.replication import viewer
from worldroom.replication.allowance import Allowance
from worldroom.replication.messages import Command, push_message
from worldroom.worlds.errors import Refused

MAX_UNANSWERED = 10_000
_MAX_IN_FLIGHT = 1000
_SHARE_OF_LIMIT = 0.75
"""The host closes a link that exceeds its limits, so stay well inside them."""


class Outbox:
    def __init__(self, now: float) -> None:
        self._ids = itertools.count(1)
        self._unanswered: dict[int, bytes] = {}
        self._unsent: deque[int] = deque()
        self._in_flight: set[int] = set()
        messages, size = (_SHARE_OF_LIMIT * n for n in (viewer.MESSAGES_PER_S, viewer.BYTES_PER_S))
        self._messages = Allowance(messages, messages, now)
        self._bytes = Allowance(size, size, now)

    def add(self, command: Command) -> int:
        """Gives the command its ID, whatever it had, and returns that."""
        if len(self._unanswered) >= MAX_UNANSWERED:
            raise Refused(f"{MAX_UNANSWERED:,} commands are waiting for the host. Await some.")
        command = msgspec.structs.replace(command, id=next(self._ids))
        self._unanswered[command.id] = push_message(command)
        self._unsent.append(command.id)
        return command.id

    def forget(self, command_id: int) -> bool:
        """Returns whether it was still waiting."""
        self._in_flight.discard(command_id)
        return self._unanswered.pop(command_id, None) is not None

    def start_over(self) -> None:
        self._unsent = deque(self._unanswered)
        self._in_flight.clear()

    def allows(self, size: int, now: float) -> bool:
        """Spends the link's allowance for one message."""
        return self._messages.spend(1, now) and self._bytes.spend(size, now)

    def due(self, now: float) -> Iterator[bytes]:
        while self._unsent and len(self._in_flight) < _MAX_IN_FLIGHT:
            if (data := self._unanswered.get(self._unsent[0])) is not None:
                if not self.allows(len(data), now):
                    return
                self._in_flight.add(self._unsent[0])
                yield data
            self._unsent.popleft()
