"""The demo's second world: the example game, with rivals for whoever comes through the portal."""

import asyncio
import contextlib
from collections.abc import Sequence
from pathlib import Path

from worldroom.client.account import Account
from worldroom.client.background import in_background
from worldroom.client.client import Client
from worldroom.client.installed import installing
from worldroom.client.stay import stay_in
from worldroom.client.world import World
from worldroom.hosting import examples
from worldroom.replication import messages
from worldroom.replication.roles import Wishes

ALIAS = "#gems:localhost"
_PORTAL_ID = "portal"
_PORTAL = {
    "prefab": "portal",
    "label": "Plaza",
    "translation": [6.2, 0, 9.8],
    "rotation": [0, -0.9, 0],
}


async def create(owner: Account, host: Account, folder: Path) -> str:
    scene = folder / "meadow.glb"
    await asyncio.to_thread(_write_scene, scene)
    return await Client(owner).create_world(
        "Gem Rush",
        scene=scene,
        cards=examples.FOLDER / "game" / "arena.toml",
        alias=ALIAS,
        public=True,
        hosts=[host.session.user_id],
    )


async def run(room_id: str, host: Account, rivals: Sequence[Account], way_back: str) -> None:
    """The rivals are inside only while someone else is, so that an empty arena costs little."""
    bots = {rival.session.user_id for rival in rivals}
    play = examples.load("game/player.py").play
    async with (
        installing(examples.FOLDER / "game" / "rules.py") as rules,
        stay_in(host, room_id, Wishes(avatar=False), installed=rules) as stay,
    ):
        world = World(stay)
        events = world.events()

        async def until_company(wanted: bool) -> None:
            while any(each.user_id not in bots for each in world.people.values()) != wanted:
                await anext(events)

        if stay.visit.peer.store.ledger.get(_PORTAL_ID) is None:  # a deleted one stays deleted
            await stay.visit.command(messages.Spawn(0, _PORTAL_ID, _PORTAL | {"portal": way_back}))
        while True:
            await until_company(True)
            async with contextlib.AsyncExitStack() as stack:
                for rival in rivals:
                    joining = Client(rival).join(room_id, can_host=False)
                    inside = await stack.enter_async_context(joining)
                    await stack.enter_async_context(in_background(play(inside)))
                await until_company(False)


def _write_scene(path: Path) -> None:
    from worldroom.worlds.builtin.meadow import meadow  # spares later runs the import of pygltflib

    path.write_bytes(meadow())
