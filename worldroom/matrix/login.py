"""Finding a homeserver and logging in to it."""

import contextlib
import ipaddress
import re
import time
from collections.abc import Mapping
from typing import TypeVar
from urllib.parse import urlsplit

import msgspec

from worldroom.matrix import oauth
from worldroom.matrix.errors import LoggedOut, MatrixError, RateLimited, Unreachable
from worldroom.matrix.oauth import OAuthClient
from worldroom.matrix.session import Session, v3
from worldroom.matrix.tokens import REFRESH_TIMEOUT_S, Grant
from worldroom.worlds.errors import Refused, WorldroomError

USER_ID = re.compile(r"@[!-9;-~]+:[A-Za-z0-9.\[\]:-]+")
SSO = "m.login.sso"
_PASSWORD = "m.login.password"
_DEVICE_ID = re.compile(r"[!#-\[\]-~]{1,255}")
"""What an OAuth scope can hold."""
_DISCOVERY_TIMEOUT_S = 10.0

_Reply = TypeVar("_Reply")


class Login(msgspec.Struct, frozen=True, omit_defaults=True):
    homeserver: str
    user_id: str
    device_id: str
    access_token: str
    refresh_token: str = ""
    refresh_at: float | None = None
    """The Unix time from which the access token is old enough to be replaced."""
    oauth: OAuthClient | None = None

    def __repr__(self) -> str:
        return f"Login({self.user_id}, {self.device_id})"

    @property
    def is_due(self) -> bool:
        return bool(self.refresh_token and self.refresh_at and time.time() >= self.refresh_at)

    def is_device_of(self, other: "Login") -> bool:
        mine = (self.homeserver, self.user_id, self.device_id)
        return mine == (other.homeserver, other.user_id, other.device_id)

    def with_grant(self, grant: Grant) -> "Login":
        return msgspec.structs.replace(
            self,
            access_token=grant.access_token,
            refresh_token=grant.refresh_token or self.refresh_token,
            refresh_at=grant.refresh_at(),
        )

    def session(self) -> Session:
        """It never refreshes. That takes a place for the new tokens: see `StoredLogin`."""
        return Session(self.homeserver, self.user_id, self.device_id, self.access_token)


class _Owner(msgspec.Struct):
    user_id: str
    device_id: str | None = None


class _Flow(msgspec.Struct):
    type: str


class _Flows(msgspec.Struct):
    flows: list[_Flow]


def check_device_id(device_id: str) -> None:
    if device_id and not _DEVICE_ID.fullmatch(device_id):
        raise WorldroomError(
            f"{device_id[:60]!r} is no device ID. Give up to 255 letters and digits."
        )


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


async def login_types(homeserver: str) -> set[str]:
    """Empty for a homeserver that has only the OAuth API."""
    try:
        async with Session(homeserver) as session:
            found = await session.request("GET", v3("login"))
    except RateLimited:
        raise
    except MatrixError:
        return set()
    return {flow.type for flow in _read(found, _Flows, homeserver).flows}


async def password_login(
    homeserver: str, user: str, password: str, device_id: str = "", *, refreshable: bool = False
) -> Login:
    """A `refreshable` login's token may last only minutes."""
    types = await login_types(homeserver)
    if _PASSWORD not in types:
        raise Refused(
            f"{homeserver} takes no passwords. Log in with a browser (worldroom login USER --sso), "
            "or with an access token."
        )
    identifier = {"type": "m.id.user", "user": user}
    if "@" in user[1:] and not user.startswith("@"):
        identifier = {"type": "m.id.thirdparty", "medium": "email", "address": user}
    proof = {"type": _PASSWORD, "identifier": identifier, "password": password}
    try:
        return await post_login(homeserver, proof, device_id, refreshable=refreshable)
    except RateLimited:
        raise
    except MatrixError as error:
        if error.errcode != "M_FORBIDDEN":
            raise Refused(f"{error.reason} Ask its administrator.") from None
        other_way = ", or use --sso" if SSO in types else ""
        raise Refused(
            f"Wrong user name or password for {user} at {homeserver}. "
            f"Check both and try again{other_way}."
        ) from None


async def post_login(
    homeserver: str, proof: Mapping[str, object], device_id: str, *, refreshable: bool
) -> Login:
    wishes = {"initial_device_display_name": "worldroom", "refresh_token": refreshable}
    request = {**proof, **wishes, **({"device_id": device_id} if device_id else {})}
    async with Session(homeserver) as session:
        reply = await session.request("POST", v3("login"), request)
    owner = _read(reply, _Owner, homeserver)
    login = Login(homeserver, owner.user_id, owner.device_id or device_id, "")
    return login.with_grant(_read(reply, Grant, homeserver))


async def token_login(homeserver: str, user: str, access_token: str, device_id: str = "") -> Login:
    if not re.fullmatch(r"[!-~]+", access_token):
        raise WorldroomError("That is no access token. Give the token alone, with no spaces.")
    user_id, its_device = await whoami(homeserver, access_token)
    if user and not names(user, user_id):
        raise Refused(f"That token belongs to {user_id}, not {user}. Log in as {user_id}.")
    if its_device and device_id not in ("", its_device):
        raise Refused(
            f"That token belongs to the device {its_device}, not {device_id}. Leave the device ID "
            "out, or give that one."
        )
    if not its_device:
        await _check_has_device(homeserver, access_token)
    if not (its_device or device_id):
        raise Refused(
            "The homeserver does not say which device that token has. Name it with --device-id, "
            "or device_id in a host's config."
        )
    return Login(homeserver, user_id, its_device or device_id, access_token)


async def whoami(homeserver: str, access_token: str) -> tuple[str, str | None]:
    """The token's user ID, and its device ID if the homeserver tells."""
    async with Session(homeserver, token=access_token) as session:
        owner = _read(await session.request("GET", v3("account", "whoami")), _Owner, homeserver)
    return owner.user_id, owner.device_id


async def refreshed(login: Login) -> Login:
    """Raises LoggedOut only if the server itself refuses. A proxy's 404 is an outage."""
    if login.oauth:
        return login.with_grant(await oauth.refresh(login.oauth, login.refresh_token))
    request = {"refresh_token": login.refresh_token}
    try:
        async with Session(login.homeserver) as session:
            reply = await session.request("POST", v3("refresh"), request, REFRESH_TIMEOUT_S)
    except MatrixError as error:
        if error.status in (400, 401, 403) and error.errcode:
            raise LoggedOut.because(error.detail) from None
        raise Unreachable(error.reason) from None
    return login.with_grant(_read(reply, Grant, login.homeserver))


async def revoke(login: Login) -> None:
    """Makes its tokens worthless."""
    if login.oauth:
        await oauth.revoke(login.oauth, login.refresh_token or login.access_token)
        return
    # First with no refresh: Synapse removes the device for an expired token too, also when the
    # refresh token is dead.
    for open_session in (Login.session, type(login).session):
        with contextlib.suppress(LoggedOut):
            async with open_session(login) as session:
                await session.request("POST", v3("logout"), {})
            return


async def _check_has_device(homeserver: str, access_token: str) -> None:
    """Calls come to a device, and naming one does not give a token one. An upload of no keys
    changes nothing, and fails without a device."""
    try:
        async with Session(homeserver, token=access_token) as session:
            await session.request("POST", v3("keys", "upload"), {})
    except MatrixError as error:
        if error.status != 400:
            raise
        raise Refused(
            "That token has no device, so it cannot take calls. Use one from a login, or one that "
            "was issued for a device."
        ) from None


def _read(reply: object, kind: type[_Reply], homeserver: str) -> _Reply:
    try:
        return msgspec.convert(reply, kind)
    except msgspec.ValidationError as error:
        raise Unreachable(
            f"{homeserver} does not answer as a Matrix homeserver: {error}. Check the address."
        ) from None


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
