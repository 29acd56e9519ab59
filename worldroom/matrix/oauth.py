"""Matrix's OAuth 2.0 API, as a public native client.

Registration is RFC 7591, the device grant RFC 8628, PKCE RFC 7636, and revocation RFC 7009.
"""

import asyncio
import base64
import hashlib
import json
import secrets
from collections.abc import Callable, Mapping
from typing import Any, TypeVar
from urllib.parse import urlencode, urlsplit

import aiohttp
import msgspec

from worldroom.matrix.errors import LoggedOut, MatrixError, RateLimited, Unreachable
from worldroom.matrix.session import Session, network_cause
from worldroom.matrix.tokens import REFRESH_TIMEOUT_S, Grant, Token
from worldroom.worlds.errors import Refused, WorldroomError

DEVICE_GRANT = "urn:ietf:params:oauth:grant-type:device_code"
_CLIENT_URI = "https://worldroom.invalid/"
"""Matrix requires a home page. A program that anyone runs has none, and claims nobody's."""
_MAX_REPLY_BYTES = 1024 * 1024
_SLOW_DOWN_S = 5.0
_POLL_RANGE_S = (0.1, 60.0)
_EXPIRED = "The code expired before the login was approved. Run the command again."

_Reply = TypeVar("_Reply")


class OAuthError(Refused):
    """The login service answered with one of OAuth's errors."""

    def __init__(self, code: str, description: str) -> None:
        self.code = code
        self.detail = f"{description.rstrip('.')} ({code})" if description else code
        super().__init__(
            "The login was denied in the browser. Run the command again to retry."
            if code == "access_denied"
            else f"The homeserver's login service refused: {self.detail}. Try again, or ask its "
            "administrator for an access token."
        )


class Provider(msgspec.Struct, frozen=True):
    authorization_endpoint: str
    token_endpoint: str
    registration_endpoint: str
    revocation_endpoint: str
    device_authorization_endpoint: str | None = None
    grant_types_supported: list[str] = []

    @property
    def has_device_grant(self) -> bool:
        return DEVICE_GRANT in self.grant_types_supported and bool(
            self.device_authorization_endpoint
        )


class OAuthClient(msgspec.Struct, frozen=True):
    """What a login must remember to refresh and to end."""

    client_id: str
    token_endpoint: str
    revocation_endpoint: str


class _Registration(msgspec.Struct):
    client_id: str


class _DeviceCode(msgspec.Struct):
    device_code: Token
    user_code: str
    verification_uri: str
    expires_in: float
    verification_uri_complete: str | None = None
    interval: float = 5.0


async def find_provider(homeserver: str) -> Provider | None:
    """None if the homeserver does its own logins."""
    try:
        async with Session(homeserver) as session:
            found = await session.request("GET", "/_matrix/client/v1/auth_metadata")
    except RateLimited:
        raise
    except MatrixError:
        return None
    provider = _read(found, Provider, homeserver)
    for url in msgspec.structs.astuple(provider):
        if isinstance(url, str):
            _check_address(url, homeserver)
    return provider


async def register(provider: Provider, redirect_uri: str | None) -> OAuthClient:
    """For the device grant if there is no `redirect_uri`."""
    about = {
        "client_name": "worldroom",
        "client_uri": _CLIENT_URI,
        "application_type": "native",
        "token_endpoint_auth_method": "none",
        "grant_types": ["authorization_code" if redirect_uri else DEVICE_GRANT, "refresh_token"],
        "response_types": ["code"] if redirect_uri else [],
    }
    if redirect_uri:
        about["redirect_uris"] = [redirect_uri]
    url = provider.registration_endpoint
    client_id = _read(await _post(url, json=about), _Registration, url).client_id
    return OAuthClient(client_id, provider.token_endpoint, provider.revocation_endpoint)


async def device_grant(
    provider: Provider, client: OAuthClient, device_id: str, show: Callable[[str, str], None]
) -> Grant:
    """`show` is given the address to open, on any machine, and the code to enter there."""
    url = provider.device_authorization_endpoint or ""
    form = {"client_id": client.client_id, "scope": _scope(device_id)}
    code = _read(await _post(url, data=form), _DeviceCode, url)
    page = code.verification_uri_complete or code.verification_uri
    _check_address(page, url)
    show(page, code.user_code)
    interval_s = min(max(code.interval, _POLL_RANGE_S[0]), _POLL_RANGE_S[1])
    try:
        async with asyncio.timeout(code.expires_in):
            return await _poll(client, code.device_code, interval_s)
    except TimeoutError:
        raise Refused(_EXPIRED) from None


class CodeGrant:
    """One try at the authorization code grant."""

    def __init__(self, provider: Provider, client: OAuthClient, redirect_uri: str) -> None:
        self._endpoint = provider.authorization_endpoint
        self._client = client
        self._redirect_uri = redirect_uri
        self._verifier = secrets.token_urlsafe(48)

    def url(self, device_id: str, state: str) -> str:
        digest = hashlib.sha256(self._verifier.encode()).digest()
        query = {
            "response_type": "code",
            "response_mode": "query",
            "client_id": self._client.client_id,
            "redirect_uri": self._redirect_uri,
            "scope": _scope(device_id),
            "state": state,
            "code_challenge": base64.urlsafe_b64encode(digest).decode().rstrip("="),
            "code_challenge_method": "S256",
        }
        return f"{self._endpoint}{'&' if '?' in self._endpoint else '?'}{urlencode(query)}"

    async def finish(self, answer: Mapping[str, str]) -> Grant:
        """`answer` is the query with which the browser came back."""
        if "code" not in answer:
            raise _refusal(answer)
        proof = {"redirect_uri": self._redirect_uri, "code_verifier": self._verifier}
        return await _grant(self._client, "authorization_code", code=answer["code"], **proof)


async def refresh(client: OAuthClient, refresh_token: str) -> Grant:
    try:
        return await _grant(client, "refresh_token", refresh_token=refresh_token)
    except OAuthError as error:
        raise LoggedOut.because(error.detail) from None


async def revoke(client: OAuthClient, token: str) -> None:
    """Either token ends both."""
    try:
        await _post(
            client.revocation_endpoint, data={"client_id": client.client_id, "token": token}
        )
    except OAuthError as error:
        if error.code != "invalid_client":  # a client is forgotten only after its logins
            raise


async def _poll(client: OAuthClient, device_code: str, interval_s: float) -> Grant:
    while True:
        await asyncio.sleep(interval_s)
        try:
            return await _grant(client, DEVICE_GRANT, device_code=device_code)
        except Unreachable:
            interval_s = min(2 * interval_s, _POLL_RANGE_S[1])
        except OAuthError as error:
            if error.code == "slow_down":
                interval_s += _SLOW_DOWN_S
            elif error.code == "expired_token":
                raise Refused(_EXPIRED) from None
            elif error.code != "authorization_pending":
                raise


async def _grant(client: OAuthClient, grant_type: str, **fields: str) -> Grant:
    form = {"client_id": client.client_id, "grant_type": grant_type, **fields}
    return _read(await _post(client.token_endpoint, data=form), Grant, client.token_endpoint)


async def _post(url: str, **content: Any) -> Any:
    """Only an error in OAuth's own form is a refusal. A proxy's 404 is an outage."""
    timeout, data = aiohttp.ClientTimeout(total=REFRESH_TIMEOUT_S), bytearray()
    service = f"the homeserver's login service at {urlsplit(url).netloc}"
    try:
        async with (
            aiohttp.ClientSession(timeout=timeout, headers={"Accept": "application/json"}) as http,
            http.post(url, allow_redirects=False, **content) as reply,
        ):
            while len(data) <= _MAX_REPLY_BYTES and (chunk := await reply.content.readany()):
                data += chunk
    except (aiohttp.ClientError, TimeoutError) as error:
        raise Unreachable(
            f"Cannot reach {service}: {network_cause(error)}. Try again later."
        ) from None
    try:
        body = json.loads(data)
    except (ValueError, RecursionError):
        body = None
    if 200 <= reply.status < 300:
        return body
    if reply.status in (400, 401, 403) and isinstance(body, dict) and "error" in body:
        raise _refusal(body)
    raise Unreachable(f"Cannot use {service}: it answered {reply.status}. Try again later.")


def _refusal(fields: Mapping[str, object]) -> OAuthError:
    code, description = fields.get("error", "no code"), fields.get("error_description") or ""
    return OAuthError(str(code)[:100], str(description)[:300])


def _read(body: object, kind: type[_Reply], url: str) -> _Reply:
    try:
        return msgspec.convert(body, kind, strict=False)
    except msgspec.ValidationError as error:
        raise Unreachable(
            f"{url} does not answer as a login service should: {error}. Tell its administrator."
        ) from None


def _check_address(url: str, named_by: str) -> None:
    """Whatever was reached with TLS may name only what is."""
    try:
        parts = urlsplit(url)
        fits = bool(parts.hostname) and parts.scheme in ("https", urlsplit(named_by).scheme)
    except ValueError:
        fits = False
    if not fits:
        raise WorldroomError(
            f"The homeserver's login service names {url[:200]!r}, which is no https:// address. "
            "Tell its administrator."
        )


def _scope(device_id: str) -> str:
    return f"urn:matrix:client:api:* urn:matrix:client:device:{device_id}"
