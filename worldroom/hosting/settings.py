"""All that an operator can set on a host bot. See docs/configuration.md.

The keys, their checks, their variables and the generated file all come from these annotations.
"""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal

from worldroom.hosting.config import forms
from worldroom.hosting.config.schema import about
from worldroom.hosting.guest_limits import CHAT_PER_MINUTE
from worldroom.hosting.public_url import read_public_url
from worldroom.replication.quotas import Quotas
from worldroom.storage.folders import data_folder
from worldroom.webrtc.ice import IceSettings, read_own_address, read_ports, read_public_address


@dataclass(frozen=True, slots=True)
class Matrix:
    user_id: Annotated[
        str, about("The bot's account.", example="@worlds:example.org", form=forms.user_id)
    ] = ""
    homeserver: Annotated[
        str,
        about(
            "Its address, if the user ID does not lead there.",
            example="https://matrix.example.org",
            form=forms.homeserver,
        ),
    ] = ""
    password: Annotated[str, about("Used only when no stored login works.", secret=True)] = field(
        default="", repr=False
    )
    access_token: Annotated[
        str,
        about(
            "In place of a password. It must be the bot's own, and not one from a browser.",
            secret=True,
            form=forms.word,
        ),
    ] = field(default="", repr=False)
    device_id: Annotated[
        str,
        about(
            "The token's device, if the homeserver does not name one.",
            example="WORLDROOM",
            form=forms.word,
        ),
    ] = ""


@dataclass(frozen=True, slots=True)
class Encryption:
    cross_sign: Annotated[
        bool,
        about("Sign this device with the account's cross-signing keys, which it makes if need be."),
    ] = True
    recovery_key: Annotated[
        str,
        about(
            "The account's recovery key or passphrase. It signs this device if the account has "
            "cross-signing keys already. Keys that the bot makes are stored under it on the "
            "homeserver, so they outlive the data folder.",
            secret=True,
        ),
    ] = field(default="", repr=False)


@dataclass(frozen=True, slots=True)
class Web:
    listen: Annotated[
        str,
        about(
            "HOST:PORT. Port 0, the default, picks one and keeps it if it can.",
            example="127.0.0.1:8080",
            form=forms.listen,
        ),
    ] = "127.0.0.1:0"
    public_url: Annotated[
        str,
        about(
            "How browsers reach it from outside, with the path if there is one. By default, "
            "where it listens.",
            example="https://worlds.example.org",
            form=read_public_url,
        ),
    ] = ""
    """With no trailing slash."""
    announce: Annotated[
        bool, about("Add the widget to each world's room, and post its link. Needs public_url.")
    ] = False
    trusted_proxies: Annotated[
        tuple[str, ...],
        about(
            "The addresses or networks whose X-Forwarded-For header is believed. Everyone behind "
            "a proxy that is not listed counts as one address.",
            form=forms.network,
        ),
    ] = ("127.0.0.1", "::1")
    people_per_address: Annotated[
        int,
        about(
            "How many may load the page at once from one address, as a school does. The limits "
            "on requests and connections grow with it.",
            10,
            10_000,
        ),
    ] = 100


@dataclass(frozen=True, slots=True)
class Ice:
    ports: Annotated[
        range | None,
        about(
            "The UDP ports to use, one for each person in each world. By default, any free ones.",
            example="50000-50999",
            form=read_ports,
        ),
    ] = None
    addresses: Annotated[
        tuple[str, ...],
        about(
            "Which of this machine's own addresses to use. By default, all.",
            example=["192.168.1.10"],
            form=read_own_address,
        ),
    ] = ()
    public_address: Annotated[
        str,
        about(
            "Behind NAT, the address that forwards those ports here under the same numbers.",
            example="203.0.113.5",
            form=read_public_address,
        ),
    ] = ""
    relay_only: Annotated[
        bool,
        about(
            "Send every link through the homeserver's TURN server, which hides this address.",
            variable="WORLDROOM_RELAY_ONLY",
        ),
    ] = False

    @property
    def for_links(self) -> IceSettings:
        return IceSettings(
            self.addresses or None,
            self.ports,
            self.relay_only,
            public_address=self.public_address or None,
        )


@dataclass(frozen=True, slots=True)
class Janus:
    urls: Annotated[
        tuple[str, ...],
        about(
            "Each server's WebSocket, which only hosts need reach. A world gets the least busy.",
            example=["ws://10.0.0.5:8188"],
            form=forms.websocket,
        ),
    ] = ()
    secret: Annotated[
        str, about("The api_secret in their janus.jcfg.", secret=True, form=forms.word)
    ] = field(default="", repr=False)


@dataclass(frozen=True, slots=True)
class Invitations:
    users: Annotated[
        tuple[str, ...],
        about("User IDs.", example=["@ada:example.org"], form=forms.user_pattern),
    ] = ()
    servers: Annotated[
        tuple[str, ...],
        about("Everyone on these servers.", example=["example.org"], form=forms.server_pattern),
    ] = ()

    @property
    def are_taken(self) -> bool:
        return bool(self.users or self.servers)


@dataclass(frozen=True, slots=True)
class Worlds:
    rooms: Annotated[
        tuple[str, ...],
        about(
            "Rooms to join at the start. If some are named and no invitations are taken, only "
            "those are served. Otherwise every world that the account has joined is.",
            example=["#plaza:example.org"],
            form=forms.room,
        ),
    ] = ()
    sleep_after_s: Annotated[
        float,
        about("Seconds that an empty world stays awake. With 0 it never sleeps.", 0, 604_800),
    ] = 60
    max_rooms: Annotated[int, about("With so many rooms, it declines invitations.", 1, 100_000)] = (
        1000
    )
    max_rooms_per_inviter: Annotated[
        int, about("The rooms that it takes from one person.", 1, 100_000)
    ] = 50
    max_awake: Annotated[
        int, about("The worlds that may be awake at once. Others wait their turn.", 1, 10_000)
    ] = 32


@dataclass(frozen=True, slots=True)
class Chat:
    commands: Annotated[bool, about("Answer commands in each room's chat.")] = True
    commands_per_minute: Annotated[
        int,
        about(
            "How many it runs for one person, in all rooms together. Each costs the bot an event, "
            "and Synapse allows it 12 a minute by default.",
            1,
            6000,
        ),
    ] = 6
    guest_messages_per_minute: Annotated[
        int, about("How many messages it relays for all its guests together.", 2, 6000)
    ] = CHAT_PER_MINUTE


@dataclass(frozen=True, slots=True)
class Log:
    level: Annotated[
        Literal["debug", "info", "warning", "error"],
        about("With info, it also tells of each room that it joins, and of waking and sleeping."),
    ] = "warning"
    format: Annotated[Literal["text", "json"], about("With json, each line is one object.")] = (
        "text"
    )


@dataclass(frozen=True, slots=True)
class Settings:
    data_dir: Annotated[
        Path,
        about(
            "Holds the login, keys, journals and cache. By default, the user's data folder.",
            example="/var/lib/worldroom",
        ),
    ] = field(default_factory=data_folder)
    behaviors: Annotated[
        tuple[Path, ...],
        about(
            "Folders or files of Python behaviours. They run with all the bot's rights.",
            example=["behaviors"],
        ),
    ] = ()
    matrix: Annotated[
        Matrix, about("The login. With nothing here, the one that `worldroom login` stored.")
    ] = field(default_factory=Matrix)
    invitations: Annotated[
        Invitations,
        about("Whose invitations it accepts: by default, nobody's. * and ? are wildcards."),
    ] = field(default_factory=Invitations)
    web: Annotated[Web, about("The web server, for the page, guests and monitoring.")] = field(
        default_factory=Web
    )
    ice: Annotated[Ice, about("The WebRTC links, which carry the worlds and their voice.")] = field(
        default_factory=Ice
    )
    janus: Annotated[
        Janus, about("Janus servers, to carry voice in the host's place. By default, none.")
    ] = field(default_factory=Janus)
    worlds: Annotated[Worlds, about("Which rooms it serves, and how many.")] = field(
        default_factory=Worlds
    )
    quotas: Annotated[Quotas, about("Upper limits. A room's own config can only lower them.")] = (
        field(default_factory=Quotas)
    )
    chat: Annotated[Chat, about("What it does in chat.")] = field(default_factory=Chat)
    encryption: Annotated[Encryption, about("Encrypted rooms.")] = field(default_factory=Encryption)
    log: Annotated[Log, about("The log, on stderr. It holds no tokens and no chat.")] = field(
        default_factory=Log
    )
