import re
from datetime import datetime, timedelta
from typing import Annotated

from cyclopts import Parameter

from worldroom.cli import output
from worldroom.cli.running import Json, Room, run, stored_account
from worldroom.client.client import Client

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days"}


def _read_time(text: str) -> datetime:
    try:
        if ago := re.fullmatch(r"([0-9]{1,5}) ?([smhd])", text.strip().lower()):
            return datetime.now().astimezone() - timedelta(**{_UNITS[ago[2]]: int(ago[1])})
        return datetime.fromisoformat(text.strip())
    except ValueError:
        raise ValueError(
            "Give a time ago, such as 30m or 2h, or one as 2026-01-31T18:00."
        ) from None


def _check_time(_: object, text: str) -> None:
    _read_time(text)


def command(
    room: Room,
    user: Annotated[str, Parameter(help="Whose changes to undo, such as @name:example.org.")],
    /,
    *,
    since: Annotated[
        str,
        Parameter(
            help="From when: 30m, 2h or 1d ago, or a local time such as 2026-01-31T18:00.",
            validator=_check_time,
        ),
    ],
    json: Json = False,
) -> None:
    start = _read_time(since)

    async def work() -> None:
        async with stored_account() as account:
            count = await Client(account).undo(room, user, since=start)
        output.report(json, {"cards": count}, f"Cards put back or removed: {count}")

    run(work())
