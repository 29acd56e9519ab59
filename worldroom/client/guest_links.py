"""Making, listing and revoking a world's guest links."""

import re
import secrets
import time
from dataclasses import dataclass

import msgspec

from worldroom.matrix import rooms
from worldroom.matrix.guest_state import (
    BOT_ADDRESS,
    GUEST_LINK,
    MAX_LABEL_LENGTH,
    LinkContent,
    hash_token,
)
from worldroom.matrix.session import Session
from worldroom.matrix.state import RoomState
from worldroom.replication.room import TRUSTED_POWER
from worldroom.worlds.errors import Refused

MAX_LIFE_S = 365 * 86_400


@dataclass(frozen=True, slots=True)
class Listed:
    id: str
    label: str
    build: bool
    expires: int
    """In milliseconds since 1970."""
    maker: str
    bot: str


def list_links(state: RoomState) -> list[Listed]:
    """Those that work, the first to expire first."""
    room, found = state.to_room().as_of(time.time()), []
    for link_id in room.guest_links:
        if link := room.guest_link(link_id):
            content = state.content(GUEST_LINK, link_id)
            label, expires, build = content["label"], content["expires"], room.lets_build(link)
            found.append(Listed(link_id, label, build, expires, link.maker, link.bot))
    return sorted(found, key=lambda each: (each.expires, each.id))


async def make_link(
    session: Session, state: RoomState, life_s: float, *, build: bool, label: str, bot: str | None
) -> tuple[Listed, str]:
    """Also gives the link's URL, which is stored nowhere."""
    me, room = session.user_id, state.to_room()
    _require_moderator(state, me)
    if build and room.power(me) < room.rules.spawn:
        raise Refused("You may not build in this world, and so your guests may not.")
    label = " ".join(label.encode(errors="replace").decode().split())
    if len(label) > MAX_LABEL_LENGTH:
        raise Refused(f"A label may have {MAX_LABEL_LENGTH} characters. Shorten it.")
    bot, url = _choose_bot(state, bot)
    token = secrets.token_hex(16)
    link_id, digest = hash_token(state.room_id, token)
    expires = int((time.time() + life_s) * 1000)
    content = msgspec.to_builtins(LinkContent(1, digest, bot, expires, build, label=label))
    await rooms.write_event(session, state.room_id, GUEST_LINK, link_id, content)
    return Listed(link_id, label, build, expires, me, bot), f"{url}/#/guest/{token}"


async def revoke_link(session: Session, state: RoomState, link: str) -> str:
    """`link` is an ID or the whole URL. Gives the ID."""
    _require_moderator(state, session.user_id)
    _, is_url, token = link.strip().partition("#/guest/")
    link_id = hash_token(state.room_id, token)[0] if is_url else link.strip().lower()
    if not (content := state.content(GUEST_LINK, link_id)):
        raise Refused("This world has no such guest link. List them with: worldroom guests ROOM")
    revoked = content | {"revoked": True}
    await rooms.write_event(session, state.room_id, GUEST_LINK, link_id, revoked)
    return link_id


def has_public_bot(state: RoomState) -> bool:
    return not all(map(is_local, _bot_addresses(state).values()))


def is_local(url: str) -> bool:
    """It works only on the bot's own machine."""
    return re.match(r"https?://(127\.0\.0\.1|localhost|\[::1\])([:/]|$)", url) is not None


def _bot_addresses(state: RoomState) -> dict[str, str]:
    """Where each trusted bot serves guests, listed bots first."""
    room = state.to_room()
    bots = [*room.rules.hosts, *(key for kind, key in state.events if kind == BOT_ADDRESS)]
    found = {bot: state.content(BOT_ADDRESS, bot) for bot in bots if room.trusts(bot)}
    return {bot: address["url"] for bot, address in found.items() if address}


def _require_moderator(state: RoomState, user_id: str) -> None:
    needed = max(TRUSTED_POWER, state.to_room().checkpoint_power, state.power_to_write(GUEST_LINK))
    if state.power(user_id) < needed:
        raise Refused(f"Guest links take power {needed} in this room. Ask a room admin.")


def _choose_bot(state: RoomState, wanted: str | None) -> tuple[str, str]:
    addresses = _bot_addresses(state)
    bot = wanted or min(addresses, key=lambda each: is_local(addresses[each]), default="")
    if bot in addresses:
        return bot, addresses[bot]
    raise Refused(
        f"{wanted or 'No host bot'} {'serves no' if wanted else 'serves'} guests in this world. "
        "With an account that has power 50, run: worldroom host ROOM --public-url URL"
    )
