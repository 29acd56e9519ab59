"""One WebRTC connection with the two channels."""

import asyncio
import contextlib
from collections.abc import Callable
from functools import partial
from typing import Any

from aiortc import (
    RTCBundlePolicy,
    RTCConfiguration,
    RTCDataChannel,
    RTCIceTransportPolicy,
    RTCPeerConnection,
    RTCSessionDescription,
)

from worldroom.replication.effects import Channel
from worldroom.replication.errors import ProtocolError
from worldroom.replication.messages import Bye
from worldroom.webrtc import internals
from worldroom.webrtc.ice import IceSettings

MAX_CANDIDATES = 64
MAX_QUEUED_BYTES = 8 * 1024 * 1024
"""Past this the far end is not reading, and the link is closed."""
_FLUSH_S = 0.5


class Link:
    def __init__(
        self,
        settings: IceSettings,
        servers: list[dict[str, Any]],
        on_open: Callable[[], None],
        on_data: Callable[[Channel, bytes], None],
        on_end: Callable[[Bye], None],
    ) -> None:
        self._settings = settings
        self._on_data = on_data
        self._on_end = on_end
        self._candidates: set[str] = set()
        policy = RTCIceTransportPolicy.RELAY if settings.relay_only else RTCIceTransportPolicy.ALL
        self._connection = connection = RTCPeerConnection(
            RTCConfiguration(settings.usable_servers(servers), policy, RTCBundlePolicy.MAX_BUNDLE)
        )
        self._channels: dict[Channel, RTCDataChannel] = {
            "control": connection.createDataChannel("control", negotiated=True, id=0),
            "poses": connection.createDataChannel(
                "poses", negotiated=True, id=1, ordered=False, maxRetransmits=0
            ),
        }
        internals.choose_sockets(connection, settings)
        self._channels["control"].on("open", on_open)
        for name, channel in self._channels.items():
            channel.on("message", partial(self._receive, name))
            channel.on("close", self._ended)
        connection.on("connectionstatechange", self._check_state)
        connection.on("datachannel", lambda _: self._broke("it opened a third channel"))

    @property
    def backed_up(self) -> bool:
        return self._queued_bytes() > 0

    async def make_offer(self) -> str:
        await self._connection.setLocalDescription(await self._connection.createOffer())
        return self._connection.localDescription.sdp

    async def answer_offer(self, sdp: str) -> str:
        await self._set_remote("offer", sdp)
        await self._connection.setLocalDescription(await self._connection.createAnswer())
        return self._connection.localDescription.sdp

    async def take_answer(self, sdp: str) -> None:
        await self._set_remote("answer", sdp)

    async def add_candidate(self, line: str) -> None:
        """Only after the remote description. Skips repeats and whatever is not usable."""
        if line in self._candidates or len(self._candidates) >= MAX_CANDIDATES:
            return
        if candidate := self._settings.usable_candidate(line):
            self._candidates.add(line)
            candidate.sdpMLineIndex = 0  # everything is bundled
            await self._connection.addIceCandidate(candidate)

    def send(self, channel: Channel, data: bytes) -> None:
        if self._channels[channel].readyState != "open":
            return
        if self._queued_bytes() > MAX_QUEUED_BYTES:
            self._broke("it does not read what it is sent")
            return
        try:
            self._channels[channel].send(data)
        except ValueError:
            self._broke("it takes no message of that size")

    async def close(self) -> None:
        """Gives the last message, which says why, a moment to arrive."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_FLUSH_S):
                while self._is_open() and internals.has_unacknowledged_data(self._connection):
                    await asyncio.sleep(0.01)
        await self._connection.close()

    async def _set_remote(self, kind: str, sdp: str) -> None:
        # Candidates go through our filter. An early end-of-candidates would make ICE give up
        # on a browser that offers only .local names.
        lines = sdp.splitlines()
        media = [line for line in lines if line.startswith("m=")]
        if len(media) != 1 or not media[0].startswith("m=application"):
            raise ProtocolError("its SDP must have one section, for data channels")
        rest = [line for line in lines if not line.startswith(("a=candidate", "a=end-of-cand"))]
        try:
            description = RTCSessionDescription("\r\n".join([*rest, ""]), kind)
            await self._connection.setRemoteDescription(description)
        except Exception:  # aiortc's parser raises whatever it runs into
            raise ProtocolError("its SDP is malformed") from None
        for line in lines:
            if line.startswith("a=candidate:"):
                await self.add_candidate(line)

    def _queued_bytes(self) -> int:
        return sum(channel.bufferedAmount for channel in self._channels.values())

    def _is_open(self) -> bool:
        return self._channels["control"].readyState == "open"

    def _receive(self, channel: Channel, data: bytes | str) -> None:
        if isinstance(data, str):
            self._broke("it sent text where bytes belong")
        elif internals.is_overfilled(self._connection):
            self._broke("it is sending a message that is far too large")
        else:
            self._on_data(channel, data)

    def _check_state(self) -> None:
        if self._connection.connectionState in ("failed", "closed"):
            self._ended()

    def _ended(self) -> None:
        self._on_end(Bye("silent", "The link closed."))

    def _broke(self, because: str) -> None:
        self._on_end(Bye.for_error(ProtocolError(because)))
