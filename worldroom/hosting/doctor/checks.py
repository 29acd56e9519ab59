"""What a check is, and how one is run."""

import asyncio
import concurrent.futures
import threading
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TypeVar

from worldroom.worlds.errors import WorldroomError

LIMIT_S = 20.0
SLOW_HOMESERVER = "Check the homeserver's load, and the network between it and this machine."

_Result = TypeVar("_Result")


@dataclass(frozen=True, slots=True)
class Finding:
    """Of a check that passed. One that fails raises WorldroomError."""

    seen: str
    advice: str = ""


@dataclass(frozen=True, slots=True)
class Check:
    name: str
    ok: bool
    advice: str
    """After a failure, its cause and what to do. Otherwise a note, or empty."""
    seen: str = ""
    ran: bool = True


async def run_check(
    name: str, work: Awaitable[Finding], if_slow: str = SLOW_HOMESERVER, limits: float = 1
) -> Check:
    """`limits` is how many times `LIMIT_S` it may take."""
    try:
        async with asyncio.timeout(limits * LIMIT_S):
            finding = await work
    except TimeoutError:
        return Check(name, False, f"No answer came in {limits * LIMIT_S:.0f} s. {if_slow}")
    except WorldroomError as error:
        return Check(name, False, str(error))
    except Exception as error:  # only its type, as its text may hold a token
        cause = f"The check met an answer that it cannot read ({type(error).__name__})."
        return Check(name, False, f"{cause} Look at the homeserver's log, or report it as a bug.")
    return Check(name, True, finding.advice, finding.seen)


def not_run(name: str, failed: Check) -> Check:
    return Check(name, False, f"Not checked. Mend '{failed.name}' first.", ran=False)


async def off_the_loop(work: Callable[[], _Result]) -> _Result:
    """Unlike `asyncio.to_thread`, it lets the process exit while a disk or a driver hangs."""
    outcome: concurrent.futures.Future[_Result] = concurrent.futures.Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            outcome.set_result(work())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(outcome)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def size_of(count: float) -> str:
    for unit, power in (("GiB", 30), ("MiB", 20)):
        if count >= 2**power:
            return f"{count / 2**power:,.1f} {unit}"
    return f"{count / 2**10:.0f} KiB"
