"""Counts what is downloaded from a real homeserver, by standing in front of it on loopback."""

import asyncio
import collections
import contextlib
import socket

import aiohttp
from aiohttp import web

_DOWNLOAD = "/media/download/"
_PASSED_ON = ("Authorization", "Content-Type")


class CountingProxy:
    """Stands in for a `Homeserver`: `await user("ada", server=proxy)` connects through it.

    `downloads` counts requests by mxc:// URL. Those for a URL in `failing` get a 502, and those
    for one in `stalled` wait until it is taken out.
    """

    def __init__(self, homeserver):
        self.url = ""
        self.downloads = collections.Counter()
        self.failing = set()
        self.stalled = set()
        self._homeserver = homeserver
        self._stack = contextlib.AsyncExitStack()

    async def register(self, name):
        account = await self._homeserver.register(name)
        return type(account)(self.url, account.user_id, account.password, account.access_token)

    def take(self):
        """The downloads since the last call."""
        taken = dict(self.downloads)
        self.downloads.clear()
        return taken

    async def __aenter__(self):
        self._http = await self._stack.enter_async_context(aiohttp.ClientSession())
        app = web.Application(client_max_size=2**30)
        app.router.add_route("*", "/{path:.*}", self._pass_on)
        runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.1)
        await runner.setup()
        self._stack.push_async_callback(runner.cleanup)
        listener = socket.create_server(("127.0.0.1", 0))
        await web.SockSite(runner, listener).start()
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        return self

    async def __aexit__(self, *_):
        await self._stack.aclose()

    async def _pass_on(self, request):
        if _DOWNLOAD in request.path:
            url = "mxc://" + request.path.split(_DOWNLOAD)[1]
            self.downloads[url] += 1
            while url in self.stalled:
                await asyncio.sleep(0.02)
            if url in self.failing:
                return web.json_response({"errcode": "M_UNKNOWN", "error": "Down"}, status=502)
        async with self._http.request(
            request.method,
            self._homeserver.url + request.raw_path,
            data=await request.read() or None,
            headers={name: request.headers[name] for name in _PASSED_ON if name in request.headers},
        ) as answer:
            body = await answer.read()
        return web.Response(status=answer.status, body=body, content_type=answer.content_type)
