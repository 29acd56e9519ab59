from typing import Annotated

from cyclopts import Parameter, validators

from worldroom.cli.running import Room, run, stored_account
from worldroom.cli.text.wire import serve
from worldroom.client.deltas import RATES
from worldroom.client.stay import stay_in
from worldroom.client.world import World
from worldroom.replication.roles import Wishes


def command(
    room: Room,
    /,
    *,
    rate: Annotated[
        float,
        Parameter(
            help="The most lines of deltas in a second.",
            validator=validators.Number(gte=RATES[0], lte=RATES[1]),
        ),
    ] = 10,
    no_avatar: Annotated[bool, Parameter(help="Watch unseen, from the entrance.")] = False,
) -> None:
    async def stream() -> None:
        async with (
            stored_account(bars=False) as account,
            stay_in(account, room, Wishes(avatar=not no_avatar)) as stay,
        ):
            await serve(World(stay), rate)

    run(stream())
