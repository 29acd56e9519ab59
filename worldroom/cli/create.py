from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from worldroom.cli.new_world import Alias, Hosts, Public, announce
from worldroom.cli.running import Json, run, stored_account
from worldroom.client.client import Client


def command(
    name: Annotated[str, Parameter(help="The room's name.")],
    /,
    *,
    scene: Annotated[
        Path | None, Parameter(help="A .glb, .gltf or .zip file. Without it, the built-in plaza.")
    ] = None,
    cards: Annotated[
        Path | None, Parameter(help="A JSON or TOML template of the cards that it starts with.")
    ] = None,
    alias: Alias = None,
    public: Public = False,
    encrypted: Annotated[
        bool, Parameter(help="Encrypt chat, photos and signalling end to end. It cannot be undone.")
    ] = False,
    host: Hosts = None,
    fly: Annotated[bool, Parameter(help="Let every member fly.")] = False,
    earshot: Annotated[
        float | None, Parameter(help="How far a voice carries: 1 to 60 metres, 30 by default.")
    ] = None,
    reference: Annotated[
        float | None, Parameter(help="Metres within which a voice is at full level, 2 by default.")
    ] = None,
    rolloff: Annotated[
        float | None, Parameter(help="How fast it fades from there: 0 to 20, 1 by default.")
    ] = None,
    json: Json = False,
) -> None:
    async def work() -> None:
        async with stored_account() as account:
            client = Client(account)
            room_id = await client.create_world(
                name,
                scene=scene,
                cards=cards,
                alias=alias,
                public=public,
                encrypted=encrypted,
                hosts=host or (),
                fly=fly,
                earshot=earshot,
                reference=reference,
                rolloff=rolloff,
            )
        announce(json, f"Made {name}", room_id, client.user_id)

    run(work())
