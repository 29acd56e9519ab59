"""The web server under a sub-path, and under floods."""

import asyncio
import contextlib
import re
from collections import Counter
from urllib.parse import urlsplit

import aiohttp
import pytest
from aiohttp import web

from waiting import until
from worldroom.hosting import site, web_limits
from worldroom.hosting.settings import Web
from worldroom.hosting.web import listening_socket, serving

PEOPLE = 10
START = b"POST /echo/a HTTP/1.1\r\nHost: a\r\n"


async def echo(request):
    return web.Response(body=await request.read() or request.match_info["word"].encode())


@pytest.fixture
def server(stack):
    async def start(**options):
        app, options = web.Application(), Web(**{"people_per_address": PEOPLE} | options)
        app.router.add_route("*", "/echo/{word}", echo)
        listener = stack.enter_context(listening_socket("127.0.0.1", 0))
        return await stack.enter_async_context(serving(app, listener, options=options))

    return start


@pytest.fixture
def client(stack):
    def client(url, address="127.0.0.1", limit=100, **options):
        return stack.enter_async_context(
            aiohttp.ClientSession(
                url,
                connector=aiohttp.TCPConnector(local_addr=(address, 0), limit=limit),
                **options,
            )
        )

    return client


@pytest.fixture
def connect(stack):
    async def connect(url, sent=b"", address="127.0.0.2"):
        reader, writer = await asyncio.open_connection(
            "127.0.0.1", urlsplit(url).port, local_addr=(address, 0)
        )
        stack.callback(writer.close)
        writer.write(sent)
        return reader

    return connect


async def status(http, path="/echo/a", **options):
    async with http.get(path, **options) as response:
        await response.read()
        return response.status


async def flood(http, count=220, forwarded=lambda _: "unknown"):
    sent = (status(http, headers={"X-Forwarded-For": forwarded(n)}) for n in range(count))
    return Counter(await asyncio.gather(*sent))


@pytest.mark.parametrize("sub_path", ["/worlds", "/a/w%C3%B6rlds"])
async def test_all_is_served_with_the_sub_path_and_without(server, client, sub_path):
    http = await client(await server(public_url=f"https://example.org{sub_path}"))
    for base in ("", sub_path):
        page = await http.get(f"{base}/")
        assert "frame-ancestors" in page.headers["Content-Security-Policy"]
        name = re.search(r'<script[^>]* src="\./([^"]+)"', await page.text())[1]
        assert "immutable" in (await http.get(f"{base}/{name}")).headers["Cache-Control"]
        assert "<canvas" in await (await http.get(f"{base}/widget.html")).text()
        assert await (await http.get(f"{base}/echo/hi")).text() == "hi"
        known = {"If-None-Match": page.headers["ETag"]}
        assert await status(http, f"{base}/", headers=known) == 304
    moved = await http.get(f"{sub_path}?loginToken=a%26b", allow_redirects=False)
    assert moved.headers["Location"] == f"{sub_path}/?loginToken=a%26b"


async def test_a_flood_is_refused_while_others_are_served(server, client):
    url = await server()
    # It is no trusted proxy, so the addresses that it claims count for nothing.
    flooder = await client(url, "127.0.0.2")
    answers = await flood(flooder, forwarded=lambda n: f"10.0.{n // 256}.{n % 256}")
    assert set(answers) == {200, 429} and answers[200] >= 10 * PEOPLE
    assert await flood(await client(url, "127.0.0.3"), 50) == {200: 50}
    assert await status(flooder, "/icon.svg") == 200


async def test_behind_a_proxy_a_client_is_its_last_untrusted_hop_or_its_64(server, client):
    proxy = await client(await server(trusted_proxies=("127.0.0.1", "10.1.0.0/16")))
    answers = await flood(
        proxy, forwarded=lambda n: f"192.0.2.{n % 256}, 2001:db8::{n:x}, 10.1.0.1"
    )
    assert answers[429] > 0
    for other in ("[2001:db8:0:1::1]:4711", "192.0.2.7:4711", "unknown"):
        assert await flood(proxy, 50, lambda _, other=other: other) == {200: 50}


async def test_large_files_count_by_their_size(server, client):
    http = await client(await server())
    largest = max(site.VIEWER_FOLDER.glob("assets/*"), key=lambda it: it.stat().st_size)
    big = f"/assets/{largest.name}"
    asked = 0
    while await status(http, big, headers={"Accept-Encoding": "identity"}) == 200:
        assert (asked := asked + 1) < 200
    assert asked > 2 * PEOPLE


async def test_a_class_behind_one_address_loads_every_script_at_once(server, client):
    """The limits grow in step with the class, so a small one stands for one of 100."""
    url = await server()
    files = [
        f"/assets/{it.name.removesuffix('.gz')}" for it in site.VIEWER_FOLDER.glob("assets/*.gz")
    ]
    paths = ["/", *files, *(f"/{name}" for name in site.MODELS), *["/echo/a"] * 4]

    async def load():
        http = await client(url, limit=6, auto_decompress=False)
        return set(await asyncio.gather(*(status(http, path) for path in paths)))

    assert await asyncio.gather(*(load() for _ in range(PEOPLE))) == [{200}] * PEOPLE


async def test_one_address_has_only_so_many_connections(server, client, connect):
    url = await server()
    held = [await connect(url) for _ in range(web_limits.CONNECTIONS_PER_PERSON * PEOPLE)]
    assert await (await connect(url)).read() == b""
    assert not any(each.at_eof() for each in held)
    assert await status(await client(url, "127.0.0.3")) == 200


async def test_oversized_headers_are_refused(server, connect):
    url = await server()
    for headers in (b"A: " + b"a" * 9000 + b"\r\n", b"A: a\r\n" * 100):
        answer = await (await connect(url, START + headers + b"\r\n")).readline()
        assert answer.split()[1] == b"400"


async def test_slow_requests_are_ended_and_give_their_places_back(server, connect, monkeypatch):
    monkeypatch.setattr(web_limits, "CONNECTIONS_PER_PERSON", 1)
    monkeypatch.setattr(web_limits, "PATIENCE_S", 0.3)
    monkeypatch.setitem(web_limits.PARSER_LIMITS, "keepalive_timeout", 0.3)
    url, slow = await server(), [b"", START, START + b"Content-Length: 100\r\n\r\nsome"]
    readers = [await connect(url, slow[number % 3]) for number in range(PEOPLE)]
    await until(lambda: all(each.at_eof() or each.exception() for each in readers))

    async def is_served():
        with contextlib.suppress(ConnectionError):
            return b"200" in await (await connect(url, START + b"\r\n")).readline()

    await until(is_served)
