"""A page that frames a widget as Element does, for an account on the real homeserver."""

import asyncio
import base64
from functools import partial
from pathlib import Path

import msgspec
from aiohttp import web
from aiohttp.test_utils import TestServer
from browser.tab import Tab

from worldroom.hosting.announcing import WIDGET_EVENT, WIDGET_ID
from worldroom.matrix import rooms
from worldroom.matrix.session import v3

PAGE = Path(__file__).parent / "element/index.html"
API = Path(__file__).parents[2] / "viewer/node_modules/matrix-widget-api/dist/api.js"


async def _file(path, _):
    return web.FileResponse(path)


class FramedTab(Tab):
    @property
    def frame(self):
        return self.page.frames[1]


class Element:
    def __init__(self, client, room_id):
        self.approves = lambda capability: True
        self.unloaded_members = []
        self.prompts, self.opened, self.console = [], [], []
        self.account, self.room_id = client._account, room_id

    async def open(self, stack, browse, **options):
        session = self.account.session
        self.watch = await stack.enter_async_context(
            self.account.watch(self.room_id, in_person=True)
        )
        app = web.Application()
        app.router.add_get("/", partial(_file, PAGE))
        app.router.add_get("/api.js", partial(_file, API))
        server = await stack.enter_async_context(TestServer(app))

        async def prepare(page):
            page.on("console", self.console.append)
            await page.expose_function("matrix", lambda name, *rest: getattr(self, name)(*rest))

        self.page = (await browse(str(server.make_url("/")), prepare=prepare, **options)).page
        widget = await session.request(
            "GET", v3("rooms", self.room_id, "state", WIDGET_EVENT, WIDGET_ID)
        )
        variables = {
            "widgetRoomId": self.room_id,
            "currentUserId": session.user_id,
            "deviceId": session.device_id,
        }
        self._feeds = set()
        async with self.page.expect_event("framenavigated"):
            await self.page.evaluate("([a, b]) => show(a, b)", [widget, variables])
        stack.enter_context(self.watch.listening(self._hear))
        return FramedTab(self.page)

    async def approve(self, asked):
        self.prompts.append(asked)
        return list(filter(self.approves, asked))

    async def read_state(self, kind):
        events = [each for each in self.watch.state.events.values() if each.type == kind]
        unloaded = self.unloaded_members if kind == "m.room.member" else []
        return [self._raw(each) for each in events if each.state_key not in unloaded]

    async def send_event(self, kind, content, key):
        if key is None:
            await self.account.mail.post(self.watch.state, content)
        else:
            await rooms.write_event(self.account.session, self.room_id, kind, key, content)
        return {"roomId": self.room_id, "eventId": "$sent"}

    async def send_to_device(self, kind, encrypted, messages):
        assert encrypted == self.watch.state.is_encrypted
        for user_id, devices in messages.items():
            for device_id, content in devices.items():
                if not (encrypted and device_id == "*"):  # Element knows no such device
                    await self.account.mail.signal(
                        self.watch.state, {user_id: device_id}, kind, content
                    )

    async def navigate(self, link):
        self.opened.append(link)

    async def upload(self, data):
        return await self.account.assets.upload("file", base64.b64decode(data))

    async def download(self, url):
        return base64.b64encode(await self.account.assets.fetch(url)).decode()

    def _raw(self, event):
        return msgspec.to_builtins(event) | {"room_id": self.room_id}

    def _hear(self, update):
        for event in update.state:
            self._feed("feedStateUpdate", self._raw(event))
        for line in update.chat:
            content = {"msgtype": "m.text", "body": line.text}
            event = {"type": "m.room.message", "sender": line.sender, "content": content}
            self._feed("feedEvent", event | {"room_id": self.room_id})
        for each in update.signals:
            self._feed("feedToDevice", msgspec.to_builtins(each.raw), self.watch.state.is_encrypted)

    def _feed(self, method, *arguments):
        script = f"(given) => void client.{method}(...given).catch(() => {{}})"
        self._feeds.add(asyncio.create_task(self.page.evaluate(script, list(arguments))))
