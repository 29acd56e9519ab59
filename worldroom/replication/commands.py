"""The host's handling of commands: rights and limits first, then the change."""

import math
from collections import OrderedDict, defaultdict
from dataclasses import dataclass

from worldroom.replication.allowance import Allowance
from worldroom.replication.effects import Effect, ReadHistory
from worldroom.replication.grabs import Grabs
from worldroom.replication.messages import (
    Answer,
    Command,
    Delete,
    Edit,
    Grab,
    Hit,
    Ray,
    Release,
    Spawn,
    Undo,
)
from worldroom.replication.room import Room
from worldroom.replication.saves import Change, Saves
from worldroom.replication.viewer import Viewer
from worldroom.worlds import groups, scene_cards, space, undo
from worldroom.worlds.acoustics import MAX_ZONES
from worldroom.worlds.cards import BUILD_KEYS, POSE_KEYS, Spec, read_form
from worldroom.worlds.errors import Refused
from worldroom.worlds.groups import LiveCard
from worldroom.worlds.ledger import TAKEN_BACK, Version
from worldroom.worlds.simulation import MAX_CARDS, Simulation

COMMAND_BURST_S = 2
DAILY_SPAWNS_PER_CARD = 20
"""Times the member's quota. Every deleted card leaves a tombstone, and this bounds them."""
PARTS_PER_COMMAND = 25
"""An edit that moves a group counts as one more command for this many parts."""
_DAY_S = 86_400
_FARTHEST_M = 4 * space.BOUND_M
_REMEMBERED_COMMANDS = 10_000
_CARETAKER = (
    "Only a caretaker is hosting, so saved cards cannot change. Try again when a host bot or "
    "someone with power 50 is here."
)


@dataclass(frozen=True, slots=True)
class _Sender:
    viewer: Viewer
    command_id: int

    @property
    def key(self) -> tuple[str, str]:
        return self.viewer.user_id, f"{self.viewer.link.far_end.visit}:{self.command_id}"


class Commands:
    def __init__(self, world: Simulation, grabs: Grabs, saves: Saves, out: list[Effect]) -> None:
        self._world = world
        self._grabs = grabs
        self._saves = saves
        self._out = out
        self._allowances: dict[tuple[str, str], Allowance] = {}
        self._unsaved_commands: OrderedDict[tuple[str, str], None] = OrderedDict()
        """Applied, with no version in the ledger to remember them by."""
        self._undoing: tuple[ReadHistory, _Sender] | None = None

    def run(self, viewer: Viewer, command: Command, room: Room, sent_at: float, now: float) -> None:
        sender = _Sender(viewer, command.id)
        try:
            if isinstance(command, Release):  # letting go must always work
                card = self._find(command.card)
                self._grabs.release(viewer, card, command.lease, command.velocity)
                viewer.answers.append(Answer(command.id))
            # An undo may have been cut off half-way, and running it again only finishes it.
            elif self._was_applied(sender) and not isinstance(command, Undo):
                self._saves.answer_once_safe(viewer, Answer(command.id), [], now)
            else:
                self._check_rate(viewer.user_id, self._cost(command), room, sent_at)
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
            self._check_saving(room)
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
        viewer, user_id = sender.viewer, sender.viewer.user_id
        match command:
            case Grab():
                _require(room, user_id, room.rules.grab, "Grabbing")
                lease = self._grabs.grab(viewer, self._find(command.card))
                viewer.answers.append(Answer(command.id, lease=lease))
            case Spawn():
                self._spawn(sender, command, room, now)
            case Edit():
                card = self._editable(user_id, command.card, room)
                self._check_edit(user_id, card, command.changes, room)
                self._check_voice(user_id, card, command.changes, room)
                self._world.edit(card, command.changes)
                self._grabs.reconcile(card)
                self._save(sender, [card], list(command.changes), now)
            case Delete():
                family = list(self._editable(user_id, command.card, room).family())
                if not (self._saves.saving or all(card.temporary for card in family)):
                    raise Refused(_CARETAKER)
                for card in reversed(family):
                    self._grabs.end(card)
                    self._world.delete(card)
                self._save(sender, family, None, now)
            case Ray():
                viewer.answers.append(Answer(command.id, hit=self._cast(command)))
            case Undo():
                _require(room, user_id, room.rules.edit_all, "Undoing")
                self._check_saving(room)
                if not self._saves.saving:
                    raise Refused(_CARETAKER)
                if self._undoing is not None:
                    raise Refused("Another undo is under way. Try again in a moment.")
                self._undoing = (ReadHistory(command.user_id, command.since), sender)
                self._saves.store.flush()
                self._out.append(self._undoing[0])

    def _spawn(self, sender: _Sender, command: Spawn, room: Room, now: float) -> None:
        user_id, quota = sender.viewer.user_id, room.rules.cards_per_member
        if scene_cards.is_scenes(command.card):
            raise Refused("IDs that start with scene- are the scene's. Choose another.")
        held = self._saves.store.ledger.get(command.card)
        never_was = held is not None and held.command == TAKEN_BACK + sender.key[1]
        if known := self._saves.find(command.card) or (None if never_was else held):
            if known.owner != user_id:
                raise Refused("Another card has had that ID. Choose a new one.")
            # Sent again, after the last host had applied it.
            self._saves.answer_once_safe(sender.viewer, Answer(command.id), [], now)
            return
        _require(room, user_id, room.rules.spawn, "Making cards")
        self._check_saving(room)
        if self._world.cards_owned[user_id] >= quota:
            raise Refused(f"This world allows each member {quota} cards. Delete some of yours.")
        if len(self._world.cards) >= MAX_CARDS:
            raise Refused(f"A world holds at most {MAX_CARDS:,} cards. Delete some.")
        self._check_parent(user_id, None, command.spec, room)
        self._check_voice(user_id, None, command.spec, room)
        daily = DAILY_SPAWNS_PER_CARD * quota
        if not self._spend("spawns", user_id, daily / _DAY_S, daily, now):
            raise Refused(f"This world allows each member {daily:,} new cards a day. Try later.")
        card = self._world.spawn(command.card, user_id, command.spec)
        if command.velocity is not None:
            self._world.throw(card, command.velocity)
        self._save(sender, [card], None, now)

    def _check_edit(self, user_id: str, card: LiveCard, changes: Spec, room: Room) -> None:
        if scene_cards.is_scenes(card.id):
            for key in scene_cards.FIXED_KEYS:
                if key in changes and changes[key] != card.spec.get(key):
                    raise Refused(f"The scene's file decides this card's {key}. Change it there.")
        if "parent" in changes or "noSave" in changes:
            self._check_parent(user_id, card, card.spec | changes, room)
        if changes.get("noSave") is True and any(part.form.saved for part in card.parts.values()):
            raise Refused("Its saved parts would lose their parent. Give them noSave first.")

    def _check_parent(self, user_id: str, card: LiveCard | None, spec: Spec, room: Room) -> None:
        if spec.get("parent") is None or (form := read_form(spec)).parent is None:
            return
        if (parent := self._saves.find(form.parent)) is None:
            raise Refused(f"There is no card {form.parent} to be its parent. Spawn that first.")
        if parent.owner != user_id and not (card and card.parent is parent):
            _require(room, user_id, room.rules.edit_all, f"Adding to a card of {parent.owner}")
        if self._saves.saving and form.saved and parent.temporary:
            raise Refused("Its parent is not saved, so it would lose it. Give it noSave too.")
        groups.check_parent(card, parent)

    def _check_voice(self, user_id: str, card: LiveCard | None, changes: Spec, room: Room) -> None:
        """A zone can silence whoever it is put on, and a stage reaches everyone."""
        zones = self._world.voice_cards
        moved = card is not None and any(card in zone.lineage() for zone in zones.values())
        if (made := changes.get("voiceZone") is not None) or moved:
            _require(room, user_id, room.rules.stage, "Making or changing a zone or a stage")
        if made and not (card and card.id in zones) and len(zones) >= MAX_ZONES:
            raise Refused(f"A world holds {MAX_ZONES} zones and stages. Delete one.")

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

    def _save(
        self, sender: _Sender, cards: list[LiveCard], keys: list[str] | None, now: float
    ) -> None:
        changes: list[Change] = []
        for card in cards:
            card.temporary = not (self._saves.saving and card.form.saved)
            spec = card.spec if card.id in self._world.cards and not card.temporary else None
            changes += self._saves.record(card.id, card.owner, spec, keys, *sender.key)
        answer = Answer(sender.command_id)
        if changes:
            self._saves.answer_once_safe(sender.viewer, answer, changes, now)
            return
        self._unsaved_commands[sender.key] = None
        if len(self._unsaved_commands) > _REMEMBERED_COMMANDS:
            self._unsaved_commands.popitem(last=False)
        sender.viewer.answers.append(answer)

    def _cost(self, command: Command) -> int:
        if not isinstance(command, Edit) or (card := self._world.cards.get(command.card)) is None:
            return 1
        keys = command.changes.keys()
        moves_parts = keys & BUILD_KEYS or (keys & POSE_KEYS and card.motion != "kinematic")
        return 1 + card.size // PARTS_PER_COMMAND if moves_parts else 1

    def _check_rate(self, user_id: str, cost: int, room: Room, now: float) -> None:
        rate = room.rules.commands_per_second
        burst = rate * COMMAND_BURST_S
        if not self._spend("commands", user_id, rate, burst, now, min(cost, burst)):
            counts = f", and moving this group counts as {cost}" if cost > 1 else ""
            raise Refused(
                f"This world allows each member {rate} commands a second{counts}. Slow down."
            )

    def _spend(
        self, what: str, user_id: str, per_second: float, burst: float, now: float, cost: int = 1
    ) -> bool:
        allowance = self._allowances.get((what, user_id))
        if allowance is None or allowance.per_second != per_second:
            allowance = self._allowances[what, user_id] = Allowance(per_second, burst, now)
        return allowance.spend(cost, now)

    def _check_saving(self, room: Room) -> None:
        if room.replaced:
            raise Refused("This world is moving to its upgraded room. Try again there.")
        if self._saves.saving and self._saves.store.disk_problem:
            raise Refused(self._saves.store.disk_problem)

    def _find(self, card_id: str) -> LiveCard:
        if (card := self._saves.find(card_id)) is None:
            raise Refused(f"There is no card {card_id}. It may have been deleted.")
        return card

    def _editable(self, user_id: str, card_id: str, room: Room) -> LiveCard:
        card = self._find(card_id)
        if card.owner != user_id:
            _require(room, user_id, room.rules.edit_all, f"Changing a card of {card.owner}")
        self._check_saving(room)
        if not (self._saves.saving or card.temporary):
            raise Refused(_CARETAKER)
        return card


def _require(room: Room, user_id: str, power: int, action: str) -> None:
    if room.power(user_id) < power:
        raise Refused(
            f"{action} takes power {power} in this room, and you have {room.power(user_id):.0f}. "
            "Ask a room admin."
        )


def _is_valid(spec: dict[str, object] | None) -> bool:
    """Old values beside newer ones may add up to more than a card holds."""
    try:
        read_form(spec or {})
    except Refused:
        return False
    return True
