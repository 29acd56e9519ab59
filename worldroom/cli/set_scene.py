from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from worldroom.cli import output
from worldroom.cli.running import Json, Room, run, stored_account
from worldroom.client.client import Client


def command(
    room: Room,
    file: Annotated[Path, Parameter(help="A .glb or .gltf file, or a .zip of one.")],
    /,
    *,
    json: Json = False,
) -> None:
    async def work() -> None:
        async with stored_account() as account:
            url = await Client(account).set_scene(room, file)
        output.report(json, {"url": url}, f"The scene is now {file.name} ({url})")

    run(work())
