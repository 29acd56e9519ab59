"""The baseline: our model of a full mesh, which grows until two cores cannot carry it."""

import asyncio
import math
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass

import numpy as np

from worldroom.bench import children
from worldroom.bench.children import Child, Usage
from worldroom.bench.mesh_peers import POSE_BYTES
from worldroom.bench.targets import MAX_CORES, MAX_POSE_AGE_MS

_MAX_SECONDS = 10.0
_SETTLE_S = 1.0


@dataclass(frozen=True, slots=True)
class MeshRun:
    peers: int
    cores: float
    """Of all its peers together."""
    pose_age_p99_ms: int
    down_bytes_per_s: float
    """Of poses, to each peer."""
    carried: bool


async def grow_mesh(most: int, seconds: float) -> AsyncIterator[MeshRun]:
    """From two peers up. The last is `most`, or the first that was not carried."""
    module = "worldroom.bench.mesh_peers"
    async with children.running("mesh", module) as even, children.running("mesh", module) as odd:
        halves = (even, odd)
        for newcomer in range(1, most):
            for other in range(newcomer):
                calling, called = halves[newcomer % 2], halves[other % 2]
                offer = await calling.ask("offer", newcomer, other)
                answer = await called.ask("answer", other, newcomer, offer)
                await calling.ask("accept", newcomer, other, answer)
            yield (run := await _measure(halves, newcomer + 1, min(seconds, _MAX_SECONDS)))
            if not run.carried:
                return


async def _measure(halves: Sequence[Child], peers: int, seconds: float) -> MeshRun:
    await asyncio.sleep(_SETTLE_S)
    for half in halves:
        await half.ask("take_ages_s")
    await (usage := Usage(*halves)).watch(seconds)
    ages_s = [age for half in halves for age in await half.ask("take_ages_s")]
    age_ms = math.ceil(1000 * np.percentile(ages_s or [seconds], 99))
    down = len(ages_s) * POSE_BYTES / peers / (usage.end - usage.start)
    carried = max(usage.cores) <= MAX_CORES and age_ms < MAX_POSE_AGE_MS
    return MeshRun(peers, sum(usage.cores), age_ms, down, carried)
