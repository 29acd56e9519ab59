import asyncio
import contextlib
import gc
import itertools
import os

import pytest
from hypothesis import HealthCheck, settings

import worldroom
from forking import allow_forks
from models import flat_scene
from worldroom.hosting.served import serve_page
from worldroom.hosting.web import listening_socket
from worldroom.matrix.session import v3
from worldroom.testing import Homeserver

os.environ["WORLDROOM_ICE_ADDRESSES"] = "127.0.0.1"
os.environ.pop("WORLDROOM_ICE_PORTS", None)

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=200,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")

_numbers = itertools.count(1)


def pytest_collection_finish():
    """Spares each later search for garbage all that has been imported."""
    gc.freeze()


@pytest.fixture(autouse=True)
def data_dir(tmp_path, monkeypatch):
    """No test touches the real data folder."""
    monkeypatch.setenv("WORLDROOM_DATA_DIR", str(tmp_path / "data"))
    return tmp_path / "data"


@pytest.fixture(scope="session")
def homeserver(tmp_path_factory):
    folder = tmp_path_factory.mktemp("synapse")
    with Homeserver(folder, config=allow_forks(folder)) as server:
        yield server


@pytest.fixture
async def stack():
    """`await stack.enter_async_context(...)` lasts until the test ends."""
    async with contextlib.AsyncExitStack() as opened:
        yield opened


@pytest.fixture
def register(homeserver):
    """Gives the credentials of a new account whose name starts with `name`."""
    return lambda name, server=homeserver: server.register(f"{name}{next(_numbers)}")


@pytest.fixture
def user(homeserver, register, stack, tmp_path):
    """`await user("ada")` is a connected client of a new account with the display name ada."""

    async def connect(name, server=homeserver, **options):
        account = await register(name, server)
        client = await stack.enter_async_context(
            worldroom.connect(
                homeserver=account.homeserver,
                user_id=account.user_id,
                access_token=account.access_token,
                data_dir=tmp_path / f"client{next(_numbers)}",
                **options,
            )
        )
        path = v3("profile", client.user_id, "displayname")
        await client._session.request("PUT", path, {"displayname": name})
        return client

    return connect


@pytest.fixture
def enter(stack):
    """`await enter(client, room_id)` is a world that lasts until the test ends."""
    return lambda client, room, **options: stack.enter_async_context(client.join(room, **options))


@pytest.fixture
def serve(stack):
    """`await serve(client, room_id)` is the URL of a page that acts as that account."""

    async def start(client, room):
        listener = stack.enter_context(listening_socket("127.0.0.1", 0))
        watch = await stack.enter_async_context(client._account.watch(room, in_person=True))
        return await stack.enter_async_context(serve_page(client._account, lambda: watch, listener))

    return start


@pytest.fixture
def floor(tmp_path):
    """A scene file: 400 m of level floor, with the spawn point at the origin."""
    path = tmp_path / "floor.glb"
    path.write_bytes(flat_scene())
    return path


@pytest.fixture
async def hosted(user, enter, floor):
    """A public world on `floor` that a listed bot hosts: (room ID, owner, the bot's world)."""
    owner, bot = await asyncio.gather(user("owner"), user("bot"))
    room_id = await owner.create_world("Floor", scene=floor, public=True, hosts=[bot.user_id])
    return room_id, owner, await enter(bot, room_id, avatar=False)
