"""A reverse proxy on loopback that ends TLS and may strip a path, as an operator's would."""

import asyncio
import contextlib
import ssl

import aiohttp
from aiohttp import web
from aiortc import RTCCertificate
from cryptography.hazmat.primitives import serialization

_OF_ONE_HOP = {"host", "connection", "transfer-encoding"}


class Proxy:
    url = ""
    target = ""
    """The URL of the server behind it."""
    strips = True

    def __init__(self, http):
        self._http = http

    async def forward(self, request):
        path = request.raw_path.removeprefix("/worlds") if self.strips else request.raw_path
        url = f"{self.target}/{path.removeprefix('/')}"
        if request.headers.get("Upgrade") == "websocket":
            return await self._forward_socket(request, url)
        sent = {"headers": _passed(request.headers), "data": await request.read() or None}
        async with self._http.request(request.method, url, **sent) as reply:
            body = await reply.read()
            return web.Response(status=reply.status, headers=_passed(reply.headers), body=body)

    async def _forward_socket(self, request, url):
        protocols = request.headers["Sec-WebSocket-Protocol"].replace(" ", "").split(",")
        try:
            far = await self._http.ws_connect(
                url, protocols=protocols, origin=request.headers["Origin"]
            )
        except aiohttp.WSServerHandshakeError as error:
            return web.Response(status=error.status)
        near = web.WebSocketResponse(protocols=[far.protocol], timeout=1)
        await near.prepare(request)
        await asyncio.gather(_pump(near, far), _pump(far, near))
        return near


@contextlib.asynccontextmanager
async def tls_proxy(folder):
    async with aiohttp.ClientSession(auto_decompress=False) as http:
        proxy, app = Proxy(http), web.Application()
        app.router.add_route("*", "/worlds{rest:.*}", proxy.forward)
        runner = web.AppRunner(app, shutdown_timeout=0.1)
        await runner.setup()
        try:
            await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=_self_signed(folder)).start()
            proxy.url = f"https://127.0.0.1:{runner.addresses[0][1]}/worlds"
            yield proxy
        finally:
            await runner.cleanup()


def _self_signed(folder):
    made, pem = RTCCertificate.generateCertificate(), serialization.Encoding.PEM
    form = (serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path = folder / "proxy.pem"
    path.write_bytes(made._key.private_bytes(pem, *form) + made._cert.public_bytes(pem))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(path)
    return context


def _passed(headers):
    return {key: value for key, value in headers.items() if key.lower() not in _OF_ONE_HOP}


async def _pump(source, sink):
    with contextlib.suppress(ConnectionError):
        async for message in source:
            await sink.send_str(message.data)
    await sink.close()
