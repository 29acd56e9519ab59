"""The floor: bare aiortc that moves the host's packets, with no world behind it. A process.

It sends when the host does: to a third of its links on each 60 Hz tick, and voice in the same
batches. Data goes through aiortc's own channels. Voice goes straight to SRTP, since a track would
cost far more, and with no RTCP.
"""

import asyncio
import itertools
import sys
from collections.abc import Callable, Iterable
from functools import partial
from typing import Protocol

from aiortc import RTCSessionDescription

from worldroom.bench import bare, children
from worldroom.replication.effects import Channel
from worldroom.replication.pacing import TICKS_PER_SEND
from worldroom.replication.voice.packets import SLOTS, VoicePacket
from worldroom.webrtc import rtp, sdp
from worldroom.webrtc.batching import VoiceBatches
from worldroom.webrtc.ice import LOOPBACK, IceSettings
from worldroom.webrtc.link import Link
from worldroom.worlds.space import TICK_S

_SSRCS = list(range(2, 2 + SLOTS))
_BEAT = b'{"type":"beat"}'


class _End(Protocol):
    async def answer_offer(self, text: str) -> str: ...
    def send(self, channel: Channel, data: bytes) -> None: ...
    def send_voice(self, batch: Iterable[tuple[int, VoicePacket]]) -> None: ...


class _BareEnd:
    def __init__(self, on_voice: Callable[[int, VoicePacket], None]) -> None:
        self._on_voice = on_voice
        self._connection = connection = bare.new_connection()
        self._channels = {
            "control": connection.createDataChannel("control", negotiated=True, id=0),
            "poses": connection.createDataChannel(
                "poses", negotiated=True, id=1, ordered=False, maxRetransmits=0
            ),
        }
        self._path = bare.confine(connection, self._receive_media)

    async def answer_offer(self, text: str) -> str:
        offer, connection = sdp.pull_sdp(text), self._connection
        await connection.setRemoteDescription(RTCSessionDescription(offer.data_only, "offer"))
        for candidate in filter(
            None, map(IceSettings(LOOPBACK).usable_candidate, offer.candidates)
        ):
            candidate.sdpMLineIndex = 0
            await connection.addIceCandidate(candidate)
        await connection.setLocalDescription(await connection.createAnswer())
        ours = sdp.answering_audio(offer.audio, _SSRCS)
        return sdp.push_sdp(connection.localDescription.sdp, ours, "floor", offer)

    def send(self, channel: Channel, data: bytes) -> None:
        if (it := self._channels[channel]).readyState == "open" and not it.bufferedAmount:
            it.send(data)

    def send_voice(self, batch: Iterable[tuple[int, VoicePacket]]) -> None:
        for slot, packet in batch:
            self._path.send(rtp.push_rtp(packet, _SSRCS[slot], 111, 1), rtcp=False)

    def _receive_media(self, data: bytes) -> None:
        plain = None if rtp.is_rtcp(data) else self._path.decrypt(data, rtcp=False)
        if plain and (packet := rtp.pull_rtp(plain, 1)):
            self._on_voice(0, packet)


def _own_end(on_voice: Callable[[int, VoicePacket], None]) -> Link:
    return Link(IceSettings(LOOPBACK), [], lambda: None, lambda *_: None, on_voice, lambda _: None)


class Floor:
    def __init__(self, own_links: bool) -> None:
        """With `own_links`, the host's links take the place of bare aiortc."""
        self._new_end: Callable[..., _End] = _own_end if own_links else _BareEnd
        self._ends: dict[int, _End] = {}
        self._listeners: dict[int, list[tuple[_End, int]]] = {}
        self._voice: VoiceBatches[_End] = VoiceBatches(lambda end, batch: end.send_voice(batch))
        self._sending: asyncio.Task[None] | None = None

    async def answer(self, person: int, offer: str) -> str:
        self._ends[person] = self._new_end(partial(self._forward, person))
        return await self._ends[person].answer_offer(offer)

    async def start(self, heard_by: list[list[int]], traffic: list[list[list[float]]]) -> None:
        """Both are by person. `traffic` has, for `control` and for `poses`, messages a second
        and their mean size."""
        for person, speakers in enumerate(heard_by):
            for slot, speaker in enumerate(speakers):
                self._listeners.setdefault(speaker, []).append((self._ends[person], slot))
        self._sending = asyncio.create_task(self._keep_sending(traffic))

    def _forward(self, speaker: int, _: int, packet: VoicePacket) -> None:
        for end, slot in self._listeners.get(speaker, ()):
            self._voice.add(end, slot, packet, len(self._ends))

    async def _keep_sending(self, traffic: list[list[list[float]]]) -> None:
        flows: list[list[tuple[_End, Channel, float, bytes]]] = [[] for _ in range(TICKS_PER_SEND)]
        for person, ((control_rate, control_size), (pose_rate, pose_size)) in enumerate(traffic):
            end, third = self._ends[person], flows[person % TICKS_PER_SEND]
            third.append((end, "poses", pose_rate, bytes(round(pose_size))))
            third.append((end, "control", control_rate, _BEAT.ljust(round(control_size))))
        started, send_s = asyncio.get_running_loop().time(), TICKS_PER_SEND * TICK_S
        for tick in itertools.count():
            await bare.until(started + tick * TICK_S)
            for number, (end, channel, per_s, data) in enumerate(flows[tick % TICKS_PER_SEND]):
                sends = tick // TICKS_PER_SEND + number
                if int((sends + 1) * send_s * per_s) > int(sends * send_s * per_s):
                    end.send(channel, data)


if __name__ == "__main__":
    children.serve(partial(Floor, own_links="own-links" in sys.argv))
