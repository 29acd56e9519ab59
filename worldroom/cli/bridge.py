from typing import Annotated, Literal

from cyclopts import Parameter

from worldroom.cli import output
from worldroom.cli.running import Json, Room, run, stored_account
from worldroom.matrix import bridging, rooms
from worldroom.matrix.session import Session
from worldroom.worlds.errors import Refused


def command(
    room: Room,
    switch: Annotated[Literal["on", "off"], Parameter(help="It is off in a new world.")],
    /,
    *,
    json: Json = False,
) -> None:
    async def work() -> None:
        async with stored_account() as account:
            said = await set_bridge(account.session, room, switch == "on")
        output.report(json, {"bridge": switch == "on"}, said)

    run(work())


async def set_bridge(session: Session, room: str, on: bool) -> str:
    state = await rooms.read_joined(session, room)
    if not state.is_world:
        raise Refused("That room is no world. Make it one with: worldroom adopt ROOM")
    if (power := state.power(session.user_id)) < (needed := bridging.power_to_switch(state)):
        raise Refused(
            f"Switching the bridge takes power {needed}, and you have {power:.0f}. Ask a moderator."
        )
    events = await bridging.switching(session, state, on, power)
    for event in events:
        await rooms.write_event(session, state.room_id, *event)
    return bridging.outcome(state, on, events)
