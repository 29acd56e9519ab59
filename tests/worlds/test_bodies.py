import itertools
import math

import pytest

from worldroom.worlds.bodies import MAX_OVERLAPS, TURN_TICKS
from worldroom.worlds.ground import prepare_ground
from worldroom.worlds.scene import floor_scene
from worldroom.worlds.simulation import Simulation

FLOOR = prepare_ground(floor_scene(400))
CUBE = {"body": "dynamic", "translation": [0, 3, 0]}
LET_IN = MAX_OVERLAPS + 1


@pytest.fixture
def world():
    return Simulation(FLOOR)


def spawn(world, specs):
    return [world.spawn(str(len(world.cards)), "@a:x", spec) for spec in specs]


def at(x, y, z, **more):
    return CUBE | {"translation": [x, y, z]} | more


def run(world, seconds):
    for _ in range(round(seconds * 60)):
        world.step()


def position(world, card):
    return world.entities.pose(card.entity)[0]


def test_of_a_crowd_loaded_at_one_point_only_a_few_are_simulated(world):
    cards = spawn(world, [CUBE] * 500)
    world.step()
    assert (world.moving, world.waiting) == (LET_IN, 500 - LET_IN)
    assert all(card.spec == CUBE for card in cards)


def test_a_crowd_that_arrives_one_a_tick_is_held_back_too(world):
    spawn(world, [{"body": "static"}] * (MAX_OVERLAPS - 2))
    for _ in range(6):
        spawn(world, [at(0, 0.5, 0)])
        world.step()
    assert (world.moving, world.waiting) == (3, 3)


def test_edits_cannot_gather_a_crowd(world):
    cards = spawn(world, [at(2 * n, 0.5, 0) for n in range(90)])
    run(world, 3)
    for card in cards:
        world.edit(card, {"translation": [0, 9, 0]})
    world.step()
    assert (world.moving, world.waiting) == (LET_IN, 90 - LET_IN)


def test_growing_sizes_do_not_hide_a_crowd(world):
    spawn(world, [CUBE | {"scale": 0.02 * 1.02**n} for n in range(200)])
    world.step()
    assert world.moving == LET_IN


def test_a_hundred_cubes_spawned_at_one_point_make_a_pile(world):
    cards = spawn(world, [CUBE] * 100)
    run(world, 30)
    assert (world.moving, world.waiting) == (0, 0)
    places = [card.spec["translation"] for card in cards]
    assert min(math.dist(*pair) for pair in itertools.combinations(places, 2)) > 0.9


def test_bodies_that_land_on_a_crowd_wait_until_it_is_gone(world):
    slabs = spawn(world, [{"body": "static", "scale": [100, 4, 100]}] * 50)
    cards = spawn(world, [at(2 * n, 4, 0) for n in range(20)])
    run(world, 2)
    assert world.waiting == 20
    for slab in slabs:
        world.delete(slab)
    run(world, 5)
    assert [card.spec["translation"][1] for card in cards] == pytest.approx([0.5] * 20, abs=0.02)


def test_a_neat_stack_and_a_laden_table_are_no_crowd(world):
    spawn(world, [at(x, y + 0.5, z) for x, y, z in itertools.product(range(5), repeat=3)])
    spawn(world, [at(20 + n % 8 / 5, 2.05, n // 8 / 5, scale=0.1) for n in range(64)])
    spawn(world, [at(20.7, 1, 0.7, scale=2)])
    for _ in range(60):
        world.step()
        assert world.waiting == 0


def test_a_waiting_body_can_be_edited_deleted_pulled_out_and_thrown(world):
    spawn(world, [{"body": "static", "scale": 8}] * 40)
    card, other = spawn(world, [CUBE] * 2)
    world.step()
    world.edit(card, {"scale": 0.5})
    world.delete(other)
    world.step()
    assert world.waiting == 1
    for _ in range(60):
        world.carry(card, (6, 3, 0), (0, 0, 0, 1))
        world.step()
    assert world.waiting == 0
    world.throw(card, (5, 0, 0))
    run(world, 5)
    assert card.spec["translation"][0] > 8


def test_a_giant_stays_put_and_is_solid(world):
    spec = at(0, 20, 0, scale=[100, 2, 100])
    giant, cube = spawn(world, [spec, at(0, 23, 0)])
    world.throw(giant, (9, 0, 0))
    world.carry(giant, (9, 0, 0), (0, 0, 0, 1))
    run(world, 5)
    assert giant.spec == spec and position(world, giant) == (0, 20, 0)
    assert cube.spec["translation"][1] == pytest.approx(21.5, abs=0.02)
    world.edit(giant, {"scale": 10})
    run(world, 10)
    assert giant.spec["translation"][1] == pytest.approx(5, abs=0.05)


def test_large_bodies_take_turns_and_all_land(world):
    cards = spawn(world, [at(15 * n, 9, 0, scale=10) for n in range(7)])
    for _ in range(30 * 60):
        world.step()
        assert world.moving <= 2
    assert [card.spec["translation"][1] for card in cards] == pytest.approx([5] * 7, abs=0.05)
    world.replace_ground(FLOOR)  # which wakes them all
    run(world, 0.05)
    assert world.moving == 2


def test_large_bodies_that_never_rest_give_way(world):
    *restless, last = spawn(world, [at(15 * n, 9, 0, scale=10) for n in range(3)])
    for _ in range(TURN_TICKS + 120):
        for n, card in enumerate(restless):
            world.throw(card, (0, 1 + n, 0))
        world.step()
    assert position(world, last)[1] == pytest.approx(5, abs=0.5)
