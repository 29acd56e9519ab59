"""The host bot: one process that keeps many worlds, and serves the page."""

import contextlib
import logging
import socket
from collections.abc import AsyncIterator

from aiohttp import web

from worldroom.client.account import Account
from worldroom.client.background import in_background
from worldroom.client.installed import Installed
from worldroom.hosting import monitoring
from worldroom.hosting.announcing import WIDGET_EVENT, announce
from worldroom.hosting.chat.commands import ChatCommands
from worldroom.hosting.fleet.draining import drain
from worldroom.hosting.fleet.members import Fleet
from worldroom.hosting.guest_door import GuestDoor
from worldroom.hosting.invitations import Doorkeeper
from worldroom.hosting.resident import House, Resident
from worldroom.hosting.residents import Residents
from worldroom.hosting.settings import Settings
from worldroom.hosting.sfus import named_sfus
from worldroom.hosting.signposts import Signposts
from worldroom.hosting.web import serving
from worldroom.matrix import rooms, upgrades
from worldroom.matrix.errors import LoggedOut
from worldroom.matrix.sync import Batch
from worldroom.worlds.errors import WorldroomError

MAX_TRIED_AT_START = 8
"""An operator who has picked so few worlds is told of a fault in one before anyone comes."""

log = logging.getLogger(__name__)


class Bot:
    def __init__(self, account: Account, installed: Installed, settings: Settings) -> None:
        self.url = ""
        self.public_url = settings.web.public_url
        """How it is reached from outside, with no trailing slash. By default `url`."""
        self._account = account
        self._settings = settings
        self._house = House(account, installed, settings)
        self.residents = Residents(self._house)
        self._fleet = Fleet(account, installed, settings)
        self._guests = GuestDoor(account, self.residents, settings.chat.guest_messages_per_minute)

    @property
    def worlds(self) -> list[str]:
        sound = (each for each in self.residents if each.problem is None)
        return sorted(each.room_id for each in sound if each.watch.state.is_world)

    async def serve_until_failure(self) -> None:
        """Raises once the account is out of its last world, and takes no invitations."""
        raise await self.residents.wait_until_none_is_left()

    @contextlib.asynccontextmanager
    async def running(self, listener: socket.socket) -> AsyncIterator[None]:
        app, session = web.Application(), self._account.session
        self._guests.add_routes(app)
        server_name = session.user_id.partition(":")[2]
        async with contextlib.AsyncExitStack() as stack:
            enter = stack.enter_async_context
            stack.enter_context(self._account.listening(_report_logout))
            await enter(monitoring.watching(app, self._house, self.residents, self._fleet))
            self.url = await enter(
                serving(
                    app,
                    listener,
                    homeserver=session.homeserver,
                    server_name=server_name,
                    options=self._settings.web,
                )
            )
            self._guests.public_url = self.public_url = self.public_url or self.url
            signposts = Signposts(session, self.public_url)
            self._hire_attendants(signposts)
            if (encryption := self._settings.encryption).cross_sign:
                await enter(in_background(self._account.cross_sign(encryption.recovery_key)))
            owner = f"{session.user_id} {session.device_id}"
            await enter(in_background(self._account.sfus.run(named_sfus(self._settings, owner))))
            stack.callback(self._house.places.sweeper.close)
            await enter(in_background(self._fleet.run()))
            await enter(contextlib.aclosing(self.residents))
            await self._move_in()
            stack.push_async_callback(drain, self._house, self.residents)
            await signposts.wait_until_told()
            if self._settings.invitations.are_taken:
                await enter(in_background(Doorkeeper(self._house, self.residents).run()))
            yield

    def _hire_attendants(self, signposts: Signposts) -> None:
        attendants = self._house.attendants
        attendants += [signposts.keep_claimed, signposts.tell_address, self._fleet.attend]
        if self._settings.web.announce:
            attendants.append(self._announce)
        if self._settings.chat.commands:
            attendants.append(ChatCommands(self._house, self.public_url).attend)

    async def _move_in(self) -> None:
        session, is_open = self._account.session, self._settings.invitations.are_taken
        named = await self._join_named()
        if is_open:
            found = named + await rooms.joined_rooms(session)
        else:
            found = named or [room_id for room_id, _ in await rooms.list_worlds(session)]
        if not (found or is_open):
            log.warning("This account is in no world. Name one: worldroom host ROOM")
        picked = named if is_open else found
        tried = picked if len(picked) <= MAX_TRIED_AT_START else []
        for room_id in dict.fromkeys(found):
            # It may be named by both its old room and its upgraded one.
            if not await upgrades.continues_in(session, room_id, found):
                self.residents.add(room_id, insists=room_id in tried)
        await self.residents.finish_starting(must_enter=bool(named) and not is_open)

    async def _join_named(self) -> list[str]:
        """One room's owner must not be able to keep the other worlds from starting."""
        joined, faults = [], {}
        for room in self._settings.worlds.rooms:
            try:
                joined.append((await rooms.join_world(self._account.session, room)).room_id)
            except LoggedOut:
                raise
            except WorldroomError as error:
                faults[room] = error
        for room, fault in faults.items():
            if not (joined or self._settings.invitations.are_taken):
                raise fault
            self.residents.keep_trying_to_join(room, fault)
        return joined

    async def _announce(self, resident: Resident) -> None:
        me = self._account.session.user_id
        await resident.watch.until(
            lambda state: state.is_world and state.power(me) >= state.power_to_write(WIDGET_EVENT)
        )
        await announce(self._account, resident.watch.state, self.public_url)


def _report_logout(batch: Batch) -> None:
    if batch.logged_out:
        log.error("No world is hosted. %s", batch.problem)
