import asyncio
import sys
from pathlib import Path

import worldroom
from commands import Shell
from signals import speaking, tone, tone_db
from waiting import next_event, until
from worldroom.audio import speech

EXAMPLES = Path(__file__).parents[1] / "examples"


async def test_the_greeter_greets_and_throws(hosted, register, user, enter, data_dir):
    room_id, _, bot = hosted
    await Shell(data_dir).log_in(await register("greeter"))
    heard = bot.events()
    greeter = await Shell(data_dir, program=[sys.executable]).spawn(
        EXAMPLES / "greeter.py", room_id
    )
    try:
        await until(lambda: bot.people)
        client = await user("ada")
        ada = await enter(client, room_id)
        assert (await next_event(heard, worldroom.Chat)).text == f"Welcome, {client.user_id}"
        await ada.say("cube")
        await until(lambda: ada.cards)
    finally:
        greeter.terminate()
        await greeter.communicate()


async def test_the_recorder_keeps_each_voice_apart(hosted, register, user, enter, data_dir):
    room_id, owner, _ = hosted
    account, folder = await register("recorder"), data_dir.parent / "recordings"
    async with worldroom.connect(homeserver=account.homeserver, access_token=account.access_token):
        pass
    recorder = await Shell(data_dir, program=[sys.executable]).spawn(
        EXAMPLES / "recorder.py", room_id, folder
    )
    try:
        ada, other = await asyncio.gather(enter(await user("ada"), room_id), enter(owner, room_id))
        async with speaking(ada, tone(500)), speaking(other, tone(900)):
            await until(lambda: sum(f.stat().st_size > 50_000 for f in folder.glob("*.wav")) == 2)
    finally:
        recorder.terminate()
        await recorder.communicate()
    for path, own, others in zip(sorted(folder.iterdir()), (500, 900), (900, 500), strict=True):
        samples = speech.read_file(path)
        assert tone_db(samples, own) > tone_db(samples, others) + 25
