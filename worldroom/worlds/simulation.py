"""The world as its host holds it: cards, their entities and their bodies. Knows no rights."""

import math
from collections import Counter
from collections.abc import Container
from dataclasses import dataclass, replace

from worldroom.worlds import space
from worldroom.worlds.bodies import Bodies
from worldroom.worlds.cards import POSE_KEYS, Form, Spec, read_form
from worldroom.worlds.entities import Entities
from worldroom.worlds.ground import Ground
from worldroom.worlds.physics import Physics
from worldroom.worlds.space import Quat, Vec3

MAX_CARDS = 100_000
MAX_THROW_MPS = 40.0
_CARRY_RATE_PER_S = 15.0
_MAX_CARRY_MPS = 20.0
_NOTICEABLE = 0.003
"""Metres, or the distance between two quaternions: about a third of a degree."""
_DROP_HEIGHT = (0.0, 2.0, 0.0)


@dataclass(slots=True)
class LiveCard:
    id: str
    owner: str
    spec: Spec
    form: Form
    entity: int
    temporary: bool = False
    """It is in no ledger."""


class Simulation:
    def __init__(self, ground: Ground) -> None:
        self.ground = ground
        self.tick = 0
        self.entities = Entities()
        self.cards: dict[str, LiveCard] = {}
        self.card_of: dict[int, LiveCard] = {}
        self.cards_owned: Counter[str] = Counter()
        self._physics = Physics(ground.mesh)
        self._bodies = Bodies(self._physics, self.entities)
        self._awake: set[int] = set()

    @property
    def moving(self) -> int:
        """How many bodies the last tick simulated."""
        return len(self._awake)

    @property
    def waiting(self) -> int:
        """How many dynamic bodies hang still for lack of room. See bodies.py."""
        return len(self._bodies.waiting)

    def replace_ground(self, ground: Ground) -> None:
        self.ground = ground
        self._physics.replace_mesh(ground.mesh)

    def spawn(self, card_id: str, owner: str, spec: Spec) -> LiveCard:
        form = read_form(spec)
        entity = self.entities.create(form.position, form.rotation, self.tick)
        card = LiveCard(card_id, owner, spec, form, entity)
        self.cards[card_id] = self.card_of[entity] = card
        self.cards_owned[owner] += 1
        self.entities.everywhere[entity] = form.everywhere
        self.put(card, form.position, form.rotation)
        return card

    def edit(self, card: LiveCard, changes: Spec) -> None:
        """A body in motion goes on as it was, unless the changes place it."""
        self._rewrite(card, card.spec | changes, changes)

    def replace(self, card: LiveCard, spec: Spec) -> None:
        self._rewrite(card, spec, [key for key in POSE_KEYS if spec.get(key) != card.spec.get(key)])

    def _rewrite(self, card: LiveCard, spec: Spec, changes: Container[str]) -> None:
        old, new = card.form, read_form(spec)
        card.spec, card.form = spec, new
        self.entities.revision[card.entity] += 1
        self.entities.everywhere[card.entity] = new.everywhere
        placed = any(key in changes for key in POSE_KEYS)
        if not placed and (old.shape, old.scale, old.body) == (new.shape, new.scale, new.body):
            return
        position, rotation = self.entities.pose(card.entity)
        flying = old.body == new.body == "dynamic" and not placed
        velocity = self._bodies.velocity(card.entity) if flying else None
        self.put(
            card,
            new.position if "translation" in changes else position,
            new.rotation if "rotation" in changes else rotation,
        )
        if velocity is not None:
            self.throw(card, velocity)
        elif old.body == "dynamic" != new.body:
            pose = self.current_spec(card)
            card.spec = spec | {key: pose[key] for key in POSE_KEYS if key not in changes}

    def delete(self, card: LiveCard) -> None:
        del self.cards[card.id], self.card_of[card.entity]
        self.cards_owned[card.owner] -= 1
        self._bodies.remove(card.entity)
        self._awake.discard(card.entity)
        self.entities.destroy(card.entity, self.tick)

    def throw(self, card: LiveCard, velocity: Vec3) -> None:
        if card.form.body == "dynamic":
            self._bodies.launch(card.entity, space.capped(velocity, MAX_THROW_MPS))

    def carry(self, card: LiveCard, hand: Vec3) -> None:
        gap = space.subtract(hand, self.entities.pose(card.entity)[0])
        velocity = space.capped(space.scaled(gap, _CARRY_RATE_PER_S), _MAX_CARRY_MPS)
        self._bodies.carry(card.entity, velocity)

    def current_spec(self, card: LiveCard) -> Spec:
        position, rotation = self.entities.pose(card.entity)
        return card.spec | {
            "translation": [round(coordinate, 4) for coordinate in position],
            "rotation": [round(part, 5) for part in rotation],
        }

    def step(self) -> list[LiveCard]:
        """Returns the cards that came to rest in a new place, which their specs now say."""
        self.tick += 1
        self._bodies.prepare_tick(self._awake)
        was_awake, self._awake = self._awake, set()
        lost = []
        for entity, position, rotation in self._physics.step():
            self._awake.add(entity)
            if space.in_bounds(position) and position[1] >= self.ground.abyss_y:
                self.entities.move(entity, position, rotation)
            else:
                lost.append(self.card_of[entity])
        for card in lost:
            self.put(card, space.add(self.ground.spawns[0].position, _DROP_HEIGHT), space.UPRIGHT)
        return self._write_poses(was_awake - self._awake)

    def settle_all(self) -> list[LiveCard]:
        """As if every moving body came to rest where it is."""
        return self._write_poses(self._awake)

    def _write_poses(self, entities: set[int]) -> list[LiveCard]:
        moved = []
        for entity in sorted(entities):
            card, (position, rotation) = self.card_of[entity], self.entities.pose(entity)
            turn = min(math.dist(card.form.rotation, [s * q for q in rotation]) for s in (1, -1))
            # A body that was only woken, as by loading, is no change worth saving.
            if max(turn, math.dist(card.form.position, position)) > _NOTICEABLE:
                card.spec = self.current_spec(card)
                card.form = replace(card.form, position=position, rotation=rotation)
                self.entities.revision[entity] += 1
                moved.append(card)
        return moved

    def put(self, card: LiveCard, position: Vec3, rotation: Quat) -> None:
        self.entities.move(card.entity, position, rotation)
        self._bodies.remove(card.entity)
        self._awake.discard(card.entity)
        if card.form.body is not None:
            self._bodies.add(card.entity, card.form, position, rotation)
