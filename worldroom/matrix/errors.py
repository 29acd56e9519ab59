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


class TokenRenewed(Unreachable):
    """A request whose body cannot be sent twice met an old token. Make it again."""


class LoggedOut(MatrixError):
    """The login is over, and no refresh will bring it back."""

    def __init__(self, message: str | None = None, detail: str = "") -> None:
        super().__init__(message or _logged_out(""), 401, "M_UNKNOWN_TOKEN", detail)

    @classmethod
    def because(cls, detail: str) -> "LoggedOut":
        return cls(_logged_out(detail), detail)


def _logged_out(detail: str) -> str:
    why = f": {detail.rstrip('.')}" if detail else ""
    return (
        f"The homeserver does not accept this login{why}. Log in again (worldroom login USER), "
        "and restart whatever used it."
    )
