"""Files that use each extension with a meaning, for the tests of both readers."""

import copy
import math
import random

import numpy as np

from models import BOX_FACES, Model, pack_glb

QUARTER_TURN = [0, math.sqrt(0.5), 0, math.sqrt(0.5)]
"""About +Y, which takes +Z to +X."""
CORNERS = [[(corner >> axis & 1) - 0.5 for axis in range(3)] for corner in range(8)]
FACES = [face for a, b, c, d in BOX_FACES for face in ((a, b, c), (a, c, d))]
BOX = {"type": "box"}


def xyz(x, y, z):
    return {"x": x, "y": y, "z": z}


def hubs(component, fields=None, name="MOZ_hubs_components"):
    return {name: {component: {} if fields is None else fields}}


def body(**fields):
    return {"OMI_physics_body": fields}


class Stage(Model):
    """Starts with a slab 20 m wide that has its top at y = 0, and no collider."""

    def __init__(self, floor=True):
        super().__init__()
        self.cube = self.mesh(CORNERS, FACES)
        if floor:
            self.block((0, -0.5, 0), (20, 1, 20), name="floor")

    def block(self, translation=(0, 0, 0), scale=(1, 1, 1), **node):
        return self.node(mesh=self.cube, translation=list(translation), scale=list(scale), **node)

    def shape(self, entry, name="OMI_physics_shape"):
        listed = self.json.setdefault("extensions", {}).setdefault(name, {})
        entries = listed.setdefault("colliders" if name == "OMI_collider" else "shapes", [])
        entries.append(entry)
        return len(entries) - 1

    def collider(self, entry=BOX, **motion):
        """The extensions of a node with this shape, and with `motion` a body."""
        return body(collider={"shape": self.shape(entry)}, **({"motion": motion} if motion else {}))

    def old_collider(self, entry=BOX):
        return {"OMI_collider": {"collider": self.shape(entry, "OMI_collider")}}

    def animate(self, node, path, times, values, **sampler):
        sampler |= {"input": self.accessor(times), "output": self.accessor(values)}
        channel = {"sampler": 0, "target": {"node": node, "path": path}}
        self.add("animations", {"samplers": [sampler], "channels": [channel]})

    def globe(self, radius, lowest=-90, rows=6, **node):
        points = [
            (math.cos(up) * math.cos(around), math.sin(up), math.cos(up) * math.sin(around))
            for up in np.radians(np.linspace(lowest, 90, rows + 1))
            for around in np.radians(np.arange(0, 360, 30))
        ]
        return self.node(
            mesh=self.mesh(points, grid_faces(rows + 1, 12)), scale=[radius] * 3, **node
        )

    def terrain(self, height, size=40, count=21):
        """Faces up. `height` is a function of x and z."""
        steps = np.linspace(-size / 2, size / 2, count)
        points = [(x, height(x, z), z) for z in steps for x in steps]
        return self.node(mesh=self.mesh(points, grid_faces(count, count)))


def grid_faces(rows, columns):
    at = (np.arange(rows - 1)[:, None] * columns + np.arange(columns - 1)).ravel()
    return np.column_stack((at, at + columns, at + 1, at + 1, at + columns, at + columns + 1))


def alone(build, **node):
    """A file with one node. `build` makes its extensions from the stage."""
    stage = Stage(floor=False)
    stage.node(extensions=build(stage), **node)
    return stage.glb()


def notched(stage):
    """Two cubes a metre apart along X, whose hull is 3 m long."""
    points = [(x + shift, y, z) for shift in (-1, 1) for x, y, z in CORNERS]
    return stage.mesh(points, FACES + [(a + 8, b + 8, c + 8) for a, b, c in FACES])


def _new(kind, **fields):
    return lambda stage: stage.collider({"type": kind, kind: fields})


def _old(kind, **fields):
    return lambda stage: stage.old_collider({"type": kind, **fields})


def _ball(radius):
    return 4 / 3 * math.pi * radius**3


SHAPES = {
    "a box by default": (lambda stage: stage.collider(BOX), (1, 1, 1), 1),
    "a box": (_new("box", size=[1, 2, 3]), (1, 2, 3), 6),
    "a sphere": (_new("sphere", radius=2), (4, 4, 4), _ball(2)),
    "a cylinder": (_new("cylinder", radius=1, height=3), (2, 3, 2), 3 * math.pi),
    "a cone": (_new("cylinder", radiusTop=0, radiusBottom=1, height=3), (2, 3, 2), math.pi),
    "a capsule with its caps": (_new("capsule", radius=1, height=3), (2, 3, 2), _ball(1) + math.pi),
    "a capsule without its caps": (
        _new("capsule", radiusTop=1, radiusBottom=1, height=3),
        (2, 5, 2),
        _ball(1) + 3 * math.pi,
    ),
    "a trimesh": (lambda stage: _new("trimesh", mesh=notched(stage))(stage), (3, 1, 1), 2),
    "a convex mesh": (lambda stage: _new("convex", mesh=notched(stage))(stage), (3, 1, 1), 3),
    "a shape on the node": (
        lambda stage: {"OMI_physics_shape": {"shape": stage.shape(BOX | {"size": [2, 2, 1]})}},
        (2, 2, 1),
        4,
    ),
    "an old box": (_old("box", size=[1, 2, 3]), (1, 2, 3), 6),
    "an old box by its extents": (_old("box", extents=[1, 2, 3], size=[9, 9, 9]), (2, 4, 6), 48),
    "an old capsule": (_old("capsule", radius=1, height=3), (2, 3, 2), _ball(1) + math.pi),
    "a capsule with a null height": (
        _old("capsule", radius=2, height=None),
        (1, 2, 1),
        _ball(0.5) + math.pi / 4,
    ),
    "an old mesh": (lambda stage: _old("mesh", mesh=notched(stage))(stage), (3, 1, 1), 2),
    "an old hull": (lambda stage: _old("hull", mesh=notched(stage))(stage), (3, 1, 1), 3),
    "an old collider written in its node": (lambda _: {"OMI_collider": BOX}, (1, 1, 1), 1),
    "a Hubs box": (lambda _: hubs("box-collider", {"scale": xyz(1, 2, 3)}), (1, 2, 3), 6),
    "a turned Hubs box": (
        lambda _: hubs(
            "box-collider",
            {"scale": xyz(1, 2, 3), "rotation": xyz(math.pi / 2, math.pi / 2, 0)},
            "HUBS_components",
        ),
        (3, 1, 2),
        6,
    ),
}
"""How to make each, its size, and its volume."""


def _hidden(extensions):
    def build(stage):
        stage.node(children=[stage.block((0, 5, 0), root=False)], extensions=extensions)

    return build


def _animated(path, values, **sampler):
    def build(stage):
        parent = stage.node(children=[stage.block((0, 5, 0), root=False)])
        stage.animate(parent, path, [0, 1], values, **sampler)

    return build


def _skinned(stage):
    joints, weights = stage.accessor([(0, 0, 0, 0)] * 8, "u1"), stage.accessor([(1, 0, 0, 0)] * 8)
    mesh = stage.mesh(CORNERS, FACES)
    stage.json["meshes"][mesh]["primitives"][0]["attributes"] |= {
        "JOINTS_0": joints,
        "WEIGHTS_0": weights,
    }
    stage.node(mesh=mesh, translation=[0, 5, 0], skin=stage.add("skins", {"joints": [0]}))


NOT_SOLID = {
    "hidden for Hubs": _hidden(hubs("visible", {"visible": False})),
    "hidden for early Hubs": _hidden(hubs("visible", False, "HUBS_components")),
    "hidden for Khronos": _hidden({"KHR_node_visibility": {"visible": False}}),
    "animated": _animated("translation", [(0, 0, 0), (1, 0, 0)]),
    "skinned": _skinned,
    "a body": lambda s: s.block((0, 5, 0), extensions=s.collider(type="dynamic")),
    "a trigger": lambda s: s.block((0, 5, 0), extensions=body(trigger={"shape": s.shape(BOX)})),
    "a sky sphere beyond the world": lambda stage: stage.globe(20_000),
    "a sky dome": lambda stage: stage.globe(200, lowest=0),
    "a sky cube": lambda stage: stage.block(scale=(500, 500, 500)),
    "named as the sky": lambda stage: stage.block(scale=(90, 30, 90), name="SkyBox.001"),
}
"""Things above the floor of a stage."""

SOLID = {
    "shown": _hidden(hubs("visible", {"visible": True})),
    "keyed to stay": _animated("rotation", [(0, 0, 0, 1), (0, 0, 0, -1)]),
    "on a flat spline": _animated(
        "scale", [(0, 0, 0), (1, 1, 1), (0, 0, 0)] * 2, interpolation="CUBICSPLINE"
    ),
    "a body with no collider": lambda s: s.block((0, 5, 0), extensions=body(type="rigid")),
    "a small dome": lambda stage: stage.globe(30, lowest=0),
    "a hall": lambda stage: stage.block((0, 14, 0), (200, 30, 200)),
    "a tall hall": lambda stage: stage.block((0, 99, 0), (200, 200, 200)),
    "a skyscraper": lambda stage: stage.block((90, 99, 0), (60, 200, 60), name="Skyscraper"),
}


def staged(build, floor=True):
    stage = Stage(floor)
    build(stage)
    return stage.glb()


def playground():
    """A little of everything."""
    stage = Stage()
    stage.node(translation=[0, -0.5, 0], scale=[9, 1, 9], extensions=stage.old_collider())
    for step, (build, _, _) in enumerate(SHAPES.values()):
        if step % 3 == 0:
            stage.node(translation=[step, 1, 0], extensions=build(stage))
    capsule = {"type": "capsule", "capsule": {"radius": 0.2, "height": 1}}
    limb = stage.node(root=False, translation=[1, 0, 0], extensions=stage.collider(capsule))
    moving = stage.collider(type="dynamic", mass=2, linearVelocity=[1, 0, 0])
    stage.block((0, 3, 0), rotation=QUARTER_TURN, children=[limb], extensions=moving)
    lift = stage.node(extensions=stage.old_collider() | body(type="kinematic"))
    stage.animate(lift, "translation", [0, 1], [(0, 0, 0), (0, 1, 0)])
    member = stage.node(root=False, extensions=body(trigger={"shape": stage.shape(BOX)}))
    stage.node(children=[member], extensions=body(trigger={"nodes": [member]}))
    stage.node(extensions={"OMI_seat": {"back": [0, 0.4, 0], "knee": [0, 0.4, 0.5]}})
    stage.node(extensions={"OMI_link": {"uri": "matrix:r/lobby:example.org"}})
    stage.node(extensions=hubs("waypoint", {"canBeOccupied": True}))
    stage.node(extensions=hubs("link", {"href": "https://example.org"}))
    stage.node(extensions=hubs("trigger-volume", {"size": xyz(1, 1, 1)}))
    stage.block(extensions=hubs("nav-mesh"))
    return stage


AWKWARD = [None, True, -1, 0, 1.5, 99, 1e300, "box", [], {}, [0, 0, 0], [[]], {"type": []}]


def spoiled_playgrounds():
    """One for each value inside an extension, and each awkward thing in its place."""
    stage = playground()

    def paths(value, path):
        if "extensions" in path[:-1]:
            yield path
        if isinstance(value, dict | list):
            for key, child in value.items() if isinstance(value, dict) else enumerate(value):
                yield from paths(child, (*path, key))

    def spoiled(path, value):
        holder = document = copy.deepcopy(stage.json)
        for key in path[:-1]:
            holder = holder[key]
        holder[path[-1]] = value
        return pack_glb(document, stage.binary)

    return spoiled, [(path, value) for path in paths(stage.json, ()) for value in AWKWARD]


def jumble(seed):
    """A tree of moved, turned, stretched and mirrored nodes with extensions of all kinds."""
    rng, stage = random.Random(seed), Stage()
    shapes = [build for name, (build, _, _) in SHAPES.items() if not name.endswith(HULLS)]
    marks = [
        {},
        body(type=rng.choice(["rigid", "kinematic", "static", "trigger"])),
        body(motion={}),
        hubs("nav-mesh"),
        hubs("visible", False),
        hubs("waypoint", {"willDisableMotion": True}),
        {"MX_portal": {"uri": "matrix:r/lobby:example.org"}},
        {"OMI_seat": {"back": [0, 0.4, 0], "knee": [0.1, 0.4, 0.5]}},
        *([hubs("trimesh"), hubs("heightfield")] if seed % 4 == 0 else []),
    ]

    def grow(depth):
        turn = np.array([rng.gauss(0, 1) for _ in range(4)])
        return stage.block(
            [rng.uniform(-5, 5) for _ in range(3)],
            [rng.choice([1, 1, 2, 0.5, -1]) for _ in range(3)],
            root=depth == 0,
            name=f"née {rng.random()}",
            rotation=(turn / np.linalg.norm(turn)).tolist(),
            children=[grow(depth + 1) for _ in range(rng.randrange(3 - depth))],
            extensions=(rng.choice(shapes)(stage) if rng.random() < seed % 3 / 4 else {})
            | rng.choice(marks),
        )

    for _ in range(4):
        grow(0)
    return stage.glb()


HULLS = ("hull", "convex mesh")
"""How the names end of the shapes that the two readers cut into different triangles."""


def spoke_export():
    """A ground plane, a wall's trimesh and a nav mesh, and a bush that is none of them."""
    stage, hidden = Stage(floor=False), {"visible": {"visible": False}}
    box = {"position": xyz(0, -0.05, 0), "rotation": xyz(0, 0, 0), "scale": xyz(100, 0.1, 100)}
    stage.node(
        translation=[0, -0.05, 0], scale=[100, 0.1, 100], extensions=hubs("box-collider", box)
    )
    stage.block((5, 1, 0), (1, 2, 4), extensions={"MOZ_hubs_components": {"trimesh": {}} | hidden})
    deck = stage.block((0, 3, 0), (2, 0, 2), root=False)
    stage.node(children=[deck], extensions={"HUBS_components": {"nav-mesh": {}} | hidden})
    stage.block((0, 9, 0), name="bush")
    return stage.glb()
