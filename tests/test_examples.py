import sys
from pathlib import Path

import worldroom
from commands import Shell
from waiting import next_event, until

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
