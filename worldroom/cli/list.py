from dataclasses import asdict

from worldroom.cli import output
from worldroom.cli.running import Json, run, stored_account
from worldroom.client.client import Client

_NONE = "You are in no world. Make one with: worldroom create NAME"


def command(*, json: Json = False) -> None:
    async def work() -> None:
        async with stored_account() as account:
            worlds = await Client(account).list_worlds()
        lines = [f"{world.room_id}  {world.name}" for world in worlds]
        output.report(json, {"worlds": [asdict(world) for world in worlds]}, *lines or [_NONE])

    run(work())
