"""Requests to one homeserver through matrix-nio, with every failure turned into our errors."""

import asyncio
import contextlib
import json
import logging
import math
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping
from typing import Any, TypeVar
from urllib.parse import quote

import aiohttp
import nio

from worldroom.matrix.errors import LoggedOut, MatrixError, RateLimited, TokenRenewed, Unreachable
from worldroom.matrix.redirects import guarded_client
from worldroom.matrix.tokens import Bearer
from worldroom.worlds.space import is_number

REQUEST_TIMEOUT_S = 30.0
CONNECT_TIMEOUT_S = 10.0
PATIENCE_S = 15.0
"""How long one request waits out rate limits. Synapse allows an event every 5 s."""
_MAX_REFUSED_TOKENS = 4
"""In one request. Another process may replace a token or two; more is a server that takes none."""

_Result = TypeVar("_Result")

# nio logs each error response as a warning. We raise them instead.
logging.getLogger("nio").addHandler(logging.NullHandler())
logging.getLogger("nio.responses").setLevel(logging.ERROR)


def v3(*segments: str) -> str:
    return "/_matrix/client/v3/" + "/".join(quote(segment, safe="") for segment in segments)


class Session:
    def __init__(
        self, homeserver: str, user_id: str = "", device_id: str = "", token: str | Bearer = ""
    ) -> None:
        self.homeserver = homeserver
        self.user_id = user_id
        self.device_id = device_id
        # Left to itself, nio retries timeouts and rate limits for ever.
        config = nio.AsyncClientConfig(
            max_limit_exceeded=0,
            max_timeouts=0,
            request_timeout=REQUEST_TIMEOUT_S,
            encryption_enabled=False,
        )
        self._nio = nio.AsyncClient(homeserver, user_id, device_id, config=config)
        self._nio.user_id = user_id
        self._bearer = Bearer(token) if isinstance(token, str) else token

    async def __aenter__(self) -> "Session":
        if self.user_id:  # only a login downloads; discovery on a LAN may redirect freely
            self._nio.client_session = guarded_client(self.homeserver)
        return self

    async def __aexit__(self, *_: object) -> None:
        try:
            await self._bearer.aclose()
        finally:
            await self._nio.close()

    async def call(
        self, method: Callable[[nio.AsyncClient], Awaitable[Any]], patience_s: float = PATIENCE_S
    ) -> Any:
        """Calls one of nio's methods, which return their errors, and raises those."""

        async def attempt(token: str) -> Any:
            self._nio.access_token = token
            with self._network_errors():
                response = await method(self._nio)
                if isinstance(response, nio.ErrorResponse):
                    raise await self._error(response.transport_response)
                return response

        return await patiently(lambda: self._authorized(attempt), patience_s)

    async def request(
        self, method: str, path: str, body: object = None, timeout_s: float = REQUEST_TIMEOUT_S
    ) -> Any:
        """A JSON request, for what nio has no method for."""
        data = None if body is None else json.dumps(body)

        async def attempt() -> Any:
            headers = {"Content-Type": "application/json"}
            async with self.stream(method, path, data, headers, timeout_s) as response:
                return await self.read_json(response)

        return await patiently(attempt)

    @contextlib.asynccontextmanager
    async def stream(
        self,
        method: str,
        path: str,
        data: object = None,
        headers: Mapping[str, str] | None = None,
        timeout_s: float = REQUEST_TIMEOUT_S,
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """A successful response with its body unread. `timeout_s` limits each silence."""
        timeout = aiohttp.ClientTimeout(sock_connect=CONNECT_TIMEOUT_S, sock_read=timeout_s)

        async def attempt(token: str) -> aiohttp.ClientResponse:
            sent = {**(headers or {}), **({"Authorization": f"Bearer {token}"} if token else {})}
            reply: aiohttp.ClientResponse
            reply = await self._nio.send(method, path, data, sent, None, timeout)
            if reply.status >= 300:
                async with reply:
                    raise await self._error(reply)
            return reply

        can_repeat = isinstance(data, str | bytes | None)
        with self._network_errors():
            async with await self._authorized(attempt, can_repeat=can_repeat) as reply:
                yield reply

    async def read_json(self, response: aiohttp.ClientResponse) -> Any:
        parsed = await _body(response)
        if parsed is None:
            raise self._not_matrix()
        return parsed

    async def _authorized(
        self, attempt: Callable[[str], Awaitable[_Result]], *, can_repeat: bool = True
    ) -> _Result:
        refusals = 0
        while True:
            token = await self._bearer.token()
            try:
                return await attempt(token)
            except LoggedOut as refusal:
                if (refusals := refusals + 1) == _MAX_REFUSED_TOKENS:
                    raise self._bearer.end(refusal) from None
                await self._bearer.replace(token, refusal)
            if not can_repeat:
                raise TokenRenewed(
                    "The homeserver refused a token that has been renewed. Try again."
                )

    @contextlib.contextmanager
    def _network_errors(self) -> Iterator[None]:
        try:
            yield
        except (aiohttp.ClientError, TimeoutError) as error:
            # Not chained: aiohttp's errors carry the request's headers, and so the token.
            raise Unreachable(
                f"Cannot reach the homeserver at {self.homeserver}: {network_cause(error)}. "
                "Check the address and your connection."
            ) from None

    async def _error(self, response: aiohttp.ClientResponse) -> Exception:
        body = await _body(response)
        fields = body if isinstance(body, dict) else {}
        errcode, detail = str(fields.get("errcode", "")), str(fields.get("error", ""))[:300]
        if response.status == 429:
            return RateLimited(_retry_after_s(fields, response.headers))
        if errcode in ("M_UNKNOWN_TOKEN", "M_MISSING_TOKEN"):
            return LoggedOut.because(detail)
        if errcode == "M_USER_LOCKED":  # no logout: the token works again when the lock is lifted
            return Unreachable(
                f"The homeserver has locked this account ({detail.rstrip('.') or errcode}). "
                "Ask its administrator to unlock it."
            )
        if response.status >= 500:
            return Unreachable(
                f"The homeserver at {self.homeserver} failed ({detail or response.status}). "
                "Try again later."
            )
        if response.status < 400:
            return self._not_matrix()
        reason = f"The homeserver refused: {detail.rstrip('.') or response.status}."
        return MatrixError(reason, response.status, errcode, detail)

    def _not_matrix(self) -> Unreachable:
        return Unreachable(
            f"{self.homeserver} does not answer as a Matrix homeserver. Check the address."
        )


async def patiently(
    attempt: Callable[[], Awaitable[_Result]], patience_s: float = PATIENCE_S
) -> _Result:
    renewals = 0
    while True:
        try:
            return await attempt()
        except TokenRenewed:
            if (renewals := renewals + 1) == _MAX_REFUSED_TOKENS:
                raise
        except RateLimited as limited:
            patience_s -= limited.retry_after_s
            if patience_s < 0:
                raise
            await asyncio.sleep(limited.retry_after_s)


async def _body(response: aiohttp.ClientResponse) -> Any:
    try:
        return json.loads(await response.text(errors="replace"))
    except (ValueError, RecursionError):
        return None


def _retry_after_s(body: Mapping[str, Any], headers: Mapping[str, str]) -> float:
    if is_number(milliseconds := body.get("retry_after_ms")):
        return max(0.1, math.ceil(milliseconds) / 1000)
    header = headers.get("Retry-After", "")
    return max(0.1, float(header)) if header.isdecimal() else 5.0


def network_cause(error: Exception) -> str:
    if isinstance(error, TimeoutError):
        return "it did not answer in time"
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        return "its TLS certificate is not valid"
    if isinstance(error, aiohttp.ClientSSLError):
        return "it does not speak TLS there"
    if isinstance(error, aiohttp.ClientConnectorDNSError):
        return "that name is not known"
    if isinstance(error, aiohttp.ClientConnectorError):
        return "nothing answers there"
    return "the connection broke"
