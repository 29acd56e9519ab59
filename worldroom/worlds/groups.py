"""Live cards, and the trees that `parent` makes of them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

from worldroom.worlds import space
from worldroom.worlds.cards import Form, Spec
from worldroom.worlds.errors import Refused
from worldroom.worlds.space import Placement, Quat, Vec3

MAX_DEPTH = 32
MAX_PARTS = 1000
_PART_SCALES = (1e-6, 1e6)


@dataclass(frozen=True, slots=True)
class Frame:
    position: Vec3 = space.ORIGIN
    rotation: Quat = space.UPRIGHT
    scale: Vec3 = (1.0, 1.0, 1.0)

    @property
    def placement(self) -> Placement:
        return self.position, self.rotation

    def place(self, form: Form) -> "Frame":
        """A part that is turned in a stretched frame keeps its right angles, so is not sheared."""
        scale = space.clamped(self.scale, *_PART_SCALES)
        offset = space.stretched(form.position, scale)
        x, y, z = (
            math.hypot(*space.stretched(space.rotated(axis, form.rotation), scale))
            for axis in space.AXES
        )
        return Frame(
            *space.within(self.placement, (offset, form.rotation)),
            space.clamped(space.stretched(form.scale, (x, y, z)), *_PART_SCALES),
        )

    def direct(self, way: Vec3) -> Vec3:
        """A way that is given in this frame, in the world."""
        scale = space.clamped(self.scale, *_PART_SCALES)
        return space.rotated(space.stretched(way, scale), self.rotation)

    def locate(self, position: Vec3, rotation: Quat) -> Placement:
        """The translation and rotation that would place a part there."""
        back = space.inverse(self.rotation)
        x, y, z = space.clamped(self.scale, *_PART_SCALES)
        offset = space.rotated(space.subtract(position, self.position), back)
        local = space.stretched(offset, (1 / x, 1 / y, 1 / z))
        return space.clamped(local, -space.BOUND_M, space.BOUND_M), space.after(back, rotation)


@dataclass(slots=True, eq=False, weakref_slot=True)
class LiveCard:
    id: str
    owner: str
    spec: Spec
    form: Form
    entity: int
    temporary: bool = False
    """It is in no ledger."""
    parent: "LiveCard | None" = None
    """None also if the card that its spec names cannot be its parent."""
    parts: "dict[str, LiveCard]" = field(default_factory=dict)
    size: int = 1
    """It and all under it."""
    carrier: "LiveCard | None" = None
    """The topmost ancestor that can move. All under that one is fixed to it."""
    frame: Frame = field(default_factory=Frame)
    """As the specs have it: in the world, or from its carrier in unscaled metres."""
    look: str | None = None
    """Its visual hash, once worked out."""
    json_bytes: int = 0
    """Of its spec, when viewers were last told of it."""

    @property
    def motion(self) -> str | None:
        """`dynamic` or `kinematic` if it can move by itself."""
        free = self.carrier is None and self.form.body in ("dynamic", "kinematic")
        return self.form.body if free else None

    def find_frame(self) -> None:
        """Its parent's must be up to date."""
        form, parent = self.form, self.parent
        if parent is None:
            self.carrier, self.frame = None, Frame(form.position, form.rotation, form.scale)
        elif parent.motion:
            self.carrier, self.frame = parent, Frame(scale=parent.frame.scale).place(form)
        else:
            self.carrier, self.frame = parent.carrier, parent.frame.place(form)

    def lineage(self) -> "list[LiveCard]":
        """It, its parent, and so on to the root."""
        line = [self]
        while (parent := line[-1].parent) is not None:
            line.append(parent)
        return line

    def family(self) -> "Iterator[LiveCard]":
        """It and all under it, parents first."""
        yield self
        for part in self.parts.values():
            yield from part.family()

    def height(self) -> int:
        return max((1 + part.height() for part in self.parts.values()), default=0)


def check_parent(card: LiveCard | None, parent: LiveCard) -> None:
    """Raises Refused. None stands for a new card."""
    line = parent.lineage()
    if card in line:
        raise Refused("A card cannot be under itself. Choose a parent outside its own parts.")
    if len(line) + (card.height() if card else 0) > MAX_DEPTH:
        raise Refused(f"Cards may be nested {MAX_DEPTH} deep. Choose a parent nearer the root.")
    joining = 1 if card is None else 0 if card.lineage()[-1] is line[-1] else card.size
    if line[-1].size - 1 + joining > MAX_PARTS:
        raise Refused(f"A group holds at most {MAX_PARTS:,} parts. Split it in two.")


class Groups:
    """Saved cards arrive in any order, and a merge can leave a part with no parent or in a ring.
    Such an orphan stands as a root until the card that it names appears."""

    def __init__(self, cards: dict[str, LiveCard]) -> None:
        self._cards = cards
        self._orphans: dict[str, dict[str, LiveCard]] = {}
        """By the parent that they name."""

    def join(self, card: LiveCard) -> None:
        """Links it to its parent, and its orphans to it."""
        for each in (card, *self._orphans.pop(card.id, {}).values()):
            if each.form.parent is not None:
                self._link(each, each.form.parent)

    def leave(self, card: LiveCard) -> None:
        """Unlinks it from its parent. Its parts stay with it."""
        if (parent := card.parent) is not None:
            del parent.parts[card.id]
            card.parent = None
            for ancestor in parent.lineage():
                ancestor.size -= card.size
        elif card.form.parent in self._orphans:
            del self._orphans[card.form.parent][card.id]
            if not self._orphans[card.form.parent]:
                del self._orphans[card.form.parent]

    def orphan_parts(self, card: LiveCard) -> list[LiveCard]:
        parts = list(card.parts.values())
        for part in parts:
            self.leave(part)
            self._orphans.setdefault(card.id, {})[part.id] = part
        return parts

    def _link(self, card: LiveCard, parent_id: str) -> None:
        parent = self._cards.get(parent_id)
        if parent is None or not _fits(card, parent):
            self._orphans.setdefault(parent_id, {})[card.id] = card
            return
        card.parent, parent.parts[card.id] = parent, card
        for ancestor in parent.lineage():
            ancestor.size += card.size


def _fits(card: LiveCard, parent: LiveCard) -> bool:
    try:
        check_parent(card, parent)
    except Refused:
        return False
    return True
