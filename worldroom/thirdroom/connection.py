"""One WebRTC connection to a client in the call. Either end may add to it later."""

import asyncio
import contextlib
import secrets
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from aiortc import (
    RTCCertificate,
    RTCDataChannel,
    RTCDataChannelParameters,
    RTCDtlsFingerprint,
    RTCDtlsParameters,
    RTCDtlsTransport,
    RTCIceGatherer,
    RTCIceParameters,
    RTCIceTransport,
    RTCIceTransportPolicy,
    RTCSctpTransport,
)
from aiortc.sdp import candidate_to_sdp

from worldroom.replication.voice.packets import VoicePacket
from worldroom.thirdroom.descriptions import (
    SCTP_PORT,
    Data,
    Section,
    pull_description,
    push_description,
)
from worldroom.webrtc.ice import IceSettings
from worldroom.webrtc.internals.association import is_overfilled
from worldroom.webrtc.internals.path import Path
from worldroom.webrtc.link import MAX_CANDIDATES
from worldroom.webrtc.sdp import Audio
from worldroom.webrtc.sfu.media import Media
from worldroom.webrtc.streams import REPORT_EVERY_S, Streams
from worldroom.worlds.errors import Refused

SILENCE_S = 10.0
MAX_CHANNELS = 4
BACKED_UP_BYTES, MAX_QUEUED_BYTES = 64 * 1024, 1024 * 1024
_QUIET_S = 2.0
"""After this, the far end is asked each second whether it is there."""


class NoPlace(Refused):
    """There may be one later."""


class Connection:
    def __init__(self, settings: IceSettings, servers: list[dict[str, Any]]) -> None:
        self.on_voice: Callable[[VoicePacket], None] = lambda _: None
        self.on_data: Callable[[bytes], None] = lambda _: None
        self.problem: str | None = None
        """Why it is over."""
        self.refusal: Refused | None = None
        """If it is over by our choice."""
        self._settings = settings
        policy = RTCIceTransportPolicy.RELAY if settings.relay_only else RTCIceTransportPolicy.ALL
        # The path sees to STUN and TURN. With no list, aiortc would use a public server.
        self._ice = RTCIceTransport(RTCIceGatherer([], policy))
        self._dtls = RTCDtlsTransport(self._ice, [RTCCertificate.generateCertificate()])
        self._sctp = RTCSctpTransport(self._dtls, SCTP_PORT)
        self._sctp.on("datachannel", self._use)
        self._path = Path(self._dtls, settings, servers, self._receive_media)
        self._path.on_record = self._notice_record
        self._channels: list[RTCDataChannel] = []
        self._candidates: set[str] = set()
        self._ssrc = 2 + secrets.randbelow(2**31 - 2)
        self._is_caller = False
        self._version = 0
        self._agreed: list[Section] = []
        """Our side of it."""
        self._offered: list[Section] | None = None
        self._their_port: int | None = None
        self._streams: Streams | None = None
        self._slot: int | None = None
        self._heard_at = 0.0
        self._running: asyncio.Task[None] | None = None

    @property
    def stream_id(self) -> str:
        return f"slot-{self._ssrc}"

    @property
    def is_up(self) -> bool:
        return self._dtls.state == "connected"

    @property
    def is_backed_up(self) -> bool:
        return any(channel.bufferedAmount > BACKED_UP_BYTES for channel in self._channels)

    @property
    def lacks_our_audio(self) -> bool:
        """As with a stock client that has no microphone, which offers data alone."""
        return self._slot is None and self._offered is None

    async def offer(self) -> str:
        """The first has audio and a data channel. A later one adds audio to what is agreed."""
        if not self._agreed:
            self._is_caller = True
            self._path.take_control()
            self._use(RTCDataChannel(self._sctp, RTCDataChannelParameters("channel")))
            self._offered = [Audio("0", True, True, self._ssrc), Data("1")]
        else:
            others = [each for each in self._agreed if isinstance(each, Audio)]
            like = others[0] if others else Audio("", True, True, self._ssrc)
            added = replace(like, mid=secrets.token_hex(2), sends=True, receives=not others)
            self._offered = [*self._agreed, added]
        return await self._describe(self._offered, "actpass")

    async def answer(self, offer: str) -> str:
        """An offer of ours that crossed it is dropped. Raises ProtocolError."""
        transport, theirs = pull_description(offer)
        audio = [each for each in theirs if isinstance(each, Audio)]
        hearing = next((each for each in audio if each.receives), None)
        speaking = next((each for each in audio if each.sends), None)
        ours: list[Section] = [
            replace(each, sends=each is hearing, receives=each is speaking, ssrc=self._ssrc)
            if isinstance(each, Audio)
            else each
            for each in theirs
        ]
        answer = await self._describe(ours, "passive" if self._is_caller else "active")
        await self._agree(transport, ours, theirs)
        return answer

    async def take_answer(self, answer: str) -> None:
        """Ignored if no offer awaits one. Raises ProtocolError."""
        if self._offered is not None:
            transport, theirs = pull_description(answer)
            await self._agree(transport, self._offered, theirs)

    async def add_candidate(self, line: str) -> None:
        """Their end is never passed on: a browser with only .local names is known by its checks."""
        is_new = line not in self._candidates and len(self._candidates) < MAX_CANDIDATES
        if is_new and (candidate := self._settings.usable_candidate(line)):
            self._candidates.add(line)
            await self._ice.addRemoteCandidate(candidate)

    def send(self, data: bytes) -> None:
        if channel := next((it for it in self._channels if it.readyState == "open"), None):
            if channel.bufferedAmount > MAX_QUEUED_BYTES:
                self.refuse("It does not read what it is sent.")
            else:
                channel.send(data)

    def send_voice(self, packet: VoicePacket) -> None:
        if self._streams and self._slot is not None:
            self._streams.send(self._slot, packet, time.monotonic())

    def refuse(self, why: str, *, for_now: bool = False) -> None:
        if self.problem is None:
            self.problem, self.refusal = why, (NoPlace if for_now else Refused)(why)

    async def close(self) -> None:
        """It finishes even if it is cancelled, or the socket would stay open."""
        self.problem = self.problem or "It was closed."
        closing = asyncio.create_task(self._close())
        try:
            await asyncio.shield(closing)
        finally:
            await asyncio.wait([closing])

    async def _close(self) -> None:
        if self._running is not None:
            self._running.cancel()
            await asyncio.wait([self._running])
        await self._sctp.stop()
        await self._dtls.stop()
        await self._ice.stop()

    async def _describe(self, sections: list[Section], setup: str) -> str:
        gatherer = self._ice.iceGatherer
        await gatherer.gather()
        ice, prints = gatherer.getLocalParameters(), self._dtls.getLocalParameters().fingerprints
        assert ice.usernameFragment and ice.password
        digest = next(each.value for each in prints if each.algorithm == "sha-256")
        found = [f"a=candidate:{candidate_to_sdp(each)}" for each in gatherer.getLocalCandidates()]
        ours = Media(ice.usernameFragment, ice.password, f"sha-256 {digest}", setup, [], found)
        self._version += 1
        return push_description(ours, sections, self._version)

    async def _agree(self, transport: Media, ours: list[Section], theirs: list[Section]) -> None:
        self._agreed, self._offered, by_mid = ours, None, {each.mid: each for each in theirs}
        pairs = [
            (our, their)
            for our in ours
            if isinstance(our, Audio) and isinstance(their := by_mid.get(our.mid), Audio)
        ]
        sending = (n for n, (our, their) in enumerate(pairs) if our.sends and their.receives)
        self._slot, self._streams = next(sending, None), None
        if pairs:
            sides = [our for our, _ in pairs], [their for _, their in pairs]
            self._streams = Streams(self._path, *sides, "bridge", time.monotonic())
        self._their_port = next((each.port for each in theirs if isinstance(each, Data)), None)
        for line in transport.candidates:
            await self.add_candidate(line)
        if self._running is None:
            self._running = asyncio.create_task(self._run(transport))
        elif self.is_up and self._their_port is not None:
            await self._sctp.start(None, self._their_port)

    async def _run(self, theirs: Media) -> None:
        with contextlib.suppress(Exception):  # aiortc raises whatever it runs into
            await self._ice.start(RTCIceParameters(theirs.ufrag, theirs.password))
            if self._ice.state == "completed":
                fingerprint = RTCDtlsFingerprint(*theirs.fingerprint.split())
                await self._dtls.start(RTCDtlsParameters([fingerprint]))
            if self.is_up and self._their_port is not None:
                await self._sctp.start(None, self._their_port)
            now = self._heard_at = time.monotonic()
            while self.is_up and now - self._heard_at < SILENCE_S:
                await asyncio.sleep(REPORT_EVERY_S)
                now = time.monotonic()
                if self._streams:
                    self._streams.report(now, time.time())
                if now - self._heard_at > _QUIET_S and await self._path.is_answered():
                    self._heard_at = now
        self.problem = self.problem or "The connection failed, or fell silent."

    def _use(self, channel: RTCDataChannel) -> None:
        if len(self._channels) >= MAX_CHANNELS:
            self.refuse("It opened too many data channels.")
        else:
            self._channels.append(channel)
            channel.on("message", self._receive)

    def _receive(self, data: bytes | str) -> None:
        if not self.problem:
            self.on_data(data if isinstance(data, bytes) else b"\xff" * len(data))  # no action

    def _notice_record(self, record: bytes) -> bool:
        """True drops it."""
        if is_overfilled(self._sctp):
            self.refuse("It is sending a message that is far too large.")
        return self.refusal is not None

    def _receive_media(self, data: bytes) -> None:
        now = time.monotonic()
        if self._streams and not self.problem and (voice := self._streams.receive(data, now)):
            self._heard_at = now
            self.on_voice(voice[1])
