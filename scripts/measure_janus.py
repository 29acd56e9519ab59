"""What a host saves by Janus, and what Janus takes. It runs in a network namespace of its own."""

import asyncio
import contextlib
import itertools
import os
import signal
import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
from janus_server import SECRET, Janus, lay_network, running_janus
from measure_crowd import RUNS, SHORT_S, show
from netns import move_apart

import worldroom
from worldroom.bench.person import Person
from worldroom.bench.rig import Rig, open_rig
from worldroom.bench.runs import Conditions, run_host
from worldroom.bench.scene import Scene
from worldroom.cli.running import allow_more_open_files
from worldroom.client.background import in_background

WARM_UP_S = 5.0
TONE = (0.2 * np.sin(np.arange(48_000) * np.pi / 48)).astype(np.float32)


async def measure(rig: Rig, janus: Janus, people: int, runs: int) -> None:
    named = {"WORLDROOM_JANUS_URLS": janus.url, "WORLDROOM_JANUS_SECRET": SECRET}
    process = psutil.Process(janus.process.pid)
    janus_cores: list[float] = []

    async def watch_janus(person: Person) -> None:
        if person.number == 0:
            await asyncio.sleep(WARM_UP_S)
            before_s, started = sum(process.cpu_times()[:2]), time.monotonic()
            await asyncio.sleep(SHORT_S - 1)
            spent_s = sum(process.cpu_times()[:2]) - before_s
            janus_cores.append(spent_s / (time.monotonic() - started))
            print(f"Janus: {janus_cores[-1]:.2f} cores, {process.memory_info().rss / 1e6:.0f} MB")

    plain = Conditions(warm_up_s=WARM_UP_S)
    with_janus = Conditions(warm_up_s=WARM_UP_S, settings=named)
    watched = Conditions(warm_up_s=WARM_UP_S, settings=named, pastime=watch_janus)
    talking, silent = Scene(people), Scene(people, voice=False)
    cases = {
        "talking, with Janus": (talking, watched),
        "silent, with Janus": (silent, with_janus),
        "silent, with none": (silent, plain),
        "talking, with none": (talking, plain),
    }
    cores: dict[str, list[float]] = {name: [] for name in cases}
    for _, (name, (scene, conditions)) in itertools.product(range(runs), cases.items()):
        run = show(f"{people} {name}", await run_host(rig, scene, SHORT_S, conditions))
        if conditions.settings and run.on_sfu != people:
            sys.exit(f"Only {run.on_sfu} of {people} were on Janus, so the figure would mislead.")
        cores[name].append(run.host_cores)
    medians = {name: statistics.median(each) for name, each in cores.items()}
    for name, median in medians.items():
        ratio = medians["talking, with Janus"] / median
        print(f"Median, {name}: {median:.3f} cores. Talking with Janus is {ratio:.3f} times that")
    print(f"Median of Janus itself: {statistics.median(janus_cores):.3f} cores")


async def measure_outages(rig: Rig, janus: Janus) -> None:
    """The longest silence at a listener, while someone speaks on and Janus fails."""
    world = await rig.world_for(Scene(2, resting_cards=0))
    named = {"WORLDROOM_JANUS_URLS": janus.url, "WORLDROOM_JANUS_SECRET": SECRET}
    async with contextlib.AsyncExitStack() as stack:
        enter, people = stack.enter_async_context, []
        await enter(rig.hosting(world, named))
        for login in world.members[:2]:
            folder = stack.enter_context(tempfile.TemporaryDirectory())
            token = login.access_token
            client = await enter(
                worldroom.connect(homeserver=login.homeserver, access_token=token, data_dir=folder)
            )
            people.append(await enter(client.join(world.room_id, can_host=False)))
        heard_at: list[float] = []

        async def listen() -> None:
            async for frame in people[1].voices():
                heard_at.append(frame.time)

        await enter(in_background(listen()))
        await enter(in_background(people[0].speak(np.tile(TONE, 300))))
        for how, _ in itertools.product((signal.SIGKILL, signal.SIGSTOP), range(3)):
            while not all(each.connection.sfu for each in people):
                await asyncio.sleep(0.1)
            await asyncio.sleep(2)
            del heard_at[:-1]
            janus.process.send_signal(how)
            await asyncio.sleep(10)
            gap_s = np.diff([*heard_at, time.monotonic()]).max()
            print(f"After {how.name}, the longest silence is {gap_s:.2f} s", flush=True)
            janus.kill()
            janus.start()


async def main(people: int = 50, runs: int = RUNS) -> None:
    with tempfile.TemporaryDirectory() as folder, running_janus(Path(folder)) as janus:
        async with open_rig() as rig:
            if runs:
                await measure(rig, janus, people, runs)
            await measure_outages(rig, janus)


if __name__ == "__main__":
    move_apart()
    lay_network()
    os.environ["WORLDROOM_ICE_ADDRESSES"] = "127.0.0.1"
    allow_more_open_files()
    asyncio.run(main(*map(int, sys.argv[1:])))
