"""The demo: a homeserver, a world, its host, three bots and a page, all on this machine."""

import asyncio
import contextlib
import math
import random
import socket
from collections.abc import AsyncIterator
from dataclasses import dataclass
from pathlib import Path

from worldroom.client.account import Account, open_account
from worldroom.client.background import in_background
from worldroom.client.client import Client
from worldroom.client.stay import Stay, stay_in
from worldroom.client.world import World
from worldroom.hosting.served import serve_page
from worldroom.hosting.tunes import tune
from worldroom.matrix.errors import MatrixError
from worldroom.matrix.session import v3
from worldroom.matrix.synapse import EmbeddedSynapse
from worldroom.replication.roles import Wishes
from worldroom.storage.folders import private_folder
from worldroom.webrtc.ice import IceSettings
from worldroom.worlds.errors import WorldroomError

ALIAS = "#plaza:localhost"
_BOTS = {"amber": "Amber bot", "jade": "Jade bot", "cobalt": "Cobalt bot"}
_NAMES = {"host": "Host bot", "visitor": "Visitor", **_BOTS}
_WANDER_RADIUS_M = (2.0, 7.0)
_SING_EVERY_S = (6.0, 14.0)
_CUBE_M = 0.6
_CUBE_COLORS = ("#e4572e", "#f3a712", "#4f9d69", "#2e86ab", "#a364b5", "#f2e8cf")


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
        synapse = await enter(EmbeddedSynapse(folder / "synapse"))
        accounts = {}
        for name, display_name in _NAMES.items():
            accounts[name] = await enter(open_account(await synapse.account(name), folder, ice))
            session = accounts[name].session
            path = v3("profile", session.user_id, "displayname")
            await session.request("PUT", path, {"displayname": display_name})
        room_id = await _find_or_create(accounts["visitor"], accounts["host"])

        host = await enter(stay_in(accounts["host"], room_id, Wishes(avatar=False)))
        if not host.visit.peer.store.ledger.digest:
            await _stack_cubes(World(host))
        for name in _BOTS:
            world = await enter(Client(accounts[name]).join(room_id, can_host=False))
            await enter(in_background(_wander(world, random.Random(name))))
            await enter(in_background(_sing(world, random.Random(f"{name} sings"))))
        watch = await enter(accounts["visitor"].watch(room_id, in_person=True))
        url = await enter(serve_page(accounts["visitor"], lambda: watch, listener))
        yield Demo(url, synapse.url, room_id, host)


async def _find_or_create(visitor: Account, host: Account) -> str:
    try:
        return str((await visitor.session.call(lambda nio: nio.room_resolve_alias(ALIAS))).room_id)
    except MatrixError as error:
        if error.status != 404:
            raise
    hosts = [host.session.user_id]
    return await Client(visitor).create_world("Plaza", alias=ALIAS, public=True, hosts=hosts)


async def _stack_cubes(world: World) -> None:
    """Something to knock over."""
    places = [(row, column) for row in range(3) for column in range(3 - row)]
    specs = [
        {
            "shape": "box",
            "body": "dynamic",
            "scale": _CUBE_M,
            "color": color,
            "translation": [-3.5 + (column + row / 2) * _CUBE_M * 1.1, (row + 0.5) * _CUBE_M, -1],
        }
        for (row, column), color in zip(places, _CUBE_COLORS, strict=True)
    ]
    await asyncio.gather(*map(world.spawn, specs))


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
