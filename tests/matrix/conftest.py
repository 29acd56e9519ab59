import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer


@pytest.fixture
def website(stack):
    """`await website(handler)` is the URL of a loopback server that answers every path with it."""

    async def start(handler):
        app = web.Application()
        app.router.add_route("*", "/{path:.*}", handler)
        server = await stack.enter_async_context(TestServer(app, host="127.0.0.1"))
        return f"http://127.0.0.1:{server.port}"

    return start
