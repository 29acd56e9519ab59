"""One member's cards cannot take all of a host's physics."""

import numpy as np

from worldroom.worlds import models
from worldroom.worlds.bodies import MAX_TRIANGLES
from worldroom.worlds.ground import prepare_ground
from worldroom.worlds.models import Models
from worldroom.worlds.movers import MAX_MOVERS
from worldroom.worlds.scene import Piece, floor_scene
from worldroom.worlds.simulation import Simulation

FLOOR = prepare_ground(floor_scene(400))
MODEL = {"type": "3d", "dataLocation": "mxc://x/a", "layers": ["walk"]}


def spawn(world, owner, specs):
    return [world.spawn(f"c{len(world.cards)}", owner, spec) for spec in specs]


def moved(world, cards, ticks=10):
    before = [world.entities.pose(card.entity) for card in cards]
    for _ in range(ticks):
        world.step()
    return sum(world.entities.pose(c.entity) != was for c, was in zip(cards, before, strict=True))


def test_owners_share_the_places_for_kinematic_bodies():
    world, spinner = Simulation(FLOOR), {"body": "kinematic", "motion": {"spin": [0, 1, 0]}}
    eves = spawn(world, "@eve:x", [spinner | {"translation": [n, 9, 0]} for n in range(300)])
    assert moved(world, eves) == MAX_MOVERS
    adas = spawn(world, "@ada:x", [spinner] * 5)
    assert (moved(world, adas), moved(world, eves)) == (5, MAX_MOVERS - 5)
    [door] = spawn(world, "@bob:x", [{"body": "kinematic"}])
    world.edit(door, {"translation": [2, 0, 0]})
    world.step()
    assert 0 < world.entities.pose(door.entity)[0][0] < 1  # it glides, and does not jump
    for card in adas:
        world.delete(card)
    moved(world, [door], 60)
    assert moved(world, eves) == MAX_MOVERS


def with_tiles(places, side=40):
    """Each is a floor of 2 m square, at a height of 1 m, of 2 * side**2 triangles."""
    x, z = np.meshgrid(*[np.linspace(-1, 1, side + 1)] * 2)
    vertices = np.column_stack((x.ravel(), 0 * x.ravel(), z.ravel())).astype(np.float32)
    a = np.array([row * (side + 1) + n for row in range(side) for n in range(side)], np.uint32)
    triangles = np.r_[np.c_[a, a + side + 1, a + 1], np.c_[a + 1, a + side + 1, a + side + 2]]
    store = Models()
    world = Simulation(FLOOR, store)
    turned = MODEL | {"rotation": [0, 0.5, 0]}
    spawn(world, "@eve:x", [turned | {"translation": [x, 1, 0]} for x in places])
    [(key, as_box)] = store.take_wanted()
    store.loaded(key, models.build(key, Piece(vertices, triangles), as_box))
    world.model_arrived(key)
    return world


def cubes(places, height):
    return [{"body": "dynamic", "translation": [x, height, 0]} for x in places]


def test_bodies_on_dense_models_move_a_few_at_a_time_for_each_owner_and_all_come_to_rest():
    places = range(0, 90, 3)
    world = with_tiles(places)
    spawn(world, "@eve:x", cubes(places[1:], 1.5))
    world.step()
    eves = world.moving
    assert 4 <= eves <= MAX_TRIANGLES / 1400  # in the tile's frame, each covers 1.36 m square
    spawn(world, "@ada:x", cubes(places[:1], 1.5))
    world.step()
    assert world.moving == eves + 1
    moved(world, [], 600)
    assert (world.moving, world.waiting) == (0, 0)


def test_bodies_that_fall_onto_dense_models_are_held_back_too():
    places = range(0, 90, 3)
    world = with_tiles(places)
    spawn(world, "@eve:x", cubes(places, 2))
    world.step()
    assert world.moving == 30
    moved(world, [], 30)
    assert world.moving < MAX_TRIANGLES / 1400 and world.waiting > 15


def test_a_model_that_is_gone_holds_nothing_back():
    world = with_tiles([0] * 20)
    [cube] = spawn(world, "@ada:x", cubes([0], 1.5))
    assert moved(world, [cube]) == 0 and world.waiting == 1
    for card in [each for each in world.cards.values() if each is not cube]:
        world.delete(card)
    assert moved(world, [cube]) == 1


def test_hulls_in_one_place_are_let_in_a_few_to_a_tick_and_those_apart_all_at_once():
    egg = {"body": "dynamic", "shape": "sphere", "scale": [1, 0.9, 0.8]}
    world = Simulation(FLOOR)
    spawn(world, "@ada:x", [egg | {"translation": [2 * n, 1, 9]} for n in range(50)])
    spawn(world, "@eve:x", [egg | {"translation": [9 * (n % 2), 1, 0]} for n in range(50)])
    world.step()
    assert world.moving == 50 + 2 * 3 + 14
    moved(world, [], 10)
    assert world.waiting == 0
