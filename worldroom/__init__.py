"""Turns a Matrix room into a persistent 3D world. Only the names in `__all__` are public."""

import importlib
from typing import TYPE_CHECKING

from worldroom.replication.events import (
    Arrived,
    BehaviorFailed,
    CardAdded,
    CardChanged,
    CardRemoved,
    CardSaid,
    CardUsed,
    Chat,
    Departed,
    Event,
    HostChanged,
    PortalEntered,
    SceneChanged,
    TriggerEntered,
    TriggerExited,
)
from worldroom.worlds.errors import Refused, WorldroomError

_HOMES = (
    "worlds.behaviors.authoring",
    "worlds.behaviors.card_world",
    *(f"client.{each}" for each in ("client", "world", "me", "voice_controls", "voice_hearing")),
)

if TYPE_CHECKING:
    from worldroom.client.client import Client, WorldInfo, connect
    from worldroom.client.me import Me
    from worldroom.client.view import Card, Nearby
    from worldroom.client.voice_controls import Audio
    from worldroom.client.voice_hearing import VoiceFrame
    from worldroom.client.world import World
    from worldroom.webrtc.status import Connection
    from worldroom.worlds.behaviors.active import ActiveCard
    from worldroom.worlds.behaviors.authoring import Behavior, Job
    from worldroom.worlds.behaviors.calls import CardEvent
    from worldroom.worlds.behaviors.card_world import CardWorld
    from worldroom.worlds.scene import Link, Seat
    from worldroom.worlds.sightings import Person, RayHit
    from worldroom.worlds.walking.pipeline import Move
else:

    def __getattr__(name: str) -> object:
        # The shell takes a second to import, which `--help` and the core can do without.
        if name not in __all__:
            raise AttributeError(f"module 'worldroom' has no attribute {name!r}")
        modules = (importlib.import_module(f"worldroom.{each}") for each in _HOMES)
        return next(getattr(module, name) for module in modules if hasattr(module, name))


__all__ = [
    "ActiveCard",
    "Arrived",
    "Audio",
    "Behavior",
    "BehaviorFailed",
    "Card",
    "CardAdded",
    "CardChanged",
    "CardEvent",
    "CardRemoved",
    "CardSaid",
    "CardUsed",
    "CardWorld",
    "Chat",
    "Client",
    "Connection",
    "Departed",
    "Event",
    "HostChanged",
    "Job",
    "Link",
    "Me",
    "Move",
    "Nearby",
    "Person",
    "PortalEntered",
    "RayHit",
    "Refused",
    "SceneChanged",
    "Seat",
    "TriggerEntered",
    "TriggerExited",
    "VoiceFrame",
    "World",
    "WorldInfo",
    "WorldroomError",
    "connect",
]
