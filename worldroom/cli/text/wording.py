"""Places and amounts in words that read well aloud. North is -Z, and a yaw turns to the left."""

import functools
import math
import unicodedata
from collections.abc import Sequence

from worldroom.worlds import space
from worldroom.worlds.bulk import yaw_towards
from worldroom.worlds.space import Vec3

MAX_NAME_LENGTH = 60
_BESIDE_M = 0.4
"""Nearer than this, a direction means nothing."""
_OTHER_LEVEL_M = 2.0
_HOURS = {0: "ahead", 3: "to your right", 6: "behind you", 9: "to your left"}
_COMPASS = (
    *("north", "north-east", "east", "south-east"),
    *("south", "south-west", "west", "north-west"),
)


def whereabouts(feet: Vec3, yaw: float, point: Vec3) -> str:
    """Such as "4 metres at 2 o'clock, 3 metres up"."""
    east, up, south = space.subtract(point, feet)
    parts = []
    if (across := math.hypot(east, south)) >= _BESIDE_M:
        hour = round((yaw - yaw_towards(feet, point)) / math.tau * 12) % 12
        direction = _HOURS.get(hour, f"at {hour} o'clock")
        parts.append(f"{metres(across)} {direction}")
    if abs(up) >= _OTHER_LEVEL_M:
        parts.append(f"{metres(abs(up))} {'up' if up > 0 else 'down'}")
    return ", ".join(parts) or "right here"


def compass(yaw: float) -> str:
    return _COMPASS[round(-yaw / math.tau * 8) % 8]


def metres(distance: float) -> str:
    """To half a metre close by, and to a whole one further off."""
    halves = max(1, round(2 * distance)) if distance < 3 else 2 * round(distance)
    return "half a metre" if halves == 1 else counted(halves / 2, "metre")


def counted(amount: float, one: str, many: str = "") -> str:
    return f"{amount:g} {one if amount == 1 else many or one + 's'}"


def listed(names: Sequence[str], most: int = 3) -> str:
    """Such as "Ada, Bob, Cy and 2 others"."""
    if len(names) > most + 1:
        names = [*names[:most], f"{len(names) - most} others"]
    return " and ".join(filter(None, (", ".join(names[:-1]), *names[-1:])))


def brief(text: str, most: int = MAX_NAME_LENGTH) -> str:
    """On one line."""
    line = " ".join(text.split())
    return line if len(line) <= most else f"{line[:most].rstrip()}..."


def name(given: object, otherwise: str) -> str:
    return (brief(given.replace("_", " ")) if isinstance(given, str) else "") or otherwise


@functools.lru_cache(maxsize=2**14)
def plain(text: str) -> str:
    """For comparing names: as typed by someone who has only heard them."""
    letters = unicodedata.normalize("NFKD", text.casefold())
    kept = (char for char in letters if unicodedata.category(char) not in ("Mn", "Cf"))
    return " ".join("".join(kept).replace("_", " ").split())
