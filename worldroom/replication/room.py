"""What the core knows of a Matrix room, and the rank that follows from it."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from worldroom.replication.messages import Address
from worldroom.worlds.acoustics import Acoustics
from worldroom.worlds.guest_ids import read_guest

TRUSTED_POWER = 50
CLAIMS_PROBED = 4
DENIED = "This room's server ACL shuts your homeserver out. Ask a room admin."


@dataclass(frozen=True, slots=True)
class Rules:
    """From the room's config event. `spawn` to `define` are power levels."""

    hosts: tuple[str, ...] = ()
    commands_per_second: int = 50
    cards_per_member: int = 500
    spawn: int = 0
    grab: int = 0
    edit_all: int = 50
    fly: int = 50
    stage: int = 50
    define: int = 50
    acoustics: Acoustics = field(default_factory=Acoustics)


@dataclass(frozen=True, slots=True)
class GuestLink:
    maker: str
    bot: str
    """The account that serves its guests, and vouches for them."""
    expires_s: float
    """Since 1970."""
    build: bool = False


@dataclass(frozen=True, slots=True)
class Room:
    """One peer's copy of room state, which may lag behind another's."""

    room_id: str
    scene_url: str
    members: Mapping[str, float]
    """The power of everyone who is joined. From room version 12 a creator's is infinite."""
    claims: Mapping[str, int] = field(default_factory=dict)
    """When each account last claimed, by its homeserver's clock. Used only to order claims."""
    rules: Rules = Rules()
    checkpoint_power: int = TRUSTED_POWER
    claim_power: int = 0
    replaced: bool = False
    """The room was upgraded."""
    names: Mapping[str, str] = field(default_factory=dict)
    """Members' display names."""
    guest_links: Mapping[str, GuestLink] = field(default_factory=dict)
    """By ID, those that are not revoked."""
    banned_guests: frozenset[str] = frozenset()
    """Their keys."""
    denied: frozenset[str] = frozenset()
    """Those who would be members, or were, and whose server the room's ACL shuts out."""

    def admits(self, user_id: str) -> bool:
        return user_id in self.members or self.link_of(user_id) is not None

    def name(self, user_id: str) -> str:
        guest = read_guest(user_id)
        return guest.display_name if guest else self.names.get(user_id, user_id)

    def power(self, user_id: str) -> float:
        if user_id in self.members:
            return self.members[user_id]
        return 0 if self.link_of(user_id) else -float("inf")

    def trusts(self, user_id: str) -> bool:
        return self.members.get(user_id, 0) >= max(TRUSTED_POWER, self.checkpoint_power)

    def guest_link(self, link_id: str) -> GuestLink | None:
        """It counts only while both its maker and its bot are trusted."""
        link = self.guest_links.get(link_id)
        return link if link and self.trusts(link.maker) and self.trusts(link.bot) else None

    def link_of(self, user_id: str) -> GuestLink | None:
        """None unless that is a guest who may be here."""
        guest = read_guest(user_id)
        if guest is None or guest.key in self.banned_guests:
            return None
        return self.guest_link(guest.link)

    def lets_build(self, link: GuestLink | None) -> bool:
        """Nobody can give guests a right that they lack themselves."""
        return link is not None and link.build and self.power(link.maker) >= self.rules.spawn

    def vouches(self, account: str, guest_id: str) -> bool:
        link = self.link_of(guest_id)
        return link is not None and link.bot == account

    def caller(self, account: Address, guest_id: str | None) -> Address | None:
        """Whom a signal is from. One for a guest is never taken for the account's own."""
        if guest_id is None:
            return account
        vouched = self.vouches(account.user_id, guest_id)
        return Address(guest_id, account.device_id, account.visit) if vouched else None

    def route(self, to: Address) -> Address:
        """A guest's signals go to the device of the bot that serves them."""
        guest = read_guest(to.user_id)
        link = self.guest_links.get(guest.link) if guest else None
        return Address(link.bot, to.device_id, to.visit) if link else to

    def as_of(self, wall_s: float) -> "Room":
        """Without the links that have expired by then. The same object if there are none."""
        live = {key: link for key, link in self.guest_links.items() if link.expires_s > wall_s}
        return self if len(live) == len(self.guest_links) else replace(self, guest_links=live)

    def can_be_found(self, user_id: str) -> bool:
        """A host that is not listed and may not claim would split the world."""
        listed = user_id in self.rules.hosts and user_id in self.members
        return listed or self.power(user_id) >= self.claim_power

    def standing(self, user_id: str) -> tuple[bool, bool, float]:
        """The part of rank that is worth interrupting a running world for."""
        listed = user_id in self.rules.hosts
        return self.trusts(user_id), listed, 0 if listed else self.power(user_id)

    def lot(self, user_id: str) -> float:
        """From 0 to 1, and different in each room, which spreads worlds over equal hosts."""
        digest = hashlib.sha256(f"{self.room_id} {user_id}".encode()).digest()
        return int.from_bytes(digest[:6]) / 2**48

    def fleet(self) -> list[str]:
        """The listed bots that could keep this world, best first."""
        return sorted(filter(self.trusts, set(self.rules.hosts)), key=self.lot, reverse=True)

    def place_in_fleet(self, user_id: str) -> int:
        """0 is the world's own host, 1 its standby, and the rest are reserves. 0 for outsiders."""
        fleet = self.fleet()
        return fleet.index(user_id) if user_id in fleet else 0

    def rank(self, peer: Address) -> tuple[bool, bool, float, float, str]:
        return (*self.standing(peer.user_id), self.lot(peer.user_id), peer.visit)

    def candidates(self) -> list[str]:
        """Who may be hosting. Trusted claims count apart, so others cannot crowd them out."""
        claimants = sorted(
            (user for user in self.claims if user in self.members),
            key=lambda user: (-self.claims[user], user),
        )
        listed = [user for user in self.rules.hosts if user in self.members]
        trusted = [user for user in claimants if self.trusts(user)][:CLAIMS_PROBED]
        others = [user for user in claimants if not self.trusts(user)][:CLAIMS_PROBED]
        return list(dict.fromkeys(listed + trusted + others))
