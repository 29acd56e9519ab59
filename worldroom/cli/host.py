import contextlib
import os
import re
import socket
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from cyclopts import Group, Parameter, validators
from cyclopts.argument import ArgumentCollection

from worldroom.cli import output
from worldroom.cli.running import Json, run, stored_account
from worldroom.client.installed import installing
from worldroom.hosting.bot import Bot
from worldroom.hosting.guest_limits import CHAT_PER_MINUTE
from worldroom.hosting.public_url import read_public_url
from worldroom.hosting.settings import Chat, Settings, Web, Worlds
from worldroom.hosting.web import listening_socket
from worldroom.storage.folders import data_folder
from worldroom.worlds.errors import WorldroomError

_USUAL_PORTS = range(20_000, 32_000)
"""Below those that systems hand out by themselves."""


def _split(listen: str) -> tuple[str, int]:
    found = re.fullmatch(r"(?:\[(.+)\]|([^:]+)):([0-9]{1,5})", listen)
    if found is None or int(found[3]) > 65535:
        raise ValueError("Give HOST:PORT, such as 127.0.0.1:8080.")
    return found[1] or found[2], int(found[3])


@contextlib.contextmanager
def _listening(host: str, port: int) -> Iterator[socket.socket]:
    """For port 0, a data folder has a usual one. So after a restart its rooms need not be told
    another address, guest links go on working, and a browser keeps its login."""
    usual = _USUAL_PORTS[zlib.crc32(os.fsencode(data_folder().absolute())) % len(_USUAL_PORTS)]
    with contextlib.ExitStack() as stack:
        try:
            listener = stack.enter_context(listening_socket(host, port or usual))
        except WorldroomError:
            listener = stack.enter_context(listening_socket(host, port))
        yield listener


def _check_listen(_: object, listen: str) -> None:
    _split(listen)


def _check_public_url(_: object, public_url: str | None) -> None:
    if public_url is not None:
        read_public_url(public_url)


def _check_together(arguments: ArgumentCollection) -> None:
    if [argument.name for argument in arguments if argument.tokens] == ["--announce"]:
        raise ValueError("--announce needs --public-url, the address that it is to post.")


_OUTSIDE = Group("From outside", validator=_check_together)


def command(
    *room: Annotated[str, Parameter(help="Room IDs, aliases or links. By default, all joined.")],
    listen: Annotated[
        str,
        Parameter(
            help="HOST:PORT of its web server. Port 0 picks one, and keeps it if it can.",
            validator=_check_listen,
        ),
    ] = "127.0.0.1:0",
    public_url: Annotated[
        str | None,
        Parameter(
            help="How browsers reach that server from outside. By default, where it listens.",
            validator=_check_public_url,
            group=_OUTSIDE,
        ),
    ] = None,
    announce: Annotated[
        bool,
        Parameter(
            help="Add the widget to each world's room, and post its link there. "
            "Needs --public-url.",
            group=_OUTSIDE,
        ),
    ] = False,
    guest_chat: Annotated[
        int,
        Parameter(
            help="How many messages a minute it relays for all its guests together.",
            validator=validators.Number(gte=2, lte=6000),
        ),
    ] = CHAT_PER_MINUTE,
    behaviors: Annotated[
        tuple[Path, ...],
        Parameter(
            help="A folder or file of Python behaviours, reloaded as it changes. May be repeated.",
            negative=(),
        ),
    ] = (),
    json: Json = False,
) -> None:
    async def work() -> None:
        with _listening(*_split(listen)) as listener:
            async with installing(behaviors) as installed, stored_account() as account:
                url = read_public_url(public_url) if public_url else ""
                settings = Settings(
                    web=Web(listen, url, announce),
                    worlds=Worlds(rooms=room),
                    chat=Chat(guest_messages_per_minute=guest_chat),
                )
                bot = Bot(account, installed, settings)
                async with bot.running(listener):
                    worlds = bot.worlds
                    output.report(
                        json,
                        {"url": bot.url, "public_url": bot.public_url, "worlds": worlds},
                        *(f"Serving {room_id}" for room_id in worlds),
                        f"Open {bot.public_url}/ in a browser to log in and enter.",
                        f"Ready; see {bot.url}/readyz. Press Ctrl-C to stop.",
                    )
                    await bot.serve_until_failure()

    run(work())
