"""What the core knows of a Matrix room, and the rank that follows from it."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field

from worldroom.replication.messages import Address
from worldroom.worlds.acoustics import Acoustics

TRUSTED_POWER = 50
CLAIMS_PROBED = 4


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

    def power(self, user_id: str) -> float:
        return self.members.get(user_id, -float("inf"))

    def trusts(self, user_id: str) -> bool:
        return self.power(user_id) >= max(TRUSTED_POWER, self.checkpoint_power)

    def can_be_found(self, user_id: str) -> bool:
        """A host that is not listed and may not claim would split the world."""
        return user_id in self.rules.hosts or self.power(user_id) >= self.claim_power

    def standing(self, user_id: str) -> tuple[bool, bool, float]:
        """The part of rank that is worth interrupting a running world for."""
        listed = user_id in self.rules.hosts
        return self.trusts(user_id), listed, 0 if listed else self.power(user_id)

    def lot(self, user_id: str) -> float:
        """From 0 to 1, and different in each room, which spreads worlds over equal hosts."""
        digest = hashlib.sha256(f"{self.room_id} {user_id}".encode()).digest()
        return int.from_bytes(digest[:6]) / 2**48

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
