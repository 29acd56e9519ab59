"""The invitations that an account has, as a sync shows them."""

from typing import Any

import msgspec

from worldroom.matrix.login import USER_ID


class Invitation(msgspec.Struct, frozen=True):
    room_id: str
    inviter: str


def read_invitations(body: dict[str, Any], user_id: str) -> list[Invitation]:
    """The inviter's server writes the events that come with an invitation, and could put a false
    one among them. Ours adds the real one last."""
    found = []
    for room_id, room in body.get("rooms", {}).get("invite", {}).items():
        events = room.get("invite_state", {}).get("events", [])
        inviters = [
            str(event.get("sender"))
            for event in events
            if isinstance(event, dict)
            and (event.get("type"), event.get("state_key")) == ("m.room.member", user_id)
        ]
        if inviters and USER_ID.fullmatch(inviters[-1]) and room_id.isascii():
            found.append(Invitation(room_id, inviters[-1]))
    return found
