from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from worldroom.cli.new_world import Alias, Hosts, Public, announce
from worldroom.cli.running import Json, run, stored_account
from worldroom.client.client import Client


def command(
    file: Annotated[Path, Parameter(help="An archive that worldroom export wrote.")],
    /,
    *,
    name: Annotated[
        str | None, Parameter(help="The room's name. Without it, the exported one.")
    ] = None,
    alias: Alias = None,
    public: Public = False,
    host: Hosts = None,
    json: Json = False,
) -> None:
    async def work() -> None:
        async with stored_account() as account:
            client = Client(account)
            room_id = await client.import_world(
                file, name=name, alias=alias, public=public, hosts=host or ()
            )
        announce(json, f"Imported {file}", room_id, client.user_id)

    run(work())
