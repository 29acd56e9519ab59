"""The host's handling of commands: rights and limits first, then the change."""

import contextlib
from collections import OrderedDict
from collections.abc import Iterable
from typing import TypeVar

from worldroom.replication.allowance import Allowance
from worldroom.replication.grabs import Grabs
from worldroom.replication.messages import (
    Address,
    Answer,
    CardState,
    Command,
    Delete,
    Edit,
    Grab,
    Handover,
    Release,
    Spawn,
)
from worldroom.replication.room import Room
from worldroom.replication.viewer import Viewer
from worldroom.worlds import space
from worldroom.worlds.cards import read_form
from worldroom.worlds.errors import Refused
from worldroom.worlds.simulation import LiveCard, Simulation

MAX_CARDS = 100_000
COMMAND_BURST_S = 2
_REMEMBERED_ANSWERS = 10_000

_Key = TypeVar("_Key")
_Value = TypeVar("_Value")


class Commands:
    def __init__(self, world: Simulation, grabs: Grabs) -> None:
        self._world = world
        self._grabs = grabs
        self._allowances: dict[str, Allowance] = {}
        self._done: OrderedDict[tuple[Address, int], Answer] = OrderedDict()
        """So that a command sent again on a new link is applied once."""
        self._commanded: OrderedDict[str, None] = OrderedDict()
        """Cards made, edited or deleted under this host, which a handover must not undo."""

    def run(self, viewer: Viewer, command: Command, room: Room, now: float) -> Answer:
        key = (viewer.link.far_end, command.id)
        if key in self._done:
            return self._done[key]
        try:
            self._check_rate(viewer.user_id, command, room, now)
            lease = self._apply(viewer, command, room)
        except Refused as refusal:
            return Answer(command.id, error=refusal.reason)
        answer = Answer(command.id, lease=lease)
        if isinstance(command, Spawn | Edit | Delete):
            _remember(self._done, key, answer, _REMEMBERED_ANSWERS)
            _remember(self._commanded, command.card, None, 2 * MAX_CARDS)
        return answer

    def adopt(self, cards: Iterable[CardState]) -> None:
        """Take over an earlier host's cards. One that is not valid costs only itself."""
        for state in cards:
            if state.id not in self._commanded:
                with contextlib.suppress(Refused):
                    read_form(state.spec)
                    if state.id in self._world.cards:
                        self._delete(self._world.cards[state.id])
                    self._check_capacity()
                    self._world.spawn(state.id, state.owner, state.spec)

    def _check_rate(self, user_id: str, command: Command, room: Room, now: float) -> None:
        # Letting go must always work, and a handover is as long as the world is large.
        if isinstance(command, Release | Handover):
            return
        rate = room.rules.commands_per_second
        allowance = self._allowances.get(user_id)
        if allowance is None or allowance.per_second != rate:
            allowance = self._allowances[user_id] = Allowance(rate, rate * COMMAND_BURST_S, now)
        if not allowance.spend(1, now):
            raise Refused(f"This world allows each member {rate} commands a second. Slow down.")

    def _apply(self, viewer: Viewer, command: Command, room: Room) -> int:
        """Returns the lease for a grab, otherwise 0."""
        user_id = viewer.user_id
        match command:
            case Spawn():
                self._spawn(user_id, command, room)
            case Edit():
                card = self._editable(user_id, command.card, room)
                self._world.edit(card, command.changes)
                self._grabs.reconcile(card)
            case Delete():
                self._delete(self._editable(user_id, command.card, room))
            case Grab():
                _require(room, user_id, room.rules.grab, "Grabbing")
                return self._grabs.grab(viewer, self._find(command.card))
            case Release():
                velocity = command.velocity or space.ORIGIN
                self._grabs.release(viewer, self._find(command.card), command.lease, velocity)
            case Handover():
                if not room.trusts(user_id):
                    raise Refused("Only a trusted host can hand over cards.")
                self.adopt(command.cards)
        return 0

    def _spawn(self, user_id: str, command: Spawn, room: Room) -> None:
        if existing := self._world.cards.get(command.card):
            if existing.owner == user_id:  # sent again, after the last host had applied it
                return
            raise Refused("Another card has that ID. Choose a new one.")
        _require(room, user_id, room.rules.spawn, "Making cards")
        if self._world.cards_owned[user_id] >= (quota := room.rules.cards_per_member):
            raise Refused(f"This world allows each member {quota} cards. Delete some of yours.")
        self._check_capacity()
        card = self._world.spawn(command.card, user_id, command.spec)
        if command.velocity is not None:
            self._world.throw(card, command.velocity)

    def _check_capacity(self) -> None:
        if len(self._world.cards) >= MAX_CARDS:
            raise Refused(f"A world holds at most {MAX_CARDS:,} cards. Delete some.")

    def _delete(self, card: LiveCard) -> None:
        self._grabs.end(card)
        self._world.delete(card)

    def _find(self, card_id: str) -> LiveCard:
        if card_id not in self._world.cards:
            raise Refused(f"There is no card {card_id}. It may have been deleted.")
        return self._world.cards[card_id]

    def _editable(self, user_id: str, card_id: str, room: Room) -> LiveCard:
        card = self._find(card_id)
        if card.owner != user_id:
            _require(room, user_id, room.rules.edit_all, f"Changing a card of {card.owner}")
        return card


def _require(room: Room, user_id: str, power: int, action: str) -> None:
    if room.power(user_id) < power:
        raise Refused(
            f"{action} takes power {power} in this room, and you have {room.power(user_id):.0f}. "
            "Ask a room admin."
        )


def _remember(memory: OrderedDict[_Key, _Value], key: _Key, value: _Value, limit: int) -> None:
    memory[key] = value
    if len(memory) > limit:
        memory.popitem(last=False)
