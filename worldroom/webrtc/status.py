"""How a link is doing."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

Route: TypeAlias = Literal["direct", "relayed", "local"]
Carrier: TypeAlias = Literal["udp", "tcp", "tls"]

BAD_LOSS = 0.1
BAD_ROUND_TRIP_S = 0.5


@dataclass(frozen=True, slots=True)
class Connection:
    """One link, as of now."""

    route: Route | None = None
    """Relayed is through a TURN server at either end, and local is a host's link to itself.
    None while there is no link."""
    over: Carrier | None = None
    """What this end sends: TCP and TLS go to its TURN server."""
    round_trip_s: float | None = None
    loss: float | None = None
    """Of voice packets in the last 5 s, from 0 to 1, in the worse direction. None without any."""
    audio_arrives: bool = False
    """A voice packet came within the last second. Silence sends none."""
    problem: str | None = None
    sfu: bool = False
    """Voice goes through the host's SFU. `loss` and `audio_arrives` cover that too, for one's own
    connection."""


def poor_quality(round_trip_s: float | None, loss: float | None) -> str | None:
    if loss is not None and loss >= BAD_LOSS:
        return f"{loss:.0%} of voice is being lost, so it may break up. Try another network."
    if round_trip_s is not None and round_trip_s >= BAD_ROUND_TRIP_S:
        return f"A round trip takes {round_trip_s:.1f} s, so voices come late. Try another network."
    return None
