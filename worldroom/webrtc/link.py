"""One WebRTC connection with the two channels and the voice slots."""

import asyncio
import contextlib
import logging
import secrets
import time
from collections.abc import Callable, Iterable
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
from worldroom.replication.voice.packets import SLOTS, VoicePacket
from worldroom.webrtc import sdp
from worldroom.webrtc.ice import IceSettings
from worldroom.webrtc.internals.association import Association
from worldroom.webrtc.internals.path import Path
from worldroom.webrtc.status import Connection, poor_quality
from worldroom.webrtc.streams import REPORT_EVERY_S, Streams

MAX_CANDIDATES = 64
MAX_QUEUED_BYTES = 8 * 1024 * 1024
"""Past this the far end is not reading, and the link is closed."""
_FLUSH_S = 0.5
_NO_AUDIO = "The far end set up no audio, so this link has no voice."

log = logging.getLogger(__name__)


class Link:
    def __init__(
        self,
        settings: IceSettings,
        servers: list[dict[str, Any]],
        on_open: Callable[[], None],
        on_data: Callable[[Channel, bytes], None],
        on_voice: Callable[[int, VoicePacket], None],
        on_end: Callable[[Bye], None],
    ) -> None:
        self._settings = settings
        self._on_data = on_data
        self._on_voice = on_voice
        self._on_end = on_end
        self._cname = secrets.token_hex(8)
        self._ssrcs = secrets.SystemRandom().sample(range(2, 2**31), SLOTS)
        self._streams: Streams | None = None
        self._next_report: asyncio.TimerHandle | None = None
        self._candidates: set[str] = set()
        policy = RTCIceTransportPolicy.RELAY if settings.relay_only else RTCIceTransportPolicy.ALL
        # The path sees to STUN and TURN. With no list, aiortc would use a public server.
        self._connection = connection = RTCPeerConnection(
            RTCConfiguration([], policy, RTCBundlePolicy.MAX_BUNDLE)
        )
        self._channels: dict[Channel, RTCDataChannel] = {
            "control": connection.createDataChannel("control", negotiated=True, id=0),
            "poses": connection.createDataChannel(
                "poses", negotiated=True, id=1, ordered=False, maxRetransmits=0
            ),
        }
        self._path = Path(connection, settings, servers, self._receive_media)
        by_id = {0: partial(on_data, "control"), 1: partial(on_data, "poses")}
        self._association = Association(connection, self._path.send_datagram, dict(by_id))
        self._path.on_record = self._receive_record
        self._channels["control"].on("open", self._association.take_over)
        self._channels["control"].on("open", on_open)
        for name, channel in self._channels.items():
            channel.on("message", partial(self._receive, name))
            channel.on("close", self._ended)
        connection.on("connectionstatechange", self._check_state)
        connection.on("datachannel", lambda _: self._broke("it opened a third channel"))

    @property
    def backed_up(self) -> bool:
        return self._association.backed_up

    def status(self) -> Connection:
        if not (self._is_open() and (described := self._path.describe())):
            return Connection()
        route, over, round_trip_s = described
        if self._streams is None:
            return Connection(route, over, round_trip_s, problem=_NO_AUDIO)
        now = time.monotonic()
        loss, arrives = self._streams.loss(now), self._streams.audio_arrives(now)
        return Connection(
            route, over, round_trip_s, loss, arrives, poor_quality(round_trip_s, loss)
        )

    async def make_offer(self) -> str:
        await self._connection.setLocalDescription(await self._connection.createOffer())
        ours = sdp.offered_audio(self._ssrcs)
        return sdp.push_sdp(self._connection.localDescription.sdp, ours, self._cname)

    async def answer_offer(self, text: str) -> str:
        offer = sdp.pull_sdp(text)
        ours = sdp.answering_audio(offer.audio, self._ssrcs)
        await self._set_remote("offer", offer, ours)
        await self._connection.setLocalDescription(await self._connection.createAnswer())
        return sdp.push_sdp(self._connection.localDescription.sdp, ours, self._cname, offer)

    async def take_answer(self, text: str) -> None:
        await self._set_remote("answer", sdp.pull_sdp(text), sdp.offered_audio(self._ssrcs))

    async def add_candidate(self, line: str) -> None:
        """Only after the remote description. Skips repeats and whatever is not usable."""
        if line in self._candidates or len(self._candidates) >= MAX_CANDIDATES:
            return
        if candidate := self._settings.usable_candidate(line):
            self._candidates.add(line)
            candidate.sdpMLineIndex = 0  # everything is bundled
            await self._connection.addIceCandidate(candidate)

    def send(self, channel: Channel, data: bytes) -> None:
        self.queue(channel, data)
        self.flush()

    def queue(self, channel: Channel, data: bytes) -> None:
        """What is queued before one `flush` shares packets."""
        if self._channels[channel].readyState != "open":
            return
        if self._association.backed_up and self._queued_bytes() > MAX_QUEUED_BYTES:
            self._broke("it does not read what it is sent")
        elif not self._association.queue(self._channels[channel], data):
            self._broke("it takes no message of that size")

    def flush(self) -> None:
        self._association.flush()

    def send_voice(self, batch: Iterable[tuple[int, VoicePacket]]) -> None:
        """Each on its slot, now or never. A slot that the far end did not ask for takes nothing."""
        if (streams := self._streams) is not None:
            now = time.monotonic()
            for slot, packet in batch:
                streams.send(slot, packet, now)
            self._report_soon()

    async def close(self) -> None:
        """Gives the last message, which says why, a moment to arrive. Voice ends at once."""
        self._streams = None
        if self._next_report is not None:
            self._next_report.cancel()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_FLUSH_S):
                while self._is_open() and self._association.has_unacknowledged_data:
                    await asyncio.sleep(0.01)
        # If aiortc has begun by itself, and that task is cancelled, a second call never returns.
        if self._connection.signalingState != "closed":
            await self._connection.close()

    async def _set_remote(self, kind: str, remote: sdp.Remote, ours: list[sdp.Audio]) -> None:
        try:
            description = RTCSessionDescription(remote.data_only, kind)
            await self._connection.setRemoteDescription(description)
        except Exception:  # aiortc's parser raises whatever it runs into
            raise ProtocolError("its SDP is malformed") from None
        if remote.audio:
            self._streams = Streams(self._path, ours, remote.audio, self._cname, time.monotonic())
        for line in remote.candidates:
            await self.add_candidate(line)

    def _receive_record(self, record: bytes) -> bool:
        try:
            return self._association.receive(record)
        except Exception:  # aiortc raises whatever it runs into
            log.warning("A link's packet could not be handled.", exc_info=True)
            self._broke("it sent a packet that could not be handled")
            return True

    def _receive_media(self, data: bytes) -> None:
        if self._streams and (voice := self._streams.receive(data, time.monotonic())):
            self._report_soon()
            self._on_voice(*voice)

    def _report_soon(self) -> None:
        if self._next_report is None:
            self._next_report = asyncio.get_running_loop().call_later(REPORT_EVERY_S, self._report)

    def _report(self) -> None:
        """A silent link has no timer."""
        self._next_report = None
        if self._streams and self._streams.report(time.monotonic(), time.time()):
            self._report_soon()

    def _queued_bytes(self) -> int:
        return sum(channel.bufferedAmount for channel in self._channels.values())

    def _is_open(self) -> bool:
        return self._channels["control"].readyState == "open"

    def _receive(self, channel: Channel, data: bytes | str) -> None:
        if isinstance(data, str):
            self._broke("it sent text where bytes belong")
        elif self._association.is_overfilled:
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
