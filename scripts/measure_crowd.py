"""Measures the figures on crowds in docs/performance.md that take more than `worldroom bench`.

Name the parts to run, or none for all, which takes about 20 minutes.
"""

import asyncio
import itertools
import statistics
import sys
from random import Random

from worldroom.bench.network import Network
from worldroom.bench.person import Person
from worldroom.bench.rig import Rig, open_rig
from worldroom.bench.runs import Conditions, Run, run_host
from worldroom.bench.scene import MOVING_CARDS, RESTING_CARDS, Scene
from worldroom.cli.running import allow_more_open_files
from worldroom.replication import messages

RUNS = 5
SHORT_S, LONG_S = 15.0, 60.0
SETTLED = Conditions(warm_up_s=10)
"""So that the first views of a large world are over, and any strain with them."""


def show(what: str, run: Run) -> Run:
    print(
        f"{what}: {run.host_cores:.2f} cores, {run.host_rss_mb:.0f} MB, "
        f"{run.ticks_per_s:.0f} ticks a second, tick p99 {run.tick_p99_ms:.0f} ms, {run.ages}, "
        f"voice {run.voice_delivered or 0:.1%} within {run.voice_delay_p99_ms} ms, "
        f"{run.down_bytes_per_s:,.0f} B/s, "
        f"inside after {run.all_inside_s:.1f} s, generator {run.generator_cores:.2f}",
        *run.problems,
        flush=True,
    )
    return run


async def measure_growth(rig: Rig) -> None:
    scenes = {
        "25 people": Scene(25),
        "100 people": Scene(100),
        "100 people, ten times the cards at rest": Scene(100, resting_cards=10 * RESTING_CARDS),
    }
    cores: dict[str, list[float]] = {name: [] for name in scenes}
    for _, (name, scene) in itertools.product(range(RUNS), scenes.items()):
        cores[name].append(show(name, await run_host(rig, scene, SHORT_S, SETTLED)).host_cores)
    few, many, cluttered = map(statistics.median, cores.values())
    print(f"Medians: {few:.3f}, {many:.3f} and {cluttered:.3f} cores, with {MOVING_CARDS} moving")
    print(
        f"From 25 to 100 people: {many / few:.2f} times. The cards add {cluttered / many - 1:.1%}"
    )


async def measure_loss(rig: Rig) -> None:
    for _ in range(3):
        run = await run_host(rig, Scene(20), LONG_S, Conditions(Network(0.05, 0.1)))
        show("20 people, 5% loss and 100 ms", run)


async def measure_stragglers(rig: Rig) -> None:
    slow, frozen = Network(round_trip_s=0.3, down_bytes_per_s=20_000), Network(down_bytes_per_s=0)
    troubled = Conditions(stragglers={20: slow, 21: slow, 22: frozen, 23: frozen})
    show("50 people", await run_host(rig, Scene(50), SHORT_S, Conditions()))
    show("46 of 50, with two slow and two deaf", await run_host(rig, Scene(50), SHORT_S, troubled))


async def play(person: Person) -> None:
    """Drops a crate in their own way, and renames it every five seconds."""
    card, rng = f"crate{person.number}", Random(person.number)
    x, _, z, _ = person.walk.poses[0].tolist()
    spec = {"body": "dynamic", "scale": 0.4, "noSave": True, "translation": [x / 1e3, 1, z / 1e3]}
    await asyncio.sleep(rng.uniform(0, 5))
    person.tell(messages.Spawn(0, card, spec))
    for number in itertools.count(1):
        await asyncio.sleep(5)
        person.tell(messages.Edit(number, card, {"name": f"Crate {number}"}))


async def measure_play(rig: Rig) -> None:
    for people in (50, 100):
        run = await run_host(rig, Scene(people), SHORT_S, Conditions(warm_up_s=10, pastime=play))
        show(f"{people} people who kick and rename a crate each", run)


PARTS = {
    "growth": measure_growth,
    "loss": measure_loss,
    "stragglers": measure_stragglers,
    "play": measure_play,
}


async def main(names: list[str]) -> None:
    async with open_rig() as rig:
        for name in names:
            await PARTS[name](rig)


if __name__ == "__main__":
    allow_more_open_files()
    asyncio.run(main(sys.argv[1:] or list(PARTS)))
