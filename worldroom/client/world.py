"""The public view of a world that one has joined."""

import math
import os
from collections.abc import AsyncIterator, Iterable, Mapping
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from worldroom.audio import speech
from worldroom.audio.frames import Samples
from worldroom.client import arguments
from worldroom.client.arguments import number, vector
from worldroom.client.base_stay import BaseStay
from worldroom.client.deltas import RATES, Delta, Deltas
from worldroom.client.me import Me
from worldroom.client.view import Card, Kind, Nearby, View
from worldroom.client.voice_controls import Audio
from worldroom.client.voice_hearing import VoiceFrame
from worldroom.client.voice_queues import Stream
from worldroom.replication import messages
from worldroom.replication.events import Event
from worldroom.replication.follower import Follower
from worldroom.replication.messages import Answer, Command
from worldroom.webrtc.status import Connection
from worldroom.worlds import cards, definitions, space
from worldroom.worlds.errors import Refused
from worldroom.worlds.ground import Ground
from worldroom.worlds.scene import Link, Seat
from worldroom.worlds.sightings import Person, RayHit
from worldroom.worlds.space import Vec3


class World:
    """From `Client.join`. Commands return once they are applied and saved, or raise `Refused`."""

    def __init__(self, stay: BaseStay) -> None:
        self._view = View(stay)
        self.me = Me(stay, self._view)
        self.audio = Audio(stay)
        self._stay = stay

    @property
    def room_id(self) -> str:
        """It changes when the room is upgraded."""
        return self._stay.visit.room_id

    @property
    def host(self) -> str | None:
        """A user ID, or None between hosts."""
        return self._follower.host.user_id if self._follower.host else None

    @property
    def time(self) -> float:
        """The clock that all in the world share, in seconds since 1970. Sounds play by it."""
        return self._stay.visit.world_time

    @property
    def connection(self) -> Connection:
        """How your link to the host is doing."""
        return self._stay.visit.connection()

    @property
    def connections(self) -> dict[str, Connection]:
        """By visit ID: each link to you while you host."""
        return self._stay.visit.connections()

    @property
    def people(self) -> dict[str, Person]:
        """By visit ID: everyone with an avatar, you included, but those whom you blocked."""
        return self._view.people()

    @property
    def cards(self) -> dict[str, Card]:
        """By card ID: those in view, as of now."""
        return self._view.cards().copy()

    @property
    def seats(self) -> tuple[Seat, ...]:
        """The scene's."""
        return ground.seats if (ground := self._ground) else ()

    @property
    def links(self) -> tuple[Link, ...]:
        """The scene's. Their URIs are as its author wrote them, so check before you open one."""
        return ground.links if (ground := self._ground) else ()

    def near(
        self,
        radius: float = math.inf,
        *,
        kind: Kind | None = None,
        name: str | None = None,
        around: Iterable[float] | None = None,
    ) -> list[Nearby]:
        """The other people and the cards in view within `radius` metres of your feet, or of the
        point `around`, nearest first. `kind` is "person" or "card"; `name` must match whole."""
        if kind not in (None, "person", "card"):
            raise Refused(f'A kind is "person" or "card", not {kind!r:.100}.')
        centre = self._view.standpoint() if around is None else vector(around, "A point")
        found = self._view.near(centre, number(radius, "A radius", 0, math.inf), kind)
        return found if name is None else [each for each in found if each.name == name]

    def deltas(self, *, rate: float = 10) -> AsyncIterator[list[Delta]]:
        """Lists of plain JSON that bring a copy of `people` and `cards` up to date.

        The first creates all that is in view. Others follow when something has changed, at most
        `rate` a second. It ends when you leave, and raises if you are removed.
        """
        return Deltas(self._view, self._stay.events, number(rate, "A rate", *RATES))

    async def spawn(
        self, spec: Mapping[str, Any], *, velocity: Iterable[float] | None = None
    ) -> Card:
        """Makes a card. `velocity`, in m/s, throws a dynamic body."""
        fields = dict(spec) if isinstance(spec, Mapping) else spec
        form = cards.read_form(fields)
        card_id = self._stay.visit.new_card_id()
        await self._command(messages.Spawn(0, card_id, fields, _velocity(velocity)))
        owner = self._stay.visit.peer.me.user_id
        return self._view.card(card_id) or Card(
            card_id, cards.plain(fields), form.position, None, form.rotation, owner=owner
        )

    async def edit(self, card_id: str, /, **changes: Any) -> None:
        """Replaces those keys of the card's spec."""
        cards.read_form(changes)
        await self._command(messages.Edit(0, arguments.card_id(card_id), changes))

    async def rebuild(self, card_id: str, spec: Mapping[str, Any]) -> None:
        """Gives the card a whole new spec. It keeps its ID, owner and parts, and its behaviours
        start again."""
        cards.read_form(fields := dict(spec) if isinstance(spec, Mapping) else spec)
        await self._command(messages.Rebuild(0, arguments.card_id(card_id), fields))

    async def delete(self, card_id: str) -> None:
        """Deletes the card and all its parts."""
        await self._command(messages.Delete(0, arguments.card_id(card_id)))

    async def grab(self, card_id: str) -> None:
        """Takes hold of a dynamic body, which then goes along with you. The first to ask wins."""
        await self._command(messages.Grab(0, arguments.card_id(card_id)))

    async def release(self, card_id: str, *, velocity: Iterable[float] | None = None) -> None:
        """Lets go. It flies on at `velocity`, in m/s, or else as fast as you were moving it."""
        seen = self._follower.replica.cards.get(arguments.card_id(card_id))
        lease = seen.state.lease if seen else 0
        await self._command(messages.Release(0, card_id, lease, _velocity(velocity)))

    async def use(self, card_id: str, *, text: str | None = None) -> None:
        """As a click on it, from within 12 m. `text` is for a card that takes some."""
        if not (text is None or (isinstance(text, str) and len(text) <= messages.MAX_SENTENCE)):
            raise Refused(f"A card takes text of up to {messages.MAX_SENTENCE:,} characters.")
        cards.check_json({"text": text})
        await self._command(messages.Use(0, arguments.card_id(card_id), text=text))

    async def define_behavior(self, name: str, source: str | None) -> None:
        """Makes JavaScript the behaviour of that name, on all its cards at once. None removes it.

        Raises Refused, with the line, if it does not load, and the last version then goes on.
        """
        await self._define("behavior", name, source)

    async def define_prefab(self, name: str, tree: Mapping[str, Any] | None) -> None:
        """A spec with `parts`, a list of such trees, for cards spawned from now on to start from.
        None removes it."""
        await self._define("prefab", name, dict(tree) if isinstance(tree, Mapping) else tree)

    async def behavior_names(self) -> list[str]:
        """All that the host can run: the world's scripts, and those in Python."""
        return list((await self._command(messages.Describe(0, "behavior"))).value or ())

    async def prefab_names(self) -> list[str]:
        """The world's own, and those that are built in."""
        return list((await self._command(messages.Describe(0, "prefab"))).value or ())

    async def behavior_source(self, name: str) -> str | None:
        """None unless it is one of the world's scripts."""
        definitions.id_of("behavior", name)
        source = (await self._command(messages.Describe(0, "behavior", name))).value
        return source if isinstance(source, str) else None

    async def cast_ray(
        self, origin: Iterable[float], direction: Iterable[float], *, reach: float = 1000.0
    ) -> RayHit | None:
        """The first part of the scene or body within `reach` metres, as the host has them."""
        start, way = vector(origin, "An origin"), vector(direction, "A direction")
        if not (
            (length := math.hypot(*way)) > 1e-9 and isinstance(reach, int | float) and reach > 0
        ):
            raise Refused("A ray needs a direction that is not (0, 0, 0), and a reach above 0.")
        ray = messages.Ray(0, start, way, min(reach, 4 * space.BOUND_M))
        if (hit := (await self._command(ray)).hit) is None:
            return None
        position = space.add(start, space.scaled(way, hit.distance / length))
        return RayHit(position, hit.normal, hit.distance, hit.card)

    async def say(self, text: str) -> None:
        """Sends an ordinary Matrix message to the room."""
        await (await self._stay.present()).say(text)

    async def speak(self, samples: ArrayLike | os.PathLike[str]) -> None:
        """Says float32 mono samples at 48 kHz, or a sound file, and returns when it has played.

        Calls queue, and follow each other with no gap. Cancelling one stops it.
        """
        if isinstance(samples, str | os.PathLike):
            await self._stay.voice.speak(Path(samples))
        else:
            await self._stay.voice.speak(speech.checked_samples(samples))

    def listen(self) -> Stream[Samples]:
        """What you hear from this call on, silence too: float32 (960, 2), every 20 ms."""
        return self._stay.voice.listen()

    def voices(self) -> Stream[VoiceFrame]:
        """Each voice that reaches you from this call on, apart from the others."""
        return self._stay.voice.voices()

    def events(self) -> AsyncIterator[Event]:
        """What happens from this call on. It ends when you leave, and raises if you are removed."""
        return self._stay.events.subscribe()

    @property
    def _follower(self) -> Follower:
        return self._stay.visit.peer.follower

    @property
    def _ground(self) -> Ground | None:
        return self._stay.visit.peer.scene.ground

    async def _command(self, command: Command) -> Answer:
        return await (await self._stay.present()).command(command)

    async def _define(self, kind: definitions.Kind, name: str, value: Any) -> None:
        definitions.id_of(kind, name)
        if value is not None:
            definitions.spec_of(kind, value)
        await self._command(messages.Define(0, kind, name, value))


def _velocity(velocity: Iterable[float] | None) -> Vec3 | None:
    return None if velocity is None else vector(velocity, "A velocity")
