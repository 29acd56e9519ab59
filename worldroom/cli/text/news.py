"""What is announced unasked: gathered into short lines, and never faster than can be heard."""

from collections import deque
from collections.abc import Callable, Iterable, Mapping, Set

from worldroom.cli.text import wording
from worldroom.replication import events
from worldroom.replication.allowance import Allowance

CHAT_BURST = 5
CHAT_PER_S = 0.5
MAX_CHAT_LENGTH = 400
"""Of an announcement. The history has the whole message."""
KEPT_MESSAGES = 200
KEPT_NOTICES = 8
CROWD_EVERY_S = 3.0
MISSED_EVERY_S = 10.0
HOST_GRACE_S = 5.0
"""A change of host that is over by then is not worth a word."""


class News:
    """Handed events and the time. `names` gives a name for each user ID that it is given."""

    def __init__(
        self,
        me: str,
        present: Set[str],
        names: Callable[[Iterable[str]], Mapping[str, str]],
        now: float,
    ) -> None:
        self._me = me
        self._names = names
        self._announced = present
        self._history: deque[events.Chat] = deque(maxlen=KEPT_MESSAGES)
        self._allowance = Allowance(CHAT_PER_S, CHAT_BURST, now)
        self._missed = 0
        self._notices: deque[str] = deque(maxlen=KEPT_NOTICES)
        self._notice_allowance = Allowance(CHAT_PER_S, CHAT_BURST, now)
        self._missed_notices = 0
        self._missed_due = self._crowd_due = now
        self._hostless_since: float | None = None
        self._told_hostless = False

    def hear(self, event: events.Event, now: float) -> list[str]:
        match event:
            case events.HostChanged(host=None):
                self._hostless_since = self._hostless_since or now
            case events.HostChanged():
                self._hostless_since = None
            case events.SceneChanged():
                return ["The scene changed. Type look."]
            case events.Chat():
                self._history.append(event)
                if self._allowance.spend(1, now):
                    return self._chat_lines([event], MAX_CHAT_LENGTH)
                self._missed += 1
            case events.CardSaid():
                name = wording.name(event.name, "card")
                return self._notice(f"The {name} says: {event.text}", now)
            case events.BehaviorFailed():
                where = f" at line {event.line}" if event.line else ""
                return self._notice(
                    f"The behaviour {event.name} stopped{where}: {event.message}", now
                )
        return []

    def notices(self) -> list[str]:
        self._missed_notices = 0
        return list(self._notices)

    def _notice(self, text: str, now: float) -> list[str]:
        """Counted apart from chat, so that a talkative card cannot crowd people out."""
        self._notices.append(wording.brief(text, len(text)))
        if self._notice_allowance.spend(1, now):
            return [wording.brief(text, MAX_CHAT_LENGTH)]
        self._missed_notices += 1
        return []

    def due(self, present: Set[str], blocked: Set[str], now: float) -> list[str]:
        """Given user IDs. Someone who was just blocked is not present, and did not leave."""
        self._announced = {each for each in self._announced if each not in blocked}
        return [*self._crowd(present, now), *self._missed_chat(now), *self._host(now)]

    def history(self, count: int, blocked: frozenset[str]) -> list[str]:
        self._missed = 0
        kept = [chat for chat in self._history if chat.sender not in blocked]
        return self._chat_lines(kept[-count:], None)

    def _chat_lines(self, chats: list[events.Chat], most: int | None) -> list[str]:
        """Each starts with a word of ours, so that no name can pass for an announcement."""
        names = self._names(chat.sender for chat in chats)
        return [
            ("You said" if chat.sender == self._me else f"From {names[chat.sender]}")
            + f": {wording.brief(chat.text, most or len(chat.text))}"
            for chat in chats
        ]

    def _crowd(self, present: Set[str], now: float) -> list[str]:
        if now < self._crowd_due or present == self._announced:
            return []
        changes = {"Arrived": present - self._announced, "Left": self._announced - present}
        names = self._names(present | self._announced)
        self._announced, self._crowd_due = present, now + CROWD_EVERY_S
        return [
            f"{verb}: {wording.listed(sorted(names[each] for each in others))}."
            for verb, user_ids in changes.items()
            if (others := user_ids - {self._me})
        ]

    def _missed_chat(self, now: float) -> list[str]:
        if not (self._missed or self._missed_notices) or now < self._missed_due:
            return []
        missed = (self._missed, "message", "chat"), (self._missed_notices, "notice", "notices")
        self._missed, self._missed_notices, self._missed_due = 0, 0, now + MISSED_EVERY_S
        return [
            f"{wording.counted(count, f'more {what}')}. Type {command} to hear the latest."
            for count, what, command in missed
            if count
        ]

    def _host(self, now: float) -> list[str]:
        hostless = self._hostless_since is not None and now - self._hostless_since >= HOST_GRACE_S
        if hostless == self._told_hostless:
            return []
        self._told_hostless = hostless
        return ["The world has lost its host. Waiting." if hostless else "The world is live again."]
