"""The commands that write and read a world's scripts and prefabs."""

from worldroom.replication.living.life import Life
from worldroom.replication.messages import Answer, Define, Describe
from worldroom.replication.permits import CARETAKER, Permits, require
from worldroom.replication.room import Room
from worldroom.replication.saves import Change, Saves
from worldroom.worlds import definitions, prefabs
from worldroom.worlds.behaviors.builtin import PREFABS
from worldroom.worlds.definitions import MAX_PER_KIND, WORDS, Kind
from worldroom.worlds.errors import Refused


class Defining:
    def __init__(self, saves: Saves, permits: Permits, life: Life) -> None:
        self._saves = saves
        self._permits = permits
        self._life = life

    def must_wait(self, command: object, user_id: str, room: Room) -> bool:
        """Whether it is a script, and the sandbox that would check it is still loading."""
        is_script = isinstance(command, Define) and isinstance(command.value, str)
        allowed = is_script and room.power(user_id) >= room.rules.define
        return allowed and self._life.library.sandbox_is_loading()

    def define(self, command: Define, user_id: str, key: str, room: Room) -> list[Change]:
        kind, name, value = command.kind, command.name, command.value
        require(room, user_id, room.rules.define, f"Defining a {WORDS[kind]}")
        self._permits.check_saving(room)
        if not self._saves.saving:
            raise Refused(CARETAKER)
        card_id = definitions.id_of(kind, name)
        spec = None if value is None else definitions.spec_of(kind, value)
        if spec and len({name, *self._names(kind)}) > MAX_PER_KIND:
            raise Refused(f"A world may define {MAX_PER_KIND} {WORDS[kind]}s. Remove one.")
        self._life.read_definitions()
        if isinstance(value, dict):
            find = self._permits.find_prefab
            prefabs.expand(
                "trial", {"prefab": name}, lambda each: value if each == name else find(each)
            )
        elif value is not None:
            self._life.library.define(name, value)
        changes = self._saves.record(card_id, user_id, spec, ["value"], user_id, key)
        self._life.read_definitions()
        return changes

    def describe(self, command: Describe) -> Answer:
        self._life.read_definitions()
        if command.name is None:
            scripted = command.kind == "behavior"
            names = self._life.library.names() if scripted else {*self._names("prefab"), *PREFABS}
            return Answer(command.id, value=sorted(names))
        if command.kind == "prefab":
            return Answer(command.id, value=self._permits.find_prefab(command.name))
        source = self._saves.defined(definitions.id_of("behavior", command.name))
        return Answer(command.id, value=source)

    def _names(self, kind: Kind) -> list[str]:
        names = (definitions.name_in(kind, card_id) for card_id in self._saves.definitions)
        return list(filter(None, names))
