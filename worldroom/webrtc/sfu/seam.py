"""All that a host asks of an SFU. Who may hear whom is decided elsewhere."""

from collections.abc import Callable, Sequence
from typing import Protocol

from worldroom.worlds.errors import WorldroomError


class SfuError(WorldroomError):
    """It names the server, and holds no secret."""


class Call(Protocol):
    """One follower's four slots, and perhaps its voice. Each method may raise SfuError."""

    async def offer(self) -> str:
        """What the follower needs to receive the slots."""

    async def connect(self, answer: str, offer: str | None) -> str | None:
        """Takes the follower's words, and answers its offer. Also raises ProtocolError."""

    async def wait_until_up(self) -> None: ...

    async def route(self, sources: Sequence["Call | None"]) -> None:
        """On return, each slot has the voice of that call of this room, or else nothing."""

    def close(self) -> None:
        """At any moment. Nothing is forwarded to it or from it any more."""


class Room(Protocol):
    """The calls of one world."""

    def call(self, speaks: bool, on_end: Callable[[], None]) -> Call:
        """`on_end` is for an end that the host did not ask for."""

    def close(self) -> None: ...


class Sfu(Protocol):
    name: str

    async def serve(self, on_ready: Callable[[], None]) -> None:
        """Takes calls from `on_ready` on. Ends them all and raises SfuError if the server fails."""

    def open_room(self) -> Room:
        """Raises SfuError."""
