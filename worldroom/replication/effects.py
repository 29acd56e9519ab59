"""What the core asks of its shell. The core itself never waits, sends or reads."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import msgspec

from worldroom.replication.events import Event
from worldroom.replication.messages import (
    Address,
    Answer,
    Bye,
    SfuAnswer,
    SfuHangup,
    SfuOffer,
    SfuReply,
)
from worldroom.replication.signals import Probe, Status
from worldroom.replication.voice.packets import VoicePacket
from worldroom.worlds.behaviors.calls import Fault
from worldroom.worlds.ledger import Version
from worldroom.worlds.models import ModelKey

Channel: TypeAlias = Literal["control", "poses"]


@dataclass(frozen=True, slots=True)
class SendProbe:
    """To every device of these accounts."""

    user_ids: tuple[str, ...]
    probe: Probe


@dataclass(frozen=True, slots=True)
class SendStatus:
    to: Address
    status: Status


@dataclass(frozen=True, slots=True)
class WriteClaim:
    pass


@dataclass(frozen=True, slots=True)
class LoadScene:
    """Answer with `Peer.scene_loaded` or `Peer.scene_failed`. Replaces any earlier request."""

    url: str


@dataclass(frozen=True, slots=True)
class LoadModel:
    """Answer with `Peer.model_loaded`, and again if a later try succeeds."""

    key: ModelKey
    as_box: bool


@dataclass(frozen=True, slots=True)
class LoadSaved:
    """Merge the journal and the room's checkpoints into `Peer.store`, now and as they change."""


@dataclass(frozen=True, slots=True)
class WriteJournal:
    """In order. Answer with `Peer.journal_written`, or `Peer.journal_failed` and keep trying."""

    versions: list[Version]
    serial: int


@dataclass(frozen=True, slots=True)
class ReadHistory:
    """Answer `Peer.history_read` with all versions of the cards that they changed since then."""

    user_id: str
    since_ms: int


@dataclass(frozen=True, slots=True)
class Dial:
    """Answer with `Peer.link_opened` or `Peer.link_closed`."""

    link: int
    to: Address


class Send(msgspec.Struct, frozen=True, gc=False):
    """Made for every packet, so of a kind that is ten times as quick to make."""

    link: int
    channel: Channel
    data: bytes


class SendVoice(msgspec.Struct, frozen=True, gc=False):
    """As it is: its sequence number and timestamp are already the slot's. A follower has only
    slot 0 to send on."""

    link: int
    slot: int
    packet: VoicePacket


@dataclass(frozen=True, slots=True)
class HeardVoice:
    """A packet for this peer's ears. It is numbered by the slot, and may not decode."""

    visit: str
    slot: int
    packet: VoicePacket
    sfu_call: int = 0
    """Whose slot it is. 0 is the host's."""


class SendToSfu(msgspec.Struct, frozen=True, gc=False):
    """A follower's own voice."""

    packet: VoicePacket


@dataclass(frozen=True, slots=True)
class FollowSfu:
    """What the host said of this follower's call. Answer with `Peer.tell_of_sfu`."""

    message: SfuOffer | SfuAnswer | SfuHangup


@dataclass(frozen=True, slots=True)
class OpenSfuCall:
    """A host's order. Answer with `Peer.hear_sfu`: the offer, the answer, and then `SfuIsUp`."""

    call: int
    speaks: bool


@dataclass(frozen=True, slots=True)
class RouteSfuCall:
    call: int
    sources: tuple[int, ...]
    """By slot, the call whose voice goes there, or 0 for silence."""


@dataclass(frozen=True, slots=True)
class SfuIsUp:
    call: int


SfuOrder: TypeAlias = OpenSfuCall | SfuReply | RouteSfuCall | SfuHangup
SfuNews: TypeAlias = SfuOffer | SfuAnswer | SfuIsUp | SfuHangup


@dataclass(frozen=True, slots=True)
class OrderSfu:
    order: SfuOrder


@dataclass(frozen=True, slots=True)
class Close:
    """After what has been sent. The core has already forgotten the link."""

    link: int
    why: Bye


@dataclass(frozen=True, slots=True)
class WalkEnded:
    problem: str | None
    """None on arrival."""


@dataclass(frozen=True, slots=True)
class BehaviorStopped:
    """For the host's log."""

    name: str
    card_id: str
    fault: Fault


Effect: TypeAlias = (
    SendProbe
    | SendStatus
    | WriteClaim
    | LoadScene
    | LoadModel
    | LoadSaved
    | WriteJournal
    | ReadHistory
    | Dial
    | Send
    | SendVoice
    | HeardVoice
    | SendToSfu
    | FollowSfu
    | OrderSfu
    | Close
    | Answer
    | WalkEnded
    | BehaviorStopped
    | Event
)
