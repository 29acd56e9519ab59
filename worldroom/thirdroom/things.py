"""Who simulates each crate and ball.

One that a client made is a pinned card, which its edits move. One that it took from another is held
by it, with a lease. Whenever the world must have its way, the host claims the entity, as any Third
Room peer may, and shows the card as its own.
"""

import math
import secrets
from dataclasses import dataclass
from functools import partial

from worldroom.replication.grabs import REACH_M
from worldroom.replication.host import Host
from worldroom.replication.messages import Answer, Edit, Grab, Release, Spawn
from worldroom.replication.replica import SeenCard
from worldroom.thirdroom.caller import Caller
from worldroom.thirdroom.delegate import Delegate
from worldroom.thirdroom.mirror import Entity
from worldroom.thirdroom.prefabs import OBJECTS, PREFAB_KEY, spec_of
from worldroom.thirdroom.showing import Key, Names
from worldroom.worlds import space
from worldroom.worlds.cards import Spec

COPY_WAIT_S = 2.0
"""From a claim to the claimant's copy."""
DROPPED_AFTER_S = 1.0
"""The format has no message for letting go. What lies this long at its holder's feet is free."""
_ODD_CLAIM = 10
"""What a claim to a person counts as. No stock client makes one."""
_FLOOR_M = 0.3
_CHEST = (0.0, 1.2, 0.0)


@dataclass(slots=True, eq=False)
class _Made:
    caller: Caller
    entity: Entity
    sent: Spec | None = None
    """Its pose, as last given to the host."""
    sent_at: float = 0.0
    is_awaited: bool = False
    is_granted: bool = False


@dataclass(slots=True, eq=False)
class _Taken:
    caller: Caller
    since: float
    entity: Entity | None = None
    """The claimant's copy."""
    held: int | None = None
    """The card's entity in the world."""
    lease: int = 0
    is_refused: bool = False


class Things:
    def __init__(self, host: Host, names: Names, callers: list[Caller]) -> None:
        self._host = host
        self._names = names
        self._callers = callers
        self._made: dict[str, _Made] = {}
        self._taken: dict[str, _Taken] = {}
        # What another host's callers made. They make it again as they connect.
        for card in list(host.world.cards.values()):
            if PREFAB_KEY in card.spec and card.form.pinned:
                host.discard(card.id)

    @property
    def theirs(self) -> set[Key]:
        return {("card", card_id) for card_id in (*self._made, *self._taken)}

    def claimed(self, caller: Caller, nid: int, now: float) -> None:
        """Other clients may have removed the entity, whatever the claim is worth."""
        kind, card_id = self._names.retire(nid) or ("card", self._card_with(nid, caller))
        if not caller.claims.spend(1 if kind == "card" else _ODD_CLAIM, now):
            caller.connection.refuse("It claimed too much, too fast.")
        if kind != "card" or not card_id or (delegate := caller.delegate) is None:
            return
        taken, card = _Taken(caller, now), delegate.follower.replica.cards.get(card_id)
        is_free = card_id not in self._taken  # whether one of our people holds it is for the host
        if card and is_free and caller.may_grab and _is_within_reach(delegate, card):
            if card_id in self._made:
                self._end(card_id)
            self._taken[card_id], taken.held = taken, card.entity
            delegate.ask(Grab(0, card_id), partial(self._grabbed, card_id, taken, delegate))
        else:  # under a key of no card, only so that the copy is removed when it comes
            self._taken[f"refused {secrets.token_hex(8)}"] = taken

    def created(self, caller: Caller, entity: Entity) -> None:
        for taken in self._taken.values():
            if taken.caller is caller and taken.entity is None:
                taken.entity = entity
                return
        self._made[secrets.token_hex(8)] = _Made(caller, entity)

    def step(self, now: float) -> None:
        for card_id, made in sorted(self._made.items(), key=lambda item: item[1].sent_at):
            self._step_made(card_id, made, now)
        for card_id, taken in list(self._taken.items()):
            if self._is_over(card_id, taken, now):
                self._end(card_id)
            elif (copy := taken.entity) and copy.is_placed and taken.lease:
                assert taken.caller.delegate is not None and taken.held is not None
                taken.caller.delegate.hands[taken.held] = copy.position, copy.rotation

    def forget(self, caller: Caller) -> None:
        """As in Third Room, what is still a leaver's own goes with them."""
        for card_id in [key for key, made in self._made.items() if made.caller is caller]:
            del self._made[card_id]
            self._host.discard(card_id)
        self._taken = {key: each for key, each in self._taken.items() if each.caller is not caller}

    def _card_with(self, nid: int, besides: Caller) -> str:
        bonds: dict[str, _Made | _Taken] = {**self._made, **self._taken}
        for card_id, bond in bonds.items():
            if bond.entity and bond.entity.nid == nid and bond.caller is not besides:
                return card_id
        return ""

    def _step_made(self, card_id: str, made: _Made, now: float) -> None:
        delegate = made.caller.delegate
        if made.is_awaited:
            return
        if made.entity.is_gone:
            del self._made[card_id]
            self._host.discard(card_id)
        elif delegate is None or not (delegate.is_inside and made.entity.is_placed):
            return
        elif made.is_granted and self._is_out_of_its_hands(card_id, delegate):
            self._end(card_id)
        elif made.is_granted or made.sent is None:
            pose: Spec = {"translation": made.entity.position, "rotation": made.entity.rotation}
            if pose != made.sent and made.caller.may_command(now):
                made.sent, made.sent_at = pose, now
                if made.is_granted:
                    delegate.ask(Edit(0, card_id, pose))
                else:
                    made.is_awaited, spec = True, spec_of(made.entity.prefab) | pose
                    delegate.ask(Spawn(0, card_id, spec), partial(self._spawned, made))

    def _spawned(self, made: _Made, answer: Answer) -> None:
        """One that is refused stays in the call's own mesh."""
        made.is_awaited, made.is_granted = False, answer.error is None

    def _is_out_of_its_hands(self, card_id: str, delegate: Delegate) -> bool:
        """One of our people has grabbed it, or deleted it."""
        seen = delegate.follower.replica.cards.get(card_id)  # a held card is in every view
        return card_id not in self._host.world.cards or bool(seen and seen.state.holder)

    def _grabbed(self, card_id: str, taken: _Taken, delegate: Delegate, answer: Answer) -> None:
        taken.lease, taken.is_refused = answer.lease, answer.error is not None
        if taken.lease and self._taken.get(card_id) is not taken:
            delegate.ask(Release(0, card_id, taken.lease))

    def _is_over(self, card_id: str, taken: _Taken, now: float) -> bool:
        copy, delegate = taken.entity, taken.caller.delegate
        if copy is None or delegate is None or not (copy.is_placed or copy.is_gone):
            return now - taken.since > COPY_WAIT_S
        card, feet = delegate.follower.replica.cards.get(card_id), delegate.placement[0]
        if taken.is_refused or copy.is_gone or card is None:
            return True
        half_m = OBJECTS[copy.prefab].size_m / 2
        is_low = copy.position[1] - half_m < feet[1] + _FLOOR_M
        is_dropped = is_low and now - copy.moved_at > DROPPED_AFTER_S
        is_far = math.dist(copy.position, space.add(feet, _CHEST)) > REACH_M + half_m
        return bool(taken.lease) and (is_dropped or is_far or card.state.lease != taken.lease)

    def _end(self, card_id: str) -> None:
        """The host simulates the card from now on."""
        bond = self._made.pop(card_id, None) or self._taken.pop(card_id)
        entity, delegate = bond.entity, bond.caller.delegate
        if delegate and isinstance(bond, _Made) and bond.sent:
            delegate.ask(Edit(0, card_id, {"pinned": False}))
        elif delegate and isinstance(bond, _Taken) and bond.lease:
            delegate.hands.pop(bond.held or 0, None)
            delegate.ask(Release(0, card_id, bond.lease, entity.velocity if entity else None))
        if entity and not entity.is_gone:
            bond.caller.mirror.forget(entity)
            for caller in self._callers:
                caller.tell_claim(entity.nid)


def _is_within_reach(delegate: Delegate, card: SeenCard) -> bool:
    position = delegate.follower.replica.placement(card)[0]
    chest = space.add(delegate.placement[0], _CHEST)
    return math.dist(position, chest) <= REACH_M + max(card.form.scale)
