from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from worldroom.cli import output
from worldroom.cli.running import Json, Room, run, stored_account
from worldroom.client.client import Client


def command(
    room: Room,
    file: Annotated[Path, Parameter(help="The archive to write or replace, such as world.zip.")],
    /,
    *,
    json: Json = False,
) -> None:
    async def work() -> None:
        async with stored_account() as account:
            room_id = await Client(account).export_world(room, file)
        output.report(json, {"room_id": room_id}, f"Wrote {file}")

    run(work())
