"""Defining what one file holds in a live world, and again each time that it is saved."""

import asyncio
import contextlib
import re
from collections.abc import AsyncIterator, Iterable
from pathlib import Path

from worldroom.client.account import Account
from worldroom.client.installed import installing
from worldroom.client.stay import stay_in
from worldroom.client.templates import CheckedTemplate, script_error
from worldroom.client.world import World
from worldroom.matrix import rooms
from worldroom.replication.permits import require
from worldroom.replication.roles import Wishes
from worldroom.storage.templates.document import BadTemplate
from worldroom.storage.templates.scripts import ENDINGS, Script, read_script
from worldroom.storage.templates.template import Template
from worldroom.worlds import definitions
from worldroom.worlds.cards import NAME_PATTERN, Spec
from worldroom.worlds.errors import Refused

_LOOK_EVERY_S = 0.2
_BETWEEN_COMMANDS_S = 0.025
"""Keeps a large template under the default rate."""


@contextlib.asynccontextmanager
async def visit_to_define(account: Account, room: str) -> AsyncIterator[World]:
    """Unseen. With no trusted host there, it hosts until one comes."""
    state = await rooms.join_world(account.session, room)
    rules = state.to_room()
    require(rules, account.session.user_id, rules.rules.define, "Defining behaviours and prefabs")
    wishes = Wishes(avatar=False, passing=True)
    async with (
        installing(()) as installed,
        stay_in(account, state.room_id, wishes, installed=installed) as stay,
    ):
        yield World(stay)


class Workbench:
    """A .js file is one behaviour. Any other is a template, whose cards are left out."""

    def __init__(self, account: Account, path: Path, name: str | None) -> None:
        self.scripts: dict[str, Script] = {}
        """As they were last defined."""
        self._account = account
        self._path = path
        self._name = _behavior_name(path, name)
        self._prefabs: dict[str, Spec] = {}
        self._uploaded: dict[str, str] = {}
        self._read: CheckedTemplate | dict[str, Script] = {}
        self._stamps: dict[Path, tuple[int, int] | None] = {path: None}

    async def read(self) -> None:
        """Raises BadTemplate."""
        await asyncio.to_thread(self._read_files)

    async def define(self, world: World) -> tuple[list[str], list[str]]:
        """What `read` found, if it is new. Returns the names of those behaviours and prefabs."""
        read, prefab_names = self._read, []
        scripts = read if isinstance(read, dict) else read.template.scripts
        if isinstance(read, CheckedTemplate):
            prefab_names = await self._define_prefabs(world, read)
        names = []
        for name, script in scripts.items():
            if name not in self.scripts or self.scripts[name].source != script.source:
                try:
                    await world.define_behavior(name, script.source)
                except Refused as refusal:
                    raise script_error(script, refusal) from None
                names.append(name)
                await asyncio.sleep(_BETWEEN_COMMANDS_S)
            self.scripts[name] = script
        return names, prefab_names

    async def until_saved(self) -> None:
        """A file that an editor is still writing is left until it has stopped changing."""
        last = self._stamps
        while True:
            await asyncio.sleep(_LOOK_EVERY_S)
            stamps = await asyncio.to_thread(_stamps, self._stamps)
            if stamps == last and stamps != self._stamps:
                return
            last = stamps

    async def _define_prefabs(self, world: World, read: CheckedTemplate) -> list[str]:
        urls, names = await read.upload(self._account.assets, self._uploaded), []
        _, trees = await asyncio.to_thread(read.template.with_urls, urls)
        for name, tree in trees.items():
            if self._prefabs.get(name) != tree:
                try:
                    await world.define_prefab(name, tree)
                except Refused as refusal:
                    raise read.template.document.error(("prefabs", name), refusal.reason) from None
                self._prefabs[name] = tree
                names.append(name)
                await asyncio.sleep(_BETWEEN_COMMANDS_S)
        return names

    def _read_files(self) -> None:
        self._stamps = _stamps(self._stamps)  # first, so that a save from now on is seen

        if self._name is not None:
            self._read = {self._name: read_script(self._path)}
            return
        template = Template(self._path, live=True, on_file=self._watch)
        read = CheckedTemplate(template, self._account.data_dir)
        if not (template.scripts or template.prefabs):
            raise BadTemplate(
                f"{self._path}: It has no prefabs or behaviors, and cards seed only a new world. "
                "For those, run: worldroom create NAME --cards FILE"
            )
        self._read = read

    def _watch(self, path: Path) -> None:
        if path not in self._stamps:
            self._stamps |= _stamps([path])


def _behavior_name(path: Path, name: str | None) -> str | None:
    if path.suffix.lower() not in ENDINGS:
        if name is not None or path.suffix.lower() == ".py":
            raise Refused(
                f"{path} is not a .js file. A template names its own behaviours, and one in "
                "Python is installed with: worldroom host --behaviors FILE"
            )
        return None
    if name is None and not re.match(NAME_PATTERN, path.stem):
        raise Refused(f"{path.stem!r} cannot name a behaviour. Give it a name with --name.")
    definitions.id_of("behavior", name := path.stem if name is None else name)
    return name


def _stamps(paths: Iterable[Path]) -> dict[Path, tuple[int, int] | None]:
    stamps: dict[Path, tuple[int, int] | None] = dict.fromkeys(paths)
    for path in stamps:
        with contextlib.suppress(OSError, ValueError):
            stat = path.stat()
            stamps[path] = (stat.st_mtime_ns, stat.st_size)
    return stamps
