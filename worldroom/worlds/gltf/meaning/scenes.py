"""Decides what is solid, in a scene and in a card's model."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from worldroom.worlds.gltf.accessors import Accessors
from worldroom.worlds.gltf.meaning import places
from worldroom.worlds.gltf.meaning.colliders import Colliders, under
from worldroom.worlds.gltf.meaning.fields import Notes
from worldroom.worlds.gltf.meaning.frames import as_vec3
from worldroom.worlds.gltf.meaning.looks import standing_still
from worldroom.worlds.gltf.meaning.movers import primitive_of, read_bodies, read_triggers
from worldroom.worlds.gltf.meaning.routes import Animations
from worldroom.worlds.gltf.meaning.shapes import Part, box_soup
from worldroom.worlds.gltf.meaning.solids import Solids
from worldroom.worlds.gltf.meaning.sounds import Sounds
from worldroom.worlds.gltf.meaning.zones import find_zones
from worldroom.worlds.gltf.meshes import Soup
from worldroom.worlds.gltf.schema import Root
from worldroom.worlds.gltf.tree import Placed
from worldroom.worlds.scene import Piece, Primitive, Scene, Spawn
from worldroom.worlds.space import UPRIGHT

MAX_MODEL_TRIANGLES = 200_000
"""A card's model with more is solid as its bounding box."""
MIN_BOX_M = 0.01
MODEL_REACH_M = 1e6
"""A model may be in millimetres, and scaled down by its card."""

Basis = Literal["colliders", "looks", "nav mesh and looks", "every mesh", "bodies", "nothing"]

REASONS: dict[Basis, str] = {
    "colliders": "its colliders",
    "looks": "its meshes, as it has no fixed colliders",
    "nav mesh and looks": "its nav mesh and its meshes",
    "every mesh": "its meshes as stored, as all are animated, skinned or hidden",
    "bodies": "its bodies, fixed in place, as it has nothing else",
    "nothing": "nothing",
}


@dataclass(frozen=True, slots=True, eq=False)
class Meaning:
    scene: Scene | None
    """None if there is nothing to stand on."""
    spawns: tuple[Spawn, ...]
    """Every marker, depth first."""
    colliders: int
    """The solid shapes that the file declares, on bodies or not, and its nav meshes."""
    basis: Basis
    notes: tuple[str, ...]
    """Sentences on what was ignored, each safe to print on one line."""

    @property
    def reason(self) -> str:
        """Reads on from "Solid:"."""
        return REASONS[self.basis]


class Interpreter:
    """Good for one call of either method. Raises only `BadModel`."""

    def __init__(self, root: Root, accessors: Accessors, nodes: list[Placed]) -> None:
        self._root, self._nodes, self._notes = root, nodes, Notes()
        self._solids = Solids(root, accessors, nodes)
        self._colliders = Colliders(root, nodes, self._solids.drawn, self._notes)
        self._animations = Animations(root, accessors, nodes)
        self._sounds = Sounds(root, accessors.views, self._notes)

    def as_scene(self, sha256: str) -> Meaning:
        nodes, notes, solids, colliders = self._nodes, self._notes, self._solids, self._colliders
        bodies, stopped = read_bodies(colliders.motions, solids, self._animations, notes)
        basis, soup = self._fixed(colliders.fixed, stopped, {body.node for body in bodies})
        if basis == "nothing" and bodies:
            basis, soup, bodies = "bodies", solids.triangles(colliders.moving), []
        spawns = places.find_spawns(nodes)
        if len(spawns) > places.MAX_PLACES:
            notes.add(f"Spawn points past the first {places.MAX_PLACES:,} are ignored")
        scene = Scene(
            *soup,
            spawns[: places.MAX_PLACES],
            tuple(bodies),
            read_triggers(colliders, nodes, solids, notes),
            places.find_seats(nodes, notes),
            places.find_links(nodes, notes),
            places.lets_people_fly(self._root),
            sha256,
            find_zones(nodes, notes),
            self._sounds.find(nodes),
        )
        count = len(colliders.fixed) + len(colliders.nav) + len(colliders.moving)
        if not len(scene.triangles):
            return Meaning(None, spawns, count, "nothing", notes.lines())
        return Meaning(scene, spawns, count, basis, notes.lines())

    def as_model(self) -> Piece | None:
        self._solids.reach_m = MODEL_REACH_M
        declared = self._colliders.fixed + self._colliders.moving
        basis, (vertices, triangles) = self._fixed(declared, [], set())
        if basis == "nothing":
            return None
        if len(triangles) > MAX_MODEL_TRIANGLES:
            return _bounding_box(vertices.min(axis=0), vertices.max(axis=0))
        alone = basis == "colliders" and len(declared) == 1 and not self._colliders.nav
        return Piece(vertices, triangles, primitive_of(declared[0], np.eye(4)) if alone else None)

    def _fixed(
        self, declared: list[Part], stopped: list[Part], bodies: set[int]
    ) -> tuple[Basis, Soup]:
        """The first choice that has any triangles."""
        solids, colliders = self._solids, self._colliders
        given = declared + stopped + colliders.nav
        # Spoke's heightfield is a coarse picture of the meshes, so those serve in its place.
        complete = not colliders.heightfield and any(solids.count(part) for part in declared)
        if complete and len((soup := solids.triangles(given))[1]):
            return "colliders", soup
        sensors = {part.placed.index for parts in colliders.triggers.values() for part in parts}
        taken = under(self._nodes, bodies | sensors | {part.placed.index for part in stopped})
        counted = set(given)
        meshes = [p for p in solids.drawn if p.placed.index not in taken and p not in counted]
        still = standing_still(meshes, self._nodes, self._animations.moved, solids)
        if len((soup := solids.triangles(given + still))[1]):
            return "nav mesh and looks" if colliders.nav else "looks", soup
        soup = solids.triangles(meshes)
        return "every mesh" if len(soup[1]) else "nothing", soup


def _bounding_box(low: NDArray[np.float32], high: NDArray[np.float32]) -> Piece:
    centre = (low.astype(np.float64) + high) / 2
    size = np.maximum(high.astype(np.float64) - low, MIN_BOX_M)
    corners, triangles = box_soup()
    primitive = Primitive("box", as_vec3(size / 2), as_vec3(centre), UPRIGHT)
    return Piece((corners * size + centre).astype(np.float32), triangles, primitive)
