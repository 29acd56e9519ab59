import gc

import numpy as np
import pytest

from models import boxes_scene
from worldroom.worlds import models
from worldroom.worlds.gltf import read_model
from worldroom.worlds.ground import prepare_ground
from worldroom.worlds.models import Models
from worldroom.worlds.remeshing import MAX_PER_M3, remeshed, thinned
from worldroom.worlds.scene import Piece, floor_scene
from worldroom.worlds.simulation import Simulation
from worldroom.worlds.substance import PATIENCE_TICKS

FLOOR = prepare_ground(floor_scene(400))
ARCH = read_model(boxes_scene([((-2, 0, -1), (-1, 1, 1)), ((1, 0, -1), (2, 2, 1))]))
MODEL = {"type": "3d", "dataLocation": "mxc://x/a", "layers": ["walk"]}


class World(Simulation):
    def __init__(self):
        self.models = Models()
        super().__init__(FLOOR, self.models)

    def add(self, spec):
        return self.spawn(str(self.entities._created), "@a:x", spec)

    def load(self, piece=ARCH):
        """Returns how many colliders were asked for."""
        count = 0
        while wanted := self.models.take_wanted():
            for key, as_box in wanted:
                self.models.loaded(key, piece and models.build(key, piece, as_box))
                self.model_arrived(key)
                count += 1
        return count

    def run(self, seconds):
        for _ in range(round(seconds * 60)):
            self.step()

    def top_at(self, x, z=0):
        return round(50 - self.physics.cast_ray((x, 50, z), (0, -1, 0), 100).distance, 3)


def test_a_model_is_solid_as_its_triangles_in_the_cards_frame():
    world = World()
    turned = {"dataRotation": [0, 1, 0, 0], "dataTranslation": [0, 1, 0], "dataScale": 2}
    world.add(MODEL | turned | {"translation": [20, 0, 0], "scale": [1, 0.5, 1]})
    assert world.load() == 1
    assert [world.top_at(x) for x in (17, 20, 23)] == [2.5, 0, 1.5]


def test_equal_cards_share_one_collider_and_others_need_none():
    world = World()
    for n in range(100):
        world.add(MODEL | {"translation": [0, 0, 3 * n - 150]})
    world.add(MODEL | {"dataLocation": "mxc://x/b", "layers": []})
    world.add(MODEL | {"dataLocation": "mxc://x/c", "shape": "box", "translation": [9, 0, 0]})
    world.delete(world.add(MODEL | {"dataLocation": "mxc://x/d"}))
    assert world.load() == 1
    assert (world.top_at(1.5, 147), world.top_at(9)) == (2, 0.5)


def test_nothing_falls_through_a_model_while_it_loads_or_is_resized():
    world = World()
    cube = world.add({"body": "dynamic", "translation": [1.5, 2.25, 0], "scale": 0.5})
    arch = world.add(MODEL)
    world.run(3)
    world.load()
    world.run(3)
    world.edit(arch, {"scale": [1, 1, 2]})
    world.run(3)
    world.load()
    world.run(3)
    assert world.entities.pose(cube.entity)[0] == pytest.approx((1.5, 2.25, 0), abs=0.02)


def test_a_model_that_never_comes_or_fails_holds_nothing_up_for_ever():
    world = World()
    world.add(MODEL)
    cube = world.add({"body": "dynamic", "translation": [1.5, 5, 0]})
    world.run(PATIENCE_TICKS / 60 + 5)
    assert cube.spec["translation"][1] == pytest.approx(0.5, abs=0.02)
    crate = world.add(MODEL | {"body": "dynamic", "translation": [9, 5, 0]})
    world.load(None)
    world.run(5)
    assert crate.spec["translation"][1] == pytest.approx(0.5, abs=0.02)


def test_a_dynamic_model_rests_on_its_hull():
    world = World()
    crate = world.add(MODEL | {"body": "dynamic", "translation": [0, 2, 0], "scale": 0.25})
    world.load()
    world.run(5)
    assert crate.spec["translation"][1] == pytest.approx(0, abs=0.02)
    assert world.top_at(0) > 0.25


def test_past_the_budget_a_model_is_a_box_and_unused_ones_make_room(monkeypatch):
    monkeypatch.setattr(models, "MAX_TRIANGLES", 30)
    monkeypatch.setattr(models, "MAX_SPARE_TRIANGLES", 0)
    world, cards = World(), []

    def add_is_box(n):
        cards.append(
            world.add(MODEL | {"dataLocation": f"mxc://x/{n}", "translation": [0, 0, 5 * n]})
        )
        world.load()
        return world.top_at(0, 5 * n) == 2

    assert [add_is_box(n) for n in range(3)] == [False, False, True]
    world.delete(cards[0])
    gc.collect()
    assert not add_is_box(3)


def test_fine_detail_is_merged_and_the_surface_stays():
    x, z = (grid.ravel() for grid in np.meshgrid(*[np.linspace(-0.5, 0.5, 201)] * 2))
    a = (201 * np.arange(200)[:, None] + np.arange(200)).ravel()
    dome = np.column_stack((a, a + 201, a + 1, a + 1, a + 201, a + 202)).reshape(-1, 3)
    vertices = np.concatenate((ARCH.vertices, np.column_stack((x, 1 - x * x - z * z, z))))
    triangles = np.concatenate((ARCH.triangles, dome + len(ARCH.vertices)))
    piece = Piece(vertices.astype("f4"), triangles.astype("u4"))
    assert len(remeshed(piece.vertices, piece.triangles)[1]) < len(triangles) / 20
    world = World()
    world.add(MODEL)
    world.add(MODEL | {"scale": 0.011, "translation": [9, 0, 0]})
    world.load(piece)
    assert world.top_at(1.01) == 2
    for x in np.linspace(-0.45, 0.45, 50):
        assert world.top_at(x, x / 2) == pytest.approx(1 - 1.25 * x * x, abs=0.005)


def test_a_thicket_is_thinned_and_its_walls_stay():
    leaves = np.random.default_rng(0).uniform(-0.3, 0.3, (150_000, 3))
    vertices = np.concatenate((ARCH.vertices, leaves)).astype("f4")
    thicket = np.arange(len(ARCH.vertices), len(vertices)).reshape(-1, 3)
    triangles = np.concatenate((thicket, ARCH.triangles)).astype("u4")
    assert len(thinned(vertices, triangles)[1]) == MAX_PER_M3
    hedge = vertices + np.arange(len(vertices))[:, None] // 3 * [0.0005, 0, 0]
    assert len(thinned(hedge.astype("f4"), thicket)[1]) == len(thicket)
    world = World()
    world.add(MODEL)
    world.load(Piece(vertices, triangles))
    assert (world.top_at(-1.5), world.top_at(1.5)) == (1, 2)
