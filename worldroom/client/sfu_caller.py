"""Makes and ends a follower's links to the host's SFU, as the host says."""

import asyncio
import logging
from collections.abc import Callable
from functools import partial

from worldroom.client.account import Account
from worldroom.replication.messages import SfuAnswer, SfuHangup, SfuOffer, SfuReply
from worldroom.replication.peer import Peer
from worldroom.replication.voice.packets import VoicePacket
from worldroom.webrtc.sfu.links import MediaLink, SfuLinks
from worldroom.webrtc.streams import Streams
from worldroom.worlds.errors import WorldroomError

log = logging.getLogger(__name__)


class SfuCaller:
    def __init__(
        self, account: Account, peer: Peer, tasks: asyncio.TaskGroup, feed: Callable[..., None]
    ) -> None:
        """`feed` calls one of the peer's inputs."""
        self._account = account
        self._speaks = peer.wishes.avatar
        self._tasks = tasks
        self._tell = partial(feed, peer.tell_of_sfu)
        self._on_voice = partial(feed, peer.receive_from_sfu)
        self._links: SfuLinks | None = None
        self._task: asyncio.Task[None] | None = None
        self._answer: asyncio.Future[str] = asyncio.Future()

    @property
    def streams(self) -> list[Streams]:
        return self._links.streams if self._links else []

    def follow(self, message: SfuOffer | SfuAnswer | SfuHangup) -> None:
        if isinstance(message, SfuAnswer):
            if not self._answer.done():
                self._answer.set_result(message.sdp)
            return
        self.close()
        if isinstance(message, SfuOffer):
            self._answer = asyncio.Future()
            self._task = self._tasks.create_task(self._run(message))

    def send(self, packet: VoicePacket) -> None:
        if self._links:
            self._links.send(packet)

    def close(self) -> None:
        task, self._task, self._links = self._task, None, None
        if task is not None:
            task.cancel()

    async def _run(self, offer: SfuOffer) -> None:
        """Whatever goes wrong here only sends the voice back through the host."""

        def reply(answer: str, ours: str | None) -> None:
            self._tell(SfuReply(offer.call, answer, ours))

        def hear(slot: int, packet: VoicePacket) -> None:
            if self._links is links:
                self._on_voice(slot, packet)

        try:
            new_link = partial(MediaLink, self._account.ice, await self._account.turn.get(), hear)
            links = self._links = SfuLinks(new_link, self._speaks)
            await links.run(offer.sdp, reply, self._answer)
        except Exception as error:
            if isinstance(error, WorldroomError):
                log.info("Voice goes through the host. %s", error)
            else:
                log.warning("The call to the host's SFU failed.", exc_info=True)
        self._tell(SfuHangup(offer.call))
