"""Janus's videoroom plugin as an SFU. Written against Janus 1.1.2.

A call is a subscriber with four streams, and a publisher if it speaks. An empty slot is switched to
the room's dummy publisher, so the follower's connection is negotiated once and never again.
"""

import asyncio
import hashlib
import hmac
import secrets
from collections.abc import Callable, Sequence
from dataclasses import replace
from urllib.parse import urlsplit

from worldroom.replication.errors import ProtocolError
from worldroom.replication.voice.packets import SLOTS
from worldroom.webrtc.ice import IceSettings
from worldroom.webrtc.sfu import seam
from worldroom.webrtc.sfu.janus_session import Declined, Json, Session, data_of, open_session
from worldroom.webrtc.sfu.media import Media, pull_media, push_media
from worldroom.webrtc.sfu.seam import SfuError

MAX_SPEAKERS = 10_000
"""In one room. The host's quotas are what limits a world."""
_SETTLE_S = 0.2
"""Janus can free a subscription twice if it is switched just as its publisher is being removed."""
_NO_SUCH_FEED = 428
_NOT_ALLOWED = (429, 433)
"""A missing key, and a wrong one."""


class Janus:
    def __init__(self, url: str, secret: str, owner: str, ice: IceSettings) -> None:
        """`owner` is the same after a restart, so that the rooms that it left can be found."""
        self.name = f"Janus at {url}"
        self.label = f"worldroom {hashlib.sha256(owner.encode()).hexdigest()[:16]}"
        self.admin_key = secret
        self.room_secret = hmac.new(secret.encode(), self.label.encode(), "sha256").hexdigest()
        self._url = url
        self._ice = ice
        self._open: tuple[Session, int] | None = None

    async def serve(self, on_ready: Callable[[], None]) -> None:
        if not self._ice.may_reach(urlsplit(self._url).hostname or ""):
            raise SfuError(f"{self.name} is not tried, as ice.addresses is loopback alone.")
        async with open_session(self.name, self._url, self.admin_key) as session:
            handle = await session.begin()
            await self._clear_up(session, handle)
            await self._try_a_room(session, handle)
            self._open = session, handle
            try:
                on_ready()
                await session.keep_alive()
            except SfuError:
                session.fail("has ended the session.")
                for listener in list(session.listeners.values()):
                    listener({"janus": "hangup"})
                raise
            finally:
                self._open = None

    def open_room(self) -> "Room":
        if self._open is None:
            raise SfuError(f"{self.name} has just failed.")
        return Room(self, *self._open)

    async def _clear_up(self, session: Session, handle: int) -> None:
        """Rooms outlive sessions, and one may still be forwarding with nobody in charge."""
        for room in (await session.ask(handle, {"request": "list"}))["list"]:
            if room.get("description") == self.label:
                order = {"request": "destroy", "room": room["room"], "secret": self.room_secret}
                await asyncio.shield(session.message(handle, order))

    async def _try_a_room(self, session: Session, handle: int) -> None:
        """So that a server that could serve nobody is never counted as up."""
        room = Room(self, session, handle)
        call = room.call(False, lambda: None)
        try:
            await call.offer()
        except Declined as error:
            if error.code in _NOT_ALLOWED:
                advice = "Make the admin_key of its videoroom plugin the same as its api_secret."
                raise SfuError(f"{self.name} lets this host make no room. {advice}") from None
            raise
        finally:
            call.close()
            room.close()


class Room:
    def __init__(self, janus: Janus, session: Session, handle: int) -> None:
        self.session = session
        self._handle = handle
        self._secret = janus.room_secret
        self._pin = secrets.token_hex(16)
        """So that others who may use this Janus cannot join."""
        self._silence: object = None
        self._destroyed: asyncio.Future[None] | None = None
        self.just_left: set[object] = set()
        """Feeds."""
        order = {
            "request": "create",
            "admin_key": janus.admin_key,
            "description": janus.label,
            "secret": self._secret,
            "pin": self._pin,
            "lock_record": True,
            "publishers": MAX_SPEAKERS,
            "audiocodec": "opus",
            "opus_fec": True,
            "dummy_publisher": True,
            "dummy_streams": [{"codec": "opus", "fmtp": "useinbandfec=1"}],
        }
        self._created = session.message(handle, order)

    def call(self, speaks: bool, on_end: Callable[[], None]) -> "Call":
        return Call(self, speaks, on_end)

    def close(self) -> None:
        self._destroyed = asyncio.Future()
        self._created.add_done_callback(self._destroy)

    def let_go(self, handles: list[int], feed: Json | None) -> None:
        """If the room closes too, it goes first. Janus would tell each speaker of each other."""
        loop = asyncio.get_running_loop()

        def detach(_: object = None) -> None:
            if self._destroyed is not None and not self._destroyed.done():
                return self._destroyed.add_done_callback(detach)
            for handle in handles:
                self.session.detach(handle)

        for handle in handles:
            self.session.listeners.pop(handle, None)
        loop.call_soon(detach)
        if feed is not None:
            self.just_left.add(feed["feed"])
            loop.call_later(_SETTLE_S, self.just_left.discard, feed["feed"])

    async def joining(self, role: str) -> Json:
        room = (await self.session.read(self._created))["room"]
        return {"room": room, "pin": self._pin, "ptype": role}

    async def silence(self) -> object:
        """The dummy publisher's feed."""
        if self._silence is None:
            room = (await self.session.read(self._created))["room"]
            asking = {"request": "listparticipants", "room": room}
            found = (await self.session.ask(self._handle, asking))["participants"]
            self._silence = next((each["id"] for each in found if each.get("dummy")), None)
        if self._silence is None:
            raise SfuError(f"{self.session.name} is too old. Install 1.1.2 or later.")
        return self._silence

    def _destroy(self, created: asyncio.Future[Json]) -> None:
        destroyed, room = self._destroyed, data_of(created.result()).get("room")
        assert destroyed is not None
        if room is None:
            return destroyed.set_result(None)
        order = {"request": "destroy", "room": room, "secret": self._secret}
        reply = self.session.message(self._handle, order)
        reply.add_done_callback(lambda _: destroyed.set_result(None))


class Call:
    def __init__(self, room: Room, speaks: bool, on_end: Callable[[], None]) -> None:
        self.feed: Json | None = None
        """How a subscriber names this call's voice, while there is one."""
        self._room = room
        self._session = room.session
        self._speaks = speaks
        self._on_end = on_end
        self._connected: dict[int, asyncio.Event] = {}
        """By handle."""
        self._subscriber = 0
        self._offered: Media
        self._answer: Json = {}
        self._silence: Json = {}
        self._on_slots: list[object] = []
        """Feeds, as Janus last told them."""

    async def offer(self) -> str:
        self._silence = {"feed": await self._room.silence(), "mid": "0"}
        self._on_slots = [self._silence["feed"]] * SLOTS
        self._subscriber = await self._attach()
        order = {"request": "join", "streams": [self._silence] * SLOTS, "autoupdate": False}
        order |= await self._room.joining("subscriber")
        self._offered = self._read(await self._session.ask(self._subscriber, order), SLOTS)
        return push_media(self._offered)

    async def connect(self, answer: str, offer: str | None) -> str | None:
        slots = _stripped(answer, SLOTS, sends=False)
        if [each.mid for each in slots.audio] != [each.mid for each in self._offered.audio]:
            raise ProtocolError("its answer is not to that offer")
        if self._speaks != (offer is not None):
            raise ProtocolError("it must offer a voice if it has an avatar, and only then")
        voice = _stripped(offer, 1, sends=True) if offer else None
        self._answer = {"type": "answer", "sdp": push_media(slots)}
        await self._session.ask(self._subscriber, {"request": "start"}, self._answer)
        if voice is None:
            return None
        order = {"request": "joinandconfigure"} | await self._room.joining("publisher")
        jsep = {"type": "offer", "sdp": push_media(voice)}
        reply = await self._session.ask(await self._attach(), order, jsep)
        self.feed = {"feed": reply["id"], "mid": voice.audio[0].mid}
        return push_media(self._read(reply, 1))

    async def wait_until_up(self) -> None:
        for connected in list(self._connected.values()):
            await connected.wait()

    async def route(self, sources: Sequence[seam.Call | None]) -> None:
        if not self._room.just_left.isdisjoint(self._on_slots):
            await asyncio.sleep(_SETTLE_S)
        wanted = [each.feed if isinstance(each, Call) else None for each in sources]
        if await self._switch(wanted):
            return
        # A speaker has just gone. Their slot must not be left with whoever was on it before.
        kept: list[Json | None] = [None] * SLOTS
        if not await self._switch(kept):
            raise SfuError(f"{self._session.name} did not silence a slot.")
        for slot, feed in enumerate(wanted):
            if feed and await self._switch(trial := [*kept[:slot], feed, *kept[slot + 1 :]]):
                kept = trial

    def close(self) -> None:
        self._room.let_go(list(self._connected), self.feed)
        self.feed, self._connected = None, {}

    async def _switch(self, feeds: Sequence[Json | None]) -> bool:
        """Whether every slot now has that feed."""
        ask, mids = self._session.ask, [each.mid for each in self._offered.audio]
        wanted = [feed or self._silence for feed in feeds]
        changes = zip(mids, wanted, self._on_slots, strict=True)
        streams = [feed | {"sub_mid": mid} for mid, feed, now in changes if feed["feed"] != now]
        if not streams:
            return True
        try:
            reply = await ask(self._subscriber, {"request": "switch", "streams": streams})
        except Declined as error:
            if error.code != _NO_SUCH_FEED:
                raise
            return False
        if "jsep" in reply:
            # Janus shuts a stream whose speaker left until it is negotiated again. Nothing has
            # changed for the follower, so its old answer will do.
            if _ssrcs(self._read(reply, SLOTS)) != _ssrcs(self._offered):
                self._on_end()  # a second speaker has left meanwhile, and that stream is lost
                return True
            await ask(self._subscriber, {"request": "start"}, self._answer)
        # Janus numbers a slot's packets anew only if the voice differs from the last that it sent.
        # One that comes back would jump ahead, in the end so far that SRTP drops it. This makes
        # Janus do so for the next packet, whoever's it is.
        again = [{"mid": each["sub_mid"], "send": on} for each in streams for on in (False, True)]
        await ask(self._subscriber, {"request": "configure", "streams": again})
        self._on_slots = [stream.get("feed_id") for stream in reply["streams"]]
        return self._on_slots == [feed["feed"] for feed in wanted]

    async def _attach(self) -> int:
        handle = await self._session.attach()
        connected = self._connected[handle] = asyncio.Event()

        def hear(event: Json) -> None:
            if event["janus"] == "webrtcup":
                connected.set()
            elif event["janus"] in ("hangup", "detached") or _is_of_destruction(event):
                self._on_end()

        self._session.listeners[handle] = hear
        return handle

    def _read(self, reply: Json, sections: int) -> Media:
        try:
            media = pull_media(reply.get("jsep", {}).get("sdp", ""), sections)
        except ProtocolError as error:
            raise SfuError(f"{self._session.name} cannot be used: {error}.") from None
        if not media.candidates:
            raise SfuError(
                f"{self._session.name} names no address for voice. It needs one that is not on "
                "the loopback interface, and full_trickle off."
            )
        return media


def _stripped(text: str, sections: int, *, sends: bool) -> Media:
    """A follower's SDP. With no candidates, it cannot aim Janus's packets at anyone else."""
    media = pull_media(text, sections)
    if any((each.sends, each.receives) != (sends, not sends) for each in media.audio):
        raise ProtocolError("its audio goes the wrong way")
    if sends and not 0 < (media.audio[0].ssrc or 0) < 2**32:
        raise ProtocolError("its voice has no SSRC")
    return replace(media, candidates=[], is_lite=False)


def _ssrcs(media: Media) -> list[int | None]:
    return [each.ssrc for each in media.audio]


def _is_of_destruction(event: Json) -> bool:
    return data_of(event).get("videoroom") == "destroyed"
