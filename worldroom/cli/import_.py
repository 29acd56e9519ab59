import shlex
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from worldroom.cli import output
from worldroom.cli.running import Json, run, stored_account
from worldroom.client.client import Client
from worldroom.matrix.references import shareable


def command(
    file: Annotated[Path, Parameter(help="An archive that worldroom export wrote.")],
    /,
    *,
    name: Annotated[
        str | None, Parameter(help="The room's name. Without it, the exported one.")
    ] = None,
    alias: Annotated[str | None, Parameter(help="Such as plaza, for #plaza:your.server")] = None,
    public: Annotated[bool, Parameter(help="Let anyone join without an invitation.")] = False,
    host: Annotated[
        list[str] | None, Parameter(help="A host bot's user ID, to invite and trust. Repeatable.")
    ] = None,
    json: Json = False,
) -> None:
    async def work() -> None:
        async with stored_account() as account:
            client = Client(account)
            room_id = await client.import_world(
                file, name=name, alias=alias, public=public, hosts=host or ()
            )
        room = shlex.quote(shareable(room_id, client.user_id))
        done = f"Imported {file}. To enter: worldroom join {room}"
        output.report(json, {"room_id": room_id}, done)

    run(work())
