"""The routes by which an operator watches a host bot."""

import contextlib
from collections.abc import AsyncIterator

from aiohttp import web

from worldroom.hosting.resident import House
from worldroom.hosting.residents import Residents


@contextlib.asynccontextmanager
async def watching(app: web.Application, house: House, residents: Residents) -> AsyncIterator[None]:
    async def health(_: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def readiness(_: web.Request) -> web.Response:
        problem = residents.problem
        return web.Response(text=f"{problem or 'ok'}\n", status=503 if problem else 200)

    app.router.add_get("/healthz", health)
    app.router.add_get("/readyz", readiness)
    yield
