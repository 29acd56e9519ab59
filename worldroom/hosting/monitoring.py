"""The routes by which an operator watches a host bot. Strangers can read them too."""

import contextlib
import re
import socket
from collections.abc import AsyncIterator

from aiohttp import web

from worldroom.client.scribe import DISK_PROBLEM
from worldroom.hosting.budget import Budget
from worldroom.hosting.fleet.members import Fleet
from worldroom.hosting.metrics import Metrics, render_without_a_bot
from worldroom.hosting.resident import House
from worldroom.hosting.residents import DRAINING, Residents
from worldroom.hosting.settings import Web
from worldroom.hosting.web import serving

FRESH_METRICS_PER_S = 10
"""Past this, a request gets the last answer again, so that a flood cannot slow the worlds."""
_STARTING = "Starting."
_A_WORLD_FAILS = "A world cannot be hosted. See the log, or run: worldroom doctor"
_NAMES = re.compile(r"(?<!\w)(?:\w+://|[@!#/])\S*[^\s.,:;)'\"]")
"""Addresses, Matrix IDs and paths."""
_NOT_KEPT = {"Cache-Control": "no-store"}
_METRICS_HEADERS = _NOT_KEPT | {"Content-Type": "text/plain; version=0.0.4; charset=utf-8"}


@contextlib.asynccontextmanager
async def watching(
    app: web.Application, house: House, residents: Residents, fleet: Fleet
) -> AsyncIterator[None]:
    metrics, rendered = Metrics(house, residents, fleet), b""
    renders = Budget(FRESH_METRICS_PER_S, 2 * FRESH_METRICS_PER_S)

    async def readiness(_: web.Request) -> web.Response:
        if (problem := residents.problem) is None:
            return web.Response(text="ok\n", headers=_NOT_KEPT)
        told = _for_strangers(problem, of_the_login=problem == house.account.problem)
        return web.Response(text=f"{told}\n", status=503, headers=_NOT_KEPT)

    async def scrape(_: web.Request) -> web.Response:
        nonlocal rendered
        if renders.spend():
            rendered = metrics.render()
        return web.Response(body=rendered, headers=_METRICS_HEADERS)

    app.router.add_get("/healthz", _health)
    app.router.add_get("/readyz", readiness)
    app.router.add_get("/metrics", scrape)
    with house.account.listening(metrics.hear):
        yield


@contextlib.asynccontextmanager
async def standing_in(listener: socket.socket, options: Web, problem: str) -> AsyncIterator[None]:
    """Answers while there is no bot, for want of a homeserver or a login."""

    async def readiness(_: web.Request) -> web.Response:
        told = _for_strangers(problem, of_the_login=True)
        return web.Response(text=f"{told}\n", status=503, headers=_NOT_KEPT)

    async def scrape(_: web.Request) -> web.Response:
        return web.Response(body=render_without_a_bot(), headers=_METRICS_HEADERS)

    app = web.Application()
    routes = {"/healthz": _health, "/readyz": readiness, "/metrics": scrape}
    app.add_routes(web.get(path, answer) for path, answer in routes.items())
    with listener.dup() as own:
        async with serving(app, own, options=options):
            yield


async def _health(_: web.Request) -> web.Response:
    return web.Response(text="ok\n", headers=_NOT_KEPT)


def _for_strangers(problem: str, *, of_the_login: bool) -> str:
    """For everyone, since behind a proxy every request seems to come from this machine."""
    if of_the_login:
        return _NAMES.sub("(hidden)", problem)
    # A world's own problem may quote anything from its room or its scene.
    return problem if problem in (_STARTING, DRAINING, DISK_PROBLEM) else _A_WORLD_FAILS
