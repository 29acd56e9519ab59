"""What is near, snapshots and deltas, in simulated time."""

import asyncio
import dataclasses
import itertools
import json
import math

import pytest
from simulated import acting

from worldroom import Refused


@pytest.fixture
def play():
    with acting() as play:
        yield play


def replay(copy, deltas):
    for delta in json.loads(json.dumps(deltas)):
        key = delta["kind"], delta["id"]
        assert (key in copy) == (delta["op"] != "create")
        if delta["op"] == "delete":
            del copy[key]
            continue
        known = copy.setdefault(key, {})
        assert all(known.get(name, ...) != value for name, value in delta["fields"].items())
        known.update(delta["fields"])


def view_of(world):
    kinds = ("person", world.people), ("card", world.cards)
    view = {(kind, key): dataclasses.asdict(each[key]) for kind, each in kinds for key in each}
    return {
        key: json.loads(json.dumps({name: fields[name] for name in fields.keys() - {"id"}}))
        for key, fields in view.items()
    }


def test_replaying_deltas_gives_the_view_through_failover(play):
    play.add_standby()

    async def script(world, ada):
        copy, seen, times = {}, set(), []

        async def mirror():
            async for deltas in world.deltas(rate=5):
                replay(copy, deltas)
                assert copy == view_of(world)
                seen.update((delta["op"], delta["kind"]) for delta in deltas)
                times.append(asyncio.get_running_loop().time())

        mirroring = asyncio.create_task(mirror())
        ball = await ada.spawn({"shape": "sphere", "body": "dynamic", "translation": [2, 3, 0]})
        await ada.spawn({"shape": "box", "parent": ball.id, "translation": [0, 1, 0], "scale": 0.1})
        passing = await ada.spawn({"name": "passing"})
        await ada.me.walk_to((0, 0, 3))
        await ada.edit(ball.id, name="ball", score=None)
        play.crash_host()
        await ada.edit(ball.id, score=2)
        await ada.delete(passing.id)
        play.leave(ada)
        await asyncio.sleep(1)
        assert not mirroring.done(), mirroring.exception()
        assert copy == view_of(world) and ("card", passing.id) not in copy
        assert copy["card", ball.id]["owner"] == "@ada:sim" and len(seen) == 6
        assert min(after - before for before, after in itertools.pairwise(times)) > 0.199

    play(script, "bot", "ada")


def test_a_slow_reader_gets_only_the_latest_and_only_what_changed(play):
    async def script(world):
        card = await world.spawn({"n": 0, "flag": 1})
        deltas = world.deltas()
        assert [(d["op"], d["kind"]) for d in await anext(deltas)] == [
            ("create", "person"),
            ("create", "card"),
        ]
        await world.delete((await world.spawn({})).id)
        for n in range(5):
            await world.edit(card.id, n=n)
        world.cards[card.id].spec["n"] = "the reader's own"
        change = {"op": "update", "kind": "card", "id": card.id}
        assert await anext(deltas) == [change | {"fields": {"spec": {"n": 4, "flag": 1}}}]
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(anext(deltas), 1)
        await world.edit(card.id, flag=True, n=5)
        assert (await anext(deltas))[0]["fields"]["spec"] == {"n": 5, "flag": True}
        for rate in (0, 61, math.nan, "fast"):
            with pytest.raises(Refused, match="A rate"):
                world.deltas(rate=rate)

    play(script, "bot")


def test_near_is_nearest_first_and_snapshots_share_what_has_not_changed(play):
    async def script(world, ada):
        x, y, z = world.me.position
        coin, door = [
            await world.spawn(spec | {"translation": [x + east, y, z]})
            for spec, east in (({"name": "coin"}, 1), ({"prefab": "door"}, -6))
        ]
        await ada.me.walk_to((x, y, z + 3))
        await asyncio.sleep(0.5)
        found = [(each.kind, each.id, each.name, round(each.distance)) for each in world.near(4)]
        assert found == [("card", coin.id, "coin", 1), ("person", ada.me.visit, "ada", 3)]
        assert [each.name for each in world.near(kind="person")] == ["ada"]
        assert [each.id for each in world.near(name="door")] == [door.id]
        assert world.near(0.1, around=door.position)[0].id == door.id
        assert door.spec["behaviorModules"] == ["Door"] and "door" in await world.prefab_names()
        assert abs(world.people[ada.me.visit].rotation[1]) > 0.99  # it faces +Z, as it walked
        for bad in ({"radius": -1}, {"radius": math.nan}, {"kind": "cards"}, {"around": (1, 2)}):
            with pytest.raises(Refused):
                world.near(**bad)

        before = world.cards
        world.cards.clear()
        await world.edit(coin.id, translation=[x, y, z])
        assert world.cards[door.id] is before[door.id]
        assert world.cards[coin.id].position != before[coin.id].position

    play(script, "bot", "ada")
