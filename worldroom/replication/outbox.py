"""Commands that await an answer. They outlive links, so one sent between hosts is not lost."""

import itertools
from collections import deque
from collections.abc import Iterator

import msgspec

from worldroom.replication import viewer
from worldroom.replication.allowance import Allowance
from worldroom.replication.messages import CardState, Command, Handover, push_message
from worldroom.worlds.errors import Refused

MAX_UNANSWERED = 10_000
_MAX_IN_FLIGHT = 1000
_HANDOVER_BYTES = 64 * 1024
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
        if len(self._unanswered) >= MAX_UNANSWERED and not isinstance(command, Handover):
            raise Refused(f"{MAX_UNANSWERED:,} commands are waiting for the host. Await some.")
        command = msgspec.structs.replace(command, id=next(self._ids))
        self._unanswered[command.id] = push_message(command)
        self._unsent.append(command.id)
        return command.id

    def hand_over(self, cards: list[CardState]) -> None:
        """The cards go ahead of any command that might name one of them."""
        waiting, self._unanswered = self._unanswered, {}
        batch: list[CardState] = []
        size = 0
        for card in cards:
            batch.append(card)
            size += len(msgspec.json.encode(card))
            if size >= _HANDOVER_BYTES or card is cards[-1]:
                self.add(Handover(0, batch))
                batch, size = [], 0
        self._unanswered |= waiting
        self.start_over()

    def forget(self, command_id: int) -> bool:
        """Returns whether it was still waiting."""
        self._in_flight.discard(command_id)
        return self._unanswered.pop(command_id, None) is not None

    def start_over(self) -> None:
        self._unsent = deque(self._unanswered)
        self._in_flight.clear()

    def due(self, now: float) -> Iterator[bytes]:
        while self._unsent and len(self._in_flight) < _MAX_IN_FLIGHT:
            if (data := self._unanswered.get(self._unsent[0])) is not None:
                if not (self._messages.spend(1, now) and self._bytes.spend(len(data), now)):
                    return
                self._in_flight.add(self._unsent[0])
                yield data
            self._unsent.popleft()
