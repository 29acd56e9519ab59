"""A real homeserver and a seeded simulator, for tests. Only the names in `__all__` are public."""

from worldroom.testing.homeserver import Credentials, Homeserver
from worldroom.testing.simulator import SimulatedPeer, Simulator

__all__ = ["Credentials", "Homeserver", "SimulatedPeer", "Simulator"]
