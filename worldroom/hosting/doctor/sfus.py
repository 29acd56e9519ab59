"""Each SFU in the config, tried as a host and a follower would use it."""

import asyncio
import contextlib
import itertools
import secrets
import time
from collections.abc import Coroutine
from dataclasses import replace
from functools import partial

from worldroom.hosting.doctor.checks import Check, Finding, run_check
from worldroom.hosting.settings import Settings
from worldroom.hosting.sfus import named_sfus
from worldroom.replication.voice.packets import FRAME_SAMPLES, SLOTS, VoicePacket
from worldroom.webrtc.ice import IceSettings
from worldroom.webrtc.sfu.links import MediaLink, SfuLinks
from worldroom.webrtc.sfu.seam import Call, Sfu, SfuError
from worldroom.worlds.errors import WorldroomError

ECHO_S = 6.0
_SILENT_OPUS = b"\xf8\xff\xfe"


async def check_sfus(settings: Settings) -> list[Check]:
    """Under an owner of its own, so that a running host's rooms are left alone."""
    owner, ice = f"doctor {secrets.token_hex(8)}", replace(settings.ice.for_links, relay_only=False)
    guessing = replace(settings, janus=replace(settings.janus, secret=secrets.token_hex(16)))
    pairs = zip(named_sfus(settings, owner), named_sfus(guessing, owner), strict=True)
    return await asyncio.gather(
        *(
            run_check(f"Janus {number}", _check(sfu, stranger, ice), "Check its load.")
            for number, (sfu, stranger) in enumerate(pairs, 1)
        )
    )


async def _check(sfu: Sfu, stranger: Sfu, ice: IceSettings) -> Finding:
    started = time.monotonic()
    await _while_serving(sfu, _echo(sfu, ice))
    seen = f"{sfu.name} took a call and sent a voice back, in {time.monotonic() - started:.1f} s."
    with contextlib.suppress(SfuError):
        await _while_serving(stranger, asyncio.sleep(0))
        return Finding(seen, "It takes any secret, so anyone can use it. Set its api_secret.")
    return Finding(seen)


async def _while_serving(sfu: Sfu, work: Coroutine[None, None, None]) -> None:
    ready = asyncio.Event()

    async def once_ready() -> None:
        await ready.wait()
        await work

    with contextlib.closing(work):
        await _first_of(sfu.serve(ready.set), once_ready())


async def _echo(sfu: Sfu, ice: IceSettings) -> None:
    heard, room = asyncio.Event(), sfu.open_room()
    links = SfuLinks(partial(MediaLink, ice, [], lambda *_: heard.set()), speaks=True)
    reply: asyncio.Future[tuple[str, str | None]] = asyncio.Future()
    answer: asyncio.Future[str] = asyncio.Future()

    async def speak(call: Call) -> None:
        answer.set_result(await call.connect(*await reply) or "")
        await call.wait_until_up()
        await call.route([call, *[None] * (SLOTS - 1)])
        for number in itertools.count():
            if heard.is_set():
                return
            links.send(VoicePacket(number, number * FRAME_SAMPLES, _SILENT_OPUS))
            await asyncio.sleep(0.02)

    with contextlib.closing(room), contextlib.closing(room.call(True, lambda: None)) as call:
        offer = await call.offer()
        try:
            async with asyncio.timeout(ECHO_S):
                following = links.run(offer, lambda *both: reply.set_result(both), answer)
                await _first_of(following, speak(call))
        except SfuError:
            raise
        except (TimeoutError, WorldroomError):
            raise SfuError(
                f"{sfu.name} takes calls, but no voice gets through from this machine. Open its "
                "rtp_port_range for UDP, and behind NAT set its nat_1_1_mapping."
            ) from None


async def _first_of(*works: Coroutine[None, None, None]) -> None:
    """The others are ended last to first."""
    tasks = [asyncio.create_task(work) for work in works]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        next(task for task in tasks if task in done).result()
    finally:
        for task in reversed(tasks):
            task.cancel()
            await asyncio.gather(task, return_exceptions=True)
