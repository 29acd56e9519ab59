"""A real homeserver and a seeded simulator, for tests. Only the names in `__all__` are public."""

from worldroom.testing.homeserver import Credentials, Homeserver
from worldroom.testing.simulated_peer import SimulatedPeer
from worldroom.testing.simulator import Simulator

__all__ = ["Credentials", "Homeserver", "SimulatedPeer", "Simulator"]
