"""Two events that do not know of each other, as when both are sent at once."""

import asyncio
import contextlib
import secrets
import shutil

import event_holder
from waiting import until
from worldroom.matrix.session import v3


def allow_forks(folder):
    """Gives the settings for a Synapse that runs in `folder`, where Python finds the module."""
    shutil.copy(event_holder.__file__, folder)
    return {"modules": [{"module": "event_holder.EventHolder"}]}


@contextlib.asynccontextmanager
async def overtaken(folder, client, room_id, event_type, content, key=None):
    """The event arrives after those sent in the block, and has seen none of them."""
    place = folder / secrets.token_hex(8)
    how = ("send", event_type, place.name) if key is None else ("state", event_type, key)
    body = content | {event_holder.HELD_AT: str(place)}
    sending = asyncio.create_task(client._session.request("PUT", v3("rooms", room_id, *how), body))
    await until(lambda: place.exists() or (sending.done() and sending.result()))
    try:
        yield
    finally:
        place.unlink()
        await sending
