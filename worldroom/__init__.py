"""Turns a Matrix room into a persistent 3D world. Only the names in `__all__` are public."""

import importlib
from typing import TYPE_CHECKING

from worldroom.replication.events import (
    Arrived,
    CardAdded,
    CardChanged,
    CardRemoved,
    Chat,
    Departed,
    Event,
    HostChanged,
    SceneChanged,
    TriggerEntered,
    TriggerExited,
)
from worldroom.worlds.errors import Refused, WorldroomError

_SHELL = ("client", "world", "me", "voice_controls", "voice_hearing")

if TYPE_CHECKING:
    from worldroom.client.client import Client, WorldInfo, connect
    from worldroom.client.me import Me
    from worldroom.client.voice_controls import Audio
    from worldroom.client.voice_hearing import VoiceFrame
    from worldroom.client.world import Card, Person, RayHit, World
    from worldroom.webrtc.status import Connection
    from worldroom.worlds.scene import Link, Seat
    from worldroom.worlds.walking.pipeline import Move
else:

    def __getattr__(name: str) -> object:
        # The shell takes a second to import, which `--help` and the core can do without.
        if name not in __all__:
            raise AttributeError(f"module 'worldroom' has no attribute {name!r}")
        modules = (importlib.import_module(f"worldroom.client.{each}") for each in _SHELL)
        return next(getattr(module, name) for module in modules if hasattr(module, name))


__all__ = [
    "Arrived",
    "Audio",
    "Card",
    "CardAdded",
    "CardChanged",
    "CardRemoved",
    "Chat",
    "Client",
    "Connection",
    "Departed",
    "Event",
    "HostChanged",
    "Link",
    "Me",
    "Move",
    "Person",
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
