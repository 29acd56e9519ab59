"""Reads colliders, bodies and triggers: OMI's in each of their revisions, and Hubs'."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from worldroom.worlds import space
from worldroom.worlds.gltf.meaning.fields import (
    Malformed,
    Notes,
    Table,
    extensions_of,
    hubs_components,
    number,
    position_in,
    table,
    vector,
)
from worldroom.worlds.gltf.meaning.frames import frame_of
from worldroom.worlds.gltf.meaning.shapes import Box, OfMesh, Part, Round, Shape
from worldroom.worlds.gltf.schema import Root
from worldroom.worlds.gltf.tree import Placed, compose
from worldroom.worlds.space import ORIGIN, UPRIGHT, Vec3

Kind = Literal["dynamic", "kinematic"]

KINDS: dict[str, Kind] = {
    "dynamic": "dynamic",
    "rigid": "dynamic",
    "vehicle": "dynamic",
    "kinematic": "kinematic",
    "character": "kinematic",
}
_ONE = (1.0, 1.0, 1.0)


@dataclass(frozen=True, slots=True, eq=False)
class Motion:
    placed: Placed
    kind: Kind
    fields: Table
    parts: list[Part] = field(default_factory=list)


class Colliders:
    def __init__(self, root: Root, nodes: list[Placed], drawn: list[Part], notes: Notes) -> None:
        self.fixed: list[Part] = []
        self.nav: list[Part] = []
        self.motions: list[Motion] = []
        self.triggers: dict[int, list[Part]] = {}
        """By the index of the node that stands for them."""
        self.heightfield = False
        self._root, self._notes = root, notes
        self._placed = {placed.index: placed for placed in nodes}
        self._owners: dict[int | None, Motion] = {}
        self._compounds: dict[int, int] = {}
        for placed in nodes:
            if owner := self._read_motion(placed) or self._owners.get(placed.parent):
                self._owners[placed.index] = owner
            if placed.node.extensions:
                self._read_omi(placed)
                self._read_hubs(placed)
        trimeshes = under(nodes, {p.index for p in nodes if "trimesh" in hubs_components(p)})
        nav_meshes = under(nodes, {p.index for p in nodes if "nav-mesh" in hubs_components(p)})
        for part in drawn:
            if part.placed.index in trimeshes:
                self._add_solid(part)
            elif part.placed.index in nav_meshes:
                self.nav.append(part)

    @property
    def moving(self) -> list[Part]:
        return [part for motion in self.motions for part in motion.parts]

    def _read_motion(self, placed: Placed) -> Motion | None:
        body = _body(placed)
        if isinstance(body.get("motion"), dict):
            fields, name = body["motion"], body["motion"].get("type", "dynamic")
        else:
            fields, name = body, body.get("type", "static")
        if isinstance(name, str) and name in KINDS:
            self.motions.append(Motion(placed, KINDS[name], fields))
            return self.motions[-1]
        if name not in ("static", "trigger"):
            self._notes.add("A body of an unknown type is fixed in place", placed)
        return None

    def _read_omi(self, placed: Placed) -> None:
        extensions, body = extensions_of(placed), _body(placed)
        collider, trigger = table(body.get("collider")), table(body.get("trigger"))
        with self._notes.forgiving("A collider", placed):
            # With no shape, or -1, it only groups the colliders below it.
            if collider.get("shape", -1) != -1:
                self._add_solid(self._shaped(placed, "OMI_physics_shape", collider["shape"])[0])
        with self._notes.forgiving("A trigger", placed):
            if trigger.get("shape", -1) != -1:
                part, _ = self._shaped(placed, "OMI_physics_shape", trigger["shape"])
                self._add_trigger(self._compounds.get(placed.index, placed.index), part)
            for member in trigger["nodes"] if isinstance(trigger.get("nodes"), list) else ():
                self._compounds[position_in(self._root.nodes, member, "node")] = placed.index
        for name, key in (("OMI_collider", "collider"), ("OMI_physics_shape", "shape")):
            if name in extensions:
                with self._notes.forgiving("A collider", placed):
                    self._read_early_omi(placed, name, table(extensions[name]), key)

    def _read_early_omi(self, placed: Placed, name: str, fields: Table, key: str) -> None:
        """The node names its shape itself, and the body is on it or on its parent."""
        if "type" in fields:
            part, is_trigger = self._part(placed, name, fields), fields.get("isTrigger")
        else:
            part, is_trigger = self._shaped(placed, name, fields.get(key))
        holder = placed if _body(placed) or placed.parent is None else self._placed[placed.parent]
        if _body(holder).get("type") == "trigger" and is_trigger is not False:
            self._add_trigger(holder.index, part)
        elif is_trigger is True:
            self._add_trigger(placed.index, part)
        else:
            self._add_solid(part)

    def _read_hubs(self, placed: Placed) -> None:
        components = hubs_components(placed)
        self.heightfield |= "heightfield" in components
        if "box-collider" in components:
            with self._notes.forgiving("A collider", placed):
                matrix = placed.matrix @ _box_in_node(placed, table(components["box-collider"]))
                self._add_solid(Part(Box(), placed, matrix[None]))
        if "trigger-volume" in components:
            with self._notes.forgiving("A trigger", placed):
                # Its size is in world space already.
                size = vector(table(components["trigger-volume"]), "size", _ONE)
                matrix = frame_of(placed.matrix) @ np.diag((*size, 1.0))
                self._add_trigger(placed.index, Part(Box(), placed, matrix[None]))

    def _add_solid(self, part: Part) -> None:
        owner = self._owners.get(part.placed.index)
        (owner.parts if owner else self.fixed).append(part)

    def _add_trigger(self, node: int, part: Part) -> None:
        self.triggers.setdefault(node, []).append(part)

    def _shaped(self, placed: Placed, name: str, index: object) -> tuple[Part, object]:
        """One of the file's list of shapes, and what it says to being a trigger."""
        listed = table(table(self._root.extensions).get(name))
        entries = listed.get("colliders" if name == "OMI_collider" else "shapes", [])
        at = position_in(entries, index, "shape")
        entry = table(entries[at])
        return self._part(placed, name, entry), entry.get("isTrigger")

    def _part(self, placed: Placed, name: str, entry: Table) -> Part:
        kind = entry.get("type")
        fields = entry | table(entry.get(kind)) if isinstance(kind, str) else entry
        size, shape = _ONE, Box() if kind == "box" else self._shape(name, kind, fields)
        if kind == "box" and fields.get("extents") is not None:
            size = space.scaled(vector(fields, "extents"), 2)
        elif kind == "box":
            size = vector(fields, "size", _ONE)
        inner = np.diag((*size, 1.0))
        inner[:3, 3] = vector(fields, "center", ORIGIN)
        return Part(shape, placed, (placed.matrix @ inner)[None])

    def _shape(self, name: str, kind: object, fields: Table) -> Shape:
        if kind in ("mesh", "trimesh", "hull", "convex"):
            mesh = position_in(self._root.meshes, fields.get("mesh"), "mesh")
            return OfMesh(mesh, kind in ("hull", "convex"))
        radius = number(fields, "radius", 0.5)
        bottom, top = number(fields, "radiusBottom", radius), number(fields, "radiusTop", radius)
        if kind == "sphere":
            return Round("capsule", radius, radius, 0.0)
        if kind == "cylinder":
            return Round("cylinder", bottom, top, number(fields, "height", 2.0))
        if kind != "capsule":
            raise Malformed("its shape is of an unknown type")
        if name == "OMI_collider" and fields.get("height", 0) is None:
            # Third Room's files have such capsules, with the height in place of the radius.
            height, radius = radius, min(0.5, radius / 2)
            return Round("capsule", radius, radius, height - 2 * radius)
        # The revision that split the radius in two also took the caps out of the height.
        if name == "OMI_physics_shape" and "radius" not in fields:
            return Round("capsule", bottom, top, number(fields, "height", 1.0))
        return Round("capsule", bottom, top, max(number(fields, "height", 2.0) - bottom - top, 0))


def under(nodes: list[Placed], tops: set[int]) -> set[int]:
    """Those nodes and all that they hold."""
    found = set(tops)
    for placed in nodes if tops else ():
        if placed.parent in found:
            found.add(placed.index)
    return found


def _body(placed: Placed) -> Table:
    return table(extensions_of(placed).get("OMI_physics_body"))


def _box_in_node(placed: Placed, fields: Table) -> NDArray[np.float64]:
    """Spoke writes the node's own transform into the component, and that counts only once."""
    position, scale = vector(fields, "position", ORIGIN), vector(fields, "scale", _ONE)
    x, y, z = vector(fields, "rotation", ORIGIN)
    node = placed.node
    if node.matrix is None:
        own = np.array((*node.translation, *np.abs(node.scale)))
    else:
        columns = np.reshape(node.matrix, (4, 4))[:, :3]
        own = np.concatenate((columns[3], np.linalg.norm(columns[:3], axis=1)))
    if (np.abs(own - (*position, *np.abs(scale))) <= 1e-3 * (1 + np.abs(own))).all():
        return np.eye(4)
    turns: tuple[Vec3, ...] = ((x, 0, 0), (0, y, 0), (0, 0, z))
    rotation = UPRIGHT
    for turn in turns:
        rotation = space.after(rotation, space.from_turn(turn))
    matrix: NDArray[np.float64] = compose([position], [rotation], [scale])[0]
    return matrix
