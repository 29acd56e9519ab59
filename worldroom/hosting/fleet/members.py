"""The other bots that are listed in this one's worlds, and how each is set up."""

import asyncio
import contextlib
import logging
import math
import random
import secrets
import time
from collections import Counter

from worldroom.client.account import Account
from worldroom.client.installed import Installed
from worldroom.client.watch import RoomWatch, Update
from worldroom.hosting.budget import Budget
from worldroom.hosting.fleet import setups
from worldroom.hosting.fleet.setups import Values
from worldroom.hosting.resident import Resident
from worldroom.hosting.settings import Settings
from worldroom.replication.messages import Address, new_visit
from worldroom.replication.signals import ALL_DEVICES, Setup, push_signal
from worldroom.worlds.errors import WorldroomError

_LOOK_EVERY_S = 10.0
"""For behaviours that were reloaded, and setups that could not be sent."""
_MAX_ASK_AGAIN_S = 3600.0
_REST_S = 0.5
"""After each round, so that a member who keeps asking costs little."""

log = logging.getLogger(__name__)


class Fleet:
    """Each member is greeted through any world that it shares."""

    def __init__(self, account: Account, installed: Installed, settings: Settings) -> None:
        session = account.session
        visit = new_visit(session.user_id, secrets.token_hex(4))
        self._me = Address(session.user_id, session.device_id, visit)
        self._account = account
        self._installed = installed
        self._settings = settings
        self._ours = setups.own_values(settings, installed)
        self._fleets: dict[RoomWatch, list[str]] = {}
        """Of the worlds in which this bot is listed, best first."""
        self._heard: dict[str, Values] = {}
        self._told: dict[str, tuple[float, float]] = {}
        """When to tell each again if it stays unheard, and how long that wait is."""
        self._heard_in: dict[str, RoomWatch] = {}
        """A world that the member is known to watch."""
        self._reported: dict[str, str] = {}
        self._reports = Budget(1 / 60, 64)
        self._changed = asyncio.Event()

    def count_members(self) -> Counter[str]:
        counts = Counter({"same": 0, "different": 0, "unheard": 0})
        for member in self._members():
            if member not in self._heard:
                counts["unheard"] += 1
            else:
                differs = setups.differences(member, self._heard[member], self._ours)
                counts["different" if differs else "same"] += 1
        return counts

    def count_share(self) -> int:
        return sum(fleet[:1] == [self._me.user_id] for fleet in self._fleets.values())

    async def attend(self, resident: Resident) -> None:
        watch = resident.watch

        def hear(update: Update) -> None:
            if update.state:
                self._note_fleet(watch)
            for each in update.signals:
                if isinstance(each.signal, Setup) and each.raw.sender in self._fleets[watch]:
                    self._heard[each.raw.sender] = each.signal.values
                    self._heard_in[each.raw.sender] = watch
                    if each.signal.asks:
                        self._told.pop(each.raw.sender, None)
                    self._changed.set()

        self._note_fleet(watch)
        try:
            with watch.listening(hear):
                await asyncio.Event().wait()
        finally:
            del self._fleets[watch]

    async def run(self) -> None:
        stored: dict[str, Values] | None = None
        members: dict[str, RoomWatch] = {}
        while True:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_LOOK_EVERY_S if members else None):
                    await self._changed.wait()
            self._changed.clear()
            members = self._members()
            if (ours := setups.own_values(self._settings, self._installed)) != self._ours:
                self._ours, self._told = ours, {}
            self._told = {each: self._told[each] for each in members if each in self._told}
            self._heard_in = {each: it for each, it in self._heard_in.items() if it in self._fleets}
            self._heard = {each: self._heard[each] for each in members if each in self._heard}
            self._report()
            for member, watch in members.items():
                due_at, _ = self._told.get(member, (-math.inf, 0))
                if member not in self._told or (
                    member not in self._heard and time.monotonic() > due_at
                ):
                    await self._tell(member, self._heard_in.get(member, watch))
            if members and stored != self._heard:
                stored = dict(self._heard)
                with contextlib.suppress(WorldroomError):  # a full disk is reported elsewhere
                    await asyncio.to_thread(setups.store_heard, self._account.data_dir, stored)
            await asyncio.sleep(_REST_S)

    def _note_fleet(self, watch: RoomWatch) -> None:
        fleet = watch.room().fleet() if watch.state.is_world else []
        fleet = fleet if self._me.user_id in fleet else []
        if self._fleets.get(watch) != fleet:
            self._fleets[watch] = fleet
            self._changed.set()

    def _members(self) -> dict[str, RoomWatch]:
        """Each with any world that it shares, in case it does not watch them all."""
        shuffled = random.sample(list(self._fleets.items()), len(self._fleets))
        found = {member: watch for watch, fleet in shuffled for member in fleet}
        found.pop(self._me.user_id, None)
        return found

    def _report(self) -> None:
        before, self._reported = self._reported, {}
        for member, theirs in self._heard.items():
            text = setups.differences(member, theirs, self._ours)
            self._reported[member] = before.get(member, "")
            if text != self._reported[member] and self._reports.spend():
                self._reported[member] = text
                advice = " A world behaves as the bot that has it is set up. Make them the same."
                log.warning("%s", text + advice if text else f"{member} agrees with this host now.")

    async def _tell(self, member: str, watch: RoomWatch) -> None:
        setup = Setup(self._ours, asks=member not in self._heard)
        content = push_signal(watch.state.room_id, self._me, None, setup)
        wait_s = min(max(2 * self._told.get(member, (0, 0))[1], _LOOK_EVERY_S), _MAX_ASK_AGAIN_S)
        self._told[member] = time.monotonic() + wait_s, wait_s
        try:
            await self._account.mail.signal(
                watch.state, {member: ALL_DEVICES}, setup.event_type, content
            )
        except WorldroomError:
            self._told.pop(member, None)
