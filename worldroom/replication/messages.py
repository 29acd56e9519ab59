"""What travels on the control channel, and its codec. See docs/protocol.md."""

import hashlib
from typing import Annotated, Any, Literal, TypeAlias, TypeVar

import msgspec
from msgspec import Meta

from worldroom.replication.errors import ProtocolError
from worldroom.replication.poses import Pose
from worldroom.replication.voice.packets import SLOTS
from worldroom.worlds.cards import CardId, Spec
from worldroom.worlds.definitions import Kind
from worldroom.worlds.ledger import BUCKETS, Version
from worldroom.worlds.space import Stance, Vec3

PROTOCOL_VERSION = 1
MAX_CONTROL_BYTES = 128 * 1024
MAX_TERM = 2**40
MAX_BLOCKED = 400
MAX_SPEAKING = 32
MAX_SENTENCE = 1000

Count: TypeAlias = Annotated[int, Meta(ge=0, lt=2**53)]
Term: TypeAlias = Annotated[int, Meta(ge=0, le=MAX_TERM)]
Entity: TypeAlias = Annotated[int, Meta(ge=0, lt=2**24)]
Name: TypeAlias = Annotated[str, Meta(min_length=1, max_length=255)]
Size: TypeAlias = Annotated[float, Meta(gt=0)]
Sentence: TypeAlias = Annotated[str, Meta(max_length=MAX_SENTENCE)]
Sdp: TypeAlias = Annotated[str, Meta(max_length=32 * 1024)]
Lean: TypeAlias = Annotated[float, Meta(ge=-1, le=1)]
VisitId: TypeAlias = Annotated[str, Meta(pattern=r"^[0-9a-f]{16}\Z")]


class Address(msgspec.Struct, frozen=True, order=True):
    """Where signals reach one visit."""

    user_id: Name
    device_id: Name
    visit: VisitId


def new_visit(user_id: str, nonce: str) -> str:
    """From 8 random hex digits. The rest ties the ID to the account, so nobody can squat on it."""
    return nonce + hashlib.sha256(f"{nonce} {user_id}".encode()).hexdigest()[:8]


def owns_its_visit(address: Address) -> bool:
    return address.visit == new_visit(address.user_id, address.visit[:8])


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


class Versions(Message, frozen=True):
    versions: list[Version]
    serial: Count = 0
    """0 while more is waiting. From the host: the follower now has everything up to this."""


# From a follower


class Hello(Message, frozen=True):
    version: Count
    avatar: bool = True
    pose: Pose | None = None
    scene: Sentence | None = None
    keeps: bool = False
    """It has a ledger, and merges it with a host that trusts it."""
    can_host: bool = False
    yielded: bool = False
    """It was a rival host until now, so it may have edits that this one lacks."""


class Wait(Message, frozen=True):
    """The beat of an idle link to a standby, and a standing vote on whether the host lives."""

    hears: bool = False


class StanceChanged(Message, frozen=True, tag="stance"):
    stance: Stance


class Voice(Message, frozen=True):
    hearing: bool = False
    stage: bool = False
    blocked: Annotated[tuple[Name, ...], Meta(max_length=MAX_BLOCKED)] = ()
    sfu: bool = False
    """It takes an `SfuOffer`."""


class Level(Message, frozen=True):
    """It is speaking, to the SFU alone. As in RFC 6464: from 0, the loudest, to 127."""

    level: Annotated[int, Meta(ge=0, le=127)]


class SfuReply(Message, frozen=True, tag="sfu_reply"):
    call: Count
    answer: Sdp
    offer: Sdp | None = None
    """For its own voice, if it has an avatar."""


class SfuHangup(Message, frozen=True, tag="sfu_hangup"):
    """From either end."""

    call: Count


class Steer(Message, frozen=True):
    """The controls of someone who sits on a card, when they change."""

    forward: Lean = 0.0
    right: Lean = 0.0


class Unseat(Message, frozen=True):
    pass


class Differs(Message, frozen=True):
    buckets: Annotated[list[Annotated[int, Meta(ge=0, lt=BUCKETS)]], Meta(max_length=BUCKETS)]


class Stored(Message, frozen=True):
    serial: Count


class Behalf(msgspec.Struct, frozen=True):
    """A trusted peer sends the command for a member, who asked for it in chat."""

    user_id: Name
    key: Annotated[str, Meta(pattern="^chat:", max_length=254)]
    """By which the command is known if it is sent again, by whichever visit."""


class Spawn(Message, frozen=True):
    id: Count
    card: CardId
    spec: Spec
    velocity: Vec3 | None = None
    behalf: Behalf | None = None


class Edit(Message, frozen=True):
    id: Count
    card: CardId
    changes: Spec


class Rebuild(Message, frozen=True):
    id: Count
    card: CardId
    spec: Spec


class Delete(Message, frozen=True):
    id: Count
    card: CardId
    behalf: Behalf | None = None


class Grab(Message, frozen=True):
    id: Count
    card: CardId


class Release(Message, frozen=True):
    id: Count
    card: CardId
    lease: Count
    velocity: Vec3 | None = None


class Undo(Message, frozen=True):
    id: Count
    user_id: Name
    since: Count
    """Milliseconds since 1970."""
    behalf: Behalf | None = None


class Ray(Message, frozen=True):
    id: Count
    origin: Vec3
    direction: Vec3
    reach: float


class Use(Message, frozen=True):
    id: Count
    card: CardId
    action: Literal["use", "hover", "unhover"] = "use"
    position: Vec3 | None = None
    """Where the pointer met it, as the sender has it."""
    text: Sentence | None = None


class Define(Message, frozen=True):
    id: Count
    kind: Kind
    name: Name
    value: str | Spec | None = None
    """A behaviour's source or a prefab's tree. None removes it."""


class Describe(Message, frozen=True):
    id: Count
    kind: Kind
    name: Name | None = None
    """None asks for all the names."""


OnACard: TypeAlias = Spawn | Edit | Rebuild | Delete | Grab | Release | Use
Command: TypeAlias = OnACard | Undo | Ray | Define | Describe
OfTheBody: TypeAlias = StanceChanged | Steer | Unseat
OfSpeaking: TypeAlias = Voice | Level | SfuReply | SfuHangup
FromFollower: TypeAlias = (
    Hello | Wait | Beat | Bye | OfTheBody | OfSpeaking | Command | Differs | Versions | Stored
)

# From the host


class Welcome(Message, frozen=True):
    version: Count
    term: Term
    epoch: Count
    tick: Count
    entity: Entity | None
    saving: bool = False
    """False from a caretaker."""
    time: Count | None = None
    """By the world's clock, in milliseconds since 1970."""


class Standbys(Message, frozen=True):
    standbys: Annotated[tuple[Address, ...], Meta(max_length=2)]


class Compare(Message, frozen=True):
    digests: bytes


class Place(Message, frozen=True):
    warp: Annotated[int, Meta(ge=0, le=255)]
    pose: Pose
    scene: Sentence


class Seating(msgspec.Struct, frozen=True):
    card: CardId
    at: Vec3
    """The point under the hips, in unscaled metres along the card's axes."""


class Seated(Message, frozen=True):
    """While it sits on a card, the host moves the follower. A `Place` follows getting up."""

    seat: Seating | None = None


class Arrival(msgspec.Struct, frozen=True):
    visit: VisitId
    user_id: Name


class Carrier(msgspec.Struct, frozen=True):
    card: CardId
    pose: Pose
    """In that card's frame, in unscaled metres."""


class CardState(msgspec.Struct, frozen=True, omit_defaults=True):
    id: CardId
    spec: Spec
    owner: Name
    holder: Name | None = None
    lease: Count = 0
    temporary: bool = False
    solid: bool = False
    """People cannot pass through it."""
    scale: tuple[Size, Size, Size] | None = None
    """In the world, for a card with a parent."""
    carrier: Carrier | None = None
    node: Count | None = None
    """Of the scene, if it is one of the scene's bodies."""
    look: Sentence = ""


class EntityState(msgspec.Struct, frozen=True, omit_defaults=True):
    entity: Entity
    pose: Pose
    person: VisitId | None = None
    card: CardState | None = None
    stance: Name | None = None
    """One that a peer does not know means standing."""
    seat: Seating | None = None
    """It counts wherever `stance` is given."""


class Inside(msgspec.Struct, frozen=True, omit_defaults=True):
    """A person or a card in a trigger."""

    trigger: CardId
    name: Sentence = ""
    person: VisitId | None = None
    card: CardId | None = None


class Hit(msgspec.Struct, frozen=True, omit_defaults=True):
    distance: float
    normal: Vec3
    card: CardId | None = None


class Answer(msgspec.Struct, frozen=True, omit_defaults=True):
    id: Count
    error: Sentence | None = None
    lease: Count = 0
    count: Count = 0
    hit: Hit | None = None
    value: Any = None


class Notice(msgspec.Struct, frozen=True, omit_defaults=True):
    """From a card, to one viewer. A kind that a peer does not know is passed over."""

    kind: Name
    card: CardId
    name: Sentence = ""
    text: Sentence = ""
    person: VisitId | None = None
    line: Count = 0
    owner: str = ""
    """Of a card that speaks, which may be out of view. So a blocked member's cards are silent."""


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
    fly: bool | None = None
    exited: tuple[Inside, ...] = ()
    entered: tuple[Inside, ...] = ()
    notices: tuple[Notice, ...] = ()


class Acoustics(Message, frozen=True):
    reference: Annotated[float, Meta(gt=0, le=1000)]
    rolloff: Annotated[float, Meta(ge=0, le=1000)]
    earshot: Annotated[float, Meta(gt=0, le=1000)]
    may_stage: bool


class OnSlot(msgspec.Struct, frozen=True, omit_defaults=True):
    visit: VisitId
    source: Annotated[int, Meta(gt=0, lt=2**32)]
    stage: bool = False
    sfu: bool = False
    """The voice comes on the SFU's stream for this slot, and not on the host's."""


class Slots(Message, frozen=True):
    slots: Annotated[tuple[OnSlot | None, ...], Meta(min_length=SLOTS, max_length=SLOTS)]


class Speaking(Message, frozen=True):
    visits: Annotated[tuple[VisitId, ...], Meta(max_length=MAX_SPEAKING)]


class Counts(Message, frozen=True):
    """Voice packets on this link, as the host counts them."""

    received: Count
    sent: Count
    time: Count | None = None
    """As in `Welcome`, for those who are hearing."""


class SfuOffer(Message, frozen=True, tag="sfu_offer"):
    """Of the SFU's streams for the four slots. It begins a call, and ends any earlier one."""

    call: Count
    sdp: Sdp


class SfuAnswer(Message, frozen=True, tag="sfu_answer"):
    call: Count
    sdp: Sdp


class SfuOnly(Message, frozen=True, tag="sfu_only"):
    """Whether all who can hear this follower do so through the SFU, so the host needs no copy."""

    call: Count
    only: bool


OfSfu: TypeAlias = SfuOffer | SfuAnswer | SfuOnly | SfuHangup
OfVoice: TypeAlias = Acoustics | Slots | Speaking | Counts | OfSfu
FromHost: TypeAlias = (
    Welcome | Place | Seated | View | Standbys | Beat | Bye | Compare | Versions | OfVoice
)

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
