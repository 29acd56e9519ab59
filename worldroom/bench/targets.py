"""The figures of a run, each with the target that the standard scene has for it."""

import operator
from dataclasses import dataclass
from typing import NamedTuple

from worldroom.bench.runs import FloorRun, Run
from worldroom.bench.scene import STANDARD_PEOPLE

MAX_CORES = 0.9
MAX_POSE_AGE_MS = 150
_TESTS = {"at most": operator.le, "under": operator.lt, "at least": operator.ge}
_CORES, _MS = "{:.2f}", "{:.0f} ms"


@dataclass(frozen=True, slots=True)
class Result:
    run: Run
    floor: FloorRun
    own_links: FloorRun | None = None

    @property
    def problems(self) -> list[str]:
        floors = {"the floor": self.floor, "our links alone": self.own_links}
        behind = [name for name, floor in floors.items() if floor and not floor.kept_up]
        return self.run.problems + [
            f"{name} did not keep up, and would need more" for name in behind
        ]


class Figure(NamedTuple):
    key: str
    title: str
    form: str
    test: str = ""
    bound: float = 0

    @property
    def target(self) -> str:
        return self.test and f"{self.test} {self.form.format(self.bound)}"


FIGURES = (
    Figure("host_cores", "Host, cores", _CORES, "at most", MAX_CORES),
    Figure("floor_cores", "Floor (bare aiortc), cores", _CORES),
    Figure(
        "host_over_floor",
        f"Host over floor (a target from {STANDARD_PEOPLE})",
        _CORES,
        "at most",
        1.4,
    ),
    Figure("own_links_cores", "Our links with no world, cores", _CORES),
    Figure("host_rss_mb", "Host memory", "{:.0f} MB", "under", 400),
    Figure("pose_age_p99_ms", "Pose age, p99", _MS, "under", MAX_POSE_AGE_MS),
    Figure("held_age_p99_ms", "Age of the pose held, p99", _MS, "under", 200),
    Figure("longest_gap_ms", "Longest without an update", _MS, "at most", 1000),
    Figure("tick_p99_ms", "Tick, p99, rounded up", _MS, "at most", 16),
    Figure("ticks_per_s", "Ticks a second", "{:.1f}", "at least", 59),
    Figure("voice_delivered", "Voice delivered", "{:.2%}", "at least", 0.99),
    Figure("voice_delay_p99_ms", "Voice delay, p99", _MS),
    Figure("down_bytes_per_s", "Poses down to a peer", "{:,.0f} B/s", "at most", 25_000),
    Figure("all_inside_s", "All inside after", "{:.1f} s", "at most", 30),
    Figure("generator_cores", "Load generator, cores", _CORES),
)


def figures_of(result: Result) -> dict[str, float | None]:
    """None where there was nothing to measure."""
    run, floor, own_links = result.run, result.floor.cores, result.own_links
    found = {
        "floor_cores": floor,
        "host_over_floor": run.host_cores / floor if floor else None,
        "own_links_cores": own_links.cores if own_links else None,
        "pose_age_p99_ms": run.ages.pose_p99_ms,
        "held_age_p99_ms": run.ages.held_p99_ms,
        "longest_gap_ms": run.ages.longest_gap_ms,
    }
    values = {it.key: found[it.key] if it.key in found else getattr(run, it.key) for it in FIGURES}
    return {key: None if value is None else round(value, 4) for key, value in values.items()}


def missed_by(result: Result) -> list[str]:
    figures = figures_of(result)
    if result.run.scene.people < STANDARD_PEOPLE:  # the cards then cost more than the people
        figures["host_over_floor"] = None
    judged = ((it, value) for it in FIGURES if it.test and (value := figures[it.key]) is not None)
    missed = [it.key for it, value in judged if not _TESTS[it.test](value, it.bound)]
    return missed + ["problems"] * bool(result.problems)
