from worldroom.hosting.resident import House, Resident


class ChatCommands:
    def __init__(self, house: House, public_url: str) -> None:
        self._house = house
        self._public_url = public_url

    async def attend(self, resident: Resident) -> None:
        pass
