"""Asynchronous bots and jobs in simulated time."""

import asyncio

import numpy as np
import pytest

from worldroom import Behavior, Chat, WorldroomError
from worldroom.testing import Simulator


def story(seed):
    told = []

    async def bot(world):
        card = await world.spawn({"body": "dynamic", "translation": [2, 3, 0]})
        await world.me.walk_to((3, 0, 4))
        await world.say("here")
        told.append((world.time, card.id, world.cards[card.id].position, world.me.position))

    with Simulator(seed, loss=0.1) as sim:
        sim.join("host", listed=True, avatar=False)
        walker = sim.join("walker", bot=bot, can_host=False)
        sim.run_until(lambda: walker.has_left)
    return told


def test_one_seed_always_tells_one_story():
    (told,) = story(1)
    assert told[3] == pytest.approx((3, 0, 4), abs=0.3)
    assert story(1) == [told] != story(2)


def test_sleeping_timeouts_and_polling_take_simulated_time():
    async def bot(world):
        began = world.time
        await asyncio.sleep(20)
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(asyncio.Event().wait(), 10)
        while world.time < began + 30.1:
            await asyncio.sleep(0)
        await world.say(f"{await asyncio.to_thread(round, world.time - began, 1)}")

    with Simulator() as sim:
        ada = sim.join("ada", listed=True)
        sim.join("bot", bot=bot, can_host=False)
        sim.run_until(lambda: Chat("@bot:sim", "30.1") in ada.events)


def test_what_a_bot_raises_fails_the_test_and_what_cannot_be_simulated_says_so():
    with Simulator() as sim:
        sim.join("bot", bot=lambda world: asyncio.open_connection("127.0.0.1", 1), listed=True)
        with pytest.raises(WorldroomError, match="cannot wait for sockets"):
            sim.run(3600)
        assert sim.now < 10
        with pytest.raises(TimeoutError, match="in 2 simulated seconds"):
            sim.run_until(lambda: False, 2)


def test_bots_hear_each_other():
    levels = []

    async def speaker(world):
        await asyncio.sleep(1)
        await world.speak(0.3 * np.sin(np.arange(24_000, dtype=np.float32) / 10))

    async def listener(world):
        async for frame in world.voices():
            levels.append((frame.user_id, frame.samples.max()))

    with Simulator() as sim:
        sim.join("listener", bot=listener, listed=True)
        sim.join("speaker", bot=speaker, can_host=False)
        sim.run_until(lambda: sum(level > 0.2 for _, level in levels) > 15)
    assert {user_id for user_id, _ in levels} == {"@speaker:sim"}


@pytest.mark.parametrize("end", [Simulator.crash, Simulator.leave])
def test_a_job_moves_with_the_host_and_a_bot_ends_with_its_peer(end):
    working, ended = [], []

    class Clock(Behavior):
        async def job(self, job):
            working.append(host := job.to)
            try:
                while True:
                    job.edit(ticks=job.spec.get("ticks", 0) + 1, by=host)
                    await asyncio.sleep(1)
            finally:
                working.remove(host)

    async def bot(world):
        try:
            await asyncio.sleep(3600)
        finally:
            ended.append(world.me.visit)

    with Simulator(behaviors=[Clock]) as sim:
        first, ada = sim.join("first", bot=bot, listed=True), sim.join("ada", power=50)
        card = ada.spawn({"behaviorModules": ["Clock"]})
        sim.run(12)
        ticks = ada.spec(card)["ticks"]
        assert working == ["@first:sim"]
        end(sim, first)
        sim.run_until(lambda: card in ada.cards and ada.spec(card)["by"] == "@ada:sim")
        assert (working, ended) == (["@ada:sim"], [first.visit])
        assert ada.spec(card)["ticks"] >= ticks > 3
    assert working == []


def test_a_bot_that_runs_the_simulator_is_told_not_to():
    async def bot(world):
        sim.run(1)

    with Simulator() as sim:
        sim.join("bot", bot=bot, listed=True)
        with pytest.raises(WorldroomError, match="plain def"):
            sim.run(5)
