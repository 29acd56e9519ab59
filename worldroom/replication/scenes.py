"""Which scene a peer has loaded, and which it has asked for."""

import math

from worldroom.replication.effects import Effect, LoadScene
from worldroom.worlds.ground import Ground

FIRST_RETRY_S = 5.0
MAX_RETRY_S = 600.0


class SceneSlot:
    def __init__(self, out: list[Effect]) -> None:
        self.url: str | None = None
        self.ground: Ground | None = None
        """The last scene that loaded. It stays when a later one fails."""
        self.problem: str | None = None
        """Why the scene that is wanted did not load."""
        self._out = out
        self._wanted: str | None = None
        self._retry_at = math.inf
        self._retry_s = FIRST_RETRY_S

    @property
    def undecided(self) -> bool:
        return self.ground is None and self.problem is None

    def want(self, url: str, now: float) -> None:
        if url != self._wanted:
            self._wanted, self.problem, self._retry_s = url, None, FIRST_RETRY_S
            self._retry_at = math.inf if url == self.url else now
        if now >= self._retry_at:
            self._retry_at = math.inf
            self._out.append(LoadScene(url))

    def loaded(self, url: str, ground: Ground) -> bool:
        """Returns whether it is still the one wanted."""
        if url == self._wanted:
            self.url, self.ground, self.problem = url, ground, None
        return url == self._wanted

    def failed(self, url: str, problem: str, lasting: bool, now: float) -> None:
        if url == self._wanted:
            self.problem = problem
            self._retry_at = math.inf if lasting else now + self._retry_s
            self._retry_s = min(2 * self._retry_s, MAX_RETRY_S)
