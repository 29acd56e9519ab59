"""A person with speakers and a microphone, who prints their state whenever it changes.

OpenAL reads its settings once in a process, so test_devices.py runs this in one of its own.
"""

import asyncio
import json
import sys

import worldroom


async def main(homeserver, room_id):
    token, shown = input(), None
    async with (
        worldroom.connect(homeserver=homeserver, access_token=token) as client,
        client.join(room_id, can_host=False) as world,
    ):
        audio = world.audio
        await audio.play("no such thing")
        print(json.dumps({"problem": audio.problem, "speakers": await audio.speakers()}))
        overruled = asyncio.create_task(audio.unmute())
        await asyncio.sleep(0)
        audio.mute()
        print(json.dumps({"opened": await overruled, "muted": audio.muted}))
        await audio.play("WAVE")
        await audio.unmute()
        while True:
            state = {"playing": audio.playing, "muted": audio.muted, "problem": audio.problem}
            if state != shown:
                print(json.dumps(shown := state), flush=True)
            await asyncio.sleep(0.02)


asyncio.run(main(*sys.argv[1:]))
