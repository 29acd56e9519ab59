"""What the commands of all a bot's rooms share."""

import asyncio
from collections import OrderedDict
from collections.abc import Awaitable, Callable

from worldroom.hosting.budget import Budget
from worldroom.hosting.chat import choosing, exporting, telling, things
from worldroom.hosting.chat.answers import Answer, Answers
from worldroom.hosting.chat.call import Call
from worldroom.hosting.chat.files import UPLOAD_BYTES_PER_DAY
from worldroom.hosting.resident import House

VERBS: dict[str, Callable[[Call], Awaitable[Answer]]] = {
    "help": telling.help_,
    "who": telling.who,
    "link": telling.link,
    "scene": choosing.scene,
    "avatar": choosing.avatar,
    "bridge": choosing.bridge,
    "object": things.object_,
    "objects": things.objects,
    "clear": things.clear,
    "undo": things.undo,
    "export": exporting.export,
}
HINT_EVERY_S = 600
_TRANSFERS_AT_ONCE = 4
_CATCHING_UP_AT_ONCE = 4
_MAX_PEOPLE = 10_000
_LOOK_EVERY_S = 0.25


class Person:
    """Their share of the bot, in all rooms together."""

    def __init__(self, commands_per_minute: int) -> None:
        self.turn = asyncio.Lock()
        self.hints = Budget(1 / HINT_EVERY_S, 1)
        self.uploads = Budget(UPLOAD_BYTES_PER_DAY / 86_400, UPLOAD_BYTES_PER_DAY)
        self._commands = Budget(commands_per_minute / 60, commands_per_minute)

    async def wait_for_allowance(self) -> None:
        while not self._commands.spend():
            await asyncio.sleep(_LOOK_EVERY_S)


class Office:
    def __init__(self, house: House, public_url: str) -> None:
        self.house = house
        self.public_url = public_url
        self.answers = Answers(house.account.mail)
        self.transfers = asyncio.Semaphore(_TRANSFERS_AT_ONCE)
        self.catching_up = asyncio.Semaphore(_CATCHING_UP_AT_ONCE)
        self._people: OrderedDict[str, Person] = OrderedDict()

    def person(self, user_id: str) -> Person:
        person = self._people.pop(user_id, None)
        self._people[user_id] = person or Person(self.house.settings.chat.commands_per_minute)
        if len(self._people) > _MAX_PEOPLE:
            self._people.popitem(last=False)
        return self._people[user_id]
