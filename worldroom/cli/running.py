"""What the commands share: options, the event loop, the stored login and the browser."""

import asyncio
import contextlib
import os
import signal
import subprocess
import sys
from collections.abc import AsyncIterator, Coroutine
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeAlias

from cyclopts import Parameter, validators

from worldroom.cli import output
from worldroom.client import logins
from worldroom.matrix.login import Login
from worldroom.storage.folders import data_folder

if TYPE_CHECKING:
    from worldroom.client.account import Account
    from worldroom.webrtc.ice import IceSettings

_OPEN_FILES = 65_536

Json: TypeAlias = Annotated[bool, Parameter(help="Print the result as one line of JSON.")]
FolderConfig: TypeAlias = Annotated[
    Path | None, Parameter(help="A host's config file, whose data folder to use.")
]
NoOpen: TypeAlias = Annotated[bool, Parameter(help="Print the link, and open no browser.")]
Port: TypeAlias = Annotated[
    int,
    Parameter(
        help="The page's port on 127.0.0.1. 0 picks a free one.",
        validator=validators.Number(gte=0, lte=65535),
    ),
]
Room: TypeAlias = Annotated[str, Parameter(help="A room ID, an alias or a link, in single quotes.")]


def run(work: Coroutine[Any, Any, None]) -> None:
    """The first SIGINT or SIGTERM cancels the work. Later ones do not disturb its clean-up."""

    async def until_signalled() -> None:
        loop, task = asyncio.get_running_loop(), asyncio.ensure_future(work)

        def stop(*_: object) -> None:
            _on_signals(signal.SIG_IGN)
            loop.call_soon_threadsafe(task.cancel)

        _on_signals(stop)
        try:
            with contextlib.suppress(asyncio.CancelledError):
                await task
        finally:
            _on_signals(signal.SIG_IGN)

    asyncio.run(until_signalled())


def _on_signals(handler: Any) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, handler)


@contextlib.asynccontextmanager
async def stored_account(
    *,
    bars: bool = True,
    login: Login | None = None,
    ice: "IceSettings | None" = None,
    data_dir: Path | None = None,
) -> AsyncIterator["Account"]:
    """By default with the stored login, and the environment's ICE settings and data folder."""
    from worldroom.client.account import open_account  # spares `login` WebRTC and physics

    folder = data_folder(data_dir)
    login = login or await logins.stored_login(folder)
    with output.transfers(bars=bars) as on_progress:
        async with open_account(login, folder, ice, on_progress) as account:
            yield account


def open_browser(url: str) -> None:
    """From another process, since a browser may block, or print into our output."""
    has_screen = any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")))
    if has_screen or sys.platform in ("darwin", "win32"):
        quiet = subprocess.DEVNULL
        opener = [sys.executable, "-m", "webbrowser", "-t", url]
        subprocess.Popen(opener, stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True)


def allow_more_open_files() -> None:
    """The usual 1,024 would be used up by one class loading the page."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        for wanted in (_OPEN_FILES, hard, 10_240):  # the last is the most that older macOS gives
            with contextlib.suppress(ValueError, OSError):
                if 0 < soft < wanted <= _OPEN_FILES:
                    return resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
