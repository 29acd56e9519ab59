import getpass
import sys
from typing import Annotated

from cyclopts import Group, Parameter, validators

from worldroom.cli import output
from worldroom.cli.running import Json, run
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
    json: Json = False,
) -> None:
    secret = _read_stdin() if password_stdin or token_stdin else _prompt(user)
    password, token = (None, secret.strip()) if token_stdin else (secret, None)

    async def work() -> None:
        folder = private_folder(data_folder())
        previous = await logins.previous_login(folder)
        login = await logins.log_in(user, homeserver, password, token, previous)
        await logins.store_login(folder, login)
        fields = {"user_id": login.user_id, "homeserver": login.homeserver}
        output.report(json, fields, f"Logged in as {login.user_id} at {login.homeserver}")

    run(work())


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
        raise WorldroomError("There is no terminal to ask on. Use --password-stdin.")
    try:
        return getpass.getpass(f"Password for {output.printable(user)}: ")
    except EOFError:
        return ""
