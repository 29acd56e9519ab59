"""A host bot in this process, and guest links to its world."""

import contextlib

from worldroom.client import guest_links
from worldroom.client.installed import Installed
from worldroom.hosting.bot import Bot
from worldroom.hosting.settings import Settings, Web, Worlds
from worldroom.hosting.web import listening_socket
from worldroom.matrix import rooms


@contextlib.asynccontextmanager
async def host_bot(client, room_id, public_url="", **sections):
    """`sections` are those of `Settings`."""
    worlds = Worlds(rooms=(room_id,) if room_id else ())
    settings = Settings(**{"web": Web(public_url=public_url), "worlds": worlds} | sections)
    bot = Bot(client._account, Installed(()), settings)
    with listening_socket("127.0.0.1", 0) as listener:
        async with bot.running(listener):
            yield bot


async def invite(client, room_id, life_s=3600, build=False):
    """Gives the link's URL."""
    state = await rooms.read_state(client._session, room_id)
    made = guest_links.make_link(client._session, state, life_s, build=build, label="", bot=None)
    return (await made)[1]


async def revoke(client, room_id, url):
    state = await rooms.read_state(client._session, room_id)
    await guest_links.revoke_link(client._session, state, url)
