import contextlib
import logging
import os
import socket
import sys
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from cyclopts import Group, Parameter, validators

from worldroom.cli import output
from worldroom.cli.running import Json, allow_more_open_files, run
from worldroom.client.installed import installing
from worldroom.hosting.bot import Bot
from worldroom.hosting.config.forms import split_listen
from worldroom.hosting.config.loading import BadFlag, load_settings, secrets_in
from worldroom.hosting.logs import hide_from_log, set_up_log
from worldroom.hosting.public_url import read_public_url
from worldroom.hosting.service import LoginRefused, Service
from worldroom.hosting.settings import Settings
from worldroom.hosting.sweeping import use_one_heap
from worldroom.hosting.web import listening_socket
from worldroom.matrix.errors import LoggedOut
from worldroom.storage.config_file import config_path
from worldroom.worlds.errors import WorldroomError

_USUAL_PORTS = range(20_000, 32_000)
"""Below those that systems hand out by themselves."""
_NO_RESTART = 78
"""The unit's RestartPreventExitStatus. Trying again would only use up the homeserver's logins."""
_OUTSIDE = Group("From outside")

log = logging.getLogger(__name__)


def _check_listen(_: object, listen: str | None) -> None:
    if listen is not None:
        split_listen(listen)


def _check_public_url(_: object, public_url: str | None) -> None:
    if public_url is not None:
        read_public_url(public_url)


def command(
    *room: Annotated[str, Parameter(help="Room IDs, aliases or links. By default, all joined.")],
    config: Annotated[
        Path | None,
        Parameter(help="A file from `worldroom config`. By default, the one in WORLDROOM_CONFIG."),
    ] = None,
    listen: Annotated[
        str | None,
        Parameter(
            help="HOST:PORT of its web server. By default 127.0.0.1:0, which picks a port and "
            "keeps it if it can.",
            validator=_check_listen,
        ),
    ] = None,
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
            "Needs a public URL.",
            group=_OUTSIDE,
        ),
    ] = False,
    guest_chat: Annotated[
        int | None,
        Parameter(
            help="How many messages a minute it relays for all its guests together.",
            validator=validators.Number(gte=2, lte=6000),
        ),
    ] = None,
    behaviors: Annotated[
        tuple[Path, ...],
        Parameter(
            help="A folder or file of Python behaviours, reloaded as it changes. May be repeated.",
            negative=(),
        ),
    ] = (),
    json: Json = False,
) -> None:
    flags = {
        "worlds.rooms": list(room),
        "web.listen": listen,
        "web.public_url": public_url,
        "web.announce": announce,
        "chat.guest_messages_per_minute": guest_chat,
        "behaviors": list(map(str, behaviors)),
    }
    try:
        settings = load_settings(config, {key: value for key, value in flags.items() if value})
    except BadFlag as error:
        output.complain(f"{error} See: worldroom host --help")
        sys.exit(2)
    set_up_log(settings.log)
    hide_from_log(*secrets_in(settings))
    allow_more_open_files()
    use_one_heap()
    try:
        run(_serve(settings, json, waits=config_path(config) is not None))
    except WorldroomError as error:
        if settings.log.format == "text":
            output.complain(str(error))
        else:
            log.error("%s", error)
        is_service = os.environ.get("SYSTEMD_EXEC_PID") == str(os.getpid())
        sys.exit(_NO_RESTART if is_service and isinstance(error, LoggedOut | LoginRefused) else 1)


async def _serve(settings: Settings, as_json: bool, *, waits: bool) -> None:
    with _listening(settings) as listener:
        async with installing(settings.behaviors) as installed:
            service = Service(settings, installed, listener, lambda it: _report_ready(it, as_json))
            await service.run(waits=waits)


def _report_ready(bot: Bot, as_json: bool) -> None:
    worlds = bot.worlds
    output.report(
        as_json,
        {"url": bot.url, "public_url": bot.public_url, "worlds": worlds},
        *(f"Serving {room_id}" for room_id in worlds),
        f"Open {bot.public_url}/ in a browser to log in and enter.",
        f"Ready; see {bot.url}/readyz. Press Ctrl-C to stop.",
    )


@contextlib.contextmanager
def _listening(settings: Settings) -> Iterator[socket.socket]:
    """For port 0, a data folder has a usual one. So after a restart its rooms need not be told
    another address, guest links go on working, and a browser keeps its login."""
    host, port = split_listen(settings.web.listen)
    usual = _USUAL_PORTS[zlib.crc32(os.fsencode(settings.data_dir.absolute())) % len(_USUAL_PORTS)]
    with contextlib.ExitStack() as stack:
        try:
            listener = stack.enter_context(listening_socket(host, port or usual))
        except WorldroomError:
            listener = stack.enter_context(listening_socket(host, port))
        yield listener
