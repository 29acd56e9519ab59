"""A host's tick with 1,000 falling boxes, against Rapier's bare step on the same boxes."""

import gc
import itertools
import statistics
import time

import numpy as np
import rapier3d as rapier

from worldroom.replication.snapshot import Snapshot
from worldroom.worlds import space
from worldroom.worlds.ground import Ground, prepare_ground
from worldroom.worlds.scene import Scene
from worldroom.worlds.simulation import Simulation

RUNS = 5
TICKS = 3 * space.TICK_HZ
TARGET = 1.5
SIDE_M = 0.5
PLACES = [
    (1.2 * (x - 4.5) + 0.1 * (y % 3), 2.0 + 0.8 * y, 1.2 * (z - 4.5) + 0.15 * (y % 2))
    for x, y, z in itertools.product(range(10), repeat=3)
]


def bowl() -> Ground:
    """20,000 triangles, 50 m across."""
    x, z = (grid.ravel() for grid in np.meshgrid(*[np.linspace(-25, 25, 101)] * 2))
    vertices = np.column_stack((x, (x * x + z * z) / 100, z)).astype(np.float32)
    a = (101 * np.arange(100)[:, None] + np.arange(100)).ravel()
    triangles = np.column_stack((a, a + 101, a + 1, a + 1, a + 101, a + 102)).reshape(-1, 3)
    return prepare_ground(Scene(vertices, triangles.astype(np.uint32), ()))


def bare_world(ground: Ground) -> rapier.PhysicsWorld:
    """With the host's friction, bounce and damping, so that the boxes fall alike."""
    world = rapier.PhysicsWorld(gravity=(0.0, -9.81, 0.0))
    world.set_num_threads(1)
    world.add_collider(rapier.Collider.new(ground.mesh).friction(0.8))
    for place in PLACES:
        box = rapier.Collider.cuboid(*[SIDE_M / 2] * 3).friction(0.8).restitution(0.2)
        world.add_body(rapier.RigidBody.dynamic().translation(place).angular_damping(0.2), [box])
    return world


def one_run(ground: Ground) -> tuple[float, float]:
    """Mean milliseconds a tick: bare, and the host's. The two take turns, tick by tick."""
    bare, world = bare_world(ground), Simulation(ground)
    snapshot = Snapshot(world.entities)
    for number, place in enumerate(PLACES):
        spec = {"body": "dynamic", "scale": SIDE_M, "translation": list(place)}
        world.spawn(str(number), "@owner:example.org", spec)
    gc.collect()
    bare_s = host_s = 0.0
    for _ in range(TICKS):
        start = time.process_time()
        bare.step()
        middle = time.process_time()
        world.step()
        snapshot.refresh(world.tick)
        bare_s, host_s = bare_s + middle - start, host_s + time.process_time() - middle
    if world.waiting or world.moving < len(PLACES) / 2:
        raise SystemExit(f"Only {world.moving} boxes moved, so the comparison is void.")
    return 1000 * bare_s / TICKS, 1000 * host_s / TICKS


def main() -> None:
    ground = bowl()
    runs = [one_run(ground) for _ in range(RUNS)]
    bare_ms, host_ms = (statistics.median(column) for column in zip(*runs, strict=True))
    ratios = sorted(host / bare for bare, host in runs)
    print(
        f"{len(PLACES):,} falling boxes: a tick takes {host_ms:.2f} ms, and Rapier's bare step "
        f"{bare_ms:.2f} ms. Ratio {statistics.median(ratios):.2f} "
        f"({ratios[0]:.2f} to {ratios[-1]:.2f}); the target is {TARGET}."
    )


if __name__ == "__main__":
    main()
