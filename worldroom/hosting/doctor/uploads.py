"""The media repository, which holds every checkpoint."""

import contextlib
import secrets

from worldroom.hosting.doctor.checks import Finding, size_of
from worldroom.matrix import media
from worldroom.matrix.errors import MatrixError, Unreachable
from worldroom.matrix.session import Session
from worldroom.worlds.errors import WorldroomError

LEAST_LIMIT_BYTES = 2**20
AMPLE_LIMIT_BYTES = 20 * 2**20
_TRIAL_BYTES = 1024
"""It stays for good, since clients cannot delete media."""
_LARGE_TRIAL_BYTES = 2 * 2**20
"""Over nginx's default limit, and quick on a slow line."""
_ROOM_TO_GROW = 1.25
_RAISE = "Raise max_upload_size on the homeserver."


async def check_round_trip(session: Session) -> Finding:
    data, kind = secrets.token_bytes(_TRIAL_BYTES), "application/octet-stream"
    try:
        url = await media.upload(session, data, "worldroom-doctor", _ignore, kind)
    except WorldroomError as error:
        raise WorldroomError(
            f"An upload failed, so no world could be saved. {error} Check that the homeserver's "
            "media repository is on and has room, and that its proxy passes /_matrix/media/."
        ) from None
    advice = (
        "Check that the homeserver has authenticated media (Matrix 1.11), and that its proxy "
        "passes /_matrix/client/v1/media/ unchanged."
    )
    try:
        returned = await media.download(session, url, 16 * _TRIAL_BYTES, _ignore)
    except WorldroomError:
        raise WorldroomError(f"A file just uploaded cannot be downloaded. {advice}") from None
    if returned != data:
        raise WorldroomError(f"A file just uploaded came back changed. {advice}")
    return Finding("A file went up, and came back the same.")


async def check_limit(session: Session, largest_checkpoint: int) -> Finding:
    limit = await media.upload_limit(session)
    stated = f"takes files of up to {size_of(limit)}" if limit is not None else "states no limit"
    if limit is not None and limit < _ROOM_TO_GROW * largest_checkpoint:
        has = f"a world's checkpoint has {size_of(largest_checkpoint)} already"
        raise WorldroomError(f"The homeserver {stated}, and {has}. {_RAISE}")
    if limit is not None and limit < LEAST_LIMIT_BYTES:
        too_few = "which is too little for scenes and checkpoints"
        raise WorldroomError(f"The homeserver {stated}, {too_few}. {_RAISE}")
    tried = int(min(limit or _LARGE_TRIAL_BYTES, _LARGE_TRIAL_BYTES))
    if await _is_too_large(session.homeserver, tried):
        raise WorldroomError(
            f"The homeserver {stated}, but a proxy before it refuses {size_of(tried)}. Raise the "
            "proxy's limit: in nginx, client_max_body_size."
        )
    is_ample = limit is None or limit >= AMPLE_LIMIT_BYTES
    advice = "" if is_ample else f"Many scenes and avatars are larger. {_RAISE}"
    return Finding(f"The homeserver {stated}.", advice)


async def _is_too_large(homeserver: str, size: int) -> bool:
    """With no token, so the homeserver stores nothing. A proxy refuses before it is asked."""
    headers = {"Content-Type": "application/octet-stream"}
    # One that answers without reading the body may break the connection.
    with contextlib.suppress(Unreachable):
        try:
            async with (
                Session(homeserver) as nobody,
                nobody.stream("POST", "/_matrix/media/v3/upload", bytes(size), headers),
            ):
                pass
        except MatrixError as error:
            return error.status == 413
    return False


def _ignore(_done: int, _total: int | None) -> None:
    """The files are too small for a progress bar."""
