"""One run of a scene against the host, and one of the same crowd against the floor."""

import asyncio
import bisect
import contextlib
import gc
import math
import time
from collections.abc import (
    AsyncIterator,
    Awaitable,
    Callable,
    Coroutine,
    Iterator,
    Mapping,
    Sequence,
)
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from worldroom.bench import calling, children, network
from worldroom.bench.ages import Ages, measure_ages
from worldroom.bench.checker import Checker
from worldroom.bench.children import Usage
from worldroom.bench.network import Network
from worldroom.bench.person import Person
from worldroom.bench.rig import Host, Rig, World, tick_p99_ms
from worldroom.bench.scene import Scene
from worldroom.bench.speech import speech
from worldroom.client.background import in_background
from worldroom.worlds.errors import WorldroomError

CHECKERS = 5
ARRIVALS_PER_S = 10
ARRIVING_S = 10.0
"""More people than that brings in this time come faster."""
ENTRY_TIMEOUT_S = 120.0
WARM_UP_S = 3.0
"""Long enough for each walker to have gone most of the way round, and seen what is to be seen."""
_DRAIN_S = 0.5
_ENOUGH_VOICE = 0.99
_SATURATED_CORES = 0.97


@dataclass(frozen=True, slots=True)
class Conditions:
    network: Network | None = None
    """For everyone."""
    stragglers: Mapping[int, Network] = field(default_factory=dict)
    """By person: what their network turns into once all are inside. They count in no figure."""
    warm_up_s: float = WARM_UP_S
    pastime: Callable[[Person], Coroutine[None, None, None]] | None = None
    """What each person does besides, once all are inside."""
    settings: Mapping[str, str] = field(default_factory=dict)
    """The host's, as variables."""


@dataclass(frozen=True, slots=True)
class Run:
    scene: Scene
    host_cores: float
    host_rss_mb: float
    generator_cores: float
    ages: Ages
    tick_p99_ms: float
    ticks_per_s: float
    voice_delivered: float | None
    on_sfu: int
    """People who had a call to the host's SFU at the end."""
    voice_delay_p99_ms: int | None
    """From when a packet was due to leave its speaker, to a checker."""
    down_bytes_per_s: float
    """Of poses, to whoever got the most."""
    all_inside_s: float
    """From the first arrival."""
    problems: list[str]
    traffic: list[list[list[float]]]
    """As `Floor.start` takes it."""


@dataclass(frozen=True, slots=True)
class FloorRun:
    cores: float
    kept_up: bool


async def run_host(rig: Rig, scene: Scene, seconds: float, conditions: Conditions) -> Run:
    world = await rig.world_for(scene)
    async with rig.hosting(world, conditions.settings) as host:
        return await host.process.while_alive(_run(host, world, scene, seconds, conditions))


async def _run(
    host: Host, world: World, scene: Scene, seconds: float, conditions: Conditions
) -> Run:
    people = _people(scene, checkers=CHECKERS)
    counted = [person for person in people if person.number not in conditions.stragglers]
    async with contextlib.AsyncExitStack() as stack:
        arrivals = _Arrivals(world, conditions, stack)
        stack.push_async_callback(_leave, people)
        all_inside_s = await _enter_all(people, arrivals.enter)
        for number, worse in conditions.stragglers.items():
            arrivals.relays[number].network = worse
        if conditions.pastime is not None:
            for person in people:
                await stack.enter_async_context(in_background(conditions.pastime(person)))
        async with _talking(scene, people, conditions.warm_up_s):
            ticks_before, usage = await host.ticks(), Usage(host.process)
            await usage.watch(seconds)
            ticks = await host.ticks()
        on_sfu = sum(person.is_on_sfu for person in people)
        problems = _problems(counted, arrivals.visits)
    spell = (usage.start, usage.end)
    traffic = [_traffic(person, *spell) for person in people]
    return Run(
        scene,
        usage.cores[0],
        usage.peak_rss_bytes / 1e6,
        usage.own_cores,
        measure_ages(counted, *spell),
        tick_p99_ms(ticks_before, ticks),
        (max(ticks.values()) - max(ticks_before.values())) / (usage.end - usage.start),
        _voice_delivered(scene, people, counted),
        on_sfu,
        _voice_delay_p99_ms(people, counted),
        max(per_s * size for _, (per_s, size) in traffic),
        all_inside_s,
        problems,
        traffic,
    )


async def run_floor(run: Run, seconds: float, *, own_links: bool = False) -> FloorRun:
    scene, people = run.scene, _people(run.scene, checkers=0)
    command = ("worldroom.bench.floor", *(["own-links"] if own_links else []))
    async with children.running("floor", *command) as floor, contextlib.AsyncExitStack() as stack:
        stack.push_async_callback(_leave, people)
        await _enter_all(
            people, lambda it: it.enter(partial(floor.ask, "answer", it.number), None), per_s=50
        )
        await floor.ask("start", [scene.heard_by(each.number) for each in people], run.traffic)
        async with _talking(scene, people, warm_up_s=1):
            await (usage := Usage(floor)).watch(seconds)
    delivered = _voice_delivered(scene, people, people)
    lost_some = any(person.ended for person in people) or (
        delivered is not None and delivered < _ENOUGH_VOICE
    )
    return FloorRun(usage.cores[0], kept_up=not lost_some and usage.cores[0] < _SATURATED_CORES)


class _Arrivals:
    def __init__(
        self, world: World, conditions: Conditions, stack: contextlib.AsyncExitStack
    ) -> None:
        self.visits: dict[int, str] = {}
        self.relays: dict[int, network.Relay] = {}
        self._world = world
        self._conditions = conditions
        self._syncs, self._relaying = contextlib.AsyncExitStack(), contextlib.AsyncExitStack()
        stack.push_async_exit(self._syncs)
        stack.push_async_exit(self._relaying)

    async def enter(self, person: Person) -> None:
        world, number, conditions = self._world, person.number, self._conditions
        caller = await self._syncs.enter_async_context(
            calling.syncing(world.members[number], world.room_id)
        )
        self.visits[number] = caller.me.visit
        await caller.find_host(world.bot.user_id)
        if conditions.network is None and number not in conditions.stragglers:
            await person.enter(caller.call, world.scene_url)
            return
        relay = self.relays[number] = await self._relaying.enter_async_context(
            network.relaying(conditions.network or Network(), number)
        )
        await person.enter(relay.around(caller.call), world.scene_url)


def _people(scene: Scene, checkers: int) -> list[Person]:
    """The checkers come after the speakers, and so are in different groups."""
    checking = {(scene.groups + each) % scene.people for each in range(checkers)}
    return [
        Person(number, scene.walk(number), Checker(scene, number) if number in checking else None)
        for number in range(scene.people)
    ]


async def _enter_all(
    people: Sequence[Person],
    enter: Callable[[Person], Awaitable[None]],
    per_s: float = ARRIVALS_PER_S,
) -> float:
    async def in_turn(person: Person) -> None:
        await asyncio.sleep(person.number * min(1 / per_s, ARRIVING_S / len(people)))
        await enter(person)
        if person.ended:
            raise WorldroomError(f"A generated peer was put out. {person.ended.message}")

    started = time.monotonic()
    entering = [asyncio.create_task(in_turn(person)) for person in people]
    try:
        async with asyncio.timeout(ENTRY_TIMEOUT_S):
            await asyncio.gather(*entering)
    except TimeoutError:
        raise WorldroomError(
            f"Not all {len(people)} people were inside after {ENTRY_TIMEOUT_S:.0f} s. Stop other "
            "work on this machine, or try fewer with --peers."
        ) from None
    finally:
        for task in entering:
            task.cancel()
        await asyncio.gather(*entering, return_exceptions=True)
    return time.monotonic() - started


async def _leave(people: Sequence[Person]) -> None:
    await asyncio.gather(*(person.leave() for person in people))


@contextlib.asynccontextmanager
async def _talking(scene: Scene, people: Sequence[Person], warm_up_s: float) -> AsyncIterator[None]:
    for speaker in scene.speakers:
        speech(speaker)  # encoded before anyone's clock starts
    with _collector_off():
        for speaker in scene.speakers:
            people[speaker].start_speaking()
        await asyncio.sleep(warm_up_s)
        yield
        for speaker in scene.speakers:
            people[speaker].stop_speaking()
        await asyncio.sleep(_DRAIN_S)


@contextlib.contextmanager
def _collector_off() -> Iterator[None]:
    """A pause here would stop the whole crowd at once, as nothing stops real people."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


def _voice_delivered(
    scene: Scene, people: Sequence[Person], listeners: Sequence[Person]
) -> float | None:
    due = [sum(people[each].spoken for each in scene.heard_by(it.number)) for it in listeners]
    got = sum(map(min, due, (listener.log.voice_packets for listener in listeners)))
    return got / sum(due) if any(due) else None


def _voice_delay_p99_ms(people: Sequence[Person], listeners: Sequence[Person]) -> int | None:
    began_at = [person.spoke_at for person in people]
    checkers = (listener.checker for listener in listeners if listener.checker)
    delays_s = [delay_s for checker in checkers for delay_s in checker.voice_delays_s(began_at)]
    return math.ceil(1000 * np.percentile(delays_s, 99)) if delays_s else None


def _problems(people: Sequence[Person], visits: Mapping[int, str]) -> list[str]:
    problems: dict[str, None] = {}
    if lost := [person.ended for person in people if person.ended]:
        problems[f"{len(lost)} lost their link ({lost[0].code})"] = None
    gone = visits.keys() - {person.number for person in people if not person.ended}
    for person in people:
        if person.checker and not person.ended:
            person.checker.finish(visits, gone)
            problems |= person.checker.problems
    return list(problems)


def _traffic(person: Person, start: float, end: float) -> list[list[float]]:
    log, flows = person.log, []
    for times, data in ((log.control_times, log.control), (log.frame_times, log.frames)):
        within = data[bisect.bisect(times, start) : bisect.bisect(times, end)]
        flows.append([len(within) / (end - start), sum(map(len, within)) / max(len(within), 1)])
    return flows
