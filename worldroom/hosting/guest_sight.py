"""What a guest may know of a world's room: some of its state, and the files that it shows."""

from collections.abc import Iterator

from worldroom.client.stay import Stay
from worldroom.matrix.guest_state import GUEST_LINK
from worldroom.matrix.state import (
    CHECKPOINT,
    CLAIM,
    CONFIG,
    GIVEN_AVATAR,
    WORLD,
    WORLD_MEMBER,
    RoomState,
    StateEvent,
)
from worldroom.worlds.guest_ids import read_guest

_OF_THE_ROOM = {
    "m.room.create": ("type", "room_version", "additional_creators"),
    "m.room.name": ("name",),
    "m.room.server_acl": ("allow", "deny", "allow_ip_literals"),
    WORLD: ("scene_url",),
    CONFIG: ("version", "hosts", "rights"),
}
_OF_A_MEMBER = ("membership", "displayname")
_POWER_LEVELS = "m.room.power_levels"
_OF_A_LINK = ("version", "bot", "expires", "build", "revoked")


class Sight:
    """The room as it concerns the people whom one page has met, and no other member.

    Each method gives the events that are news to the page.
    """

    def __init__(self) -> None:
        self.met: set[str] = set()
        self._links: set[str] = set()
        self._powers: dict[str, int] = {}
        self._told: dict[tuple[str, str], StateEvent] = {}

    def meet(self, state: RoomState, user_ids: set[str]) -> list[StateEvent]:
        strangers = user_ids - self.met
        if not strangers:
            return []
        links = {guest.link for guest in map(read_guest, strangers) if guest}
        return self._news(state, strangers, links - self._links)

    def hear(self, state: RoomState, changed: list[StateEvent]) -> list[StateEvent]:
        keys = {("@" if e.type == GIVEN_AVATAR else "") + e.state_key for e in changed}
        everyone = any(event.type == _POWER_LEVELS for event in changed)
        return self._news(state, set(self.met) if everyone else keys & self.met, keys & self._links)

    def _news(self, state: RoomState, user_ids: set[str], link_ids: set[str]) -> list[StateEvent]:
        events = [e for each in sorted(link_ids) for e in _cut(state, GUEST_LINK, each, _OF_A_LINK)]
        user_ids |= {each for link in events for each in (link.sender, link.content.get("bot", ""))}
        self.met |= user_ids
        self._links |= link_ids
        for kind, keys in _OF_THE_ROOM.items():
            # From room version 12, who created the room is a matter of power.
            events += _cut(state, kind, "", keys, None if kind == "m.room.create" else "")
        for user_id in sorted(user_ids):
            events += _cut(state, "m.room.member", user_id, _OF_A_MEMBER, user_id)
            if claim := state.own_event(CLAIM, user_id):
                visit = {"visit": claim.content["visit"]} if claim.content.get("visit") else {}
                events.append(StateEvent(CLAIM, user_id, user_id, visit, claim.origin_server_ts))
            if state.avatar_choice(user_id):  # as if their own, though a bot wrote it for them
                worn = {"avatar_url": state.avatar_url(user_id)}
                events.append(StateEvent(WORLD_MEMBER, user_id, user_id, worn))
            if user_id.startswith("@") and isinstance(power := state.power(user_id), int):
                self._powers[user_id] = power
        users = {user_id: power for user_id, power in self._powers.items() if power}
        levels = {"users": users, "events": {CHECKPOINT: state.power_to_write(CHECKPOINT)}}
        events.append(StateEvent(_POWER_LEVELS, "", "", levels))
        news = [each for each in events if self._told.get((each.type, each.state_key)) != each]
        self._told |= {(each.type, each.state_key): each for each in news}
        return news


def files_shown(stay: Stay) -> set[str]:
    """The URLs of the scene, the avatars and the cards' files, as far as the bot knows them.

    One in a card's text is not among them, since a guest may be able to write that.
    """
    peer, state = stay.visit.peer, stay.watch.state
    named: list[object] = [state.scene_url, peer.follower.scene_url]
    named += [each.playback.file for each in peer.scene.ground.sounds] if peer.scene.ground else []
    named += map(state.avatar_url, peer.room.members)
    if peer.host:
        specs = [card.spec for card in peer.host.world.cards.values()]
    else:
        specs = [version.spec for version in peer.store.ledger.current() if version.spec]
        specs += [card.state.spec for card in peer.follower.replica.cards.values()]
    for spec in specs:
        sound = spec.get("sound")
        named += [spec.get("dataLocation"), spec.get("textureLocation")]
        named.append(sound.get("url") if isinstance(sound, dict) else sound)
    return {each for each in named if isinstance(each, str)}


def knows_every_saved_card(stay: Stay) -> bool:
    peer = stay.visit.peer
    return peer.host is not None or peer.me in peer.follower.standbys


def _cut(
    state: RoomState, kind: str, key: str, kept: tuple[str, ...], sender: str | None = None
) -> Iterator[StateEvent]:
    """That event, if there is one, with only the keys kept, and perhaps another sender."""
    if event := state.events.get((kind, key)):
        content = {name: event.content[name] for name in kept if name in event.content}
        sender = event.sender if sender is None else sender
        yield StateEvent(kind, key, sender, content, event.origin_server_ts)
