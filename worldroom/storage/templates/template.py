"""Reading a template, and checking all that a host would check."""

import graphlib
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from worldroom.replication.room import Rules
from worldroom.storage.templates.document import Document, Field, quoted
from worldroom.storage.templates.files import Files
from worldroom.storage.templates.proofs import Proofreader, cards_in
from worldroom.storage.templates.scripts import script_in
from worldroom.storage.templates.sections import Entry, listed, sections_of, what_is
from worldroom.storage.templates.spelling import Speller
from worldroom.worlds import definitions, prefabs, scene_cards
from worldroom.worlds.acoustics import MAX_ZONES
from worldroom.worlds.behaviors.builtin import PREFABS
from worldroom.worlds.cards import CARD_ID_PATTERN, Spec, check_json
from worldroom.worlds.errors import Refused
from worldroom.worlds.groups import MAX_DEPTH
from worldroom.worlds.ledger import Version, mark

MAX_CARDS = Rules().cards_per_member
"""They are all the creator's, in a world that has the default quota."""


class Template:
    """Blocks, and raises BadTemplate. Its specs name files by stand-ins, until `with_urls`.

    One that is `live` goes to a world that exists: its cards are not read, and its prefabs may
    use that world's. `on_file` is told of each file that it names, even of one that is missing.
    """

    def __init__(
        self, path: Path, *, live: bool = False, on_file: Callable[[Path], None] = lambda _: None
    ) -> None:
        self.document = document = Document(path)
        self.files = Files(document, on_file)
        self.cards: dict[str, Spec] = {}
        self._fields: dict[str, Field] = {}
        """By card ID. The parts of a prefab have that of the card which brought them in."""
        self._live = live
        sections = sections_of(document)
        self._proofs = Proofreader(document, sections.behaviors)
        self.warnings = self._proofs.warnings
        self._check_names("behavior", "behaviors", sections.behaviors)
        self._check_names("prefab", "prefabs", sections.prefabs)
        self.scripts = {
            name: script_in(document, self.files, name, value)
            for name, value in sections.behaviors.items()
        }
        self.prefabs: dict[str, Spec] = sections.prefabs
        """Each comes after those that it uses."""
        self._prefab_names = Speller({*PREFABS, *self.prefabs})
        self._read_prefabs()
        if not live:
            for index, entry in enumerate(sections.cards):
                self._add(entry, prefabs.part_id("", index), None)
            self._check_parents()
            self._check_zones()

    def with_urls(self, urls: dict[str, str]) -> tuple[dict[str, Spec], dict[str, Spec]]:
        """The cards and the prefabs. `urls` is by stand-in, and a long one may not fit."""
        cards, trees = (
            {key: self.files.with_urls(spec, urls) for key, spec in specs.items()}
            for specs in (self.cards, self.prefabs)
        )
        for card_id, spec in cards.items():
            with self._blaming(self._fields[card_id]):
                check_json(spec)
        for name, tree in trees.items():
            with self._blaming(("prefabs", name)):
                definitions.spec_of("prefab", tree)
        return cards, trees

    def versions(self, urls: dict[str, str], owner: str, visit: str) -> list[Version]:
        """What a new world's first checkpoint holds."""
        specs, trees = self.with_urls(urls)
        for name, tree in trees.items():
            specs[definitions.id_of("prefab", name)] = definitions.spec_of("prefab", tree)
        for name, script in self.scripts.items():
            card_id = definitions.id_of("behavior", name)
            specs[card_id] = definitions.spec_of("behavior", script.source)
        return [
            Version(card_id, mark(1, visit, sequence), owner, spec)
            for sequence, (card_id, spec) in enumerate(specs.items(), 1)
        ]

    def _check_names(self, kind: definitions.Kind, section: str, named: dict[str, Any]) -> None:
        for index, name in enumerate(named):
            with self._blaming((section, name)):
                definitions.id_of(kind, name)
                if index == definitions.MAX_PER_KIND:
                    words = definitions.WORDS[kind]
                    raise Refused(f"A world may define {index} {words}s. Remove some.")

    def _read_prefabs(self) -> None:
        for name, tree in self.prefabs.items():
            self._read_tree(tree, ("prefabs", name))
        uses = {}
        for name, tree in self.prefabs.items():
            with self._blaming(("prefabs", name)):
                definitions.spec_of("prefab", tree)
                prefabs.expand("trial", {"prefab": name}, self._find_prefab)
            uses[name] = [card.get("prefab") for card in cards_in(tree)]
        order = graphlib.TopologicalSorter(uses).static_order()
        self.prefabs = {name: self.prefabs[name] for name in order if name in uses}

    def _read_tree(self, tree: Any, field: Field) -> None:
        spec, parts = self._read_card(tree, field)
        if spec.get("parent") is not None:
            reason = "A card in a prefab has no parent key. List it in its parent's parts."
            raise self.document.error((*field, "parent"), reason)
        for index, part in enumerate(parts):
            self._read_tree(part, (*field, "parts", index))

    def _read_card(self, card: Any, field: Field) -> tuple[Spec, list[Any]]:
        """Its own keys, and its parts."""
        if not isinstance(card, dict):
            raise self.document.error(field, f"A card is a table of keys. {what_is(card)}")
        self.files.stand_in(card, field)
        spec = {key: value for key, value in card.items() if key != "parts"}
        if isinstance(name := spec.get("prefab"), str) and self._find_prefab(name) is None:
            hint = self._prefab_names.hint(name, "Define it under prefabs.")
            reason = f"There is no prefab {quoted(name)}. {hint}"
            raise self.document.error((*field, "prefab"), reason)
        self._proofs.check(spec, field)
        if not isinstance(parts := card.get("parts"), list | None):
            advice = "Write it in […]." if self.document.is_json else "Write [[….parts]] for each."
            reason = f"A card's parts must be a list of cards. {what_is(parts)} {advice}"
            raise self.document.error((*field, "parts"), reason)
        return spec, parts or []

    def _add(self, entry: Entry, spare_id: str, parent: str | None) -> None:
        field, card_id = entry.field, spare_id if entry.id is None else self._checked_id(entry)
        spec, parts = self._read_card(entry.value, field)
        if parent is not None:
            if spec.get("parent") not in (None, parent):
                reason = "A part's parent is the card that lists it. Remove this key."
                raise self.document.error((*field, "parent"), reason)
            spec["parent"] = parent
        with self._blaming(field):
            made = prefabs.expand(card_id, spec, self._find_prefab)
        for each_id, each in made.items():
            if each_id in self.cards:
                line = self.document.line_of(self._fields[each_id])
                reason = f"The card on line {line} has the ID {each_id} too. Change one."
                raise self.document.error(entry.id_field, reason)
            if each.get("noSave"):
                reason = "A template's cards are saved with the world, so cannot have noSave."
                key = "noSave" if spec.get("noSave") else "prefab"
                raise self.document.error((*field, key), f"{reason} Remove that key.")
            self.cards[each_id], self._fields[each_id] = each, field
        if len(self.cards) > MAX_CARDS:
            reason = f"A new world allows each member {MAX_CARDS} cards, parts included."
            raise self.document.error(field, f"{reason} Remove some, or put them in the scene.")
        if spec.get("dataLocation") is not None and made[card_id].get("type") != "3d":
            self._proofs.warn((*field, "dataLocation"), 'It is shown only if the type is "3d".')
        for index, part in enumerate(parts):
            part_id = prefabs.part_id(card_id, f"own {index}")
            self._add(listed(part, (*field, "parts", index)), part_id, card_id)

    def _checked_id(self, entry: Entry) -> str:
        if not isinstance(card_id := entry.id, str):
            reason = f"A card's ID is text. {what_is(card_id)} Put it in quotes."
        elif not re.match(CARD_ID_PATTERN, card_id):
            reason = (
                f"{quoted(card_id)} cannot be a card's ID. Use up to 64 ASCII letters, digits, _ "
                "and -. Its name may be any text."
            )
        elif scene_cards.is_scenes(card_id) or definitions.is_definition(card_id):
            reason = "IDs that start with scene- or define- are reserved. Choose another."
        else:
            return card_id
        raise self.document.error(entry.id_field, reason)

    def _check_parents(self) -> None:
        parents = {card_id: spec.get("parent") for card_id, spec in self.cards.items()}
        for card_id, parent in parents.items():
            if parent is not None and parent not in parents:
                advice = "Give the parent that id; a name is not enough."
                reason = f"No card has the ID {parent}. {Speller(parents).hint(parent, advice)}"
                raise self.document.error((*self._fields[card_id], "parent"), reason)
        too_deep = []
        for card_id in parents:
            line = [card_id]
            while len(line) <= MAX_DEPTH + 1 and (parent := parents[line[-1]]) is not None:
                line.append(parent)
                if parent == card_id:
                    reason = f"The parents form a cycle: {', '.join(line)}. Remove one of them."
                    raise self.document.error((*self._fields[card_id], "parent"), reason)
            if len(line) > MAX_DEPTH + 1:
                too_deep.append(card_id)
        if too_deep:
            reason = f"Cards may be nested {MAX_DEPTH} deep, in no cycle. Choose another parent."
            raise self.document.error((*self._fields[too_deep[0]], "parent"), reason)

    def _check_zones(self) -> None:
        zones = [card_id for card_id, spec in self.cards.items() if spec.get("voiceZone")]
        if len(zones) > MAX_ZONES:
            reason = f"A world holds {MAX_ZONES} zones and stages. Remove some."
            raise self.document.error((*self._fields[zones[MAX_ZONES]], "voiceZone"), reason)

    def _find_prefab(self, name: str) -> Spec | None:
        return self.prefabs.get(name, PREFABS.get(name, {} if self._live else None))

    @contextmanager
    def _blaming(self, field: Field) -> Iterator[None]:
        try:
            yield
        except Refused as refusal:
            raise self.document.error(field, refusal.reason) from None
