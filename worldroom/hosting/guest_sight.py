"""What a guest may know of a world's room: some of its state, and the files that it shows."""

from collections.abc import Iterator
from typing import Any

import msgspec

from worldroom.client.stay import Stay
from worldroom.matrix.guest_state import GUEST_LINK
from worldroom.matrix.state import (
    CHECKPOINT,
    CLAIM,
    CONFIG,
    WORLD,
    WORLD_MEMBER,
    RoomState,
    StateEvent,
)
from worldroom.worlds.cards import MXC
from worldroom.worlds.guest_ids import read_guest

_OF_THE_ROOM = {
    "m.room.create": ("type", "room_version", "additional_creators"),
    "m.room.name": ("name",),
    WORLD: ("scene_url",),
    CONFIG: ("version", "hosts", "rights"),
}
_OF_A_MEMBER = {
    "m.room.member": ("membership", "displayname"),
    WORLD_MEMBER: ("avatar_url",),
    CLAIM: ("visit",),
}
_OF_A_LINK = ("version", "bot", "expires", "build", "revoked")


def state_about(state: RoomState, user_ids: set[str]) -> Iterator[StateEvent]:
    """The room as it concerns those people, and no other member."""
    accounts = set(user_ids)
    for link_id in sorted({guest.link for guest in map(read_guest, user_ids) if guest}):
        for link in _cut(state, GUEST_LINK, link_id, _OF_A_LINK):
            accounts |= {link.sender, link.content.get("bot", "")}
            yield link
    for kind, keys in _OF_THE_ROOM.items():
        for event in _cut(state, kind, "", keys):
            # From room version 12, who created the room is a matter of power.
            yield event if kind == "m.room.create" else msgspec.structs.replace(event, sender="")
    members = [each for each in sorted(accounts) if ("m.room.member", each) in state.events]
    for user_id in members:
        for kind, keys in _OF_A_MEMBER.items():
            for event in _cut(state, kind, user_id, keys):
                yield msgspec.structs.replace(event, sender=user_id)
    powers = {each: state.power(each) for each in members}
    levels = {
        "users": {each: power for each, power in powers.items() if isinstance(power, int)},
        "events": {CHECKPOINT: state.power_to_write(CHECKPOINT)},
    }
    yield StateEvent("m.room.power_levels", "", "", levels)


def files_shown(stay: Stay) -> set[str]:
    """The `mxc://` URLs of the scene, the avatars and the cards, as far as the bot knows them."""
    peer, state = stay.visit.peer, stay.watch.state
    named: list[Any] = [state.scene_url, peer.follower.scene_url]
    named += [state.avatar_url(user_id) for user_id in peer.room.members]
    if peer.host:
        named += [card.spec for card in peer.host.world.cards.values()]
    else:
        named += [version.spec for version in peer.store.ledger.current()]
        named += [card.state.spec for card in peer.follower.replica.cards.values()]
    return {found[0] for found in MXC.finditer(msgspec.json.encode(named).decode())}


def knows_every_saved_card(stay: Stay) -> bool:
    peer = stay.visit.peer
    return peer.host is not None or peer.me in peer.follower.standbys


def _cut(state: RoomState, kind: str, key: str, kept: tuple[str, ...]) -> Iterator[StateEvent]:
    if event := state.events.get((kind, key)):
        content = {name: event.content[name] for name in kept if name in event.content}
        yield StateEvent(kind, key, event.sender, content, event.origin_server_ts)
