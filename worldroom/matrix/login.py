"""Finding a homeserver and logging in to it."""

import contextlib
import ipaddress
import re
from urllib.parse import urlsplit

import msgspec

from worldroom.matrix.errors import MatrixError, RateLimited, Unreachable
from worldroom.matrix.session import Session, v3
from worldroom.worlds.errors import Refused, WorldroomError

USER_ID = re.compile(r"@[!-9;-~]+:[A-Za-z0-9.\[\]:-]+")
_DISCOVERY_TIMEOUT_S = 10.0


class Login(msgspec.Struct, frozen=True):
    homeserver: str
    user_id: str
    device_id: str
    access_token: str

    def __repr__(self) -> str:
        return f"Login({self.user_id}, {self.device_id})"

    def session(self) -> Session:
        return Session(self.homeserver, self.user_id, self.device_id, self.access_token)


def normal_user(user: str) -> str:
    """People often leave out the @."""
    user = user.strip()
    return f"@{user}" if ":" in user and not user.startswith("@") else user


def names(user: str, user_id: str) -> bool:
    """Whether what someone typed means that account."""
    return normal_user(user).lower() in (user_id.lower(), user_id[1:].split(":")[0].lower())


async def find_homeserver(user: str, given: str | None) -> str:
    """The base URL of the client API, from an address if given, else from the user ID."""
    if given is None and not USER_ID.fullmatch(user):
        raise WorldroomError(
            f"Cannot tell the homeserver from {user!r}. Give a full user ID, such as "
            "@name:example.org, or name the homeserver with --homeserver."
        )
    address = (given if given is not None else user.split(":", 1)[1]).strip().rstrip("/")
    if "://" in address:
        base = _checked_url(address)
        try:
            return await _confirmed(base)
        except Unreachable:
            if delegate := await _well_known(base):
                return await _confirmed(delegate)
            raise
    bases = [_checked_url(f"https://{address}")]
    if _is_loopback(bases[0]):
        bases.insert(0, f"http://{address}")
    for base in bases[:-1]:
        with contextlib.suppress(Unreachable):
            return await _confirmed(await _well_known(base) or base)
    return await _confirmed(await _well_known(bases[-1]) or bases[-1])


async def password_login(homeserver: str, user: str, password: str, device_id: str = "") -> Login:
    async with Session(homeserver, user, device_id) as session:
        try:
            reply = await session.call(lambda nio: nio.login(password, device_name="worldroom"))
        except RateLimited:
            raise
        except MatrixError as error:
            if error.errcode == "M_FORBIDDEN":
                raise Refused(
                    f"Wrong user name or password for {user} at {homeserver}. "
                    "Check both and try again."
                ) from None
            raise Refused(
                f"{error.reason} If it takes no passwords, log in with an access token."
            ) from None
    return Login(homeserver, reply.user_id, reply.device_id, reply.access_token)


async def token_login(homeserver: str, user: str, access_token: str, device_id: str = "") -> Login:
    if not re.fullmatch(r"[!-~]+", access_token):
        raise WorldroomError("That is no access token. Give the token alone, with no spaces.")
    async with Session(homeserver, access_token=access_token) as session:
        owner = await session.request("GET", v3("account", "whoami"))
    user_id = owner["user_id"]
    if user and not names(user, user_id):
        raise Refused(f"That token belongs to {user_id}, not {user}. Log in as {user_id}.")
    if not (device_id := owner.get("device_id") or device_id):
        raise Refused("That token has no device, so it cannot take calls. Use one from a login.")
    return Login(homeserver, user_id, device_id, access_token)


def _checked_url(url: str) -> str:
    with contextlib.suppress(ValueError):
        parts = urlsplit(url)
        plain = not (parts.query or parts.fragment or parts.username or re.search(r"\s", url))
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and plain:
            parts.hostname.encode("idna")
            return url
    raise WorldroomError(
        f"{url!r} is no homeserver address. Give one such as https://matrix.example.org"
    )


def _is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


async def _well_known(base: str) -> str | None:
    try:
        async with Session(base) as session:
            found = await session.request(
                "GET", "/.well-known/matrix/client", timeout_s=_DISCOVERY_TIMEOUT_S
            )
        url = _checked_url(found["m.homeserver"]["base_url"].rstrip("/"))
    except (WorldroomError, KeyError, TypeError, AttributeError):
        return None
    if url.startswith("http:") and base.startswith("https:") and not _is_loopback(url):
        raise WorldroomError(
            f"{base} names {url} as its homeserver, which would send your password unencrypted. "
            "If you mean that, give it with --homeserver."
        )
    return url


async def _confirmed(base: str) -> str:
    async with Session(base) as session:
        try:
            found = await session.request(
                "GET", "/_matrix/client/versions", timeout_s=_DISCOVERY_TIMEOUT_S
            )
        except RateLimited:
            raise
        except MatrixError:
            found = None
    if not isinstance(found, dict) or "versions" not in found:
        raise Unreachable(
            f"{base} is not a Matrix homeserver. Give the right address with --homeserver."
        )
    return base
