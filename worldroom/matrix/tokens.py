"""What a homeserver grants at a login, and the token that a session sends."""

import time
from typing import Annotated, TypeAlias

import msgspec

from worldroom.matrix.errors import LoggedOut

Token: TypeAlias = Annotated[str, msgspec.Meta(pattern=r"^[!-~]+\Z")]
REFRESH_TIMEOUT_S = 10.0
_SHORTEST_LIFE_S = 1.0
_SHARE_OF_LIFE_USED = 0.75


class Grant(msgspec.Struct, frozen=True):
    """Matrix gives a token's life in milliseconds, and OAuth in seconds."""

    access_token: Token
    refresh_token: Token | None = None
    expires_in: float | None = None
    expires_in_ms: float | None = None

    def __repr__(self) -> str:
        return "Grant()"

    def refresh_at(self) -> float | None:
        """In Unix time, which processes share. None if the token lasts."""
        life_s = self.expires_in if self.expires_in_ms is None else self.expires_in_ms / 1000
        if life_s is None:
            return None
        return time.time() + _SHARE_OF_LIFE_USED * max(_SHORTEST_LIFE_S, life_s)


class Bearer:
    """A token that nothing renews. Once the homeserver has refused it, it is not sent again."""

    def __init__(self, access_token: str) -> None:
        self._access_token = access_token
        self._last_words = ""

    async def token(self) -> str:
        if self._last_words:
            raise LoggedOut(self._last_words)
        return self._access_token

    async def replace(self, refused: str, refusal: LoggedOut) -> None:
        """Returns if there is another token to try."""
        raise self.end(refusal) if refused else refusal

    def end(self, refusal: LoggedOut) -> LoggedOut:
        self._last_words = self._last_words or str(refusal)
        return LoggedOut(self._last_words, refusal.detail)

    async def aclose(self) -> None:
        """Finishes what must not be cut short."""
