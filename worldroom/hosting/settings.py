"""All that an operator can set on a host bot. See docs/configuration.md."""

from dataclasses import dataclass, field

from worldroom.hosting.guest_limits import CHAT_PER_MINUTE
from worldroom.replication.quotas import Quotas


@dataclass(frozen=True, slots=True)
class Web:
    listen: str = "127.0.0.1:0"
    public_url: str = ""
    """With no trailing slash. If empty, where it listens."""
    announce: bool = False


@dataclass(frozen=True, slots=True)
class Invitations:
    """Whose are accepted. Each is a name, or a pattern with `*` and `?`."""

    users: tuple[str, ...] = ()
    servers: tuple[str, ...] = ()

    @property
    def are_taken(self) -> bool:
        return bool(self.users or self.servers)


@dataclass(frozen=True, slots=True)
class Worlds:
    rooms: tuple[str, ...] = ()
    sleep_after_s: float = 60
    """How long an empty world stays awake. With 0 it never sleeps."""
    max_rooms: int = 1000
    max_rooms_per_inviter: int = 50
    max_awake: int = 32


@dataclass(frozen=True, slots=True)
class Chat:
    commands: bool = True
    guest_messages_per_minute: int = CHAT_PER_MINUTE


@dataclass(frozen=True, slots=True)
class Settings:
    web: Web = field(default_factory=Web)
    invitations: Invitations = field(default_factory=Invitations)
    worlds: Worlds = field(default_factory=Worlds)
    quotas: Quotas = field(default_factory=Quotas)
    chat: Chat = field(default_factory=Chat)
