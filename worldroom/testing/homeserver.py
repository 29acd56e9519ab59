"""A real Synapse that starts and stops from plain code, such as a pytest fixture."""

import asyncio
import os
import threading
from collections.abc import Coroutine, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from worldroom.matrix.synapse import EmbeddedSynapse


@dataclass(frozen=True, slots=True)
class Credentials:
    homeserver: str
    user_id: str
    password: str = field(repr=False)
    access_token: str = field(repr=False)


class Homeserver:
    """Use it in a `with` block. It listens on loopback only and keeps its data in `folder`.

    `rate_limits` keeps Synapse's default limits. `config` holds further Synapse settings.
    """

    def __init__(
        self,
        folder: str | os.PathLike[str],
        *,
        rate_limits: bool = False,
        config: Mapping[str, Any] | None = None,
    ) -> None:
        self._synapse = EmbeddedSynapse(Path(folder), rate_limits=rate_limits, config=config)

    @property
    def url(self) -> str:
        return self._synapse.url

    def __enter__(self) -> "Homeserver":
        # A loop of its own, so that one server can outlive the loops of many tests.
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        self._run(self._loop.shutdown_default_executor())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def stop(self) -> None:
        """Starts an outage."""
        self._run(self._synapse.stop())

    def start(self) -> None:
        """Ends an outage."""
        self._run(self._synapse.start())

    async def register(self, name: str) -> Credentials:
        """Makes the account, or logs in to it if it exists."""
        login = await self._synapse.account(name)
        return Credentials(
            self.url, login.user_id, self._synapse.password(name), login.access_token
        )

    def _run(self, work: Coroutine[Any, Any, None]) -> None:
        asyncio.run_coroutine_threadsafe(work, self._loop).result()
