"""Chromium and Python through real Janus. sfu/test_through_janus.py runs this."""

import asyncio

from browser.ears import TAP, hear_until
from browser.test_voice import (  # noqa: F401
    NO_FRAMES,
    WORDS,
    check_that_the_page_places_a_voice,
    chromium_flags,
)
from sfu.rig import visit_of

import signals
from signals import level_db, speaking, tone_db
from waiting import until


async def test_the_page_hears_and_is_heard_through_janus_and_after_it(
    on_janus, janus, enter, visit
):
    room_id, owner, bot = on_janus
    owners = await enter(owner, room_id, can_host=False)
    ada, tab = await visit(room_id, script=TAP + NO_FRAMES)
    host, said, stream = visit_of(bot), signals.speech(WORDS), owners.listen()
    await tab.lock_pointer()
    await until(lambda: len(host.peer.host.voice.sfu.links_up) == 2)

    def is_said(heard):
        return level_db(heard) > -50 and signals.likeness(said, heard) > 0.7

    await check_that_the_page_places_a_voice(ada, tab, owner, owners)
    assert (await tab.snapshot())["voice"]["sfu"] and host.account.readings.sent.voice_packets == 0

    await owners.me.walk_to(
        [a + b for a, b in zip((await tab.me())["position"], (-2, 0, 0), strict=True)]
    )
    await tab.keyboard.press("KeyM")
    await signals.hear_until(owners, is_said, seconds=3)
    copies = host.account.readings.received.voice_packets
    await signals.hear_until(owners, is_said, seconds=3)
    await until(lambda: owners.people[tab_visit(owners)].speaking)
    assert host.account.readings.received.voice_packets == copies

    janus.kill()
    async with speaking(owners, signals.tone(900)):
        await asyncio.gather(
            hear_until(tab, lambda heard: tone_db(heard, 900) > -40),
            signals.hear_until(owners, lambda heard: level_db(heard) > -40),
        )
        await tab.until(lambda seen: not seen["voice"]["sfu"] and seen["voice"]["problem"] is None)
    await stream.aclose()


def tab_visit(world):
    return next(visit for visit in world.people if visit != world.me.visit)
