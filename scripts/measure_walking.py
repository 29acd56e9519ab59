"""Prints the processor time of one walker's tick, in the plaza or in the scene file given."""

import random
import statistics
import sys
import time
from collections import Counter
from pathlib import Path

from worldroom.worlds import builtin, space
from worldroom.worlds.gltf import read_scene
from worldroom.worlds.ground import prepare_ground
from worldroom.worlds.physics import Physics
from worldroom.worlds.walking.walker import Walker

WALKS = 50
RANGE_M = 20


def main() -> None:
    ground = prepare_ground(
        read_scene(Path(sys.argv[1]).read_bytes() if sys.argv[1:] else builtin.plaza())
    )
    spawn, solid, rng = ground.spawns[0].position, Physics(ground.mesh), random.Random(0)
    walker = Walker(spawn, 0.0)
    costs: dict[str, list[float]] = {"standing": [], "walking": [], "searching": []}
    outcomes: Counter[bool] = Counter()

    def tick() -> None:
        before, started = walker.position, time.process_time()
        walker.step(solid)
        spent = time.process_time() - started
        moved = walker.position[::2] != before[::2]
        busy = "searching" if walker.under_way else "standing"
        costs["walking" if moved else busy].append(spent)

    for _ in range(WALKS):
        offset = (rng.uniform(-RANGE_M, RANGE_M), 0.0, rng.uniform(-RANGE_M, RANGE_M))
        walker.head_for(space.add(spawn, offset))
        while walker.under_way and walker.position[1] > ground.abyss_y:
            tick()
        outcomes[walker.journey is not None and walker.journey.problem is None] += 1
        for _ in range(space.TICK_HZ):
            tick()
    print(f"{outcomes[True]} of {WALKS} random targets were reached")
    for name, seconds in costs.items():
        if seconds:
            print(f"{name}: {statistics.median(seconds) * 1e6:.0f} µs, median of {len(seconds)}")


if __name__ == "__main__":
    main()
