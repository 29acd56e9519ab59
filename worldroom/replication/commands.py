"""The host's handling of commands: rights and limits first, then the change."""

import math
from collections import OrderedDict, defaultdict
from dataclasses import dataclass

import msgspec

from worldroom.replication.effects import Effect, ReadHistory
from worldroom.replication.grabs import Grabs
from worldroom.replication.living.defining import Defining
from worldroom.replication.living.life import Life
from worldroom.replication.messages import (
    Answer,
    Behalf,
    Command,
    Define,
    Delete,
    Describe,
    Edit,
    Grab,
    Hit,
    Ray,
    Rebuild,
    Release,
    Spawn,
    Undo,
    Use,
)
from worldroom.replication.permits import CARETAKER, Permits, require, require_building
from worldroom.replication.room import Room
from worldroom.replication.saves import Change, Saves
from worldroom.replication.viewer import Viewer
from worldroom.worlds import definitions, scene_cards, space, undo
from worldroom.worlds.cards import BUILD_KEYS, POSE_KEYS, differing_keys, read_form
from worldroom.worlds.errors import Refused
from worldroom.worlds.groups import LiveCard
from worldroom.worlds.ledger import TAKEN_BACK, Version

COMMAND_BURST_S = 2
PARTS_PER_COMMAND = 25
"""An edit that moves a group counts as one more command for this many parts."""
BYTES_PER_COMMAND = 16 * 1024
VALUES_PER_COMMAND = 500
"""So does a change to a card for each of these, as it is checked, saved and sent whole."""
_FARTHEST_M = 4 * space.BOUND_M
_REMEMBERED_COMMANDS = 10_000


@dataclass(frozen=True, slots=True)
class _Sender:
    viewer: Viewer
    command_id: int
    behalf: Behalf | None

    @property
    def user_id(self) -> str:
        return self.behalf.user_id if self.behalf else self.viewer.user_id

    @property
    def key(self) -> tuple[str, str]:
        if self.behalf:
            return self.user_id, self.behalf.key
        return self.viewer.user_id, f"{self.viewer.link.far_end.visit}:{self.command_id}"


class Commands:
    def __init__(
        self, grabs: Grabs, saves: Saves, permits: Permits, life: Life, out: list[Effect]
    ) -> None:
        self.defining = Defining(saves, permits, life)
        self._world = life.world
        self._life = life
        self._permits = permits
        self._grabs = grabs
        self._saves = saves
        self._out = out
        self._unsaved_commands: OrderedDict[tuple[str, str], None] = OrderedDict()
        """Applied, with no version in the ledger to remember them by."""
        self._undoing: tuple[ReadHistory, _Sender] | None = None

    def run(self, viewer: Viewer, command: Command, room: Room, sent_at: float, now: float) -> None:
        behalf = command.behalf if isinstance(command, Spawn | Delete | Undo) else None
        sender = _Sender(viewer, command.id, behalf)
        try:
            if behalf:
                _check_deputy(viewer.user_id, behalf.user_id, command, room)
            if isinstance(command, Release):  # letting go must always work
                card = self._find(command.card)
                self._grabs.release(viewer, card, command.lease, command.velocity)
                viewer.answers.append(Answer(command.id))
            # An undo may have been cut off half-way, and running it again only finishes it.
            elif self._was_applied(sender) and not isinstance(command, Undo):
                self._saves.answer_once_safe(viewer, Answer(command.id), [], now)
            else:
                if too_fast := self._too_fast(sender.user_id, self._cost(command), room, sent_at):
                    viewer.limits.note_haste(now)
                    raise Refused(too_fast)
                self._apply(sender, command, room, now)
        except Refused as refusal:
            viewer.answers.append(Answer(command.id, error=refusal.reason))

    def finish_undo(
        self, request: ReadHistory, found: list[Version] | str, room: Room, now: float
    ) -> None:
        """`found` is every version of every card concerned, or why they could not be read."""
        if self._undoing is None or self._undoing[0] is not request:
            return
        sender, self._undoing = self._undoing[1], None
        try:
            require(room, sender.user_id, room.rules.edit_all, "Undoing")
            self._permits.check_saving(room)
            if isinstance(found, str):
                raise Refused(found)
        except Refused as refusal:
            sender.viewer.answers.append(Answer(sender.command_id, error=refusal.reason))
            return
        histories: defaultdict[str, dict[str, Version]] = defaultdict(dict)
        for version in sorted(found, key=lambda version: version.stamp):
            histories[version.card][version.edit] = version
        changes: list[Change] = []
        for card_id, history in histories.items():
            if (held := self._saves.store.ledger.get(card_id)) is not None:
                earlier = [version for version in history.values() if version.edit < held.edit]
                spec = undo.without([*earlier, held], request.user_id, request.since_ms)
                if spec != held.spec and _is_valid(spec):
                    changes += self._saves.put(held, spec, *sender.key)
        answer = Answer(sender.command_id, count=len(changes))
        self._saves.answer_once_safe(sender.viewer, answer, changes, now)

    def _was_applied(self, sender: _Sender) -> bool:
        ledger = self._saves.store.ledger
        return sender.key in self._unsaved_commands or ledger.has_applied(*sender.key)

    def _apply(self, sender: _Sender, command: Command, room: Room, now: float) -> None:
        viewer, user_id = sender.viewer, sender.user_id
        reads_script = isinstance(command, Describe) and command.kind == "behavior" and command.name
        if reads_script or not isinstance(command, Grab | Use | Ray | Describe):
            require_building(room, user_id)
        match command:
            case Grab():
                require(room, user_id, room.rules.grab, "Grabbing")
                lease = self._grabs.grab(viewer, self._find(command.card))
                viewer.answers.append(Answer(command.id, lease=lease))
            case Spawn():
                self._spawn(sender, command, room, now)
            case Edit() | Rebuild():
                self._edit(sender, command, room, now)
            case Use():
                self._use(sender, command, room, now)
            case Define():
                self._answer(sender, self.defining.define(command, *sender.key, room), now)
            case Describe():
                viewer.answers.append(self.defining.describe(command))
            case Delete():
                family = list(self._editable(user_id, command.card, room).family())
                if not (self._saves.saving or all(card.temporary for card in family)):
                    raise Refused(CARETAKER)
                for card in reversed(family):
                    self._grabs.end(card)
                    self._world.delete(card)
                self._answer(sender, self._record(sender, family, None), now)
            case Ray():
                viewer.answers.append(Answer(command.id, hit=self._cast(command)))
            case Undo():
                require(room, user_id, room.rules.edit_all, "Undoing")
                self._permits.check_saving(room)
                if not self._saves.saving:
                    raise Refused(CARETAKER)
                if self._undoing is not None:
                    raise Refused("Another undo is under way. Try again in a moment.")
                self._undoing = (ReadHistory(command.user_id, command.since), sender)
                self._saves.store.flush()
                self._out.append(self._undoing[0])

    def _spawn(self, sender: _Sender, command: Spawn, room: Room, now: float) -> None:
        user_id = sender.user_id
        if scene_cards.is_scenes(command.card):
            raise Refused("IDs that start with scene- are the scene's. Choose another.")
        if definitions.is_definition(command.card):
            raise Refused("IDs that start with define- are for definitions. Choose another.")
        held = self._saves.store.ledger.get(command.card)
        never_was = held is not None and held.command == TAKEN_BACK + sender.key[1]
        if known := self._saves.find(command.card) or (None if never_was else held):
            if known.owner != user_id:
                raise Refused("Another card has had that ID. Choose a new one.")
            # Sent again, after the last host had applied it.
            self._saves.answer_once_safe(sender.viewer, Answer(command.id), [], now)
            return
        made = self._permits.spawn(user_id, command.card, command.spec, room, now)
        if command.velocity is not None:
            self._world.throw(made[0], command.velocity)
        self._answer(sender, self._record(sender, made, None), now)

    def _edit(self, sender: _Sender, command: Edit | Rebuild, room: Room, now: float) -> None:
        user_id = sender.user_id
        card = self._editable(user_id, command.card, room)
        if isinstance(command, Edit):
            self._permits.check_edit(user_id, card, command.changes, room)
            self._world.edit(card, command.changes)
            keys = list(command.changes)
        else:
            keys = differing_keys(card.spec, command.spec)
            changes = {key: command.spec.get(key) for key in keys}
            self._permits.check_edit(user_id, card, changes, room, command.spec)
            self._world.rebuild(card, command.spec)
        self._grabs.reconcile(card)
        self._life.edited(card, sender.viewer, rebuilt=isinstance(command, Rebuild))
        self._answer(sender, self._record(sender, [card], keys), now)

    def _use(self, sender: _Sender, command: Use, room: Room, now: float) -> None:
        """What it changes is saved as that person's edit: safe once answered, and undoable."""
        if room.replaced and command.action == "use":
            self._permits.check_saving(room)
        changed = self._life.use(sender.viewer, self._find(command.card), command, room, now)
        changes: list[Change] = []
        for card, before in changed.items():
            if not card.temporary:
                spec = card.spec if self._world.cards.get(card.id) is card else None
                keys = differing_keys(before or {}, card.spec)
                changes += self._saves.record(card.id, card.owner, spec, keys, *sender.key)
        self._answer(sender, changes, now)

    def _cast(self, ray: Ray) -> Hit | None:
        length = math.hypot(*ray.direction)
        if not (space.in_bounds(ray.origin) and 1e-9 < length < math.inf and ray.reach > 0):
            raise Refused("A ray needs an origin in the world, a direction and a reach above 0.")
        direction, reach_m = space.scaled(ray.direction, 1 / length), min(ray.reach, _FARTHEST_M)
        if (hit := self._world.physics.cast_ray(ray.origin, direction, reach_m)) is None:
            return None
        # From inside a shape there is no surface, and Rapier's normal means nothing.
        normal = hit.normal if hit.distance > 0 else space.scaled(direction, -1)
        card_id = None if hit.entity is None else self._world.card_of[hit.entity].id
        return Hit(hit.distance, normal, card_id)

    def _record(
        self, sender: _Sender, cards: list[LiveCard], keys: list[str] | None
    ) -> list[Change]:
        changes: list[Change] = []
        for card in cards:
            card.temporary = not (self._saves.saving and card.form.saved)
            spec = card.spec if card.id in self._world.cards and not card.temporary else None
            changes += self._saves.record(card.id, card.owner, spec, keys, *sender.key)
        return changes

    def _answer(self, sender: _Sender, changes: list[Change], now: float) -> None:
        answer = Answer(sender.command_id)
        if changes:
            self._saves.answer_once_safe(sender.viewer, answer, changes, now)
            return
        self._unsaved_commands[sender.key] = None
        if len(self._unsaved_commands) > _REMEMBERED_COMMANDS:
            self._unsaved_commands.popitem(last=False)
        sender.viewer.answers.append(answer)

    def _cost(self, command: Command) -> int:
        if isinstance(command, Spawn):
            parts, spec = self._permits.count_cards(command.spec), command.spec
        elif isinstance(command, Edit | Rebuild) and (card := self._world.cards.get(command.card)):
            given = command.changes if isinstance(command, Edit) else command.spec
            spec = card.spec | given
            keys = (given if isinstance(command, Edit) else spec).keys()
            moves_parts = keys & BUILD_KEYS or (keys & POSE_KEYS and card.motion != "kinematic")
            parts = card.size if moves_parts else 0
        else:
            return 1
        text = msgspec.json.encode(spec)
        bulk = len(text) // BYTES_PER_COMMAND + text.count(b",") // VALUES_PER_COMMAND
        return 1 + parts // PARTS_PER_COMMAND + bulk

    def _too_fast(self, user_id: str, cost: int, room: Room, now: float) -> str | None:
        quotas = self._permits.quotas
        rate = min(room.rules.commands_per_second, quotas.commands_per_person_per_second)
        burst = rate * COMMAND_BURST_S
        if self._permits.spend("commands", user_id, rate, burst, now, min(cost, burst)):
            return None
        limit = f"This world allows each member {rate} commands a second."
        if rate < room.rules.commands_per_second:
            limit = quotas.describe("commands_per_person_per_second", "commands a second from you")
        counts = f" For its size, this one counts as {cost}." if cost > 1 else ""
        return f"{limit}{counts} Slow down."

    def _find(self, card_id: str) -> LiveCard:
        if (card := self._saves.find(card_id)) is None:
            raise Refused(f"There is no card {card_id}. It may have been deleted.")
        return card

    def _editable(self, user_id: str, card_id: str, room: Room) -> LiveCard:
        card = self._find(card_id)
        self._permits.check_owner(user_id, card, room)
        self._permits.check_saving(room)
        if not (self._saves.saving or card.temporary):
            raise Refused(CARETAKER)
        return card


def _check_deputy(deputy: str, member: str, command: Command, room: Room) -> None:
    """Naming someone gains no right. A card's behaviours act with the power of its owner."""
    if not room.trusts(deputy):
        raise Refused("Only a trusted account may act for a member. Ask a room admin for power 50.")
    if member not in room.members:
        raise Refused(f"{member} is not in this room. They must join it first.")
    if isinstance(command, Spawn):
        require(room, deputy, room.rules.spawn, "Making cards for a member")
    if not isinstance(command, Spawn) or room.power(member) > room.power(deputy):
        require(room, deputy, room.rules.edit_all, f"Acting for {member}")


def _is_valid(spec: dict[str, object] | None) -> bool:
    """Old values beside newer ones may add up to more than a card holds."""
    try:
        read_form(spec or {})
    except Refused:
        return False
    return True
