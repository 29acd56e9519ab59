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
)
from worldroom.worlds.errors import Refused, WorldroomError

if TYPE_CHECKING:
    from worldroom.client.client import Client, WorldInfo, connect
    from worldroom.client.world import Card, Me, Person, World
else:

    def __getattr__(name: str) -> object:
        # The shell takes a second to import, which `--help` and the core can do without.
        if name not in __all__:
            raise AttributeError(f"module 'worldroom' has no attribute {name!r}")
        module = "world" if name in ("Card", "Me", "Person", "World") else "client"
        return getattr(importlib.import_module(f"worldroom.client.{module}"), name)


__all__ = [
    "Arrived",
    "Card",
    "CardAdded",
    "CardChanged",
    "CardRemoved",
    "Chat",
    "Client",
    "Departed",
    "Event",
    "HostChanged",
    "Me",
    "Person",
    "Refused",
    "SceneChanged",
    "World",
    "WorldInfo",
    "WorldroomError",
    "connect",
]
