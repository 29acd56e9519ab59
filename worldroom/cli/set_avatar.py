from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from worldroom.cli import output
from worldroom.cli.running import Json, run, stored_account
from worldroom.client.client import Client


def command(
    file: Annotated[Path, Parameter(help="A .vrm, .glb or .gltf file, or a .zip of one.")],
    /,
    *,
    json: Json = False,
) -> None:
    async def work() -> None:
        async with stored_account() as account:
            url = await Client(account).set_avatar(file)
        output.report(json, {"url": url}, f"Your avatar is now {file.name} ({url})")

    run(work())
