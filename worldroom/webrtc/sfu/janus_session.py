"""One session on a Janus server, over its WebSocket transport."""

import asyncio
import contextlib
import itertools
import json
from collections.abc import AsyncIterator, Callable
from typing import Any, TypeAlias

import aiohttp

from worldroom.webrtc.sfu.seam import SfuError

Json: TypeAlias = dict[str, Any]

ANSWER_S = 3.0
PING_EVERY_S = 1.0
MAX_MESSAGE_BYTES = 16 * 1024 * 1024
"""A list of 10,000 rooms fits."""
_GRACE_S = 0.25
_FINISH_S = 1.0
_UNAUTHORIZED, _NO_SUCH_PLUGIN = 403, 460
_SILENT = f"has not answered for {ANSWER_S:.0f} s. Check its load and the network."
_CLOSED = "closed the connection. It may have stopped or restarted."
_VIDEOROOM = "janus.plugin.videoroom"


class Declined(SfuError):
    """Of one request. The session goes on."""

    def __init__(self, name: str, code: object, reason: object) -> None:
        self.code = code
        super().__init__(f"{name} declined a request: {str(reason)[:200]!r}.")


class Session:
    def __init__(self, name: str, socket: aiohttp.ClientWebSocketResponse, secret: str) -> None:
        self.name = name
        self.failure: asyncio.Future[SfuError] = asyncio.Future()
        self.listeners: dict[int, Callable[[Json], None]] = {}
        """By handle. Each gets the events that answer no request."""
        self._socket = socket
        self._common: Json = {"apisecret": secret}
        self._numbers = itertools.count(1)
        self._waiting: dict[str, tuple[asyncio.Future[Json], bool]] = {}
        """By transaction. The flag marks a ping, whose answer is a bare acknowledgement."""
        self._unsent: asyncio.Queue[str] = asyncio.Queue()
        """It is as long as there are requests under way, and each has `ANSWER_S`."""

    def send(self, request: Json) -> asyncio.Future[Json]:
        """The future gets Janus's reply, or an empty one if the session fails."""
        reply: asyncio.Future[Json] = asyncio.Future()
        if self.failure.done():
            reply.set_result({})
            return reply
        transaction = str(next(self._numbers))
        self._waiting[transaction] = reply, request["janus"] == "keepalive"
        self._unsent.put_nowait(json.dumps(request | self._common | {"transaction": transaction}))
        timer = asyncio.get_running_loop().call_later(ANSWER_S, self._give_up_on, transaction)
        reply.add_done_callback(lambda _: timer.cancel())
        return reply

    async def read(self, pending: asyncio.Future[Json]) -> Json:
        """The reply to a request, with the plugin's data merged in. Raises SfuError."""
        if not (reply := await asyncio.shield(pending)):
            raise SfuError(str(self.failure.result()))
        if error := reply.get("error"):
            raise Declined(self.name, error.get("code"), error.get("reason"))
        if (data := data_of(reply)).get("error_code"):
            raise Declined(self.name, data["error_code"], data.get("error"))
        return reply | data

    def message(self, handle: int, body: Json, jsep: Json | None = None) -> asyncio.Future[Json]:
        request = {"janus": "message", "handle_id": handle, "body": body}
        return self.send(request | ({"jsep": jsep} if jsep else {}))

    async def ask(self, handle: int, body: Json, jsep: Json | None = None) -> Json:
        return await self.read(self.message(handle, body, jsep))

    async def attach(self) -> int:
        """A handle on the videoroom plugin. If the wait is cancelled, none is left behind."""
        pending = self.send({"janus": "attach", "plugin": _VIDEOROOM})
        try:
            return int((await self.read(pending))["id"])
        except asyncio.CancelledError:
            pending.add_done_callback(lambda done: self.detach(data_of(done.result()).get("id")))
            raise

    def detach(self, handle: int | None) -> None:
        if handle is not None:
            self.listeners.pop(handle, None)
            self.send({"janus": "detach", "handle_id": handle})

    def fail(self, what: str) -> None:
        if not self.failure.done():
            self.failure.set_result(SfuError(f"{self.name} {what}"))
        while self._waiting:
            self._waiting.popitem()[1][0].set_result({})

    async def begin(self) -> int:
        """Gives a first handle."""
        try:
            self._common["session_id"] = (await self.read(self.send({"janus": "create"})))["id"]
            return await self.attach()
        except Declined as error:
            advice = {
                _UNAUTHORIZED: "refuses the secret. Give janus.secret the api_secret of its "
                "janus.jcfg, and leave token_auth off.",
                _NO_SUCH_PLUGIN: "has no videoroom plugin. Switch it on in janus.jcfg.",
            }.get(error.code if isinstance(error.code, int) else 0)
            raise SfuError(f"{self.name} {advice}") if advice else error from None

    async def keep_alive(self) -> None:
        """Raises SfuError as soon as the session has failed."""
        while True:
            await asyncio.wait([self.failure], timeout=PING_EVERY_S)
            await self.read(self.send({"janus": "keepalive"}))

    async def finish(self) -> None:
        """The last requests destroy rooms, which would otherwise stay."""
        await asyncio.sleep(0)
        if last := [reply for reply, _ in self._waiting.values()]:
            await asyncio.wait(last, timeout=_FINISH_S)
        self.fail("is no longer used.")

    async def pump_out(self) -> None:
        with contextlib.suppress(aiohttp.ClientError, OSError):
            while True:
                await self._socket.send_str(await self._unsent.get())
        self.fail(_CLOSED)

    async def pump_in(self) -> None:
        try:
            async for message in self._socket:
                if message.type is aiohttp.WSMsgType.TEXT:
                    self._take(json.loads(message.data))
        except (ValueError, TypeError, AttributeError, RecursionError):
            self.fail("does not speak Janus's API. Check janus.urls.")
        self.fail(_CLOSED)

    def _take(self, reply: Json) -> None:
        if waiting := self._waiting.get(reply.get("transaction", "")):
            if waiting[1] or reply.get("janus") != "ack":
                self._waiting.pop(reply["transaction"])[0].set_result(reply)
        elif listener := self.listeners.get(reply.get("sender", 0)):
            listener(reply)

    def _give_up_on(self, transaction: str, has_had_grace: bool = False) -> None:
        """Janus leaves a request about a call that has just ended unanswered, so only a missed ping
        condemns the session."""
        if transaction not in self._waiting:
            return
        if not has_had_grace:  # if this process was the one that stalled, the reply is here
            asyncio.get_running_loop().call_later(_GRACE_S, self._give_up_on, transaction, True)
        elif self._waiting[transaction][1]:
            self.fail(_SILENT)
        else:
            unanswered = {"error": {"reason": f"no answer in {ANSWER_S:.0f} s"}}
            self._waiting.pop(transaction)[0].set_result(unanswered)


def data_of(reply: Json) -> Json:
    data: Json = reply.get("data") or reply.get("plugindata", {}).get("data", {})
    return data


@contextlib.asynccontextmanager
async def open_session(name: str, url: str, secret: str) -> AsyncIterator[Session]:
    """Janus ends a session, and all its calls, when its WebSocket closes. Raises SfuError."""
    async with aiohttp.ClientSession(middlewares=(_refuse_redirects,)) as http:
        session = Session(name, socket := await _connect(http, name, url), secret)
        pumps = [asyncio.create_task(pump()) for pump in (session.pump_in, session.pump_out)]
        try:
            yield session
        finally:
            await session.finish()
            for pump in pumps:
                pump.cancel()
            await asyncio.wait(pumps)
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_GRACE_S):
                    await socket.close()


async def _connect(
    http: aiohttp.ClientSession, name: str, url: str
) -> aiohttp.ClientWebSocketResponse:
    try:
        async with asyncio.timeout(ANSWER_S):
            return await http.ws_connect(
                url, protocols=("janus-protocol",), max_msg_size=MAX_MESSAGE_BYTES
            )
    except aiohttp.ClientResponseError:
        what = "is no WebSocket. Janus has one on port 8188 by default, and plain HTTP on 8088."
    except TimeoutError:
        what = _SILENT
    except aiohttp.ClientSSLError:
        what = "has no valid certificate for that name, or does not speak TLS on that port."
    except (aiohttp.ClientError, OSError):
        what = "cannot be reached. Check janus.urls, and that Janus runs with its WebSocket on."
    raise SfuError(f"{name} {what}")


async def _refuse_redirects(
    request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    """The secret is for the address in the config alone."""
    response = await send(request)
    if 300 <= response.status < 400:
        response.close()
        raise aiohttp.ClientResponseError(response.request_info, ())
    return response
