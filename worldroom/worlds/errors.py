"""The errors that users see. Each message names the cause and the next step."""


class WorldroomError(Exception):
    """The base of every error that worldroom raises on purpose."""


class Refused(WorldroomError):
    """The host or the homeserver said no."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason


class BadModel(WorldroomError):
    """A scene or avatar file cannot be used."""
