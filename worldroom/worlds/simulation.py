"""The world as its host holds it: cards, their entities and their bodies. Knows no rights."""

import math
from collections.abc import Container, Set
from functools import partial

import numpy as np
from msgspec.structs import replace

from worldroom.worlds import scene_cards, space
from worldroom.worlds.bodies import Bodies
from worldroom.worlds.cards import (
    KNOWN_KEYS,
    POSE_KEYS,
    Form,
    Spec,
    check_size,
    read_form,
    with_pose,
)
from worldroom.worlds.entities import Entities
from worldroom.worlds.errors import Refused
from worldroom.worlds.ground import Ground
from worldroom.worlds.groups import Groups, LiveCard
from worldroom.worlds.holdings import Holdings
from worldroom.worlds.models import ModelKey, Models
from worldroom.worlds.movers import Movers
from worldroom.worlds.people import People
from worldroom.worlds.physics import Physics
from worldroom.worlds.space import Placement, Quat, Vec3
from worldroom.worlds.substance import Substance
from worldroom.worlds.touches import Touches
from worldroom.worlds.triggers import Triggers
from worldroom.worlds.visibility import widen_view

MAX_CARDS = 100_000
MAX_THROW_MPS = 40.0
_CARRY_RATE_PER_S = 15.0
_MAX_CARRY_MPS = 20.0
_NOTICEABLE = 0.003
"""Metres, or the distance between two quaternions: about a third of a degree."""
_DROP_HEIGHT = (0.0, 2.0, 0.0)
_UNLIKE_POSE = KNOWN_KEYS.difference(POSE_KEYS)
_AIRY = (None, "trigger")


class Simulation:
    def __init__(self, ground: Ground, models: Models | None = None) -> None:
        self.ground = ground
        self.tick = 0
        self.entities = Entities()
        self.cards: dict[str, LiveCard] = {}
        self.card_of: dict[int, LiveCard] = {}
        self.holdings = Holdings()
        self.voice_cards: dict[str, LiveCard] = {}
        """Zones and stages."""
        self.recast: dict[str, None] = {}
        """Cards with behaviours that came, changed or went. Whoever reads it clears it."""
        self.physics = Physics(ground.mesh)
        self.triggers = Triggers(self.physics)
        self.touches = Touches(self.physics)
        self._bodies = Bodies(self.physics, self.entities)
        self.people = People(self.physics, self._bodies, self.entities)
        self.substance = Substance(
            ground, self.entities, self._bodies, self.triggers, models or Models()
        )
        self._widen_view = partial(widen_view, self.entities, self.substance)
        self._groups = Groups(self.cards)
        self._movers = Movers(self.physics, self.entities)
        self._awake: set[int] = set()
        self._sent_home: set[int] = set()
        """Bodies of the scene that fell out, were put back, and have not rested since."""
        self._stirred = True

    @property
    def moving(self) -> int:
        """How many dynamic bodies the last tick simulated."""
        return len(self._awake)

    @property
    def waiting(self) -> int:
        """How many dynamic bodies hang still for lack of room. See bodies.py."""
        return len(self._bodies.waiting)

    def replace_ground(self, ground: Ground) -> None:
        """The caller deletes the old scene's cards, and spawns the new one's."""
        self.ground, self._stirred = ground, True
        self.physics.replace_mesh(ground.mesh)
        self.substance.replace_ground(ground)

    def model_arrived(self, key: ModelKey) -> None:
        for card_id in self.substance.needs.cards_with(key):
            self._rebuild(self.cards[card_id])

    # Changing cards

    def spawn(self, card_id: str, owner: str, spec: Spec) -> LiveCard:
        form = self._read(card_id, spec)
        entity = self.entities.create(form.position, form.rotation, self.tick)
        card = LiveCard(card_id, owner, spec, form, entity)
        self.cards[card_id] = self.card_of[entity] = card
        self.holdings.add(card)
        self._note_behaviors(card)
        self._note_voice(card)
        self.entities.everywhere[entity] = form.everywhere
        self._groups.join(card)
        self._lay_out(card)
        self._note_change(card)
        if (body := self.substance.scene_bodies.get(card_id)) is not None:
            as_in_file = math.dist(body.position, form.position) < _NOTICEABLE
            self.throw(card, body.velocity if as_in_file else space.ORIGIN)
        return card

    def edit(self, card: LiveCard, changes: Spec) -> None:
        """A body in motion goes on as it was, unless the changes place it."""
        self._rewrite(card, card.spec | changes, changes)

    def replace(self, card: LiveCard, spec: Spec) -> None:
        self._rewrite(card, spec, [key for key in POSE_KEYS if spec.get(key) != card.spec.get(key)])

    def rebuild(self, card: LiveCard, spec: Spec) -> None:
        """As `replace`, but a body in motion is put where the spec says."""
        self._rewrite(card, spec, POSE_KEYS)

    def revise(self, card: LiveCard, spec: Spec, keys: Set[str], within_ticks: int | None) -> bool:
        """A behaviour's change, of values that are each valid JSON. Given `within_ticks`, it is one
        of a stream. Returns whether viewers will be told; if not, call `retell` in time."""
        if KNOWN_KEYS.isdisjoint(keys):
            check_size(spec)
            card.spec = spec
            return False
        if within_ticks is None or not _only_moves(card, keys):
            self._rewrite(card, spec, keys)
            return True
        check_size(spec)
        card.form, card.spec, self._stirred = with_pose(card.form, spec), spec, True
        if not self._redirect(card, within_ticks):
            for each in card.family() if card.parts else (card,):
                each.find_frame()
                self.entities.move(each.entity, each.frame.position, each.frame.rotation)
            if card.parent is not None:
                self._widen_view(card, 0.0)
        return False

    def retell(self, card: LiveCard) -> None:
        self.holdings.weigh(card)
        if card.parent is not None:  # its pose is part of its group's look
            self._note_change(card)
        self.entities.revise(card.entity)

    def delete(self, card: LiveCard) -> None:
        """Its parts stay, as orphans."""
        self._note_behaviors(card)
        self._note_change(card)
        self._groups.leave(card)
        self.voice_cards.pop(card.id, None)
        del self.cards[card.id], self.card_of[card.entity]
        self.holdings.remove(card)
        for part in self._groups.orphan_parts(card):
            self._lay_out(part)
        self.substance.remove(card)
        self.physics.feeling.discard(card.entity)
        self._movers.remove(card.entity)
        self._awake.discard(card.entity)
        self._sent_home.discard(card.entity)
        self.entities.destroy(card.entity, self.tick)

    def _read(self, card_id: str, spec: Spec) -> Form:
        form = read_form(spec)
        if not scene_cards.is_scenes(card_id):
            return form
        if (body := self.substance.scene_bodies.get(card_id)) is None:
            raise Refused("That card belongs to another scene.")
        return scene_cards.as_in_file(form, body)

    def _rewrite(self, card: LiveCard, spec: Spec, changes: Container[str]) -> None:
        old, new = card.form, self._read(card.id, spec)
        was_loose = card.motion == "dynamic" and old.parent == new.parent
        kept = self._pose_keys(card) if was_loose else {}
        kept = {key: value for key, value in kept.items() if key not in changes}
        self._note_change(card)
        if old.parent != new.parent:
            self._groups.leave(card)
        self._note_behaviors(card)
        card.spec, card.form = spec, new
        self.holdings.weigh(card)
        self._note_behaviors(card)
        self._note_voice(card)
        if old.parent != new.parent:
            self._groups.join(card)
            self._note_change(card)
        self.entities.everywhere[card.entity] = new.everywhere
        placed = any(key in changes for key in POSE_KEYS)
        reshaped = _build_of(old) != _build_of(new)
        if new.body == "trigger" and not (placed or reshaped):
            self.substance.put(card)  # for its name
        if not (placed or reshaped) or (not reshaped and self._redirect(card)):
            return
        if not kept:
            self._lay_out(card)
        elif new.body == "dynamic":
            position, rotation = self.entities.pose(card.entity)
            velocity = space.ORIGIN if placed else self._bodies.velocity(card.entity)
            card.find_frame()
            position = position if "translation" in kept else card.frame.position
            self._lay_out(card, (position, rotation if "rotation" in kept else card.frame.rotation))
            self.throw(card, velocity)
        else:  # it stays where it was when it ceased to be dynamic
            card.spec = spec | kept
            card.form = self._read(card.id, card.spec)
            self._lay_out(card)

    def _redirect(self, card: LiveCard, within_ticks: int | None = None) -> bool:
        """A kinematic card keeps its colliders and its parts when only its pose changes."""
        if card.motion != "kinematic":
            return False
        before = card.frame.position
        card.find_frame()
        body = self.substance.scene_bodies.get(card.id)
        self._movers.redirect(card, body, math.dist(before, card.frame.position), within_ticks)
        self._widen_view(card, 0.0)
        return True

    def _lay_out(self, top: LiveCard, placement: Placement | None = None) -> None:
        """Puts it and all under it where their specs say, or it at `placement`."""
        entities = self.entities
        entities.radius[top.entity] = 0
        family = list(top.family())
        for card in family:
            card.find_frame()
            parent = card.parent
            entities.root[card.entity] = entities.root[parent.entity] if parent else card.entity
            entities.depth[card.entity] = entities.depth[parent.entity] + 1 if parent else 0
            entities.revise(card.entity)
            own = placement if card is top and placement else card.frame.placement
            entities.move(card.entity, *(self.substance.pose_of(card) if card.carrier else own))
        for card in reversed(family):  # a carrier is built once, after its parts
            self._embody(card)

    def _embody(self, card: LiveCard) -> None:
        self._stirred = True
        self._awake.discard(card.entity)
        if card.motion == "dynamic" and card.form.pinned:
            self._awake.add(card.entity)  # to come to rest in the next tick, and so be saved
        self._movers.remove(card.entity)
        self.touches.note(card)
        was_heavy = card.entity in self.substance.heavy
        self._widen_view(card, self.substance.put(card))
        if was_heavy != (card.entity in self.substance.heavy):
            self.note_solidity(card)
        if card.motion == "kinematic":
            self._movers.add(card, self.substance.scene_bodies.get(card.id))

    def _rebuild(self, card: LiveCard) -> None:
        """It goes on as it was, with new colliders."""
        velocity = self._bodies.velocity(card.entity)
        if card.motion == "kinematic":  # which may be on its way somewhere
            self._widen_view(card, self.substance.put(card))
        else:
            self._embody(card)
            self.throw(card, velocity)

    def _note_behaviors(self, card: LiveCard) -> None:
        if card.form.behaviors:
            self.recast[card.id] = None

    def _note_voice(self, card: LiveCard) -> None:
        if card.form.voice is None:
            self.voice_cards.pop(card.id, None)
        else:
            self.voice_cards[card.id] = card

    def _note_change(self, card: LiveCard) -> None:
        self._stirred = True
        for each in card.lineage():
            each.look = None
            self.entities.revise(each.entity)

    def note_solidity(self, card: LiveCard) -> None:
        """It may have begun or ceased to stop people, and so may its parts."""
        for each in card.family():
            self.entities.revise(each.entity)

    # Moving bodies

    def put(self, card: LiveCard, position: Vec3, rotation: Quat) -> None:
        """For a dynamic body with no carrier. Its spec follows when it rests."""
        self.entities.move(card.entity, position, rotation)
        self._embody(card)

    def throw(self, card: LiveCard, velocity: Vec3 | None) -> None:
        """With no velocity, it keeps its own."""
        if card.motion == "dynamic":
            velocity = velocity or self._bodies.velocity(card.entity)
            self._bodies.launch(card.entity, space.capped(velocity, MAX_THROW_MPS))

    def hold(self, card: LiveCard, held: bool) -> None:
        """A pinned body is loose only while it is held."""
        if held != (card.entity in self.substance.held):
            self.substance.held ^= {card.entity}
            if card.form.pinned:
                self._embody(card)

    def carry(self, card: LiveCard, hand: Vec3, facing: Quat) -> None:
        """Only a pinned body is turned to `facing`."""
        position, rotation = self.entities.pose(card.entity)
        velocity = space.scaled(space.subtract(hand, position), _CARRY_RATE_PER_S)
        spin = None
        if card.form.pinned:
            x, y, z, w = space.after(facing, space.inverse(rotation))
            spin = space.scaled((x, y, z), math.copysign(2 * _CARRY_RATE_PER_S, w))
        self._bodies.carry(card.entity, space.capped(velocity, _MAX_CARRY_MPS), spin)

    def step(self, wall_s: float | None = None) -> list[LiveCard]:
        """Returns the cards that came to rest in a new place, which their specs now say."""
        self.tick += 1
        for carrier in self.substance.take_carriers_due():
            self._rebuild(carrier)
        self._movers.step(wall_s)
        self._bodies.prepare_tick(self._awake, self.substance.lets_bodies_in())
        awake, poses = self.physics.step()
        resting, self._awake = self._awake, set(awake)
        resting -= self._awake
        if awake:
            self._record(np.array(awake), poses)
        stirred = self._stirred or self.people.stirred or bool(awake or self._movers)
        self._stirred = self.people.stirred = False
        self.triggers.step(self.tick, stirred)
        self.touches.step(stirred)
        self._sent_home -= resting
        return self._write_poses(resting)

    def settle_all(self) -> list[LiveCard]:
        """As if every moving body came to rest where it is."""
        return self._write_poses(self._awake)

    def _record(self, awake: np.ndarray, poses: np.ndarray) -> None:
        if np.abs(poses).max() <= space.BOUND_M and poses[:, 1].min() >= self.ground.abyss_y:
            self.entities.move_all(awake, poses)
            return
        inside = (np.abs(poses) <= space.BOUND_M).all(axis=1) & (poses[:, 1] >= self.ground.abyss_y)
        self.entities.move_all(awake[inside], poses[inside])
        for entity in awake[~inside].tolist():
            card = self.card_of[entity]
            body = self.substance.scene_bodies.get(card.id)
            if body is not None and entity not in self._sent_home:
                self._sent_home.add(entity)
                self.put(card, body.position, body.rotation)
            else:
                above_spawn = space.add(self.ground.spawns[0].position, _DROP_HEIGHT)
                self.put(card, above_spawn, space.UPRIGHT)

    def _pose_keys(self, card: LiveCard) -> Spec:
        """What its spec would say of where it is now."""
        position, rotation = self.entities.pose(card.entity)
        if card.parent is not None:
            position, rotation = card.parent.frame.locate(position, rotation)
        return {
            "translation": [round(coordinate, 4) for coordinate in position],
            "rotation": [round(part, 5) for part in rotation],
        }

    def _write_poses(self, entities: set[int]) -> list[LiveCard]:
        moved = []
        for entity in sorted(entities):
            card, (position, rotation) = self.card_of[entity], self.entities.pose(entity)
            turn = min(math.dist(card.frame.rotation, [s * q for q in rotation]) for s in (1, -1))
            # A body that was only woken, as by loading, is no change worth saving.
            if max(turn, math.dist(card.frame.position, position)) > _NOTICEABLE:
                card.spec = card.spec | self._pose_keys(card)
                if card.parent is not None:
                    position, rotation = card.parent.frame.locate(position, rotation)
                card.form = replace(card.form, position=position, rotation=rotation)
                card.find_frame()
                self._widen_view(card, 0.0)
                self._note_change(card)
                moved.append(card)
        return moved


def _only_moves(card: LiveCard, keys: Set[str]) -> bool:
    """Whether poses alone can tell of the change, with no collider made anew."""
    if card.carrier is not None or not _UNLIKE_POSE.isdisjoint(keys):
        return False
    family = card.family() if card.parts else (card,)
    return card.form.body == "kinematic" or all(each.form.body in _AIRY for each in family)


def _build_of(form: Form) -> tuple[object, ...]:
    """All that its colliders and its parts depend on, but for its pose."""
    body = form.body, form.mass_kg, form.motion, form.pinned, bool(form.behaviors)
    return form.shape, form.slab, form.scale, form.parent, form.model, body
