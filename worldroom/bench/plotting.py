"""Cost and delay against the number of people, as a picture."""

import importlib.util
import math
import os
from collections.abc import Sequence
from pathlib import Path

from worldroom.bench.mesh import MeshRun
from worldroom.bench.targets import FIGURES, MAX_CORES, MAX_POSE_AGE_MS, Result, figures_of
from worldroom.worlds.errors import WorldroomError

_KINDS = (".png", ".svg", ".pdf")
_COSTS = ("host_cores", "floor_cores", "own_links_cores")
_DELAYS = ("pose_age_p99_ms", "held_age_p99_ms", "tick_p99_ms")
_MESH = "Our model of a full mesh"


def check_can_plot(file: Path) -> None:
    """Before the runs, which take minutes."""
    if file.suffix.lower() not in _KINDS:
        raise WorldroomError(f"A plot's name must end in {', '.join(_KINDS)}, unlike {file}.")
    if file.is_dir() or not os.access(file if file.exists() else file.parent, os.W_OK):
        raise WorldroomError(f"Cannot write {file}. Name a file in a folder that you can write to.")
    if importlib.util.find_spec("matplotlib") is None:
        raise WorldroomError(
            'Plots need matplotlib. In a clone of worldroom, run: pip install ".[plot]"'
        )


def plot(file: Path, results: Sequence[Result], mesh: Sequence[MeshRun]) -> None:
    from matplotlib.figure import Figure

    picture = Figure(figsize=(11, 4.2), layout="constrained")
    cost, delay = picture.subplots(1, 2)
    people, figures = [it.run.scene.people for it in results], list(map(figures_of, results))
    for axes, keys in ((cost, _COSTS), (delay, _DELAYS)):
        for each in (it for it in FIGURES if it.key in keys and figures[-1][it.key]):
            label = each.title.removesuffix(", cores")
            axes.plot(people, [row[each.key] or math.nan for row in figures], "o-", label=label)
    if sizes := [run.peers for run in mesh]:
        cost.plot(sizes, [run.cores for run in mesh], "ks-", label=f"{_MESH}, all peers")
        delay.plot(sizes, [run.pose_age_p99_ms for run in mesh], "ks-", label=f"{_MESH}, pose age")
    cost.axhline(MAX_CORES, color="grey", linestyle=":", label="The host's target")
    delay.axhline(MAX_POSE_AGE_MS, color="grey", linestyle=":", label="The target for pose age")
    cost.set(title="Cost", ylabel="Cores", ylim=(0, None))
    delay.set(title="Delay", ylabel="Milliseconds", yscale="log")
    delay.yaxis.set_major_formatter("{x:,.0f}")
    for axes in (cost, delay):
        axes.set(xlabel="People", xlim=(0, None))
        axes.xaxis.get_major_locator().set_params(integer=True)
        axes.grid(alpha=0.3)
        axes.legend(fontsize="small")
    try:
        picture.savefig(file, format=file.suffix[1:].lower(), dpi=110)
    except OSError as error:
        raise WorldroomError(f"Cannot write {file}: {error.strerror}.") from None
