"""A person who walks, jumps, rides, sits and flies. The viewer uses the same figures."""

import math

from worldroom.worlds import space
from worldroom.worlds.physics import Physics
from worldroom.worlds.scene import Seat
from worldroom.worlds.space import PERSON_HEIGHT_M, TICK_S, Quat, Stance, Vec3
from worldroom.worlds.walking.capsule import CROUCHED_HEIGHT_M, REACH_M, STRIDE_M, Capsule
from worldroom.worlds.walking.journey import Flight, Journey, Walk
from worldroom.worlds.walking.pipeline import BUILT_IN, Move, Pipeline

WALK_SPEED_MPS = 3.0
SPRINT_SPEED_MPS = 6.0
CROUCH_SPEED_MPS = 1.5
FLY_SPEED_MPS = 10.0
MAX_SPEED_MPS = 11.5
"""Across, and upwards, whatever the steps propose. The host allows 12."""
JUMP_SPEED_MPS = 5.5
GRAVITY_MPS2 = 15.0
MAX_FALL_SPEED_MPS = 50.0
_SAVED_UP_M = 12.0
"""How far one may get ahead of the top speed, which is half of what the host allows."""
_MAX_CARRIED_M = 4.0
"""A platform that goes further in one tick was put elsewhere, and leaves its riders behind."""
_WEDGE_M = 1.0
"""How far up a crevice one may jump again, after falling into it."""
_JUMP_MEMORY_TICKS = 6
"""A jump asked for just before landing happens on landing."""


class Walker:
    def __init__(self, position: Vec3, yaw: float) -> None:
        self.position = position
        """The feet, or of someone who sits, the seat under their hips."""
        self.yaw = yaw
        self.grounded = False
        self.journey: Journey | None = None
        """The latest. It stays when it is over, to say how it went."""
        self.wants_to_crouch = False
        self.flying = False
        self.on_card = False
        """It sits on one, which moves it in the pipeline's stead."""
        self.wants_off = False
        self.pipeline = Pipeline()
        self._steps = {name: getattr(self, f"_{name}") for name in BUILT_IN}
        self._capsule = Capsule()
        self._solid: Physics | None = None
        self._rise_mps = 0.0
        self._jump_ticks = 0
        self._may_jump_below_y = position[1]
        """Someone wedged between steep faces may jump to get out, but not to climb them."""
        self._seat: Seat | None = None
        self._stood_at = position
        """Before sitting down, and so a safe place to get up to."""
        self._platform: tuple[int, Vec3, Quat] | None = None
        self._may_cross_m = self._may_rise_m = _SAVED_UP_M

    @property
    def stance(self) -> Stance:
        if self._seat is not None or self.on_card:
            return "sit"
        if self._capsule.height < PERSON_HEIGHT_M:
            return "crouch"
        return "fly" if self.flying else "stand"

    @property
    def under_way(self) -> bool:
        return self.journey is not None and not self.journey.over

    def head_for(self, goal: Vec3 | Seat | None, *, sprint: bool = False) -> None:
        """Walks there, or with None, stops."""
        self.journey = None if goal is None else Walk(goal, sprint)
        if goal is not None:
            self.flying = False
            self.get_up()

    def fly_to(self, goal: Vec3) -> None:
        self.journey, self.flying, self.wants_to_crouch = Flight(goal), True, False
        self.get_up()

    def take_stance(self, *, crouch: bool) -> None:
        self.flying, self.wants_to_crouch = False, crouch
        self.get_up()
        if isinstance(self.journey, Flight):
            self.journey.end("The flight was ended by stand() or crouch().")

    def get_on_card(self) -> None:
        if not self.on_card:
            self.on_card, self.wants_off, self.flying = True, False, False
            self._seat = self._platform = None
            if self.journey is not None and not self.journey.over:
                self.journey.end("A card has seated you. Call stand() or walk_to to get up.")

    def get_off_card(self) -> None:
        self.on_card = self.wants_off = self.grounded = False
        self._rise_mps, self._may_jump_below_y = 0.0, self.position[1]

    def get_up(self) -> None:
        self.wants_off = self.on_card
        if self._seat is not None:
            self._seat, self.position = None, self._stood_at

    def jump(self) -> None:
        self.get_up()
        self._jump_ticks = _JUMP_MEMORY_TICKS

    def place(self, position: Vec3, yaw: float) -> None:
        # Each new host places people where they already are, which unseats nobody.
        if math.dist(position, self.position) > 0.01:
            self._seat = self._platform = None
            self.grounded, self._rise_mps, self._may_jump_below_y = False, 0.0, position[1]
            if self.journey is not None:
                self.journey.start_over()
        self.position, self.yaw = position, yaw

    def step(self, solid: Physics | None, may_fly: bool = False) -> None:
        """`solid` is None while something nearby is loading."""
        if solid is not self._solid:  # a new one numbers its entities anew
            self._solid, self._platform = solid, None
        if solid is not None:
            self._capsule.enter(solid, self.position)
        if self.flying and not may_fly:
            self.flying = False
            if isinstance(self.journey, Flight):
                self.journey.end("You may no longer fly in this world. Use walk_to.")
        move = Move(self.position, self.yaw, self.grounded, self.stance)
        self.pipeline.run(move, self._steps)
        if self._rise_mps < 0:  # a fall that a step has slowed gathers no speed
            fell_mps = min(0.0, move.position[1] - move.start[1]) / TICK_S
            self._rise_mps = max(self._rise_mps, fell_mps - GRAVITY_MPS2 * TICK_S)
        self.position, self.yaw = self._within_speed(move.position), move.yaw

    # The built-in steps

    def _wait(self, move: Move) -> None:
        if self._solid is None:
            move.end()

    def _sit(self, move: Move) -> None:
        journey = self.journey
        if isinstance(journey, Walk) and journey.seat and journey.arrived and not journey.over:
            self._seat, self._stood_at, self._platform = journey.seat, move.start, None
            journey.end(None)
        if self._seat is not None:
            move.position, move.yaw = self._seat.position, self._seat.yaw
            move.end()

    def _ride(self, move: Move) -> None:
        if self._platform is None:
            return
        entity, was_at, was_turned = self._platform
        pose, self._platform = self._capsule.solid.pose_of(entity), None
        if pose is None:
            return
        self._platform = (entity, *pose)
        if pose == (was_at, was_turned):
            return
        turn = space.after(pose[1], space.inverse(was_turned))
        carried = space.add(pose[0], space.rotated(space.subtract(move.start, was_at), turn))
        if math.dist(move.start, carried) > _MAX_CARRIED_M:
            self._platform = None
        elif self._capsule.may_be_carried(move.start, carried):
            move.position = space.add(carried, space.subtract(move.position, move.start))
            self._may_jump_below_y += carried[1] - move.start[1]
            move.start, move.yaw = carried, move.yaw + space.yaw_of(turn)

    def _fly(self, move: Move) -> None:
        if not self.flying:
            return
        self.grounded = move.grounded = False
        self._rise_mps, self._platform = 0.0, None
        if isinstance(self.journey, Flight):
            _advance(move, self.journey.stride(move.start, FLY_SPEED_MPS * TICK_S))

    def _steer(self, move: Move) -> None:
        capsule = self._capsule
        if self.wants_to_crouch:
            capsule.height = CROUCHED_HEIGHT_M
        elif capsule.height < PERSON_HEIGHT_M and capsule.has_headroom(move.start):
            capsule.height = PERSON_HEIGHT_M
        if isinstance(walk := self.journey, Walk) and not walk.over:
            speed = SPRINT_SPEED_MPS if walk.sprint else WALK_SPEED_MPS
            speed = CROUCH_SPEED_MPS if capsule.height < PERSON_HEIGHT_M else speed
            _advance(move, walk.stride(capsule, move.start, self.grounded, speed * TICK_S))

    def _jump(self, move: Move) -> None:
        asked = self._jump_ticks and self.grounded
        climbs = move.start[1] > self._may_jump_below_y + 0.01
        if asked and (not climbs or self._capsule.is_trapped(move.start)):
            self._rise_mps, self._jump_ticks = JUMP_SPEED_MPS, 0
            self.grounded = move.grounded = False
        self._jump_ticks = max(0, self._jump_ticks - 1)

    def _fall(self, move: Move) -> None:
        if self.grounded or self.flying:
            return
        before = self._rise_mps
        self._rise_mps = max(before - GRAVITY_MPS2 * TICK_S, -MAX_FALL_SPEED_MPS)
        move.position = space.add(move.position, (0.0, (before + self._rise_mps) / 2 * TICK_S, 0.0))
        if self._rise_mps < -1.2 * JUMP_SPEED_MPS:  # until then, a jump lands where it began
            self._platform = None

    def _collide(self, move: Move) -> None:
        east, rise, south = space.subtract(move.position, move.start)
        rise = min(max(rise, -MAX_FALL_SPEED_MPS * TICK_S), MAX_SPEED_MPS * TICK_S)
        across = space.capped((east, 0.0, south), MAX_SPEED_MPS * TICK_S)
        self.grounded = self.grounded and rise <= 0
        feet = self._cross(move.start, across, rising=rise > 0)
        if rise and not self.grounded:
            feet = self._climb_or_drop(feet, rise)
        if self.grounded:
            self._rise_mps = 0.0
            entity = self._capsule.carrier()
            pose = None if entity is None else self._capsule.solid.pose_of(entity)
            self._platform = None if entity is None or pose is None else (entity, *pose)
        elif self._rise_mps > 0 and (lifted_m := feet[1] - move.start[1] - rise) > 1e-6:
            # A step that is met on the way up is part of the jump's height, and no boost.
            self._rise_mps = math.sqrt(max(0.0, self._rise_mps**2 - 2 * GRAVITY_MPS2 * lifted_m))
        move.position, move.grounded = feet, self.grounded

    def _cross(self, feet: Vec3, across: Vec3, *, rising: bool) -> Vec3:
        """Runs even with nowhere to go: the floor may have gone, or a wall come."""
        count = max(1, math.ceil(math.hypot(*across) / STRIDE_M - 1e-6))
        offset, capsule = space.scaled(across, 1 / count), self._capsule
        for _ in range(count):
            found = capsule.walk(feet, offset, REACH_M if self.grounded else 0.0, toes=not rising)
            if found is None:
                break
            feet = self._reach(found, rising=rising)
        return feet

    def _climb_or_drop(self, feet: Vec3, rise: float) -> Vec3:
        count = math.ceil(abs(rise) / STRIDE_M)
        for _ in range(count):
            found = self._capsule.stride(feet, (0.0, rise / count, 0.0), 0.0, toes=rise < 0)
            if found is None:  # a ceiling, or wedged between steep faces
                self.grounded, self._rise_mps = rise < 0, 0.0
                self._may_jump_below_y = min(self._may_jump_below_y, feet[1] + _WEDGE_M)
                break
            feet = self._reach(found, rising=rise > 0)
            if self.grounded:
                break
        return feet

    def _reach(self, found: tuple[Vec3, bool], *, rising: bool) -> Vec3:
        self.grounded = found[1] and not rising
        if self.grounded:
            self._may_jump_below_y = found[0][1]
        return found[0]

    def _within_speed(self, wanted: Vec3) -> Vec3:
        """As far towards it as the host's speed check and the world's bounds allow."""
        self._may_cross_m = min(_SAVED_UP_M, self._may_cross_m + MAX_SPEED_MPS * TICK_S)
        self._may_rise_m = min(_SAVED_UP_M, self._may_rise_m + MAX_SPEED_MPS * TICK_S)
        if wanted == self.position:
            return wanted
        east, rise, south = space.subtract(wanted, self.position)
        east, _, south = space.capped((east, 0.0, south), self._may_cross_m)
        rise = min(
            max(rise, -MAX_FALL_SPEED_MPS * TICK_S - REACH_M * self.grounded), self._may_rise_m
        )
        self._may_cross_m -= math.hypot(east, south)
        self._may_rise_m -= max(0.0, rise)
        x, y, z = (
            min(max(coordinate, -space.BOUND_M), space.BOUND_M)
            for coordinate in space.add(self.position, (east, rise, south))
        )
        return (x, y, z)


def _advance(move: Move, offset: Vec3) -> None:
    move.position = space.add(move.position, offset)
    if math.hypot(offset[0], offset[2]) > 0.01:
        move.yaw = math.atan2(-offset[0], -offset[2])
