"""A member of a room, with a Matrix client that can post files."""

import secrets

from nio.crypto.attachments import encrypt_attachment

from waiting import until
from worldroom.hosting.chat.history import ANSWERS
from worldroom.matrix import media, rooms
from worldroom.matrix.session import v3


class Member:
    def __init__(self, client, watch):
        self.client, self.watch, self.user_id = client, watch, client.user_id
        self.lines = []

    @classmethod
    async def of(cls, stack, client, room_id):
        await client._session.request("POST", v3("join", room_id), {})
        member = cls(client, await stack.enter_async_context(client._account.follow(room_id)))
        stack.enter_context(member.watch.listening(lambda update: member.lines.extend(update.chat)))
        return member

    async def send(self, body, reply_to=None, **more):
        """Gives the event's ID."""
        content = {"msgtype": "m.text", "body": body} | more
        if reply_to:
            content["m.relates_to"] = {"m.in_reply_to": {"event_id": reply_to}}
        start = len(self.lines)
        await self.client._account.mail.post(self.watch.state, content)

        def echoes():
            return [e for e in self.lines[start:] if (e.sender, e.text) == (self.user_id, body)]

        return (await until(echoes))[0].post.event_id

    async def post(self, name, data, caption=None, spoil=lambda file: None):
        session, keys = self.client._session, {"msgtype": "m.file", "filename": name}
        if self.watch.state.is_encrypted:
            sealed, keys["file"] = encrypt_attachment(data)
            keys["file"]["url"] = await media.upload(session, sealed, "file", lambda *_: None)
            spoil(keys["file"])
        else:
            keys["url"] = await media.upload(session, data, name, lambda *_: None)
        return await self.send(caption or name, **keys)

    async def answer(self, event_id):
        def found():
            return [each for each in self.lines if each.post and each.post.reply_to == event_id]

        return (await until(lambda: [e for e in found() if e.post.msgtype != "m.text"]))[0]

    async def ask(self, body, reply_to=None, **more):
        return (await self.answer(await self.send(body, reply_to, **more))).text

    async def answers(self):
        """(sender, the event answered) of every answer in the room, oldest first."""
        path = v3("rooms", self.watch.state.room_id, "messages") + "?dir=f&limit=1000"
        events = (await self.client._session.request("GET", path))["chunk"]
        related = ((each["sender"], each["content"].get("m.relates_to", {})) for each in events)
        return [(sender, relation[ANSWERS]) for sender, relation in related if ANSWERS in relation]

    async def set_power(self, user_id, power):
        levels = self.watch.state.content("m.room.power_levels")
        await self.write(
            "m.room.power_levels", levels | {"users": levels["users"] | {user_id: power}}
        )

    async def write(self, kind, content):
        session, room_id = self.client._session, self.watch.state.room_id
        await rooms.write_event(session, room_id, kind, "", content)
        await until(lambda: self.watch.state.content(kind) == content)

    async def send_in_the_clear(self, body):
        path = v3("rooms", self.watch.state.room_id, "send", "m.room.message", secrets.token_hex(8))
        await self.client._session.request("PUT", path, {"msgtype": "m.text", "body": body})
