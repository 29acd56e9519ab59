from worldroom.worlds.errors import WorldroomError


class ProtocolError(WorldroomError):
    """A peer sent something malformed or out of place. The answer is to close that one link."""


class Flood(ProtocolError):
    """Also keeps that account from opening another link for a while."""

    def __init__(self, what: str = "it sent too much, too fast") -> None:
        super().__init__(what)
