"""From a file in the chat to a checked model that a world can name."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

from nio.crypto.attachments import decrypt_attachment
from nio.exceptions import EncryptionError

from worldroom.hosting.chat.call import Call
from worldroom.hosting.chat.language import is_model, is_own_word, plain
from worldroom.matrix import media
from worldroom.matrix.errors import MatrixError
from worldroom.matrix.posts import Attachment, Seal
from worldroom.matrix.sync import ChatLine
from worldroom.storage.models import unpack_model, upload_name
from worldroom.worlds.errors import BadModel, Refused
from worldroom.worlds.gltf import MAX_MODEL_BYTES

LOOKED_BACK = 50
"""How many of the sender's messages are searched for their latest file."""
UPLOAD_BYTES_PER_DAY = 2**30
"""What the bot uploads for one person. Nobody can delete media."""
_DOWNLOAD_S = 180.0
_NO_FILE = "Post a .glb file first, and then send the command again, or reply to the file with it."
_UNREADABLE = f"I met a message that I cannot decrypt, perhaps from before I came. {_NO_FILE}"
_IN_THE_CLEAR = " A world's files are not encrypted, so homeservers can read my copy of it."

Found = TypeVar("Found")


@dataclass(frozen=True, slots=True)
class Taken(Generic[Found]):
    name: str
    url: str
    found: Found
    notice: str
    """To end the answer with."""


async def take(call: Call, check: Callable[[bytes], Found]) -> Taken[Found]:
    """`check` runs on a thread, and raises BadModel."""
    attachment = await _find(call)
    name, url = plain(attachment.name) or "The file", attachment.url
    async with call.transfers:
        try:
            posted = await _download(call, url)
            data, found = await asyncio.to_thread(_open, posted, attachment.seal, check)
        except MatrixError:
            raise
        except (BadModel, Refused) as error:
            raise Refused(f"{name}: {error}") from None
        if data is not posted:
            spend(call, len(data))
            # A sealed file's own name stays secret.
            public = Path("model" if attachment.seal else name.replace("/", "_"))
            url = await call.account.assets.upload(upload_name(public, data), data)
    return Taken(name, url, found, _IN_THE_CLEAR if attachment.seal else "")


def spend(call: Call, size: int) -> None:
    if not call.uploads.spend(size):
        allowed = media.in_words(UPLOAD_BYTES_PER_DAY)
        raise Refused(f"I upload {allowed} a day for each person. Try again tomorrow.")


async def _find(call: Call) -> Attachment:
    request = call.request
    if request.post.attachment:
        return request.post.attachment
    if request.post.reply_to:
        line = await call.history.line(request.post.reply_to)
        if line and line.post and line.post.reply_to and line.sender == call.bot:  # to its hint
            line = await call.history.line(line.post.reply_to)
        if line is None or (attachment := _file_in(call, line)) is None:
            raise Refused(f"I see no file in the message that you replied to. {_NO_FILE}")
        return attachment
    for line in await call.history.before(request.sender, request.post.event_id, LOOKED_BACK):
        found = _file_in(call, line)
        if found and (is_model(found) or found.name.lower().endswith(".zip")):
            return found
    raise Refused(f"I found no model among your last {LOOKED_BACK} messages. {_NO_FILE}")


def _file_in(call: Call, line: ChatLine) -> Attachment | None:
    if line.post is None:  # and passing over it might take an older file for the latest
        raise Refused(_UNREADABLE)
    return line.post.attachment if is_own_word(call.state, line) else None


async def _download(call: Call, url: str) -> bytes:
    try:
        async with asyncio.timeout(_DOWNLOAD_S):
            return await media.download(call.account.session, url, MAX_MODEL_BYTES, lambda *_: None)
    except TimeoutError:
        raise Refused(f"it did not arrive within {_DOWNLOAD_S:.0f} s. Try again.") from None


def _open(data: bytes, seal: Seal | None, check: Callable[[bytes], Found]) -> tuple[bytes, Found]:
    if seal is not None:
        try:
            data = decrypt_attachment(data, seal.key, seal.sha256, seal.iv)
        except (EncryptionError, ValueError):
            raise BadModel("it does not match its message's hash or key. Post it again.") from None
    data = unpack_model(data, _no_side_file)
    return data, check(data)


def _no_side_file(uri: str) -> bytes:
    raise BadModel(
        f"it needs another file, {plain(uri)}. Post a single .glb, or a .zip with all its files."
    )
