"""A pytest plugin for a run in a fresh network namespace: Janus, and bots that use it."""

import asyncio
import contextlib
import itertools

import pytest
from inviting import host_bot
from janus_server import SECRET, lay_network, running_janus
from netns import bring_up_loopback

from waiting import until
from worldroom.hosting.settings import Chat, Janus

_ports = itertools.count(8188)


def pytest_sessionstart():
    bring_up_loopback()
    lay_network()


@pytest.fixture
def start_janus(tmp_path):
    with contextlib.ExitStack() as stack:

        def start(**options):
            port = next(_ports)
            return stack.enter_context(running_janus(tmp_path / f"janus{port}", port, **options))

        yield start


@pytest.fixture
def janus(start_janus):
    return start_janus()


def janus_bot(client, room_id, *servers, secret=SECRET):
    named = Janus(tuple(server.url for server in servers), secret)
    return host_bot(client, room_id, janus=named, chat=Chat(commands=False))


@pytest.fixture
async def on_janus(janus, user, floor, stack):
    """A world whose bot uses `janus`: (room ID, owner, the `Bot`)."""
    owner, account = await asyncio.gather(user("owner"), user("bot"))
    room_id = await owner.create_world("Floor", scene=floor, public=True, hosts=[account.user_id])
    bot = await stack.enter_async_context(janus_bot(account, room_id, janus))
    await until(lambda: account._account.sfus.is_up)
    return room_id, owner, bot


def visit_of(bot):
    return next(each.stay.visit for each in bot.residents if each.stay)


@pytest.fixture
def only_janus(on_janus, monkeypatch):
    """The host forwards nothing itself, so whatever is heard has come through Janus."""
    monkeypatch.setattr(visit_of(on_janus[2]).peer.links, "send_voice", lambda *_: None)
    # Or a follower would call again, for want of what the host counts as sent.
    monkeypatch.setattr("worldroom.replication.voice.ears.DEAD_AFTER_PACKETS", 10**9)
    return on_janus
