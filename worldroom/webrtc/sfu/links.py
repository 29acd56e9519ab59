"""A follower's two connections to an SFU: one for its slots, and one for its own voice.

The SFU is reached as a host is, through TURN if need be. It is told no address of ours, and learns
one from the checks that arrive.
"""

import asyncio
import contextlib
import secrets
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any

from aiortc import (
    RTCCertificate,
    RTCDtlsFingerprint,
    RTCDtlsParameters,
    RTCDtlsTransport,
    RTCIceGatherer,
    RTCIceParameters,
    RTCIceTransport,
    RTCIceTransportPolicy,
)

from worldroom.replication.voice.packets import SLOTS, VoicePacket
from worldroom.webrtc.ice import IceSettings
from worldroom.webrtc.internals.path import Path
from worldroom.webrtc.sdp import Audio
from worldroom.webrtc.sfu.media import Media, pull_media, push_media
from worldroom.webrtc.streams import REPORT_EVERY_S, Streams
from worldroom.worlds.errors import WorldroomError

SILENCE_S = 4.0
"""As for a link to a host."""
_QUIET_S = 1.5
"""After this, the SFU is asked each second whether it is there."""


class MediaLink:
    def __init__(
        self,
        settings: IceSettings,
        servers: list[dict[str, Any]],
        on_voice: Callable[[int, VoicePacket], None],
    ) -> None:
        self.streams: Streams | None = None
        """While it is connected."""
        self._settings = settings
        self._on_voice = on_voice
        policy = RTCIceTransportPolicy.RELAY if settings.relay_only else RTCIceTransportPolicy.ALL
        # The path sees to STUN and TURN. With no list, aiortc would use a public server.
        self._ice = RTCIceTransport(RTCIceGatherer([], policy))
        self._dtls = RTCDtlsTransport(self._ice, [RTCCertificate.generateCertificate()])
        self._path = Path(self._dtls, settings, servers, self._receive)
        self._ours: list[Audio] = []
        self._heard_at = 0.0

    async def offer_voice(self) -> str:
        self._path.take_control()
        return await self._describe([Audio("0", True, False, _new_ssrc())], "actpass")

    async def answer_slots(self, offer: Media) -> str:
        if offer.is_lite:
            self._path.take_control()
        ours = [replace(each, sends=False, receives=True, ssrc=_new_ssrc()) for each in offer.audio]
        return await self._describe(ours, "passive" if offer.is_lite else "active")

    async def run(self, theirs: Media) -> None:
        """Raises WorldroomError once the SFU is out of reach."""
        usable = list(filter(None, map(self._settings.usable_candidate, theirs.candidates)))
        if not usable:
            raise WorldroomError("None of the SFU's addresses may be used.")
        for candidate in (*usable, None):
            await self._ice.addRemoteCandidate(candidate)
        await self._ice.start(RTCIceParameters(theirs.ufrag, theirs.password, theirs.is_lite))
        if self._ice.state == "completed":
            fingerprint = RTCDtlsFingerprint(*theirs.fingerprint.split())
            await self._dtls.start(RTCDtlsParameters([fingerprint]))
        now = self._heard_at = time.monotonic()
        self.streams = Streams(self._path, self._ours, theirs.audio, "voice", now)
        while self._dtls.state == "connected" and now - self._heard_at < SILENCE_S:
            await asyncio.sleep(REPORT_EVERY_S)
            self.streams.report(now := time.monotonic(), time.time())
            if now - self._heard_at > _QUIET_S and await self._path.is_answered():
                self._heard_at = now
        raise WorldroomError("The SFU is out of reach.")

    async def close(self) -> None:
        self.streams = None
        await self._dtls.stop()
        await self._ice.stop()

    async def _describe(self, audio: list[Audio], setup: str) -> str:
        self._ours = audio
        await self._ice.iceGatherer.gather()
        ice = self._ice.iceGatherer.getLocalParameters()
        assert ice.usernameFragment and ice.password
        prints = self._dtls.getLocalParameters().fingerprints
        digest = next(each.value for each in prints if each.algorithm == "sha-256")
        ours = Media(ice.usernameFragment, ice.password, f"sha-256 {digest}", setup, audio, [])
        return push_media(ours)

    def _receive(self, data: bytes) -> None:
        self._heard_at = now = time.monotonic()
        if self.streams and (voice := self.streams.receive(data, now)):
            self._on_voice(*voice)


class SfuLinks:
    def __init__(self, new_link: Callable[[], MediaLink], speaks: bool) -> None:
        self._down = new_link()
        self._up = new_link() if speaks else None

    @property
    def streams(self) -> list[Streams]:
        """Of those that are connected."""
        return [link.streams for link in (self._down, self._up) if link and link.streams]

    def send(self, packet: VoicePacket) -> None:
        """Now or never."""
        if self._up and self._up.streams:
            self._up.streams.send(0, packet, time.monotonic())

    async def run(
        self, offer: str, reply: Callable[[str, str | None], None], answer: Awaitable[str]
    ) -> None:
        """`reply` gets our answer and our offer. Ends only by WorldroomError."""
        down, up, theirs = self._down, self._up, pull_media(offer, SLOTS)

        async def speak(link: MediaLink) -> None:
            await link.run(pull_media(await answer, 1))

        async with contextlib.AsyncExitStack() as stack:
            for link in filter(None, (down, up)):
                stack.push_async_callback(link.close)
            try:
                async with asyncio.TaskGroup() as tasks:
                    offering = tasks.create_task(up.offer_voice()) if up else None
                    reply(await down.answer_slots(theirs), await offering if offering else None)
                    tasks.create_task(down.run(theirs))
                    if up:
                        tasks.create_task(speak(up))
            except ExceptionGroup as failures:
                raise failures.exceptions[0] from None


def _new_ssrc() -> int:
    return 2 + secrets.randbelow(2**31 - 2)
