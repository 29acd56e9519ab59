"""An asyncio loop on the simulator's clock. Where a real one would wait, it runs the world."""

import asyncio
import contextlib
import selectors
from collections.abc import Callable
from typing import Any, NoReturn

from worldroom.worlds.errors import WorldroomError

_NO_OUTSIDE = (
    "A program in the simulator cannot wait for sockets or processes, since they run in real time. "
    "Do it with blocking calls in asyncio.to_thread, or test it with a Homeserver."
)
_NESTED = (
    "A simulator with bots or jobs has an event loop of its own, and cannot run within another. "
    "Call it from a plain def, and not from an async test or a bot."
)
_ENDING_S = 5.0
"""For bots and jobs to clean up in."""
_SPINS = 100
_SPINS_S = 0.001
"""So many turns of the loop without a wait take this long, or a polling bot would stop time."""


class SimulatedLoop(asyncio.SelectorEventLoop):
    """`step(until)` does the world's next thing. If none is due by then, it moves the clock there
    and returns False."""

    def __init__(self, now: Callable[[], float], step: Callable[[float], bool]) -> None:
        self._now = now
        self._failure: BaseException | None = None
        self._idle = _Idle(now, step)
        super().__init__(self._idle)

    def time(self) -> float:
        return self._now()

    def call_soon(self, *arguments: Any, **options: Any) -> asyncio.Handle:  # type: ignore[override]
        self._idle.is_woken = True
        return super().call_soon(*arguments, **options)

    def run_until(self, when: float) -> None:
        """Raises, as soon as it is given one, the error of `fail`."""
        with contextlib.suppress(RuntimeError):
            asyncio.get_running_loop()
            raise WorldroomError(_NESTED)
        ending = self.call_at(when, self.stop)
        try:
            self.run_forever()
        finally:
            ending.cancel()
        if (failure := self._failure) is not None:
            self._failure = None
            raise failure

    def fail(self, error: BaseException) -> None:
        self._failure = self._failure or error
        self.stop()

    def shut_down(self) -> None:
        try:
            for task in asyncio.all_tasks(self):
                if not task.cancelling():
                    task.cancel()
            self.run_until(self.time() + _ENDING_S)
        finally:
            self.close()

    def run_in_executor(  # type: ignore[override]
        self, executor: object, func: Callable[..., Any], *arguments: Any
    ) -> asyncio.Future[Any]:
        """At once and on this thread, so that no real time decides when it ends."""
        done = self.create_future()
        try:
            done.set_result(func(*arguments))
        except Exception as error:
            done.set_exception(error)
        return done

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise WorldroomError(_NO_OUTSIDE)

    getaddrinfo = sock_connect = sock_accept = sock_recv = _refuse
    create_connection = create_server = create_datagram_endpoint = _refuse
    create_unix_connection = create_unix_server = subprocess_exec = subprocess_shell = _refuse


class _Idle(selectors.SelectSelector):
    def __init__(self, now: Callable[[], float], step: Callable[[float], bool]) -> None:
        super().__init__()
        self.is_woken = False
        self._spins = 0
        self._now = now
        self._step = step

    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        """The loop gives the time to its next timer, and `run_until` sees that there is one."""
        self._spins = 0 if timeout else (self._spins + 1) % _SPINS
        if self._spins == 0:
            until, self.is_woken = self._now() + (timeout or _SPINS_S), False
            while not self.is_woken and self._step(until):
                pass
        return []
