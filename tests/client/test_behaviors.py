"""Behaviours on real peers: live programming, reloading, jobs and a killed host."""

import asyncio
import os
import signal
import sys

import pytest

import worldroom
from commands import Shell
from waiting import next_event, until
from worldroom.client.installed import Installed, _from_entry_points, installing

COUNT = """function setup(card) { world.every(0.25, "beat") }
function step(card, dt) { card.n = (card.n || 0) + 1; card.version = %d }
function on(card, event) { if (event.type === "timer") card.beats = (card.beats || 0) + 1 }
"""
FEED = """import asyncio
import worldroom

class Feed(worldroom.Behavior):
    async def job(self, job):
        job.edit(hosts=[*job.spec.get("hosts", []), [job.from_, job.to]])
        while True:
            job.edit(polls=job.spec.get("polls", 0) + 1)
            await asyncio.sleep(0.05)
"""
RELOADED = """import asyncio
import worldroom

class Ticks(worldroom.Behavior):
    def step(self, card, dt):
        card["n"], card["version"] = card.get("n", 0) + 1, %d

    async def job(self, job):
        asyncio.current_task().set_name("ticks")
        await asyncio.Future()
"""
METER = "function step(card) { card.rounds = (card.rounds || 0) + 1 }"


async def steps_per_round(spec):
    """Two instances would count twice in each of the meter's rounds."""
    before = spec()
    await until(lambda: spec()["rounds"] >= before["rounds"] + 5)
    after = spec()
    return (after["n"] - before["n"]) / (after["rounds"] - before["rounds"])


async def test_a_world_is_reprogrammed_while_watched_and_goes_on_when_its_host_is_killed(
    register, user, enter, floor, data_dir, tmp_path
):
    (folder := tmp_path / "behaviours").mkdir()
    (folder / "feed.py").write_text(FEED)
    bot, owner, ada = await asyncio.gather(register("bot"), user("owner"), user("ada"))
    room_id = await owner.create_world("W", scene=floor, public=True, hosts=[bot.user_id])
    async with worldroom.connect(homeserver=bot.homeserver, access_token=bot.access_token):
        pass
    async with Shell(data_dir).service("host", room_id, "--behaviors", folder) as host:
        author = await enter(owner, room_id, behaviors=[folder])
        watcher = await enter(ada, room_id, can_host=False)
        card = await watcher.spawn({"behaviorModules": ["Count", "Meter", "Feed"]})

        def spec():
            return watcher.cards[card.id].spec

        with pytest.raises(worldroom.Refused, match="power 50"):
            await watcher.define_behavior("Count", COUNT % 0)
        await author.define_behavior("Meter", METER)
        for version in range(1, 11):
            await author.define_behavior("Count", COUNT % version)
            await until(lambda version=version: spec().get("version") == version)
        with pytest.raises(worldroom.Refused, match="line 2"):
            await author.define_behavior("Count", "function step(card) {\n  card.n = ;\n}")
        assert await steps_per_round(spec) == 1
        assert await watcher.behavior_source("Count") == COUNT % 10
        assert list(watcher.cards) == [card.id]

        ledger = author._stay.visit.peer.store.ledger
        await until(lambda: ledger.get(card.id).spec.get("beats", 0) > 2)
        before = ledger.get(card.id).spec
        host.process.send_signal(signal.SIGKILL)
        await until(lambda: watcher.host == owner.user_id)
    first = spec()
    assert all(first[key] >= before[key] for key in ("n", "beats", "polls"))
    await until(lambda: all(spec()[key] > first[key] + 1 for key in ("n", "beats", "polls")))
    assert spec()["hosts"] == [[None, bot.user_id], [bot.user_id, owner.user_id]]

    told = author.events()
    await author.define_behavior("Count", "function step(card) {\n\n  card.no.such = 1\n}")
    failure = await next_event(told, worldroom.BehaviorFailed)
    assert (failure.name, failure.card_id, failure.line) == ("Count", card.id, 3)


async def test_a_python_file_is_reloaded_as_one_instance_and_a_runaway_is_stopped(
    user, enter, floor, tmp_path, caplog
):
    class Meter(worldroom.Behavior):
        def step(self, card, dt):
            card["rounds"] = card.get("rounds", 0) + 1

    class Runaway(worldroom.Behavior):
        def step(self, card, dt):
            while True:
                pass

    (file := tmp_path / "ticks.py").write_text(RELOADED % 0)
    owner = await user("owner")
    room_id = await owner.create_world("W", scene=floor)
    world = await enter(owner, room_id, behaviors=[file, Meter, Runaway])
    card = await world.spawn({"behaviorModules": ["Ticks", "Meter"]})

    def spec():
        return world.cards[card.id].spec

    for version in range(1, 11):
        file.write_text(RELOADED % version)
        await until(lambda version=version: spec().get("version") == version)
    file.write_text("import worldroom\nclass Ticks(:\n")
    await until(lambda: "ticks.py, line 2" in caplog.text)
    told = world.events()
    runaway = await world.spawn({"behaviorModules": ["Runaway"]})
    failure = await next_event(told, worldroom.BehaviorFailed)
    assert (failure.card_id, "over a second" in failure.message) == (runaway.id, True)
    assert await steps_per_round(spec) == 1
    assert [task.get_name() for task in asyncio.all_tasks()].count("ticks") == 1


@pytest.mark.parametrize("name", ["feed.py", "FEED.PY", "my café v1.2.py"])
def test_a_file_loads_however_it_was_saved(tmp_path, name):
    (tmp_path / name).write_bytes(b"\xef\xbb\xbf" + FEED.replace("\n", "\r\n").encode())
    (tmp_path / "notes.txt").write_text("not Python")
    assert list(Installed([tmp_path]).kinds) == ["Feed"]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.py": "import worldroom\n\nimport nothing_such"}, r"a\.py, line 3: ModuleNotFound"),
        ({"a.py": FEED, "b.py": FEED}, "Both .* define Feed"),
        (None, "cannot be read"),
    ],
)
async def test_behaviours_that_do_not_load_are_refused_by_name(tmp_path, files, message):
    for name, source in (files or {}).items():
        (tmp_path / name).write_text(source)
    with pytest.raises(worldroom.WorldroomError, match=message):
        async with installing(tmp_path if files else tmp_path / "missing"):
            pass


def test_behaviours_come_from_entry_points_and_the_environment(tmp_path, monkeypatch, request):
    (tmp_path / "feeds_for_worldroom.py").write_text(FEED)
    (info := tmp_path / "feeds-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: feeds\nVersion: 1\n")
    points = "[worldroom.behaviors]\nfeeds = feeds_for_worldroom\nbroken = nothing_such:Thing\n"
    (info / "entry_points.txt").write_text(points)
    (folder := tmp_path / "own").mkdir()
    (folder / "ticks.py").write_text(RELOADED % 0)
    monkeypatch.setattr(sys, "path", [str(tmp_path), *sys.path])
    monkeypatch.setenv("WORLDROOM_BEHAVIORS", str(folder) + os.pathsep)
    request.addfinalizer(_from_entry_points.cache_clear)
    _from_entry_points.cache_clear()
    assert sorted(Installed(()).kinds) == ["Feed", "Ticks"]
