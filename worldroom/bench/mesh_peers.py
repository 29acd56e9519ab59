"""Half the peers of our model of a full mesh. A process.

Each pair of peers has a connection, with a stock audio track each way and a reliable channel, on
which each sends its pose 60 times a second.
"""

import asyncio
import fractions
import itertools
import struct
import time

import av
import numpy as np
from aiortc import MediaStreamTrack, RTCDataChannel, RTCPeerConnection, RTCSessionDescription

from worldroom.audio.frames import FRAME_S
from worldroom.bench import bare, children
from worldroom.bench.speech import hum
from worldroom.replication.voice.packets import FRAME_SAMPLES, SAMPLES_PER_S
from worldroom.worlds.space import TICK_S

_POSE = struct.Struct("<d39x")
"""The time of its step, in the 47 bytes that an ID and a transform of floats take."""
POSE_BYTES = _POSE.size


class _Microphone(MediaStreamTrack):
    kind = "audio"

    def __init__(self, speaks: bool) -> None:
        super().__init__()
        self._frames = (hum(0) * 32767 * speaks).astype(np.int16).reshape(-1, 1, FRAME_SAMPLES)
        self._count, self._started = 0, 0.0

    async def recv(self) -> av.AudioFrame:
        self._started = self._started or time.monotonic()
        await bare.until(self._started + self._count * FRAME_S)
        samples = self._frames[self._count % len(self._frames)]
        frame = av.AudioFrame.from_ndarray(samples, "s16", "mono")
        frame.sample_rate, frame.pts = SAMPLES_PER_S, self._count * FRAME_SAMPLES
        frame.time_base = fractions.Fraction(1, SAMPLES_PER_S)
        self._count += 1
        return frame


class MeshPeers:
    def __init__(self) -> None:
        self._connections: dict[tuple[int, int], RTCPeerConnection] = {}
        self._channels: list[RTCDataChannel] = []
        self._ages_s: list[float] = []
        self._tasks = [asyncio.create_task(self._keep_sending())]

    async def offer(self, me: int, other: int) -> str:
        connection = self._connect(me, other)
        self._open_channel(connection)
        await connection.setLocalDescription(await connection.createOffer())
        return connection.localDescription.sdp

    async def answer(self, me: int, other: int, offer: str) -> str:
        connection = self._connect(me, other)
        await connection.setRemoteDescription(RTCSessionDescription(offer, "offer"))
        self._open_channel(connection)
        await connection.setLocalDescription(await connection.createAnswer())
        return connection.localDescription.sdp

    async def accept(self, me: int, other: int, answer: str) -> None:
        description = RTCSessionDescription(answer, "answer")
        await self._connections[me, other].setRemoteDescription(description)

    async def take_ages_s(self) -> list[float]:
        """Of the poses that arrived since the last call."""
        ages_s, self._ages_s = self._ages_s, []
        return ages_s

    def _connect(self, me: int, other: int) -> RTCPeerConnection:
        connection = self._connections[me, other] = bare.new_connection()
        connection.addTrack(_Microphone(speaks=me % 10 == 0))
        connection.on("track", lambda it: self._tasks.append(asyncio.create_task(_listen(it))))
        return connection

    def _open_channel(self, connection: RTCPeerConnection) -> None:
        channel = connection.createDataChannel("poses", negotiated=True, id=0)
        channel.on("message", self._receive)
        self._channels.append(channel)
        bare.confine(connection)

    def _receive(self, data: bytes) -> None:
        self._ages_s.append(time.monotonic() - _POSE.unpack(data)[0])

    async def _keep_sending(self) -> None:
        for due in itertools.count(time.monotonic(), TICK_S):
            await bare.until(due)
            for channel in self._channels:
                if channel.readyState == "open":
                    channel.send(_POSE.pack(due))


async def _listen(track: MediaStreamTrack) -> None:
    while True:
        await track.recv()


if __name__ == "__main__":
    children.serve(MeshPeers)
