"""What a member may do to cards, by a command or through the behaviours on their own."""

from worldroom.replication.allowance import Allowance
from worldroom.replication.quotas import Quotas
from worldroom.replication.room import Room
from worldroom.replication.saves import Saves
from worldroom.worlds import definitions, groups, prefabs, scene_cards
from worldroom.worlds.acoustics import MAX_ZONES
from worldroom.worlds.behaviors.builtin import PREFABS
from worldroom.worlds.cards import MAX_SPEC_BYTES, POSE_KEYS, Spec, check_json, read_form
from worldroom.worlds.errors import Refused
from worldroom.worlds.groups import LiveCard
from worldroom.worlds.guest_ids import is_guest, read_guest
from worldroom.worlds.holdings import json_bytes, payer_of
from worldroom.worlds.simulation import MAX_CARDS, Simulation

DAILY_SPAWNS_PER_CARD = 20
"""Times the member's quota. Every deleted card leaves a tombstone, and this bounds them."""
CARETAKER = (
    "Only a caretaker is hosting, so saved cards cannot change. Try again when a host bot or "
    "someone with power 50 is here."
)
_DAY_S = 86_400
_MIB = 2**20
_SWEEP_ABOVE = 4096


class Permits:
    """Each method raises Refused, and then nothing has changed."""

    def __init__(self, world: Simulation, saves: Saves, quotas: Quotas) -> None:
        self.quotas = quotas
        self._world = world
        self._saves = saves
        self._allowances: dict[tuple[str, str], Allowance] = {}
        self._sweep_above = _SWEEP_ABOVE

    def spawn(
        self, user_id: str, card_id: str, spec: Spec, room: Room, now: float, *, daily: bool = True
    ) -> list[LiveCard]:
        """The card and the parts of its prefab, not yet saved."""
        if is_guest(user_id):
            require_building(room, user_id)
        else:
            require(room, user_id, room.rules.spawn, "Making cards")
        self.check_saving(room)
        specs = prefabs.expand(card_id, spec, self.find_prefab)
        self._check_count(user_id, len(specs), room)
        limit = DAILY_SPAWNS_PER_CARD * min(
            room.rules.cards_per_member, self.quotas.cards_per_person
        )
        payer, whom = payer_of(user_id), _whom(user_id)
        made: list[LiveCard] = []
        try:
            for each_id, each in specs.items():
                if made and (self._saves.find(each_id) or self._is_anothers(each_id, user_id)):
                    raise Refused("Another card has had the ID of a part. Choose a new ID.")
                self._check_parent(user_id, None, each, room)
                self._check_voice(user_id, None, each, room)
                if daily and not self.spend("spawns", payer, limit / _DAY_S, limit, now):
                    raise Refused(f"This world allows {whom} {limit:,} new cards a day. Try later.")
                made.append(self._world.spawn(each_id, user_id, each))
                if refusal := self._lack_of_space(user_id, 0):
                    raise Refused(refusal)
        except Refused:
            for card in reversed(made):
                self._world.delete(card)
            raise
        return made

    def find_prefab(self, name: str) -> Spec | None:
        tree = self._saves.defined(definitions.id_of("prefab", name))
        return tree if isinstance(tree, dict) else PREFABS.get(name)

    def count_cards(self, spec: Spec) -> int:
        return prefabs.count(spec, self.find_prefab)

    def check_owner(self, user_id: str, card: LiveCard, room: Room) -> None:
        if card.owner != user_id:
            require(room, user_id, room.rules.edit_all, f"Changing a card of {_named(card.owner)}")

    def check_edit(
        self, user_id: str, card: LiveCard, changes: Spec, room: Room, whole: Spec | None = None
    ) -> None:
        """`whole` is the new spec, if it replaces the old."""
        if scene_cards.is_scenes(card.id):
            for key in scene_cards.FIXED_KEYS:
                if key in changes and changes[key] != card.spec.get(key):
                    raise Refused(f"The scene's file decides this card's {key}. Change it there.")
        if "parent" in changes or "noSave" in changes:
            self._check_parent(user_id, card, card.spec | changes, room)
        if changes.get("noSave") is True and any(part.form.saved for part in card.parts.values()):
            raise Refused("Its saved parts would lose their parent. Give them noSave first.")
        self._check_voice(user_id, card, changes, room)
        if self._lack_of_space(card.owner, 2 * MAX_SPEC_BYTES):  # most edits need no weighing
            check_json(changes)
            growth = json_bytes(card.spec | changes if whole is None else whole) - card.json_bytes
            grows = growth > 0 and not changes.keys() <= set(POSE_KEYS)
            if grows and (refusal := self._lack_of_space(card.owner, growth)):
                raise Refused(refusal)

    def check_saving(self, room: Room) -> None:
        if room.replaced:
            raise Refused("This world is moving to its upgraded room. Try again there.")
        if self._saves.saving and self._saves.store.disk_problem:
            raise Refused(self._saves.store.disk_problem)

    def spend(
        self, what: str, user_id: str, per_second: float, burst: float, now: float, cost: int = 1
    ) -> bool:
        return self.allowance(what, user_id, per_second, burst, now).spend(cost, now)

    def allowance(
        self, what: str, user_id: str, per_second: float, burst: float, now: float
    ) -> Allowance:
        allowance = self._allowances.get((what, user_id))
        if allowance is None or allowance.per_second != per_second:
            if len(self._allowances) > self._sweep_above:  # a full one is as good as a new one
                self._allowances = {k: a for k, a in self._allowances.items() if not a.is_full(now)}
                self._sweep_above = _SWEEP_ABOVE + len(self._allowances)
            allowance = self._allowances[what, user_id] = Allowance(per_second, burst, now)
        return allowance

    def _check_count(self, user_id: str, more: int, room: Room) -> None:
        quotas, whom = self.quotas, _whom(user_id)
        theirs = self._world.holdings.cards[payer_of(user_id)] + more
        if theirs > (allowed := room.rules.cards_per_member):
            raise Refused(f"This world allows {whom} {allowed} cards. Delete some of yours.")
        if theirs > quotas.cards_per_person:
            quota = quotas.describe("cards_per_person", f"cards for {whom}")
            raise Refused(f"{quota} Delete some of yours.")
        if len(self._world.cards) + more > MAX_CARDS:
            raise Refused(f"A world holds at most {MAX_CARDS:,} cards. Delete some.")
        if len(self._world.cards) + more > quotas.cards_per_world:
            raise Refused(f"{quotas.describe('cards_per_world', 'cards in a world')} Delete some.")

    def _lack_of_space(self, owner: str, more_bytes: int) -> str | None:
        quotas, holdings = self.quotas, self._world.holdings
        if holdings.json_bytes[payer_of(owner)] + more_bytes > quotas.card_mib_per_person * _MIB:
            key, whose = "card_mib_per_person", f"for {_whom(owner)}"
        elif holdings.all_json_bytes + more_bytes > quotas.card_mib_per_world * _MIB:
            key, whose = "card_mib_per_world", "in a world"
        else:
            return None
        return f"{quotas.describe(key, f'MiB of cards {whose}')} Delete some, or make them smaller."

    def _is_anothers(self, card_id: str, user_id: str) -> bool:
        held = self._saves.store.ledger.get(card_id)
        return held is not None and held.owner != user_id

    def _check_parent(self, user_id: str, card: LiveCard | None, spec: Spec, room: Room) -> None:
        if spec.get("parent") is None or (form := read_form(spec)).parent is None:
            return
        if (parent := self._saves.find(form.parent)) is None:
            raise Refused(f"There is no card {form.parent} to be its parent. Spawn that first.")
        if parent.owner != user_id and not (card and card.parent is parent):
            require(
                room, user_id, room.rules.edit_all, f"Adding to a card of {_named(parent.owner)}"
            )
        if self._saves.saving and form.saved and parent.temporary:
            raise Refused("Its parent is not saved, so it would lose it. Give it noSave too.")
        groups.check_parent(card, parent)

    def _check_voice(self, user_id: str, card: LiveCard | None, changes: Spec, room: Room) -> None:
        """A zone can silence whoever it is put on, and a stage reaches everyone."""
        zones = self._world.voice_cards
        moved = card is not None and any(card in zone.lineage() for zone in zones.values())
        if (made := changes.get("voiceZone") is not None) or moved:
            require(room, user_id, room.rules.stage, "Making or changing a zone or a stage")
        if made and not (card and card.id in zones) and len(zones) >= MAX_ZONES:
            raise Refused(f"A world holds {MAX_ZONES} zones and stages. Delete one.")


def _whom(user_id: str) -> str:
    return "the guests of each link" if is_guest(user_id) else "each member"


def _named(owner: str) -> str:
    guest = read_guest(owner)
    return guest.display_name if guest else owner


def require_building(room: Room, user_id: str) -> None:
    """Whatever the room allows power 0, a guest's link must allow it too."""
    if is_guest(user_id) and not room.lets_build(room.link_of(user_id)):
        raise Refused("Your guest link does not let you build. Ask a moderator for one that does.")


def require(room: Room, user_id: str, power: int, action: str) -> None:
    if room.power(user_id) < power:
        raise Refused(
            f"{action} takes power {power} in this room, and you have {room.power(user_id):.0f}. "
            "Ask a room admin."
        )
