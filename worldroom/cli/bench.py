import dataclasses
import importlib.util
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Group, Parameter

from worldroom.cli import output
from worldroom.cli.running import Json, allow_more_open_files, run
from worldroom.worlds.errors import WorldroomError

if TYPE_CHECKING:
    from worldroom.bench.mesh import MeshRun
    from worldroom.bench.targets import Result

MAX_PEERS = 256
MAX_SECONDS = 300
"""The load generator keeps all that arrives, which is 22 kB a second for each person."""
MAX_SIZES = 16
_SCENE, _MORE = Group("Changing the scene"), Group("More runs")


def _sizes_in(sweep: str) -> list[int]:
    words = sweep.replace(",", " ").split()
    fit = all(word.isdecimal() and len(word) < 9 and 1 <= int(word) <= MAX_PEERS for word in words)
    if not (fit and 1 <= len(words) <= MAX_SIZES):
        raise ValueError(f"Give up to {MAX_SIZES} numbers from 1 to {MAX_PEERS}, as in 25,50,100.")
    return sorted(set(map(int, words)))


def _check_sweep(_: object, sweep: str | None) -> None:
    if sweep is not None:
        _sizes_in(sweep)


def _between(low: int, high: int) -> Callable[[object, float], None]:
    def check(_: object, value: float) -> None:
        if not low <= value <= high:
            raise ValueError(f"Give a number from {low} to {high:,}.")

    return check


def command(
    *,
    peers: Annotated[
        int, Parameter(help="How many people.", validator=_between(1, MAX_PEERS))
    ] = 100,
    seconds: Annotated[
        float, Parameter(help="How long each run is measured.", validator=_between(1, MAX_SECONDS))
    ] = 60,
    no_voice: Annotated[bool, Parameter(help="Nobody speaks.", group=_SCENE)] = False,
    resting_cards: Annotated[
        int,
        Parameter(help="Besides the 200 that move.", validator=_between(0, 20_000), group=_SCENE),
    ] = 800,
    loss_percent: Annotated[
        float, Parameter(help="Of packets, each way.", validator=_between(0, 20), group=_SCENE)
    ] = 0,
    round_trip_ms: Annotated[
        float, Parameter(help="Added to every link.", validator=_between(0, 1000), group=_SCENE)
    ] = 0,
    sweep: Annotated[
        str | None,
        Parameter(
            help="Numbers of people to run in place of --peers, such as 25,50,100.",
            validator=_check_sweep,
            group=_MORE,
        ),
    ] = None,
    baselines: Annotated[
        bool,
        Parameter(
            help="Also run our own links with no world, and our model of a full mesh.", group=_MORE
        ),
    ] = False,
    plot: Annotated[
        Path | None,
        Parameter(
            help="A PNG, SVG or PDF file for cost and delay against the number of people. With no "
            "--sweep, it runs a quarter, half and all of --peers.",
            group=_MORE,
        ),
    ] = None,
    json: Json = False,
) -> None:
    if importlib.util.find_spec("psutil") is None:
        raise WorldroomError(
            "The benchmark needs Synapse and psutil. In a clone of worldroom, run: "
            'pip install ".[demo]"'
        )
    from worldroom.bench import mesh, plotting, runs
    from worldroom.bench.network import Network
    from worldroom.bench.rig import open_rig
    from worldroom.bench.scene import RESTING_CARDS, Scene
    from worldroom.bench.targets import Result

    if plot is not None:
        plotting.check_can_plot(plot)
    quarters = (1, 2, 4) if plot else (4,)
    sizes = _sizes_in(sweep) if sweep else sorted({max(peers * it // 4, 1) for it in quarters})
    network = Network(loss_percent / 100, round_trip_ms / 1000)
    conditions = runs.Conditions(None if network == Network() else network)

    async def work() -> None:
        results, meshes = [], []
        async with open_rig() as rig:
            for size in sizes:
                output.complain(
                    f"A crowd of {size} in the host, and then in the floor, for {seconds:g} s each."
                )
                ran = await runs.run_host(
                    rig, Scene(size, not no_voice, resting_cards), seconds, conditions
                )
                floor = await runs.run_floor(ran, seconds)
                own = await runs.run_floor(ran, seconds, own_links=True) if baselines else None
                results.append(Result(ran, floor, own))
        if baselines:
            output.complain("Our model of a full mesh, growing until two cores cannot carry it.")
            meshes = [each async for each in mesh.grow_mesh(max(sizes[-1], 2), seconds)]
        _report(json, results, meshes, not conditions.network and resting_cards == RESTING_CARDS)
        if plot is not None:
            plotting.plot(plot, results, meshes)

    allow_more_open_files()
    run(work())


def _report(
    as_json: bool, results: Sequence["Result"], meshes: Sequence["MeshRun"], has_targets: bool
) -> None:
    from worldroom.bench import report, targets

    rows = [
        {"peers": each.run.scene.people, **targets.figures_of(each), "problems": each.problems}
        | {"missed": targets.missed_by(each) if has_targets else None}
        for each in results
    ]
    fields = {**rows[-1], "runs": rows, "mesh": list(map(dataclasses.asdict, meshes))}
    lines = report.table_of(results, has_targets) + (report.table_of_mesh(meshes) if meshes else [])
    output.report(as_json, fields, *lines)
