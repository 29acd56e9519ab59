from worldroom.worlds.errors import Refused, WorldroomError


class Unreachable(WorldroomError):
    """The homeserver did not answer, or failed. Trying again may work."""


class MatrixError(Refused):
    """The homeserver answered with an error."""

    def __init__(self, reason: str, status: int, errcode: str = "", detail: str = "") -> None:
        super().__init__(reason)
        self.status = status
        self.errcode = errcode
        self.detail = detail
        """The homeserver's own words."""


class RateLimited(MatrixError):
    def __init__(self, retry_after_s: float) -> None:
        super().__init__(
            f"The homeserver is rate-limiting this account. Try again in {retry_after_s:.0f} s.",
            429,
            "M_LIMIT_EXCEEDED",
        )
        self.retry_after_s = retry_after_s


class LoggedOut(MatrixError):
    def __init__(self) -> None:
        super().__init__(
            "The homeserver does not accept this access token. Log in again: worldroom login USER",
            401,
            "M_UNKNOWN_TOKEN",
        )
