import asyncio
import contextlib
import getpass
import os
import sys
import threading
from collections.abc import Callable
from typing import Annotated

from cyclopts import Group, Parameter, validators

from worldroom.cli import output
from worldroom.cli.running import FolderConfig, Json, open_browser, run
from worldroom.client import logins
from worldroom.storage.folders import data_folder, private_folder
from worldroom.worlds.errors import WorldroomError

MAX_SECRET_BYTES = 16 * 1024
_SECRET = Group("Instead of a prompt", validator=validators.mutually_exclusive)


def command(
    user: Annotated[str, Parameter(help="A user ID, such as @name:example.org.")],
    /,
    *,
    homeserver: Annotated[
        str | None, Parameter(help="Its address, if the user ID does not lead there.")
    ] = None,
    password_stdin: Annotated[
        bool, Parameter(group=_SECRET, help="Read the password from standard input.")
    ] = False,
    token_stdin: Annotated[
        bool, Parameter(group=_SECRET, help="Read an access token from standard input.")
    ] = False,
    sso: Annotated[
        bool, Parameter(group=_SECRET, help="Log in with a browser, on this machine or another.")
    ] = False,
    device_id: Annotated[
        str,
        Parameter(
            help="The device to be. Needed only for a token whose device the homeserver omits.",
            show_default=False,
        ),
    ] = "",
    config: FolderConfig = None,
    json: Json = False,
) -> None:
    secret = "" if sso else _read_stdin() if password_stdin or token_stdin else _prompt(user)
    password, token = (None, secret.strip()) if token_stdin else (secret, None)

    async def work() -> None:
        folder = private_folder(data_folder(config=config))
        previous = await logins.previous_login(folder)
        guide = _Terminal() if sso else None
        login = await logins.log_in(
            user, homeserver, password, token, previous, folder, device_id, guide=guide
        )
        await logins.store_login(folder, login)
        fields = {key: getattr(login, key) for key in ("user_id", "homeserver", "device_id")}
        output.report(json, fields, f"Logged in as {login.user_id} at {login.homeserver}")

    run(work())


class _Terminal:
    def show_code(self, url: str, code: str) -> None:
        _tell("Open this address in a browser, on any machine:", f"  {url}")
        _tell(f"Enter or confirm the code {code}. Waiting for you to approve.")
        open_browser(url)

    def show_link(self, url: str, offer: Callable[[str], bool]) -> None:
        _tell("Open this address in a browser:", f"  {url}")
        _tell(
            "A browser on another machine ends at an address on 127.0.0.1 that does not load.",
            "Paste that address here, and press Enter.",
        )

        def take(line: str) -> None:
            if line and not offer(line):
                _tell("That is not where this login ended. Paste the whole address.")

        # A daemon, since the browser may come back first, and nothing interrupts a read.
        loop = asyncio.get_running_loop()
        threading.Thread(target=_pass_lines, args=(loop, take), daemon=True).start()
        open_browser(url)


def _pass_lines(loop: asyncio.AbstractEventLoop, take: Callable[[str], None]) -> None:
    """Unbuffered, since Python cannot exit while a thread holds a buffer's lock."""
    with (
        contextlib.suppress(OSError, RuntimeError),  # no input, or the loop has closed
        os.fdopen(0, "rb", buffering=0, closefd=False) as stdin,
    ):
        while line := stdin.readline(MAX_SECRET_BYTES):
            loop.call_soon_threadsafe(take, line.decode("utf-8-sig", "replace").strip())


def _tell(*lines: str) -> None:
    print(*map(output.printable, lines), sep="\n", file=sys.stderr, flush=True)


def _read_stdin() -> str:
    """The first line, as any editor may have saved it."""
    line = sys.stdin.buffer.readline(MAX_SECRET_BYTES + 1)
    if len(line) > MAX_SECRET_BYTES:
        raise WorldroomError("Standard input is too long for a secret. Give the secret alone.")
    try:
        return line.decode("utf-8-sig").rstrip("\r\n")
    except UnicodeError:
        raise WorldroomError("Standard input is not UTF-8. Save the secret as UTF-8.") from None


def _prompt(user: str) -> str:
    if not sys.stdin.isatty():
        raise WorldroomError("There is no terminal to ask on. Use --password-stdin or --sso.")
    try:
        return getpass.getpass(f"Password for {output.printable(user)}: ")
    except EOFError:
        return ""
