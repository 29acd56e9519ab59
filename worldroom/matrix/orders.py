"""What a process asks of the one that holds the device's keys, and how that answers."""

from typing import Any, TypeAlias

import msgspec

from worldroom.matrix.errors import LoggedOut, RateLimited, Unreachable
from worldroom.matrix.sync import ChatLine, SealedEvent
from worldroom.worlds.errors import Refused, WorldroomError


class Publish(msgspec.Struct, frozen=True, tag="publish"):
    """Makes the device's keys known, so that others can write to it. Every order does that."""


class SendSignal(msgspec.Struct, frozen=True, tag="signal"):
    devices: dict[str, str]
    """One for each user ID, or * for all."""
    event_type: str
    content: dict[str, Any]
    or_plain: bool = False
    """A device that has published no keys gets it in plain text."""


class SendEvent(msgspec.Struct, frozen=True, tag="event"):
    room_id: str
    transaction_id: str
    """The homeserver posts it once, even if a second holder is given the same order."""
    event_type: str
    content: dict[str, Any]
    rotation_ms: int
    rotation_messages: int


class CrossSign(msgspec.Struct, frozen=True, tag="cross-sign"):
    recovery: str
    """The account's recovery key or passphrase, if it is known."""

    def __repr__(self) -> str:
        return "CrossSign(...)"


class Decrypt(msgspec.Struct, frozen=True, tag="decrypt"):
    """For events that no sync of ours brought."""

    events: list[SealedEvent]


Order: TypeAlias = Publish | SendSignal | SendEvent | CrossSign | Decrypt


class Outcome(msgspec.Struct, frozen=True, omit_defaults=True):
    error: str = ""
    message: str = ""
    retry_after_s: float = 0
    lines: list[ChatLine | None] = []
    """One for each event of a `Decrypt`."""

    @classmethod
    def of(cls, error: WorldroomError) -> "Outcome":
        kinds = (LoggedOut, RateLimited, Unreachable, Refused, WorldroomError)
        kind = next(kind for kind in kinds if isinstance(error, kind))
        return cls(kind.__name__, str(error), getattr(error, "retry_after_s", 0))

    def check(self) -> None:
        """Raises what the holder met."""
        match self.error:
            case "":
                return
            case "LoggedOut":
                raise LoggedOut(self.message)
            case "RateLimited":
                raise RateLimited(self.retry_after_s)
            case "Unreachable":
                raise Unreachable(self.message)
            case "Refused":
                raise Refused(self.message)
        raise WorldroomError(self.message)
