from collections.abc import AsyncIterator, Callable
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from worldroom.cli import output
from worldroom.cli.running import Json, Room, run, stored_account
from worldroom.client import troupe
from worldroom.client.background import in_background
from worldroom.client.workbench import Workbench, visit_to_define
from worldroom.client.world import World
from worldroom.replication.events import BehaviorFailed, CardSaid, Event
from worldroom.worlds.errors import WorldroomError


def command(
    room: Room,
    file: Annotated[
        Path, Parameter(help="A .js file, or a template for its prefabs and behaviours.")
    ],
    /,
    *,
    name: Annotated[
        str | None, Parameter(help="The behaviour's name. For Count.js it is Count by default.")
    ] = None,
    watch: Annotated[
        bool, Parameter(help="Define it again on each save, and print faults and logs.")
    ] = False,
    json: Json = False,
) -> None:
    def tell(line: str) -> None:
        if json:
            output.complain(line)
        else:
            output.report(False, {}, line)

    async def work() -> None:
        async with stored_account() as account:
            bench = Workbench(account, file, name)
            await bench.read()
            async with visit_to_define(account, room) as world:
                events = world.events()
                behaviors, prefabs = await bench.define(world)
                output.report(
                    json,
                    {"room_id": world.room_id, "behaviors": behaviors, "prefabs": prefabs},
                    _summary(behaviors, prefabs),
                    *([f"Watching {file}. Press Ctrl-C to stop."] if watch else []),
                )
                if watch:
                    async with in_background(_follow_file(bench, world, tell)):
                        await _print_events(bench, events, tell)

    run(work())


async def _follow_file(bench: Workbench, world: World, tell: Callable[[str], None]) -> None:
    while True:
        await bench.until_saved()
        try:
            await bench.read()
            tell(_summary(*await bench.define(world)))
        except WorldroomError as error:
            output.complain(str(error))


async def _print_events(
    bench: Workbench, events: AsyncIterator[Event], tell: Callable[[str], None]
) -> None:
    # While this command hosts, the host's log would tell of the same faults again.
    troupe.log.addFilter(lambda record: next(iter(record.args or ()), None) not in bench.scripts)
    async for event in events:
        if isinstance(event, CardSaid):
            tell(f"{event.name or 'A card'} ({event.card_id}): {event.text}")
        elif isinstance(event, BehaviorFailed):
            place = f"Line {event.line}: " if event.line else ""
            if script := bench.scripts.get(event.name):
                place = f"{script.where(event.line)}: "
            output.complain(
                f"{place}{event.name} was stopped on card {event.card_id}. {event.message}"
            )


def _summary(behaviors: list[str], prefabs: list[str]) -> str:
    names = [f"behaviour {name}" for name in behaviors] + [f"prefab {name}" for name in prefabs]
    return f"Defined {', '.join(names)}." if names else "No definition has changed."
