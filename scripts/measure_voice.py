"""Measures voice from mouth to ear between two Python peers, through a host process, on loopback.

The voice is a hum with a beep every half second. A beep's delay runs from when its first sample was
due at the mouth, as if from a microphone, to when the frame that holds it comes out of `listen`,
plus its place in that frame. Trouble is made at the peers' UDP sockets, below SRTP.
"""

import asyncio
import contextlib
import os
import random
import statistics
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from measure import running

import worldroom
from worldroom.audio.frames import FRAME_S, Samples
from worldroom.replication.voice.packets import SAMPLES_PER_S
from worldroom.testing import Homeserver

BAR_S = 0.5
PHASE_S = 15
SETTLING_S = 5
LOSS = 0.05
JITTER_S = 0.03
"""Either way: each datagram is held for between none and twice this."""
GAP_DB = -50


@dataclass
class Trouble:
    on: bool = False
    lost: int = 0
    seen: int = 0

    def around(self, deliver: Callable[..., None]) -> Callable[..., None]:
        def relay(*datagram: Any) -> None:
            if not self.on:
                return deliver(*datagram)
            self.seen += 1
            if random.random() < LOSS:
                self.lost += 1
            else:
                delay_s = random.uniform(0, 2 * JITTER_S)
                asyncio.get_running_loop().call_later(delay_s, deliver, *datagram)

        return relay


UP, DOWN = Trouble(), Trouble()


class TroubledLoop(asyncio.SelectorEventLoop):
    async def create_datagram_endpoint(self, *arguments: Any, **options: Any) -> Any:
        opened: Any = await super().create_datagram_endpoint(*arguments, **options)
        transport, protocol = opened
        transport.sendto = UP.around(transport.sendto)
        protocol.datagram_received = DOWN.around(protocol.datagram_received)
        return opened


def bar() -> Samples:
    seconds = np.arange(round(BAR_S * SAMPLES_PER_S)) / SAMPLES_PER_S
    hum = sum(np.sin(2 * np.pi * 140 * n * seconds) / n for n in range(1, 6))
    swell = 0.03 + 0.015 * np.sin(2 * np.pi * 4 * seconds)
    beep = 0.3 * np.sin(2 * np.pi * 2000 * seconds) * (seconds < 0.06)
    return np.asarray(swell * hum + beep, np.float32)


class Recording:
    def __init__(self) -> None:
        self.beeps_said_at: list[float] = []
        self.frames: list[tuple[float, Samples]] = []

    async def say(self, world: worldroom.World) -> None:
        samples = bar()
        await world.speak(np.zeros(SAMPLES_PER_S // 10))
        while True:
            # The first frame leaves at once, where a microphone would have taken 20 ms to fill it.
            self.beeps_said_at.append(time.monotonic() - FRAME_S)
            await world.speak(samples)

    async def hear(self, world: worldroom.World) -> None:
        async for frame in world.listen():
            self.frames.append((time.monotonic(), frame.mean(axis=1)))

    def report(self, title: str, start: float, end: float) -> None:
        frames = [(at, frame) for at, frame in self.frames if start <= at < end]
        heard = np.concatenate([frame for _, frame in frames])
        offsets = np.arange(len(frames[0][1])) / SAMPLES_PER_S
        times = np.concatenate([at + offsets for at, _ in frames])
        loud = np.flatnonzero(np.abs(heard) > 0.2)
        onsets = times[loud[1:][np.diff(loud) > 0.2 * SAMPLES_PER_S]]
        delays_ms = [
            1000 * (onset - max(at for at in self.beeps_said_at if at < onset)) for onset in onsets
        ]
        power = np.mean(heard.reshape(-1, 240) ** 2, axis=1)
        sounding = np.flatnonzero(power > 10 ** (GAP_DB / 10))
        gap_ms = 5 * (np.diff(sounding, prepend=-1, append=len(power)).max() - 1)
        print(
            f"{title}: mouth to ear median {statistics.median(delays_ms):.0f} ms, "
            f"worst {max(delays_ms):.0f} ms of {len(delays_ms)}; longest gap {gap_ms} ms"
        )


async def measure_phases(mouth: worldroom.World, ear: worldroom.World) -> None:
    recording = Recording()

    async def phase(title: str) -> None:
        start = time.monotonic()
        await asyncio.sleep(PHASE_S)
        recording.report(title, start, time.monotonic())

    async with asyncio.TaskGroup() as tasks:
        jobs = [tasks.create_task(recording.say(mouth)), tasks.create_task(recording.hear(ear))]
        await asyncio.sleep(SETTLING_S)
        cpu_before = time.process_time()
        await phase("Clean")
        print(f"Both peers together: {(time.process_time() - cpu_before) / PHASE_S:.0%} of a core")
        for where, trouble in (("to the listener", DOWN), ("from the speaker", UP)):
            trouble.on = True
            await phase(f"{LOSS:.0%} loss and ±{1000 * JITTER_S:.0f} ms of jitter {where}")
            trouble.on = False
            print(f"  {trouble.lost} of {trouble.seen} datagrams were dropped")
            await asyncio.sleep(SETTLING_S)
            await phase(f"Clean again, from {SETTLING_S} s later")
        for job in jobs:
            job.cancel()


async def measure(server: Homeserver, folder: Path) -> None:
    async with contextlib.AsyncExitStack() as stack:
        clients = []
        for name in ("bot", "mouth", "ear"):
            token = (await server.register(name)).access_token
            login = worldroom.connect(
                homeserver=server.url, access_token=token, data_dir=folder / name
            )
            clients.append(await stack.enter_async_context(login))
        bot, mouth, ear = clients
        room_id = await mouth.create_world("Plaza", public=True, hosts=[bot.user_id])
        await stack.enter_async_context(running(folder / "bot", "host", room_id))
        speaker, listener = [
            await stack.enter_async_context(each.join(room_id, can_host=False))
            for each in (mouth, ear)
        ]
        await listener.me.walk_to(speaker.me.position)
        await measure_phases(speaker, listener)


def main() -> None:
    os.environ["WORLDROOM_ICE_ADDRESSES"] = "127.0.0.1"
    random.seed(1)
    with (
        tempfile.TemporaryDirectory() as scratch,
        Homeserver(Path(scratch, "synapse")) as server,
        asyncio.Runner(loop_factory=TroubledLoop) as runner,
    ):
        runner.run(measure(server, Path(scratch)))


if __name__ == "__main__":
    main()
