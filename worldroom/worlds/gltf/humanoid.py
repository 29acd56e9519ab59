"""Tells which kind of skeleton a model has. viewer/src/drawing/avatar finds the same bones."""

import re
from collections.abc import Iterator
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from worldroom.worlds.gltf.schema import Root
from worldroom.worlds.gltf.tree import Placed

Humanoid = Literal["vrm0", "vrm1", "hubs", "mixamo"]

_BONES = {
    "hips": ("hips", "hip", "pelvis"),
    "head": ("head",),
    "thigh": ("upleg", "upperleg", "thigh", "leg"),
    "shin": ("leg", "lowerleg", "shin", "calf", "knee"),
    "foot": ("foot", "ankle"),
}
_ENDINGS = {ending for endings in _BONES.values() for ending in endings}
_SIDES = {"left": "left", "l": "left", "right": "right", "r": "right"}
_FILLERS = {"", "armature", "bone", "jnt", "joint"}
_MAX_FEET = 8
_ERECT = 0.6
"""The cosine of the most that a back may slope from the legs. An animal's slopes more."""


def find_humanoid(root: Root, nodes: list[Placed]) -> Humanoid | None:
    """`mixamo` is any upright skeleton with named legs, and `hubs` one without."""
    extensions = root.extensions or {}
    if "VRMC_vrm" in extensions:
        return "vrm1"
    if "VRM" in extensions:
        return "vrm0"
    skeleton = _Skeleton(root, nodes)
    head = next(iter(skeleton.named("head")), None)
    if head is None:
        return None
    left, right = skeleton.leg("left"), skeleton.leg("right")
    if left and right:
        seat, feet = ((_place(a) + _place(b)) / 2 for a, b in zip(left, right, strict=True))
        return "mixamo" if _cosine(_place(head) - seat, seat - feet) > _ERECT else None
    above = set(skeleton.ancestors(head))
    hips = next((node for node in skeleton.named("hips") if node in above), None)
    upright = hips and _cosine(_place(head) - _place(hips), np.array((0.0, 1.0, 0.0))) > _ERECT
    return "hubs" if upright else None


class _Skeleton:
    def __init__(self, root: Root, nodes: list[Placed]) -> None:
        self._nodes = {placed.index: placed for placed in nodes}
        self._named: dict[tuple[str, str], list[Placed]] = {}
        joints = {joint for skin in root.skins for joint in skin.joints}
        for placed in sorted(nodes, key=lambda placed: placed.index not in joints):
            side, ending = _read_name(placed.node.name)
            for bone, endings in _BONES.items():
                if ending in endings:
                    self._named.setdefault((side, bone), []).append(placed)

    def named(self, bone: str, side: str = "") -> list[Placed]:
        return self._named.get((side, bone), [])

    def ancestors(self, placed: Placed) -> Iterator[Placed]:
        while placed.parent is not None:
            placed = self._nodes[placed.parent]
            yield placed

    def leg(self, side: str) -> tuple[Placed, Placed] | None:
        """A thigh and a foot, with a shin between them."""
        thighs, shins = set(self.named("thigh", side)), set(self.named("shin", side))
        for foot in self.named("foot", side)[:_MAX_FEET]:
            line = reversed(list(self.ancestors(foot)))
            thigh = next((node for node in line if node in thighs), None)
            if thigh and not shins.isdisjoint(line):
                return thigh, foot
        return None


def _read_name(name: str) -> tuple[str, str]:
    """The side and the bone of `mixamorig:LeftUpLeg_07`, `thigh.L` or `Bip01 L Thigh`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name[-100:]).lower()
    parts = re.split(r"[^a-z]+", re.sub(r"(left|right)(?=[a-z])", r" \1 ", spaced, count=1))
    side = next((_SIDES[word] for word in reversed(parts) if word in _SIDES), "")
    words = [word for word in parts if word not in _SIDES and word not in _FILLERS]
    pair = "".join(words[-2:])
    return side, pair if pair in _ENDINGS else "".join(words[-1:])


def _place(placed: Placed) -> NDArray[np.float64]:
    return placed.matrix[:3, 3]


def _cosine(a: NDArray[np.float64], b: NDArray[np.float64]) -> float:
    return float(a @ b) / (float(np.linalg.norm(a) * np.linalg.norm(b)) or 1.0)
