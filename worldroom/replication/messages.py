"""What travels on the control channel, and its codec. See docs/protocol.md."""

from typing import Annotated, TypeAlias, TypeVar

import msgspec
from msgspec import Meta

from worldroom.replication.errors import ProtocolError
from worldroom.replication.poses import Pose
from worldroom.worlds.cards import Spec
from worldroom.worlds.space import Vec3

PROTOCOL_VERSION = 1
MAX_CONTROL_BYTES = 128 * 1024
MAX_TERM = 2**40
CARD_ID_PATTERN = r"^[A-Za-z0-9_-]{1,64}\Z"

Count: TypeAlias = Annotated[int, Meta(ge=0, lt=2**53)]
Term: TypeAlias = Annotated[int, Meta(ge=0, le=MAX_TERM)]
Entity: TypeAlias = Annotated[int, Meta(ge=0, lt=2**24)]
Name: TypeAlias = Annotated[str, Meta(min_length=1, max_length=255)]
Sentence: TypeAlias = Annotated[str, Meta(max_length=1000)]
VisitId: TypeAlias = Annotated[str, Meta(pattern=r"^[0-9a-f]{16}\Z")]
CardId: TypeAlias = Annotated[str, Meta(pattern=CARD_ID_PATTERN)]


class Address(msgspec.Struct, frozen=True, order=True):
    """Where signals reach one visit."""

    user_id: Name
    device_id: Name
    visit: VisitId


class Message(msgspec.Struct, frozen=True, omit_defaults=True, tag=str.lower):
    pass


class Beat(Message, frozen=True):
    tick: Count = 0


class Bye(Message, frozen=True):
    code: Name
    message: Sentence = ""
    successor: Address | None = None

    @classmethod
    def for_error(cls, error: ProtocolError) -> "Bye":
        return cls("protocol", f"The link broke the protocol: {error}. Update both ends.")


# From a follower


class Hello(Message, frozen=True):
    version: Count
    avatar: bool = True
    pose: Pose | None = None
    scene: Sentence | None = None


class Spawn(Message, frozen=True):
    id: Count
    card: CardId
    spec: Spec
    velocity: Vec3 | None = None


class Edit(Message, frozen=True):
    id: Count
    card: CardId
    changes: Spec


class Delete(Message, frozen=True):
    id: Count
    card: CardId


class Grab(Message, frozen=True):
    id: Count
    card: CardId


class Release(Message, frozen=True):
    id: Count
    card: CardId
    lease: Count
    velocity: Vec3 | None = None


class CardState(msgspec.Struct, frozen=True):
    id: CardId
    spec: Spec
    owner: Name
    holder: Name | None = None
    lease: Count = 0


class Handover(Message, frozen=True):
    id: Count
    cards: list[CardState]


Command: TypeAlias = Spawn | Edit | Delete | Grab | Release | Handover
FromFollower: TypeAlias = Hello | Beat | Bye | Command

# From the host


class Welcome(Message, frozen=True):
    version: Count
    term: Term
    epoch: Count
    tick: Count
    entity: Entity | None


class Place(Message, frozen=True):
    warp: Annotated[int, Meta(ge=0, le=255)]
    pose: Pose
    scene: Sentence


class Arrival(msgspec.Struct, frozen=True):
    visit: VisitId
    user_id: Name


class EntityState(msgspec.Struct, frozen=True, omit_defaults=True):
    entity: Entity
    pose: Pose
    person: VisitId | None = None
    card: CardState | None = None


class Answer(msgspec.Struct, frozen=True, omit_defaults=True):
    id: Count
    error: Sentence | None = None
    lease: Count = 0


class View(Message, frozen=True):
    """Reliable and ordered, because a lost create or delete would never heal."""

    tick: Count
    departed: tuple[VisitId, ...] = ()
    arrived: tuple[Arrival, ...] = ()
    delete: tuple[Entity, ...] = ()
    create: tuple[EntityState, ...] = ()
    update: tuple[EntityState, ...] = ()
    answers: tuple[Answer, ...] = ()
    complete: bool = False


FromHost: TypeAlias = Welcome | Place | View | Beat | Bye

_Decoded = TypeVar("_Decoded")
_FROM_FOLLOWER: msgspec.json.Decoder[FromFollower] = msgspec.json.Decoder(FromFollower)
_FROM_HOST: msgspec.json.Decoder[FromHost] = msgspec.json.Decoder(FromHost)


def push_message(message: Message) -> bytes:
    return msgspec.json.encode(message)


def pull_from_follower(data: bytes) -> FromFollower:
    return _pull(_FROM_FOLLOWER, data)


def pull_from_host(data: bytes) -> FromHost:
    return _pull(_FROM_HOST, data)


def _pull(decoder: msgspec.json.Decoder[_Decoded], data: bytes) -> _Decoded:
    if len(data) > MAX_CONTROL_BYTES:
        raise ProtocolError(f"a message of {len(data)} bytes is over {MAX_CONTROL_BYTES}")
    try:
        return decoder.decode(data)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise ProtocolError(f"a message is malformed: {str(error)[:200]}") from None


def version_advice(host_version: int, follower_version: int) -> str:
    older = "the host" if host_version < follower_version else "this client"
    return (
        f"The host speaks protocol version {host_version} and this client speaks "
        f"{follower_version}. Update worldroom on {older}."
    )
