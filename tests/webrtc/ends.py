"""One end of a link, with a real switchboard that is signalled by hand."""

import asyncio
import contextlib

import av
import numpy as np

from waiting import until
from worldroom.client.background import in_background
from worldroom.replication.messages import Address, Bye
from worldroom.replication.signals import Description, Invite
from worldroom.webrtc.ice import LOOPBACK, IceSettings
from worldroom.webrtc.switchboard import Switchboard

CALLER, CALLEE = Address("@a:x", "A", "a" * 16), Address("@b:x", "B", "b" * 16)


class End:
    def __init__(self):
        self.signals, self.data, self.voice, self.admitted = [], [], [], 0
        self.opened, self.ended = False, None

    def admit(self, caller, version):
        self.admitted += 1
        return 1

    def link_opened(self, link_id):
        self.opened = True

    def link_data(self, link_id, channel, data):
        self.data.append((channel, data))

    def link_voice(self, link_id, slot, packet):
        self.voice.append((slot, packet))

    def link_ended(self, link_id, why):
        self.ended = self.ended or why
        self.board.close(link_id, why)

    def signal(self, to, signal):
        self.signals.append(signal)

    @property
    def link(self):
        return self.board._by_link[1].link

    @property
    def status(self):
        return self.board.status(1)

    async def answer(self, sdp):
        """The signal that an offer from outside gets."""
        self.board.receive(CALLER, 1, Invite(Description("offer", sdp), call_id="c"))
        return await self.next_signal()

    async def next_signal(self):
        await until(lambda: self.signals)
        return self.signals.pop(0)


@contextlib.asynccontextmanager
async def open_end(servers=(), **settings):
    made, stopping = End(), asyncio.Event()

    async def ice_servers():
        return list(servers)

    async def run():
        async with asyncio.TaskGroup() as tasks:
            made.board = Switchboard(made, IceSettings(LOOPBACK, **settings), ice_servers, tasks)
            await stopping.wait()
            made.board.close(1, Bye("leaving"))

    async with in_background(run(), stop=stopping.set):
        await until(lambda: hasattr(made, "board"))
        yield made


async def connect(caller, callee):
    caller.board.dial(1, CALLEE)
    invite = await caller.next_signal()
    callee.board.receive(CALLER, 1, invite)
    accept = await callee.next_signal()
    caller.board.receive(CALLEE, 1, accept)
    await until(lambda: caller.opened and callee.opened)
    return invite.offer.sdp, accept.answer.sdp


def candidates(sdp):
    return [line[2:] for line in sdp.splitlines() if line.startswith("a=candidate")]


def opus_tone(hertz, frames):
    encoder = av.CodecContext.create("libopus", "w")
    encoder.sample_rate, encoder.layout, encoder.format = 48_000, "mono", "flt"
    wave = 0.3 * np.sin(2 * np.pi * hertz * np.arange(960 * frames) / 48_000)
    frame = av.AudioFrame.from_ndarray(wave.astype(np.float32)[None], "flt", "mono")
    frame.sample_rate = 48_000
    return [bytes(packet) for packet in encoder.encode(frame)]
