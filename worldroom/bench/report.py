"""The benchmark's tables."""

from collections.abc import Sequence

from worldroom.bench.mesh import MeshRun
from worldroom.bench.targets import FIGURES, Result, figures_of, missed_by

MESH_TITLE = "Our model of a full mesh, at 60 Hz with stock audio tracks"
_BUSY_CORES = 0.9


def table_of(results: Sequence[Result], with_targets: bool) -> list[str]:
    rows = [["People", *(str(it.run.scene.people) for it in results), "Target" * with_targets]]
    for figure in FIGURES:
        values = [figures_of(result)[figure.key] for result in results]
        cells = [
            ("" if value is None else figure.form.format(value))
            + " MISSED" * (with_targets and figure.key in missed_by(result))
            for value, result in zip(values, results, strict=True)
        ]
        if any(cells):
            rows.append([figure.title, *cells, figure.target * with_targets])
    return [*_aligned(rows), *(note for result in results for note in _notes_on(result))]


def table_of_mesh(runs: Sequence[MeshRun]) -> list[str]:
    rows = [
        ["People", *(str(it.peers) for it in runs)],
        ["All peers, cores", *(f"{it.cores:.2f}" for it in runs)],
        ["Each peer, cores", *(f"{it.cores / it.peers:.2f}" for it in runs)],
        ["Pose age, p99", *(f"{it.pose_age_p99_ms} ms" for it in runs)],
        ["Poses down to a peer", *(f"{it.down_bytes_per_s:,.0f} B/s" for it in runs)],
        ["Two cores carry it", *("yes" if it.carried else "no" for it in runs)],
    ]
    return ["", f"{MESH_TITLE}:", *_aligned(rows)]


def _notes_on(result: Result) -> list[str]:
    run = result.run
    notes = [f"With {run.scene.people} people, {problem}." for problem in result.problems]
    if run.generator_cores > _BUSY_CORES:
        notes.append(
            f"With {run.scene.people} people the load generator was itself at its limit, so the "
            "ages are partly its own."
        )
    return notes


def _aligned(rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["   ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
