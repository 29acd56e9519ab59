from worldroom.worlds.errors import WorldroomError


class ProtocolError(WorldroomError):
    """A peer sent something malformed or out of place. The answer is to close that one link."""
