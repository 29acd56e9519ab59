"""A file that a page sends, on its way to the homeserver."""

import re

from aiohttp import web

from worldroom.client.assets import Assets
from worldroom.worlds.errors import WorldroomError

MAX_NAME_LENGTH = 255
_MEDIA_TYPE = re.compile(
    r"(model|image|video|audio)/[a-z0-9.+-]{1,100}|application/(octet-stream|ogg)"
)


def check_upload(request: web.Request, max_bytes: int) -> int:
    """From the headers alone, so that a refusal is quick. Returns the size."""
    size, name = request.content_length, _name(request)
    if not (name.strip() and len(name) <= MAX_NAME_LENGTH):
        raise web.HTTPBadRequest(text=f"A file needs a name of 1 to {MAX_NAME_LENGTH} characters.")
    if not _MEDIA_TYPE.fullmatch(request.content_type):
        raise web.HTTPUnsupportedMediaType(
            text=f"{name} is no model, picture, video or sound. Choose another file."
        )
    if size is None:
        raise web.HTTPLengthRequired(text="An upload must state its Content-Length.")
    if size == 0:
        raise web.HTTPBadRequest(text=f"{name} is empty. Choose another file.")
    if size > max_bytes:
        advice = f"{name} is over {max_bytes // 2**20} MiB, the most you may upload. Shrink it."
        raise web.HTTPRequestEntityTooLarge(max_bytes, size, text=advice)
    return size


async def pass_upload_on(request: web.Request, size: int, assets: Assets) -> str:
    """Returns the `mxc://` URL. A compressed body may not unpack to more than `size`."""
    try:
        data = await request.clone(client_max_size=size + 1).read()
        return await assets.upload(_name(request), data, request.content_type)
    except ConnectionError:
        raise web.HTTPBadRequest(text="The upload was cut off. Try again.") from None
    except WorldroomError as error:
        raise web.HTTPUnprocessableEntity(text=str(error)) from None


def _name(request: web.Request) -> str:
    """With no folder, and nothing that cannot be printed."""
    name = re.split(r"[/\\]", request.query.get("name", ""))[-1]
    return "".join(char if char.isprintable() else " " for char in name)
