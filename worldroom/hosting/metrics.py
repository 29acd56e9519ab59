"""A bot's Prometheus metrics. They are worked out when asked for, so they cost nothing between.

Anyone may read them, so no label names a room or a person. That also fixes their number.
"""

import asyncio
import itertools
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from importlib.metadata import version
from pathlib import Path

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from worldroom.client.readings import TICK_BOUNDS_S
from worldroom.client.visit import Visit
from worldroom.hosting.fleet.members import Fleet
from worldroom.hosting.resident import House, Resident
from worldroom.hosting.residents import Residents
from worldroom.matrix.sync import Batch
from worldroom.webrtc.sfu.pool import Server


class Metrics(Collector):
    def __init__(self, house: House, residents: Residents, fleet: Fleet) -> None:
        self._fleet = fleet
        self._house = house
        self._residents = residents
        self._readings = house.account.readings
        self._version = version("worldroom")
        self._sync_failures = 0
        self._synced_at = time.monotonic()
        # Not the global registry, which a second bot in the process would share.
        self._registry = CollectorRegistry()
        self._registry.register(self)
        ProcessCollector("worldroom", registry=self._registry)

    def hear(self, batch: Batch) -> None:
        if batch.problem is None:
            self._synced_at = time.monotonic()
        else:
            self._sync_failures += 1

    def render(self) -> bytes:
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        visits = [each.stay.visit for each in self._residents if each.stay]
        yield from self._of_worlds(visits)
        yield from self._of_fleet(visits)
        yield from self._of_sfus(visits)
        yield self._of_ticks()
        yield from self._of_traffic()
        yield from self._of_saving(visits)
        yield from self._of_process()

    def _of_worlds(self, visits: list[Visit]) -> Iterator[Metric]:
        watching = list(self._residents)
        states = [_state_of(each) for each in watching if each.watch.state.is_world]
        counts = {state: states.count(state) for state in ("awake", "asleep", "faulty")}
        yield _gauges("worlds", "Worlds, by state.", "state", counts)
        hosts = [visit.peer.host for visit in visits if visit.peer.host]
        links = [link for visit in visits for link in visit.peer.links.by_id.values()]
        yield _gauge("worlds_hosted", "Awake worlds whose host is this process.", len(hosts))
        strained = sum(host.pacing.strain > 0 for host in hosts)
        yield _gauge("worlds_strained", "Worlds that send less often, for lack of time.", strained)
        yield _gauge("worlds_waiting", "Worlds kept asleep by max_awake.", self._house.waiting)
        yield _gauge("rooms", "Rooms that it keeps, worlds or not.", len(self._residents))
        unread = len(self._residents) - len(watching)
        yield _gauge("rooms_unread", "Rooms whose state it has not been able to read.", unread)
        people = sum(len(host.roster) for host in hosts)
        yield _gauge("people", "Avatars in the worlds that it hosts.", people)
        open_links = sum(link.is_open and link.twin is None for link in links)
        yield _gauge("links", "Open WebRTC links.", open_links)
        failovers = self._readings.failovers
        yield _counter("failovers", "Changes of host in awake worlds.", "cause", failovers)

    def _of_fleet(self, visits: list[Visit]) -> Iterator[Metric]:
        fleet, peers = self._fleet, [visit.peer for visit in visits]
        members = fleet.count_members()
        yield _gauges("fleet_members", "Other bots listed in its worlds.", "setup", members)
        yield _gauge("worlds_ranked_first", "Worlds that are its share.", fleet.count_share())
        standing_by = sum(peer.me in peer.follower.standbys and not peer.host for peer in peers)
        yield _gauge("worlds_standing_by", "Worlds in which it is a standby.", standing_by)
        alone = sum(peer.host is not None and peer.host.standbys.is_lacking for peer in peers)
        yield _gauge("worlds_without_standby", "Occupied worlds that no other bot backs.", alone)

    def _of_sfus(self, visits: list[Visit]) -> Iterator[Metric]:
        hosts = [visit.peer.host for visit in visits if visit.peer.host]
        people = sum(len(host.voice.sfu.links_up) for host in hosts)
        yield _gauge("sfu_people", "Followers whose voice goes through an SFU.", people)
        servers = {str(n): each for n, each in enumerate(self._house.account.sfus.servers, 1)}

        def by_server(reading: Callable[[Server], int]) -> tuple[str, dict[str, int]]:
            return "server", {number: reading(each) for number, each in servers.items()}

        yield _gauges("sfu_up", "1 while it takes calls.", *by_server(lambda it: it.is_up))
        yield _gauges("sfu_calls", "Calls to it, made or not yet.", *by_server(lambda it: it.calls))
        yield _counter("sfu_outages", "Times that it failed.", *by_server(lambda it: it.outages))
        failed = by_server(lambda it: it.failed_calls)
        yield _counter("sfu_failed_calls", "Calls that failed while it was up.", *failed)

    def _of_ticks(self) -> Metric:
        bounds = map(floatToGoString, (*TICK_BOUNDS_S, float("inf")))
        buckets = list(zip(bounds, itertools.accumulate(self._readings.ticks), strict=True))
        about = "How long one tick of a hosted world takes."
        total_s = self._readings.tick_total_s
        return HistogramMetricFamily("worldroom_tick_seconds", about, buckets, total_s)

    def _of_traffic(self) -> Iterator[Metric]:
        ways = {"sent": self._readings.sent, "received": self._readings.received}
        for way, traffic in ways.items():
            about = f"Payload {way} on links, without headers."
            yield _counter(f"{way}_bytes", about, "channel", traffic.sizes)
        packets = {way: traffic.voice_packets for way, traffic in ways.items()}
        yield _counter("voice_packets", "Voice packets on links.", "direction", packets)

    def _of_saving(self, visits: list[Visit]) -> Iterator[Metric]:
        outcomes, owed = self._readings.checkpoints, self._readings.unsaved_since
        yield _counter("checkpoints", "Tries to write a checkpoint.", "outcome", outcomes)
        written_at = _oldest(map(_newest_checkpoint_s, visits))
        about = "Of the awake worlds' newest checkpoints, the oldest."
        age_s = 0.0 if written_at is None else max(time.time() - written_at, 0)
        yield _gauge("checkpoint_age_seconds", about, age_s)
        unsaved = [owed[each.room_id] for each in self._residents if each.room_id in owed]
        yield _gauge("worlds_unsaved", "Worlds with changes that their room lacks.", len(unsaved))
        waited_s = time.monotonic() - min(unsaved) if unsaved else 0.0
        yield _gauge("unsaved_seconds", "How long the oldest such change has waited.", waited_s)

    def _of_process(self) -> Iterator[Metric]:
        build = GaugeMetricFamily("worldroom_build_info", "Always 1.", labels=["version"])
        build.add_metric([self._version], 1)
        yield build
        yield _readiness(self._residents.problem is None)
        yield _gauge("sync_up", "0 if the latest sync failed.", not self._house.account.problem)
        age_s = time.monotonic() - self._synced_at
        yield _gauge("sync_age_seconds", "Since a sync last succeeded.", age_s)
        yield CounterMetricFamily("worldroom_sync_failures", "Failed syncs.", self._sync_failures)
        yield _gauge("tasks", "asyncio tasks.", len(asyncio.all_tasks()))
        yield _gauge("threads", "Threads.", _count_threads())


class _NotReady(Collector):
    def collect(self) -> Iterator[Metric]:
        yield _readiness(False)


def render_without_a_bot() -> bytes:
    return generate_latest(_NotReady())


def _readiness(is_ready: bool) -> Metric:
    return _gauge("ready", "1 while /readyz answers 200.", is_ready)


def _state_of(resident: Resident) -> str:
    if resident.problem or (resident.stay and resident.stay.visit.peer.store.disk_problem):
        return "faulty"
    return "awake" if resident.stay else "asleep"


def _newest_checkpoint_s(visit: Visit) -> float | None:
    written = (event.origin_server_ts / 1000 for event in visit.watch.state.checkpoints())
    return max(written, default=None)


def _oldest(moments: Iterable[float | None]) -> float | None:
    return min((each for each in moments if each is not None), default=None)


def _count_threads() -> int:
    """Python does not know of those that libraries start."""
    try:
        return sum(1 for _ in Path("/proc/self/task").iterdir())
    except OSError:
        return threading.active_count()


def _gauge(name: str, about: str, value: float) -> Metric:
    return GaugeMetricFamily(f"worldroom_{name}", about, value)


def _gauges(name: str, about: str, label: str, values: Mapping[str, int]) -> Metric:
    family = GaugeMetricFamily(f"worldroom_{name}", about, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family


def _counter(name: str, about: str, label: str, values: Mapping[str, int]) -> Metric:
    family = CounterMetricFamily(f"worldroom_{name}", about, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family
