"""Accepting the invitations of those whom the operator allows."""

import asyncio
import contextlib
import fnmatch
import logging
from collections import OrderedDict

import msgspec

from worldroom.hosting.budget import Budget
from worldroom.hosting.resident import House
from worldroom.hosting.residents import Residents
from worldroom.hosting.settings import Invitations
from worldroom.matrix import rooms
from worldroom.matrix.errors import LoggedOut, RateLimited, Unreachable
from worldroom.matrix.invitations import Invitation
from worldroom.matrix.session import v3
from worldroom.matrix.sync import Batch, pending_invitations
from worldroom.storage.records import DamagedRecord, read_record, write_record
from worldroom.worlds.errors import Refused, WorldroomError

MAX_WAITING_PER_INVITER = 100
MAX_WAITING_INVITERS = 1000
FORMAT_VERSION = 1
_RETRY_S = 5.0
_MAX_TRIES = 5

log = logging.getLogger(__name__)


class _Inviters(msgspec.Struct):
    rooms: dict[str, str] = {}


def allows(allowed: Invitations, user_id: str) -> bool:
    server = user_id.partition(":")[2]
    pairs = [(user_id, each) for each in allowed.users] + [(server, s) for s in allowed.servers]
    # A `[` opens an IPv6 address here, and no set of characters.
    return any(fnmatch.fnmatchcase(n.lower(), p.lower().replace("[", "[[]")) for n, p in pairs)


class Doorkeeper:
    """Inviters take turns, so that one who sends many delays the others by one join at most."""

    def __init__(self, house: House, residents: Residents) -> None:
        self._account = house.account
        self._session = house.account.session
        self._settings = house.settings
        self._residents = residents
        self._waiting: OrderedDict[str, dict[str, int]] = OrderedDict()
        """By inviter, the rooms and how often each has been tried."""
        self._inviters_path = house.account.data_dir / "inviters.json"
        self._missed = True
        self._news = asyncio.Event()
        self._logs = Budget(1 / 60, 10)

    async def run(self) -> None:
        with self._account.listening(self._hear):
            while True:
                try:
                    await self._step()
                except LoggedOut:
                    return
                except Exception as error:
                    if self._logs.spend():
                        known = isinstance(error, WorldroomError)
                        log.warning("Invitations wait. %s", error, exc_info=not known)
                    wait_s = error.retry_after_s if isinstance(error, RateLimited) else _RETRY_S
                    await asyncio.sleep(wait_s)

    async def _step(self) -> None:
        if self._waiting:
            await self._answer_next()
        elif self._missed:
            await self._account.wait_until_live()
            found, self._missed = await pending_invitations(self._session), False
            self._hear(Batch(invitations=found))
        else:
            self._news.clear()
            await self._news.wait()

    def _hear(self, batch: Batch) -> None:
        self._missed = self._missed or batch.gap
        for invitation in batch.invitations:
            self._queue(invitation)
        if self._waiting or self._missed:
            self._news.set()

    def _queue(self, invitation: Invitation) -> None:
        """A stranger's is left unanswered, since declining would spend the bot's own rate."""
        inviter = invitation.inviter
        if not allows(self._settings.invitations, inviter):
            if self._logs.spend():
                log.warning("%s is not in the allow-list, so their invitation waits.", inviter)
        elif len(self._waiting.get(inviter, ())) >= MAX_WAITING_PER_INVITER or (
            inviter not in self._waiting and len(self._waiting) >= MAX_WAITING_INVITERS
        ):
            self._missed = True
        else:
            self._waiting.setdefault(inviter, {}).setdefault(invitation.room_id, 0)

    async def _answer_next(self) -> None:
        inviter, tries = next(iter(self._waiting.items()))
        room_id = next(iter(tries))
        try:
            await self._answer(Invitation(room_id, inviter))
        except (LoggedOut, RateLimited):
            raise
        except (Refused, Unreachable) as error:
            tries[room_id] = tries.pop(room_id) + 1
            if isinstance(error, Unreachable) and tries[room_id] < _MAX_TRIES:
                raise
            log.warning("The invitation to %s was given up. %s", room_id, error)
        finally:
            self._waiting.move_to_end(inviter)
        del tries[room_id]
        if not tries:
            del self._waiting[inviter]

    async def _answer(self, invitation: Invitation) -> None:
        room_id, inviter = invitation.room_id, invitation.inviter
        joined = set(await rooms.joined_rooms(self._session))
        if room_id in joined:  # by another process, or by following an upgrade
            return self._residents.add(room_id)
        known = await asyncio.to_thread(self._read_inviters)
        inviters = {room: who for room, who in known.items() if room in joined}
        if reason := self._why_not(list(inviters.values()).count(inviter)):
            log.warning("The invitation to %s is declined. %s", room_id, reason)
            await self._session.request("POST", v3("rooms", room_id, "leave"), {"reason": reason})
            return
        record = _Inviters(inviters | {room_id: inviter})
        await asyncio.to_thread(write_record, self._inviters_path, record, FORMAT_VERSION)
        await rooms.accept_invitation(self._session, room_id, inviter)
        log.info("Joined %s, invited by %s.", room_id, inviter, extra={"room_id": room_id})
        self._residents.add(room_id)

    def _read_inviters(self) -> dict[str, str]:
        """Blocks. A damaged file costs only the count towards each person's quota."""
        with contextlib.suppress(DamagedRecord):
            if record := read_record(self._inviters_path, _Inviters, FORMAT_VERSION, ""):
                return record.rooms
        return {}

    def _why_not(self, rooms_of_inviter: int) -> str | None:
        worlds = self._settings.worlds
        if len(self._residents) >= worlds.max_rooms:
            return f"This host is full, with {worlds.max_rooms:,} rooms. Ask its operator."
        if rooms_of_inviter >= worlds.max_rooms_per_inviter:
            return (
                f"This host takes {worlds.max_rooms_per_inviter:,} rooms from one person. "
                "Remove it from one of yours, and invite it again."
            )
        return None
