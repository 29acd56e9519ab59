from worldroom.hosting.chat.desk import Desk
from worldroom.hosting.chat.office import Office
from worldroom.hosting.resident import House, Resident


class ChatCommands:
    def __init__(self, house: House, public_url: str) -> None:
        self._office = Office(house, public_url)

    async def attend(self, resident: Resident) -> None:
        await Desk(self._office, resident).run()
