"""The other bots that are listed in this account's worlds."""

from collections import Counter
from functools import partial

from worldroom.client.installed import Installed
from worldroom.hosting.doctor.checks import Finding, counted, off_the_loop
from worldroom.hosting.fleet import setups
from worldroom.hosting.settings import Settings
from worldroom.replication.room import Room
from worldroom.worlds.errors import WorldroomError

_MAX_NOTES = 10


async def check_fleet(me: str, settings: Settings, rooms: list[Room]) -> Finding:
    """Their setups are those that this folder's host last heard."""
    heard = await off_the_loop(partial(setups.load_heard, settings.data_dir))
    installed = await off_the_loop(partial(Installed, settings.behaviors))
    ours = setups.own_values(settings, installed)
    listed = Counter(bot for room in rooms for bot in set(room.rules.hosts) - {me})
    fleets = [room.fleet() for room in rooms]
    able = Counter(bot for fleet in fleets for bot in fleet)
    notes: list[str] = []
    faults: list[str] = []
    for bot, count in listed.most_common():
        if able[bot] < count:
            notes.append(
                f"{bot!r:.260} has not joined, or lacks the power to save, "
                f"{counted(count - able[bot], 'world')} in which it is listed."
            )
        if bot in heard:
            # Any room's admin can list a stranger's bot beside ours.
            is_fault = heard[bot].get("protocol") != ours["protocol"] and 2 * count > len(rooms)
            (faults if is_fault else notes).append(setups.differences(bot, heard[bot], ours))
        elif able[bot]:
            notes.append(f"{bot} has not been heard from. See that both it and this host run.")
    if faults:
        advice = "They cannot stand by for each other. Give both the same version."
        raise WorldroomError(" ".join([*faults[:_MAX_NOTES], advice]))
    if alone := sum(fleet == [me] for fleet in fleets):
        notes.insert(0, f"No other bot can stand by in {counted(alone, 'world')}.")
    share = sum(fleet[:1] == [me] for fleet in fleets)
    seen = (
        f"With {counted(len(listed), 'other bot')}, it ranks first in {share:,} of "
        f"{counted(len(rooms), 'world')}."
    )
    return Finding(seen, " ".join([*filter(None, notes)][:_MAX_NOTES]))
