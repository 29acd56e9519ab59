"""Several bots listed in the same worlds, on a real Synapse."""

import asyncio
import contextlib
from dataclasses import replace

import pytest
from hosting.test_monitoring import Scraper
from hosting.test_residents import resident, until_asleep
from inviting import host_bot

from waiting import until
from worldroom.client import keeper
from worldroom.client.installed import Installed
from worldroom.hosting import porter
from worldroom.hosting.doctor.fleet import check_fleet
from worldroom.hosting.fleet import setups
from worldroom.hosting.settings import Chat, Invitations, Settings, Worlds
from worldroom.matrix import rooms
from worldroom.matrix.errors import Unreachable
from worldroom.replication import election
from worldroom.replication.quotas import Quotas
from worldroom.replication.room import Room
from worldroom.worlds.errors import WorldroomError

SECTIONS = {
    "invitations": Invitations(users=("@nobody:localhost",)),
    "worlds": Worlds(sleep_after_s=0.3),
    "chat": Chat(commands=False),
}


class Crew:
    """`accounts` are by rank in the one world, best first."""

    def __init__(self, room_id, owner, accounts, stack):
        self.room_id, self.owner = room_id, owner
        self.accounts = sorted(accounts, key=lambda each: -Room(room_id, "", {}).lot(each.user_id))
        self.ids = [each.user_id for each in self.accounts]
        self.bots, self._stacks, self._stack = {}, {}, stack

    async def start(self, *places, **sections):
        for place in places:
            own = self._stacks[place] = contextlib.AsyncExitStack()
            await self._stack.enter_async_context(own)
            running = host_bot(self.accounts[place], None, **SECTIONS | sections)
            self.bots[place] = await own.enter_async_context(running)
        await until(lambda: all(self.room_id in bot.worlds for bot in self.bots.values()))

    async def stop(self, place):
        del self.bots[place]
        await self._stacks.pop(place).aclose()

    def awake(self):
        return sorted(n for n, bot in self.bots.items() if resident(bot, self.room_id).stay)

    def enter(self):
        return self.owner.join(self.room_id, can_host=False)


@pytest.fixture
def crew_of(user, floor, stack, monkeypatch):
    monkeypatch.setattr("worldroom.hosting.resident._CALL_WAIT_S", 0.5)
    monkeypatch.setattr("worldroom.hosting.bot.MAX_TRIED_AT_START", 0)

    async def make(count, **options):
        owner, *accounts = await asyncio.gather(*(user("crew") for _ in range(count + 1)))
        hosts = [each.user_id for each in accounts]
        room_id = await owner.create_world("W", scene=floor, hosts=hosts, **options)
        for each in accounts:
            await rooms.join_world(each._session, room_id)
        return Crew(room_id, owner, accounts, stack)

    return make


def standbys(world):
    return [each.user_id for each in world._follower.standbys]


async def test_a_world_costs_two_bots_and_a_reserve_steps_in(crew_of, monkeypatch):
    crew = await crew_of(4)
    await crew.start(0, 1, 2, 3)
    with monkeypatch.context() as patient:  # so that the outcome is the same on a busy machine
        patient.setattr(porter, "RESERVE_MS", 30_000)
        patient.setattr(porter, "MAX_RESERVE_MS", 30_000)
        patient.setattr(election, "FLEET_STAGGER_S", 30)
        world = await crew._stack.enter_async_context(crew.enter())
        await until(lambda: standbys(world))
        card = await world.spawn({"name": "kept"})
        assert (world.host, standbys(world), crew.awake()) == (crew.ids[0], crew.ids[1:2], [0, 1])
    first, second = [await Scraper(crew.bots[place])() for place in (0, 1)]
    names = ("worlds_ranked_first", "worlds_hosted", "worlds_standing_by", "worlds_without_standby")
    assert [[each[name] for name in names] for each in (first, second)] == [
        [1, 1, 0, 0],
        [0, 0, 1, 0],
    ]

    await crew.stop(0)
    await until(lambda: world.host == crew.ids[1] and len(standbys(world)) == 1)
    await until(lambda: len(crew.awake()) == 2)
    assert card.id in world.cards


async def test_an_added_bot_waits_for_its_world_to_be_empty(crew_of):
    crew = await crew_of(3)
    await crew.start(1, 2)
    async with crew.enter() as world:
        card, host, link = await world.spawn({"name": "kept"}), world.host, world._follower.link
        await crew.start(0)
        await until(lambda: crew.ids[0] in standbys(world))
        await world.edit(card.id, name="still")
        assert world.host == host != crew.ids[0] and world._follower.link is link
    await until_asleep(*crew.bots.values())
    for place in (1, 2):
        await crew.stop(place)
    async with crew.enter() as world:
        assert world.host == crew.ids[0] and world.cards[card.id].spec["name"] == "still"


async def test_a_drain_passes_on_what_only_a_sleeping_journal_holds(crew_of, monkeypatch, caplog):
    async def fail(*_):
        raise Unreachable("The media repository is down.")

    crew = await crew_of(2)
    monkeypatch.setattr(keeper, "upload_checkpoint", fail)
    monkeypatch.setattr(keeper, "EXIT_WAIT_S", 0.2)
    await crew.start(0)
    async with crew.enter() as world:
        card = await world.spawn({"name": "only here"})
        assert (await Scraper(crew.bots[0])())["worlds_without_standby"] == 1
    await until(lambda: not crew.awake() and resident(crew.bots[0], crew.room_id).is_owed)
    await crew.start(1)
    await crew.stop(0)
    async with crew.enter() as world:
        assert world.host == crew.ids[1] and card.id in world.cards
    assert "No other bot came" not in caplog.text


async def test_a_member_that_differs_is_named_and_the_world_goes_on(crew_of, monkeypatch, caplog):
    crew = await crew_of(3, encrypted=True)
    await crew.start(0)
    with monkeypatch.context() as other:
        other.setattr(setups, "version", lambda _: "9.9")
        await crew.start(1, quotas=Quotas(people_per_world=50))
        scrape = Scraper(crew.bots[0])

        async def is_heard():
            return (await scrape())["fleet_members different"] == 1

        await until(is_heard)
    await until(lambda: f"{crew.ids[1]} differs from this host" in caplog.text)
    assert "quotas.people_per_world is 50 there and 256 here" in caplog.text
    assert (await scrape())["fleet_members unheard"] == 1 and crew.ids[1] not in scrape.text
    async with crew.enter() as world:
        await until(lambda: standbys(world))

    folder = crew.accounts[0]._account.data_dir
    await until(lambda: setups.load_heard(folder))
    room = (await rooms.read_state(crew.owner._session, crew.room_id)).to_room()
    lacking = replace(room, members=dict(room.members) | {crew.ids[2]: 0})
    found = await check_fleet(crew.ids[0], Settings(folder, **SECTIONS), [room, lacking])
    assert found.seen == "With 2 other bots, it ranks first in 2 of 2 worlds."
    assert f"{crew.ids[1]} differs" in found.advice and "people_per_world is 50" in found.advice
    assert f"{crew.ids[2]} has not been heard from" in found.advice
    assert "lacks the power to save, 1 world" in found.advice


async def test_the_doctor_fails_a_member_of_another_protocol(tmp_path):
    settings = Settings(tmp_path)
    room = Room("!r", "", {"@a:x": 50, "@b:x": 50})
    room = replace(room, rules=replace(room.rules, hosts=("@a:x", "@b:x")))
    theirs = setups.own_values(settings, Installed(())) | {"protocol": "2", "version": "9.9"}
    setups.store_heard(tmp_path, {"@b:x": theirs})
    with pytest.raises(WorldroomError, match=r"@b:x differs .*version is 9\.9 .*protocol is 2"):
        await check_fleet("@a:x", settings, [room])
    (tmp_path / "fleet.json").write_text("{")
    assert "has not been heard" in (await check_fleet("@a:x", settings, [room])).advice


def test_behaviours_agree_however_their_files_were_saved(tmp_path):
    source = "import worldroom\nclass Blink(worldroom.Behavior):\n    speed = 1\n"
    saved = {"a.py": source, "É b.PY": "\ufeff" + source.replace("\n", "\r\n")}
    saved["c.py"] = source.replace("1", "2")
    for name, text in saved.items():
        (tmp_path / name).write_bytes(text.encode())
    a, b, c = (setups.own_values(Settings(tmp_path), Installed(tmp_path / name)) for name in saved)
    assert not setups.differences("@b:x", b, a) and "behaviors" in setups.differences("@c:x", c, a)
