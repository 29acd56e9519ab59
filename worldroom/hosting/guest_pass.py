"""Whether a guest's token opens one of the bot's worlds."""

import hashlib
import re
import secrets
import time
from collections.abc import Iterable
from dataclasses import dataclass

from worldroom.client.watch import RoomWatch
from worldroom.hosting.resident import Resident
from worldroom.matrix.guest_state import GUEST_LINK, hash_token
from worldroom.replication.room import Room
from worldroom.worlds.errors import Refused

_CREDENTIAL = re.compile(r"([A-Za-z0-9_-]{16,64})\.([0-9a-f]{32})")
_ASK = "Ask whoever invited you for a new one."


class TurnedAway(Refused):
    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


@dataclass(frozen=True, slots=True)
class GuestPass:
    resident: Resident
    watch: RoomWatch
    link_id: str
    key: str

    @property
    def room_id(self) -> str:
        return self.watch.state.room_id

    @property
    def room(self) -> Room:
        stay = self.resident.stay
        return stay.visit.peer.room if stay else self.watch.room().as_of(time.time())

    def check(self) -> None:
        """Raises TurnedAway unless it holds at this moment."""
        watch, room = self.watch, self.room
        link = watch.state.content(GUEST_LINK, self.link_id)
        if watch.closed or watch.ended or watch.is_replaced or room.room_id != self.room_id:
            raise TurnedAway("closed", f"This world has closed or moved. {_ASK}")
        if not link or link["revoked"]:
            raise TurnedAway("revoked", f"A moderator has revoked this link. {_ASK}")
        if link["expires"] <= time.time() * 1000:
            raise TurnedAway("expired", f"This link has run out of time. {_ASK}")
        if self.key in room.banned_guests:
            raise TurnedAway("removed", "A moderator has put you out of this world.")
        if room.guest_link(self.link_id) is None:
            raise TurnedAway(
                "revoked", f"This link's maker or its bot is no longer a moderator here. {_ASK}"
            )


def find_pass(credential: str, residents: Iterable[Resident], bot_id: str) -> GuestPass:
    """`credential` is the link's token, a dot, and a secret by which a guest is known again."""
    if found := _CREDENTIAL.fullmatch(credential):
        for resident in residents:
            state = resident.watch.state
            link_id, digest = hash_token(state.room_id, found[1])
            link = state.content(GUEST_LINK, link_id)
            if link and link["bot"] == bot_id and secrets.compare_digest(link["sha256"], digest):
                key = hashlib.sha256(credential.encode()).hexdigest()[:16]
                return GuestPass(resident, resident.watch, link_id, key)
    raise TurnedAway(
        "unknown",
        "Check that you have the whole link. If you do, its world is not open now, or has moved. "
        + _ASK,
    )
