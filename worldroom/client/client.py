"""The public entry to the Python API."""

import contextlib
import os
from collections.abc import AsyncIterator, Iterable
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, TypeAlias

from worldroom.client import archives, errands, logins, templates
from worldroom.client.account import Account, open_account
from worldroom.client.assets import OnProgress
from worldroom.client.installed import Source, installing
from worldroom.client.stay import stay_in
from worldroom.client.world import World
from worldroom.matrix import avatars, creation, login, rooms
from worldroom.matrix.state import WORLD
from worldroom.replication.roles import Wishes
from worldroom.storage.folders import data_folder
from worldroom.storage.models import upload_name
from worldroom.webrtc.ice import IceSettings
from worldroom.worlds.errors import Refused, WorldroomError

FilePath: TypeAlias = str | os.PathLike[str]


@dataclass(frozen=True, slots=True)
class WorldInfo:
    room_id: str
    name: str


class Client:
    """From `connect`. A `room` is an ID, an alias, a matrix: URI, or a link."""

    def __init__(self, account: Account) -> None:
        self._account = account
        self._session = account.session

    @property
    def user_id(self) -> str:
        return self._session.user_id

    async def create_world(
        self,
        name: str,
        *,
        scene: FilePath | None = None,
        cards: FilePath | None = None,
        alias: str | None = None,
        public: bool = False,
        encrypted: bool = False,
        hosts: Iterable[str] = (),
        fly: bool = False,
        earshot: float | None = None,
        reference: float | None = None,
        rolloff: float | None = None,
    ) -> str:
        """Returns the room ID. Each of `hosts` is invited, listed as a host bot and trusted.

        `cards` is a JSON or TOML template of the cards, prefabs and scripts that it starts with.
        With `fly`, every member may fly. A voice is at full level within `reference` metres, fades
        by `rolloff`, and is not heard beyond `earshot` metres. With `encrypted`, chat, photos and
        signalling are end-to-end encrypted, for good; cards and files are not.
        """
        settings = creation.first_settings(fly, earshot, reference, rolloff)
        template = None if cards is None else await templates.read_template(self._account, cards)
        plan = await creation.plan_world(self._session, name, alias, public, _listed(hosts))
        scene_url = await self._account.assets.upload_scene(None if scene is None else Path(scene))
        checkpoint = await template.first_checkpoint(self._account) if template else None
        contents = creation.Contents(settings=settings, checkpoint=checkpoint, encrypted=encrypted)
        return await creation.create_world(self._session, plan, scene_url, contents)

    async def list_worlds(self) -> list[WorldInfo]:
        """The worlds whose rooms you have joined."""
        return [WorldInfo(*world) for world in await rooms.list_worlds(self._session)]

    async def set_scene(self, room: str, file: FilePath) -> str:
        """Returns the scene's URL. Those inside move to its spawn point."""
        scene = await self._account.assets.read_scene(Path(file))
        state = await rooms.join_world(self._session, room)
        if state.power(self.user_id) < (needed := state.power_to_write(WORLD)):
            raise Refused(
                f"Changing the scene takes power {needed} in this room. Ask a room admin."
            )
        url = await self._account.assets.upload(upload_name(Path(file), scene), scene)
        content = state.content(WORLD) | {"scene_url": url}
        content.pop("scene_preview_url", None)  # it shows the old scene
        await rooms.write_event(self._session, state.room_id, WORLD, "", content)
        return url

    async def set_avatar(self, file: FilePath) -> str:
        """Returns the avatar's URL. You wear it in every world."""
        url = await self._account.assets.upload_avatar(Path(file))
        await avatars.choose_avatar(self._session, url)
        return url

    async def upload_model(self, file: FilePath) -> dict[str, Any]:
        """Returns the keys that make a card that model, to be put in a spec."""
        url, sha256 = await self._account.assets.upload_model(Path(file))
        return {"type": "3d", "dataLocation": url, "dataSha256": sha256}

    async def upload_picture(self, file: FilePath) -> dict[str, Any]:
        """A PNG, JPEG, WebP, GIF, SVG, WebM or MP4 file. Returns the keys that make a card show
        it, with a `scale` in its proportions and a longer side of one metre."""
        return await self._account.assets.upload_picture(Path(file))

    async def upload_sound(self, file: FilePath) -> str:
        """An MP3, Ogg or WAV file. Returns its URL, for a card's `sound`."""
        return await self._account.assets.upload_sound(Path(file))

    async def block(self, user_id: str) -> None:
        """Silences and hides someone in every world. It is Matrix's ignore list, so it holds in
        your other Matrix clients too."""
        await self._account.blocks.change(user_id, blocked=True)

    async def unblock(self, user_id: str) -> None:
        await self._account.blocks.change(user_id, blocked=False)

    async def blocked(self) -> list[str]:
        """User IDs, sorted."""
        return sorted(await self._account.blocks.read())

    async def undo(self, room: str, user_id: str, *, since: datetime) -> int:
        """Undoes what one person made, changed and deleted from then on. Returns how many cards."""
        return await errands.undo(self._account, room, user_id, since)

    async def export_world(self, room: str, file: FilePath) -> str:
        """Writes the cards, the scene and every asset to one archive. Returns the room ID."""
        return await archives.export_world(self._account, room, Path(file))

    async def import_world(
        self,
        file: FilePath,
        *,
        name: str | None = None,
        alias: str | None = None,
        public: bool = False,
        hosts: Iterable[str] = (),
    ) -> str:
        """Makes a new world from an archive. Returns the room ID."""
        return await archives.import_world(
            self._account, Path(file), name=name, alias=alias, public=public, hosts=_listed(hosts)
        )

    @contextlib.asynccontextmanager
    async def join(
        self,
        room: str,
        *,
        can_host: bool = True,
        avatar: bool = True,
        behaviors: Iterable[Source] = (),
    ) -> AsyncIterator[World]:
        """Joins the room if need be, waits up to 30 s for a host, and gives the first view.

        With `can_host`, this program hosts when it is the best there is. Without `avatar`, it is
        not among the people, and sees what is in view of the spawn point. While it hosts, it runs
        `behaviors`: classes that extend `Behavior`, and folders or files that define them.
        """
        async with (
            installing(behaviors) as installed,
            stay_in(self._account, room, Wishes(avatar, can_host), installed=installed) as stay,
        ):
            yield World(stay)


@contextlib.asynccontextmanager
async def connect(
    *,
    homeserver: str | None = None,
    user_id: str | None = None,
    password: str | None = None,
    access_token: str | None = None,
    data_dir: FilePath | None = None,
    on_progress: OnProgress | None = None,
    relay_only: bool | None = None,
) -> AsyncIterator[Client]:
    """Logs in with a password or a token, or else uses the stored login.

    A new login is stored, unless the data folder holds another account's. `on_progress` is called
    during transfers with a name, the bytes done, and the bytes in all or None. With `relay_only`,
    links go through a TURN server, which hides your address; None means WORLDROOM_RELAY_ONLY.
    """
    folder, ice = data_folder(data_dir), IceSettings.from_environment(relay_only)
    current: login.Login
    async with contextlib.AsyncExitStack() as stack:
        if password is None and access_token is None:
            current = await logins.stored_login(folder)
            if user_id is not None and not login.names(user_id, current.user_id):
                raise WorldroomError(
                    f"The stored login is {current.user_id}. To be {user_id}, give password= or "
                    "access_token=."
                )
        else:
            previous = await logins.previous_login(folder)
            current = await logins.log_in(
                user_id or "", homeserver, password, access_token, previous, folder, replaces=False
            )
            if previous is None or previous.user_id == current.user_id:
                current = await logins.store_login(folder, current)
            elif access_token is None:
                stack.push_async_callback(_drop_device, current, folder)
        yield Client(
            await stack.enter_async_context(open_account(current, folder, ice, on_progress))
        )


def _listed(hosts: Iterable[str]) -> list[str]:
    return [hosts] if isinstance(hosts, str) else list(hosts)


async def _drop_device(unstored: login.Login, folder: Path) -> None:
    """Nothing remembers it, and signals would pile up for it for ever."""
    with contextlib.suppress(WorldroomError):
        await logins.end_login(unstored, folder)
