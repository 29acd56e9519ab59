import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from worldroom.cli.new_world import Hosts, announce
from worldroom.cli.running import Json, Room, run, stored_account
from worldroom.matrix import adoption
from worldroom.matrix.state import SCRIPT_NOT_RUN
from worldroom.storage.models import upload_name
from worldroom.worlds.cards import MXC
from worldroom.worlds.errors import WorldroomError

if TYPE_CHECKING:
    from worldroom.client.account import Account

log = logging.getLogger(__name__)


def command(
    room: Room,
    /,
    *,
    host: Hosts = None,
    scene: Annotated[
        Path | None,
        Parameter(help="A .glb, .gltf or .zip file. Without it, the room's own or the plaza."),
    ] = None,
    json: Json = False,
) -> None:
    async def work() -> None:
        async with stored_account() as account:
            room_id = await adopt(account, room, host or [], scene)
        announce(json, "The room is ready", room_id, account.session.user_id)

    run(work())


async def adopt(account: "Account", room: str, hosts: list[str], scene: Path | None) -> str:
    session = account.session
    state = await adoption.check_adoption(session, room, hosts, has_scene=scene is not None)
    new_url = None
    if scene is not None:
        data = await account.assets.read_scene(scene)
        if not await _holds(account, state.scene_url, data):
            new_url = await account.assets.upload(upload_name(scene, data), data)
    elif not state.scene_url:
        new_url = await account.assets.upload_scene(None)
    elif not MXC.fullmatch(state.scene_url):
        log.warning("Its scene is not on a homeserver, so it will not load. Give one with --scene.")
    if state.has_script:
        log.warning("%s", SCRIPT_NOT_RUN)
    await adoption.adopt(session, state, hosts, new_url)
    return state.room_id


async def _holds(account: "Account", url: str, data: bytes) -> bool:
    try:
        return await account.assets.fetch(url, max_bytes=len(data)) == data
    except WorldroomError:
        return False
