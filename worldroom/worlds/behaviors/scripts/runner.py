"""Running one script on its cards."""

from collections.abc import Sequence

import msgspec

from worldroom.worlds import cards
from worldroom.worlds.behaviors import acts
from worldroom.worlds.behaviors.calls import Call, Ending, Fault
from worldroom.worlds.behaviors.card_world import MAX_TEXT, CardWorld
from worldroom.worlds.behaviors.scripts import limits, values
from worldroom.worlds.behaviors.scripts.briefing import Briefing
from worldroom.worlds.behaviors.scripts.hoards import Hoards
from worldroom.worlds.behaviors.scripts.loading import TAMPERED, Loading, fault_of
from worldroom.worlds.behaviors.scripts.machine import Blueprint, Machine, Stopped
from worldroom.worlds.behaviors.scripts.questions import Questions
from worldroom.worlds.behaviors.scripts.shares import Account
from worldroom.worlds.errors import Refused

_COLLECT_ABOVE_BYTES = 2 * 2**20
_WORK_PER_COLLECTION = 8
"""Between collections, a script burns this many times what the last one took."""
_ACT_FUEL = {acts.Spawn: 1_500_000, acts.Edit: 500_000, acts.Delete: 500_000}
_OTHER_ACT_FUEL = 100_000
_ENTRY_FUEL = 150_000
_MOVE_FUEL = 50_000
_REBUILD_FUEL = 500_000
"""For a change to what a card's colliders are made from."""
_RECHECKED = cards.KNOWN_KEYS - set(cards.POSE_KEYS)
"""A change to one of these has the whole spec checked again."""


class ScriptRunner:
    def __init__(self, blueprint: Blueprint, source: str, account: Account) -> None:
        """Raises Stopped."""
        self._blueprint = blueprint
        self._source = source
        self._account = account
        self._machine: Machine | None = None
        self._hoards = Hoards(0, 0)
        self._briefing = Briefing()
        self._fuel_to_collection = 0
        self._suspect: tuple[str, str] | None = None
        """The card whose call found the memory full, and the one that seems to have filled it."""
        self._convicted: set[str] = set()
        """The IDs of cards whose next call fails for that."""
        loading = self._load()
        self.hooks = loading.hooks
        self._early_lines = loading.lines

    @property
    def memory_bytes(self) -> int:
        return 0 if self._machine is None else self._machine.exports.size()

    def discard(self) -> None:
        """The script's globals are lost. Its top level runs again before its next call."""
        self._machine = None

    def run(self, calls: Sequence[Call], world: CardWorld, ending: Ending) -> int:
        if not calls:
            return 0
        account, kind = self._account, (calls[0].hook == "step", calls[0].role.rank)
        batch = _Batch(self, calls, world, ending)
        if account.has_turn(kind):
            while batch.done < len(calls) and account.may_call():
                if self._machine is not None:
                    batch.drive(self._machine)
                    self._collect_if_due()
                    continue
                try:
                    self._load()
                except Stopped as stopped:  # its top level worked before, by chance
                    ending.fail(calls[batch.done], fault_of(stopped))
                    batch.done += 1
        if batch.done < len(calls):
            account.put_off(kind)
        return batch.done

    def _load(self) -> Loading:
        loading = Loading(self._blueprint, self._source, self._account.pay)
        self._machine = machine = loading.machine
        self._hoards = Hoards(machine.blocks(), machine.exports.size())
        self._briefing, self._fuel_to_collection = Briefing(), 0
        return loading

    def _is_collection_due(self) -> bool:
        """QuickJS frees cycles only when they are many, however large they are."""
        return self._fuel_to_collection < 0 and self._hoards.size > _COLLECT_ABOVE_BYTES

    def _collect_if_due(self) -> None:
        if (machine := self._machine) is not None and self._is_collection_due():
            machine.collect_garbage()
            self._account.pay(fuel := machine.burnt() + limits.CROSSING_FUEL)
            self._fuel_to_collection = _WORK_PER_COLLECTION * fuel
            self._hoards.note_collection(machine.blocks())
            if machine.broken:
                self.discard()

    def _is_to_blame(self, card_id: str) -> bool:
        """For a full memory. If not, its call is tried again in an empty one."""
        largest, self._suspect = self._hoards.largest(), None
        if self._hoards.calls <= 1 or largest == card_id:
            return True
        self._suspect = None if largest is None else (card_id, largest)
        return False

    def _note_survival(self, card_id: str) -> None:
        if self._suspect is not None and self._suspect[0] == card_id:
            self._convicted.add(self._suspect[1])
            self._suspect = None


class _Batch:
    """The machine is entered once, and asks for each call in turn. Each is ended before the next
    starts, so it sees what earlier ones did, and its fault undoes none of them."""

    def __init__(
        self, runner: ScriptRunner, calls: Sequence[Call], world: CardWorld, ending: Ending
    ) -> None:
        self.done = 0
        self._runner = runner
        self._calls = calls
        self._world = world
        self._ending = ending
        self._call: Call | None = None

    def drive(self, machine: Machine) -> None:
        """Ends one call or more, or else discards the machine."""
        runner, before = self._runner, self.done
        self._machine, self._questions = machine, Questions(self._world, machine.burn)
        machine.refuel()
        try:
            try:
                machine.enter("drive", self._answer)
            finally:
                call, self._call, self._world._call = self._call, None, None
                if machine.broken:
                    runner.discard()
            if call is not None or self.done == before:
                raise Stopped("error", TAMPERED)
        except Stopped as stopped:
            runner._account.pay(limits.CROSSING_FUEL + machine.burnt())
            if call is None and self.done > before:
                return
            call = self._calls[self.done]
            call.acts.clear()
            self._note_memory(card_id := call.role.card.id)
            if stopped.cause != "memory" or runner._is_to_blame(card_id):
                self._fail(call, fault_of(stopped))

    def _answer(self, data: bytes) -> bytes:
        message = values.read_message(data)
        if type(message) is values.Next:
            if self._call is not None:
                self._succeed(self._call, message, len(data))
                if self._runner._is_collection_due():
                    return b"null"
            return self._start_next()
        if type(message) is not values.Ask or self._call is None:
            raise Stopped("error", TAMPERED)
        self._machine.burn(limits.CROSSING_FUEL + limits.BYTE_OUT_FUEL * len(data))
        try:
            return self._questions.answer(message.method, message.arguments)
        except Refused as refusal:
            return msgspec.json.encode([None, refusal.reason])

    def _start_next(self) -> bytes:
        runner = self._runner
        self._machine.refuel()
        if self.done == 0:
            self._machine.burn(_ENTRY_FUEL)
        while self.done < len(self._calls) and runner._account.may_call():
            call = self._calls[self.done]
            if (card_id := call.role.card.id) in runner._convicted:
                runner._convicted.remove(card_id)
                self._fail(call, fault_of(Stopped("memory")))
                continue
            self._call = self._world._call = call
            if runner._early_lines:
                call.acts += [acts.Log(line[:MAX_TEXT]) for line in runner._early_lines]
                runner._early_lines = []
            return runner._briefing.write(call)
        return b"null"

    def _succeed(self, call: Call, told: values.Next, told_bytes: int) -> None:
        runner, card = self._runner, call.role.card
        self._call = self._world._call = None
        changes = values.changes_to(before := card.spec, told)
        host_fuel = _host_fuel(call, changes, runner._briefing.spec_bytes, told_bytes)
        runner._account.pay((burnt := self._machine.burnt()) + host_fuel)
        runner._fuel_to_collection -= burnt
        self._note_memory(card.id)
        if runner._suspect is not None:
            runner._note_survival(card.id)
        self.done += 1
        self._ending.succeed(call, changes)
        if call.hook == "step":
            runner._briefing.note_step(card, before, changes, told_bytes)

    def _note_memory(self, card_id: str) -> None:
        machine, own = self._machine, not self._runner._briefing.filled_a_slot
        self._runner._hoards.note(card_id, machine.blocks(), machine.exports.size(), own=own)

    def _fail(self, call: Call, fault: Fault) -> None:
        self.done += 1
        self._ending.fail(call, fault)


def _host_fuel(call: Call, changes: cards.Spec, spec_bytes: int, told_bytes: int) -> int:
    """What it takes the host to end a call."""
    fuel = limits.CROSSING_FUEL + limits.BYTE_OUT_FUEL * told_bytes
    fuel += limits.BYTE_IN_FUEL * spec_bytes
    if not cards.KNOWN_KEYS.isdisjoint(changes):
        fuel += _MOVE_FUEL
        if not _RECHECKED.isdisjoint(changes):
            fuel += limits.CROSSING_FUEL + limits.BYTE_OUT_FUEL * spec_bytes
            fuel += _REBUILD_FUEL * any(key in changes for key in cards.BUILD_KEYS)
    elif changes and spec_bytes > 2 * cards.MAX_SPEC_VALUES:
        fuel += limits.BYTE_OUT_FUEL * spec_bytes
    for act in call.acts:
        fuel += _ACT_FUEL.get(type(act), _OTHER_ACT_FUEL)
    return fuel
