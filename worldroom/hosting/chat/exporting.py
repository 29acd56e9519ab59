"""`export`: the world's archive, posted to its room."""

import asyncio
import tempfile
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from nio.crypto.attachments import encrypt_attachment

from worldroom.client.archives import write_archive
from worldroom.hosting.chat import files
from worldroom.hosting.chat.answers import Answer
from worldroom.hosting.chat.call import Call, power_to_be_trusted
from worldroom.hosting.chat.things import inside
from worldroom.matrix import media
from worldroom.matrix.state import RoomState
from worldroom.worlds.errors import WorldroomError
from worldroom.worlds.ledger import Version

MAX_EXPORT_BYTES = 200 * 2**20
_CAPTION = "The world, with its scene and objects. To make a new one from it: worldroom import FILE"


async def export(call: Call) -> Answer:
    call.require(power_to_be_trusted(call.state), "Exporting")
    async with inside(call) as (_, ledger):
        versions = list(ledger.current())
    async with call.transfers:
        data = await _archive(call, versions)
        files.spend(call, len(data))
        name = f"world-{datetime.now(UTC):%Y%m%d-%H%M%S}.zip"
        keys = await _upload(call, name, data)
    info = {"mimetype": "application/zip", "size": len(data)}
    return Answer(_CAPTION, keys | {"msgtype": "m.file", "filename": name, "info": info})


async def _archive(call: Call, versions: list[Version]) -> bytes:
    allowed = min(await media.upload_limit(call.account.session) or 2**62, MAX_EXPORT_BYTES)
    size = 0

    async def read_world() -> tuple[RoomState, list[Version]]:
        return call.state, versions

    def weigh(asset: bytes) -> None:
        nonlocal size
        if (size := size + len(asset)) > allowed:
            raise WorldroomError(
                f"This world's files are over {media.in_words(allowed)}, which is all that I can "
                "post. Use: worldroom export ROOM FILE"
            )

    # A container may have no other folder to write to.
    folder = await asyncio.to_thread(
        tempfile.TemporaryDirectory, prefix="export-", dir=call.account.data_dir
    )
    try:
        path = Path(folder.name, "world.zip")
        await write_archive(call.account, path, read_world, weigh)
        return await asyncio.to_thread(path.read_bytes)
    finally:
        await asyncio.to_thread(folder.cleanup)


async def _upload(call: Call, name: str, data: bytes) -> dict[str, Any]:
    session = call.account.session
    if not call.state.is_encrypted:
        return {"url": await media.upload(session, data, name, lambda *_: None, "application/zip")}
    sealed, file = await asyncio.to_thread(encrypt_attachment, data)
    url = await media.upload(session, sealed, "file", lambda *_: None, "application/octet-stream")
    return {"file": file | {"url": url}}
