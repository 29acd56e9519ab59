"""One login at work: what all of its visits share."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable
from pathlib import Path

from worldroom.client.assets import Assets, OnProgress
from worldroom.client.background import in_background
from worldroom.client.blocks import Blocks
from worldroom.client.checkpoints import CheckpointQueue
from worldroom.client.mail import Mail
from worldroom.client.readings import Readings
from worldroom.client.watch import RoomWatch
from worldroom.matrix import avatars, rooms, upgrades
from worldroom.matrix.device_files import DeviceFiles
from worldroom.matrix.encryption.self_signing import sign_own_device
from worldroom.matrix.inbox import Inbox
from worldroom.matrix.login import Login
from worldroom.matrix.session import Session
from worldroom.matrix.signalling import TurnServers
from worldroom.matrix.sync import Batch
from worldroom.storage.cache import MediaCache
from worldroom.storage.folders import private_folder
from worldroom.webrtc.ice import IceSettings
from worldroom.webrtc.sfu.pool import Pool


class Account:
    def __init__(
        self, session: Session, data_dir: Path, ice: IceSettings, on_progress: OnProgress | None
    ) -> None:
        self.session = session
        self.data_dir = data_dir
        self.ice = ice
        self.blocks = Blocks(session)
        self.checkpoints = CheckpointQueue()
        self.readings = Readings()
        self.sfus = Pool()
        """Only a host bot runs it."""
        self.turn = TurnServers(session)
        cache = MediaCache(data_dir / "cache")
        self.assets = Assets(session, cache, on_progress or (lambda *_: None))
        files = DeviceFiles(data_dir, session.user_id, session.device_id)
        private_folder(files.folder)
        self._inbox = Inbox(session, files)
        self.mail = Mail(session, self._inbox)
        self._inbox_wanted = asyncio.Event()
        self._profile = avatars.Profile(session)

    @contextlib.asynccontextmanager
    async def watch(self, room: str, *, in_person: bool) -> AsyncIterator[RoomWatch]:
        """Joins the room if need be. Someone who comes in person brings their avatar."""
        self._inbox_wanted.set()
        state = await rooms.join_world(self.session, room)
        await upgrades.furnish(self.session, state)
        lacks_avatar = in_person and not await avatars.bring_avatar(self.session, state)
        await self.wait_until_live()
        await self.blocks.refresh()
        async with self.follow(state.room_id) as watch, contextlib.AsyncExitStack() as stack:
            if lacks_avatar:
                wearing = self._profile.wear(lambda: watch.state)
                await stack.enter_async_context(in_background(wearing))
            yield watch

    @contextlib.asynccontextmanager
    async def follow(self, room_id: str) -> AsyncIterator[RoomWatch]:
        """A room that the account has joined, whether or not it is a world."""
        await self.wait_until_live()
        watch = RoomWatch(self.session, room_id)
        async with watch.following(self._inbox):
            yield watch

    @property
    def problem(self) -> str | None:
        """Why the latest sync failed."""
        return self._inbox.problem

    def listening(
        self, listener: Callable[[Batch], None]
    ) -> contextlib.AbstractContextManager[None]:
        return self._inbox.listening(listener)

    async def wait_until_live(self) -> None:
        """From its return on, listeners miss nothing."""
        self._inbox_wanted.set()
        await self._inbox.wait_until_live()

    async def cross_sign(self, recovery: str = "") -> None:
        """Signs the device once the inbox is read for another reason. Logs a failure."""
        await self._inbox_wanted.wait()
        await sign_own_device(self._inbox.order, recovery)

    async def read_inbox_once_wanted(self) -> None:
        """A program that enters no world must not take signals from one that does."""
        await self._inbox_wanted.wait()
        async with self.blocks.following(self._inbox):
            await self._inbox.run()


@contextlib.asynccontextmanager
async def open_account(
    login: Login,
    data_dir: Path,
    ice: IceSettings | None = None,
    on_progress: OnProgress | None = None,
) -> AsyncIterator[Account]:
    async with login.session() as session:
        account = Account(session, data_dir, ice or IceSettings.from_environment(), on_progress)
        async with in_background(account.read_inbox_once_wanted()):
            yield account
