"""The demo: a homeserver, two worlds, their host, some bots and a page, all on this machine."""

import asyncio
import contextlib
import logging
import math
import random
import socket
from collections.abc import AsyncIterator, Awaitable, Mapping
from dataclasses import dataclass
from pathlib import Path

from worldroom.client import logins
from worldroom.client.account import Account, open_account
from worldroom.client.background import in_background
from worldroom.client.client import Client
from worldroom.client.stay import Stay, stay_in
from worldroom.client.world import World
from worldroom.hosting import demo_game, examples
from worldroom.hosting.served import serve_page
from worldroom.hosting.tunes import tune
from worldroom.matrix.errors import MatrixError
from worldroom.matrix.session import v3
from worldroom.matrix.synapse import EmbeddedSynapse
from worldroom.replication.roles import Wishes
from worldroom.storage.folders import private_folder
from worldroom.storage.quickjs import open_sandbox
from worldroom.webrtc.ice import IceSettings
from worldroom.worlds.errors import WorldroomError

ALIAS = "#plaza:localhost"
_BOTS = {"amber": "Amber bot", "jade": "Jade bot", "cobalt": "Cobalt bot"}
_RIVALS = {"ruby": "Ruby bot", "opal": "Opal bot"}
_NAMES = {"host": "Host bot", "visitor": "Visitor", "guide": "Guide bot", **_BOTS, **_RIVALS}
_WANDER_RADIUS_M = (1.0, 4.5)
_SING_EVERY_S = (6.0, 14.0)
_TOUR = (
    ((3, 0, 3.4), "Pick up the picture, and let it go in the frame."),
    ((-0.2, 0, 1), "The red drum runs JavaScript that can be changed while you stand here."),
    ((-2.8, 0, -0.4), "Aim at a note and press R to write. It is saved in a Matrix room."),
    ((-1, 0, -3.2), "The button sends the door a message. Try either."),
    ((3, 0, -2), "Click the car to drive it."),
    ((2.8, 0, -5.6), "Walk through the portal to play Gem Rush against two bots."),
)

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Demo:
    url: str
    homeserver: str
    room_id: str
    host: Stay


@contextlib.asynccontextmanager
async def run_demo(data_dir: Path, listener: socket.socket) -> AsyncIterator[Demo]:
    """Everything is kept under `demo` in the data folder, apart from the user's own login."""
    folder = private_folder(data_dir / "demo")
    ice = IceSettings.from_environment().for_one_machine()
    async with contextlib.AsyncExitStack() as stack:
        enter = stack.enter_async_context
        # Compiling QuickJS takes seconds on a first run, and so does starting Synapse.
        await enter(in_background(asyncio.to_thread(_compile_sandbox, folder)))
        synapse = await enter(EmbeddedSynapse(folder / "synapse"))
        accounts: dict[str, Account] = {}
        for name, display_name in _NAMES.items():
            login = await synapse.account(name)
            if name == "visitor":  # so that commands given this folder act as the admin
                await logins.store_login(folder, login)
            accounts[name] = await enter(open_account(login, folder, ice))
            session = accounts[name].session
            path = v3("profile", session.user_id, "displayname")
            await session.request("PUT", path, {"displayname": display_name})
        room_id = await _find(accounts["visitor"], ALIAS) or await _create(accounts)

        host = await enter(stay_in(accounts["host"], room_id, Wishes(avatar=False)))
        for name in _BOTS:
            world = await enter(Client(accounts[name]).join(room_id, can_host=False))
            await enter(in_background(_wander(world, random.Random(name))))
            await enter(in_background(_sing(world, random.Random(f"{name} sings"))))
        world = await enter(Client(accounts["guide"]).join(room_id, can_host=False))
        guiding = examples.load("guide.py").guide(world, _TOUR)
        await enter(in_background(_logging_errors("guide", guiding)))
        await enter(in_background(_logging_errors("game", _game(accounts, folder))))
        watch = await enter(accounts["visitor"].watch(room_id, in_person=True))
        url = await enter(serve_page(accounts["visitor"], lambda: watch, listener))
        yield Demo(url, synapse.url, room_id, host)


def _compile_sandbox(folder: Path) -> None:
    with contextlib.suppress(WorldroomError):  # the host will say so
        open_sandbox(folder)


async def _find(visitor: Account, alias: str) -> str | None:
    try:
        return str((await visitor.session.call(lambda nio: nio.room_resolve_alias(alias))).room_id)
    except MatrixError as error:
        if error.status != 404:
            raise
        return None


async def _create(accounts: Mapping[str, Account]) -> str:
    return await Client(accounts["visitor"]).create_world(
        "Plaza",
        cards=examples.FOLDER / "plaza" / "plaza.toml",
        alias=ALIAS,
        public=True,
        hosts=[accounts["host"].session.user_id],
    )


async def _game(accounts: Mapping[str, Account], folder: Path) -> None:
    """It starts once the plaza is open, and is ready before anyone can walk to the portal."""
    visitor, host = accounts["visitor"], accounts["host"]
    room_id = await _find(visitor, demo_game.ALIAS) or await demo_game.create(visitor, host, folder)
    await demo_game.run(room_id, host, [accounts[name] for name in _RIVALS], ALIAS)


async def _logging_errors(part: str, work: Awaitable[None]) -> None:
    try:
        await work
    except* WorldroomError as errors:
        log.warning("The demo goes on without its %s. %s", part, errors.exceptions[0])


async def _sing(world: World, rng: random.Random) -> None:
    await asyncio.sleep(rng.uniform(0, _SING_EVERY_S[0]))
    while True:
        with contextlib.suppress(WorldroomError):  # the demo goes on without sound
            await world.speak(tune(rng))
        await asyncio.sleep(rng.uniform(*_SING_EVERY_S))


async def _wander(world: World, rng: random.Random) -> None:
    while True:
        angle, radius = rng.uniform(0, math.tau), rng.uniform(*_WANDER_RADIUS_M)
        with contextlib.suppress(WorldroomError):  # someone built a wall: go elsewhere
            await world.me.walk_to((radius * math.cos(angle), 0, radius * math.sin(angle) - 2))
        if rng.random() < 0.3:
            world.me.jump()
        await asyncio.sleep(rng.uniform(0.5, 2.5))
