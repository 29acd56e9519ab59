"""The WebSocket of a guest's page. The bot speaks for them, and lends them none of its rights."""

import asyncio

import msgspec
from aiohttp import web

from worldroom.client.background import in_background
from worldroom.client.stay import Stay
from worldroom.client.watch import Update
from worldroom.hosting.budget import Budget
from worldroom.hosting.guest_limits import MAX_CHAT_LENGTH, LinkBudgets, SharedBudgets
from worldroom.hosting.guest_pass import GuestPass, TurnedAway
from worldroom.hosting.guest_sight import Sight
from worldroom.hosting.page_socket import IceServers, PageSocket, Say, SendSignal
from worldroom.matrix import rooms
from worldroom.matrix.state import StateEvent
from worldroom.replication.messages import Address
from worldroom.replication.signals import GUEST_KEY, Accept, Probe, Setup, Status, push_signal
from worldroom.worlds.errors import Refused, WorldroomError
from worldroom.worlds.guest_ids import Guest

_LOOK_EVERY_S = 0.2
_REORDERING = dict.fromkeys([*range(0x202A, 0x202F), *range(0x2066, 0x206A)])
_NO_HOMESERVER = "The host bot cannot reach its homeserver."

_Request = SendSignal | Say | IceServers


class GuestPage(PageSocket):
    requests = msgspec.json.Decoder(_Request)

    def __init__(
        self,
        stay: Stay,
        admitted: tuple[GuestPass, Guest],
        budgets: tuple[LinkBudgets, SharedBudgets],
        websocket: web.WebSocketResponse,
    ) -> None:
        self.guest_pass, self.guest = admitted
        self.stay = stay
        super().__init__(stay.account, stay.watch, websocket, self.guest.user_id)
        self.downloads = 0
        self._of_link, self._shared = budgets
        self._messages = Budget(20, 200)
        self._signals = Budget(4, 100)
        per_minute = self._shared.chat_per_minute
        self._chat = Budget(0.8 * per_minute / 60, per_minute)
        self._sight = Sight()

    async def run(self) -> None:
        state = self._sight.meet(self.watch.state, {self.user_id, *self._people()})
        self._greet(world=None, state=state, ignored=[], relay_only=False)
        async with in_background(self._keep_up()):
            await self._converse()

    async def _keep_up(self) -> None:
        """Arrivals and the link's expiry bring no news from Matrix."""
        while self._is_welcome():
            self._tell(self._sight.meet(self.watch.state, self._people()))
            await asyncio.sleep(_LOOK_EVERY_S)
        self._hang_up()

    def _is_welcome(self) -> bool:
        try:
            self.guest_pass.check()
        except TurnedAway:
            return False
        return not self.watch.closed

    def _may_read(self) -> bool:
        return self._messages.spend() and self._is_welcome()

    def _people(self) -> set[str]:
        peer = self.stay.visit.peer
        standbys = (each.user_id for each in peer.follower.standbys)
        host = [peer.follower.host.user_id] if peer.follower.host else []
        return {*peer.follower.replica.roster.values(), *standbys, *host, *peer.room.candidates()}

    def _tell(self, news: list[StateEvent]) -> None:
        if news:
            self._post("state", events=news)

    def _hear(self, update: Update) -> None:
        if not self._is_welcome():
            return
        signals = [
            each.raw
            for each in update.signals
            if each.envelope.for_visit == self.visit
            and each.envelope.guest is None
            and self.watch.state.is_joined(each.raw.sender)
        ]
        senders = {line.sender for line in update.chat} | {raw.sender for raw in signals}
        if update.state:
            self._tell(self._sight.hear(self.watch.state, update.state))
        self._tell(self._sight.meet(self.watch.state, senders))
        for line in update.chat:
            self._post("chat", sender=line.sender, text=line.text)
        for raw in signals:
            self._post("signal", sender=raw.sender, event_type=raw.type, content=raw.content)
        self._tell_problem(self.watch.problem and _NO_HOMESERVER)

    async def _carry_out(self, request: _Request) -> object:
        try:
            match request:
                case IceServers():
                    return await self._ice_servers()
                case Say():
                    await self._say(request.text)
                case SendSignal():
                    await self._signal(request)
        except Refused:
            raise
        except WorldroomError:  # its advice is for the bot's operator
            raise Refused("The host bot could not pass that on. Try again in a moment.") from None
        return None

    async def _say(self, text: str) -> None:
        """On one line, so that no part of it stands without the guest's mark."""
        if self.watch.state.power_to_post > 0:
            raise Refused("Only some members may write in this room. Use your voice.")
        line = " ".join(rooms.checked_chat(text).translate(_REORDERING).split())
        if not 0 < len(line) <= MAX_CHAT_LENGTH:
            raise Refused(f"A guest's message may have {MAX_CHAT_LENGTH:,} characters. Split it.")
        if not (self._chat.spend() and self._shared.chat.spend()):
            raise Refused(
                f"Guests may write {self._shared.chat_per_minute} messages a minute between them. "
                "Wait a little, or use your voice."
            )
        # With no mentions stated, "@room" would notify everyone, by the bot's power.
        extra = {GUEST_KEY: self.user_id, "m.mentions": {}}
        marked = f"{self.guest.display_name}: {line}"
        async with self._chat_order:
            await self._account.mail.say(self.watch.state, marked, extra)

    async def _signal(self, request: SendSignal) -> None:
        """It is written afresh, so that nothing of the page's own travels in the bot's name."""
        envelope, signal = self._read_signal(request)
        is_hosting = isinstance(signal, Probe) and signal.hosting
        if is_hosting or isinstance(signal, Status | Setup | Accept):
            raise Refused("A guest cannot host.")
        room, to = self.guest_pass.room, request.user_id
        if not (to in self._sight.met and (room.trusts(to) or to in room.candidates())):
            raise Refused("A guest may signal only those who may be hosting.")
        budgets = (self._signals, self._of_link.signals, self._shared.signals)
        if not all(budget.spend() for budget in budgets):
            raise Refused("Too many signals. Slow down.")
        me = Address(self.user_id, envelope.device_id, self.visit)
        content = push_signal(room.room_id, me, envelope.for_visit, signal)
        await self._account.mail.signal(
            self.watch.state, {to: request.device_id}, signal.event_type, content
        )
