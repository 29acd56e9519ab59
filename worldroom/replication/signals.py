"""What travels by Matrix to-device message: probes and calls. See docs/protocol.md."""

from typing import Annotated, Any, ClassVar, TypeAlias

import msgspec
from msgspec import Meta, field

from worldroom.replication.errors import ProtocolError
from worldroom.replication.messages import (
    PROTOCOL_VERSION,
    Address,
    Count,
    Name,
    Sdp,
    Sentence,
    Term,
    VisitId,
)
from worldroom.worlds.guest_ids import is_guest

ALL_DEVICES = "*"
MAX_PEOPLE_LISTED = 100
RESERVE_MS = 1400
"""A fleet's third bot wakes for someone who has waited this long, and each further one as much
later. It is just short of a probe that both Python and the page send."""
GUEST_KEY = "dev.worldroom.guest"
"""In a signal or a chat message that a bot sends for a guest: the guest's user ID."""
_GUEST_VISIT_KEY = "dev.worldroom.guest_visit"
"""In place of the usual key, so that a peer that knows no guests cannot take one for the bot."""


class Envelope(msgspec.Struct, frozen=True):
    """The keys that every signal has, in every protocol version."""

    room_id: Name = field(name="conf_id")
    device_id: Name
    visit: VisitId = field(name="sender_session_id")
    protocol: Count = field(name="dev.worldroom.protocol")
    for_visit: VisitId | None = field(name="dest_session_id", default=None)
    guest: Name | None = field(name=GUEST_KEY, default=None)
    """For whom the sender says that it speaks."""


class Probe(msgspec.Struct, frozen=True):
    event_type: ClassVar[str] = "dev.worldroom.probe"
    hosting: bool = False
    term: Term = 0
    idle: bool = False
    """Nobody is inside or waits to enter on the sender's side, so a sleeping host may sleep on."""
    quiet: bool = False
    """A sleeping host need not answer."""
    waited_ms: Count = 0
    """How long the sender has lacked a host, or a bot to stand by. It brings in the reserves."""


class Status(msgspec.Struct, frozen=True):
    event_type: ClassVar[str] = "dev.worldroom.status"
    term: Term = 0
    people: Annotated[list[Name], Meta(max_length=MAX_PEOPLE_LISTED)] = []
    waking: bool = False
    """From a bot that does not host yet, and is not to be called."""
    waited_ms: Count = 0
    """As in a probe."""


_Word: TypeAlias = Annotated[str, Meta(pattern=r"^[ -~]{0,64}\Z")]


class Setup(msgspec.Struct, frozen=True):
    """Between listed bots: what they should agree on. It is read in every protocol version."""

    event_type: ClassVar[str] = "dev.worldroom.setup"
    values: Annotated[dict[_Word, _Word], Meta(max_length=64)]
    asks: bool = False
    """For the receiver's own."""


class Description(msgspec.Struct, frozen=True):
    type: Name
    sdp: Sdp


class Candidate(msgspec.Struct, frozen=True):
    candidate: Sentence = ""


class _Call(msgspec.Struct, frozen=True, kw_only=True):
    call_id: Annotated[str, Meta(min_length=1, max_length=64)]
    seq: Count = 0


class Invite(_Call, frozen=True):
    event_type: ClassVar[str] = "m.call.invite"
    offer: Description
    lifetime: Count = 20_000


class Accept(_Call, frozen=True):
    event_type: ClassVar[str] = "m.call.answer"
    answer: Description


class Candidates(_Call, frozen=True):
    event_type: ClassVar[str] = "m.call.candidates"
    candidates: Annotated[list[Candidate], Meta(max_length=64)]


class Hangup(_Call, frozen=True):
    event_type: ClassVar[str] = "m.call.hangup"
    reason: Name = "user_hangup"
    code: Name = field(name="dev.worldroom.code", default="leaving")
    message: Sentence = field(name="dev.worldroom.message", default="")


CallSignal: TypeAlias = Invite | Accept | Candidates | Hangup
Signal: TypeAlias = Probe | Status | Setup | CallSignal

SIGNAL_TYPES: dict[str, type[Signal]] = {
    Probe.event_type: Probe,
    Status.event_type: Status,
    Setup.event_type: Setup,
    Invite.event_type: Invite,
    Accept.event_type: Accept,
    Candidates.event_type: Candidates,
    Hangup.event_type: Hangup,
}


def push_signal(room_id: str, sender: Address, for_visit: str | None, signal: Signal) -> Any:
    envelope = Envelope(room_id, sender.device_id, sender.visit, PROTOCOL_VERSION, for_visit)
    content = msgspec.to_builtins(signal) | msgspec.to_builtins(envelope)
    del content[GUEST_KEY]
    if is_guest(sender.user_id):
        content |= {GUEST_KEY: sender.user_id, _GUEST_VISIT_KEY: content.pop("sender_session_id")}
    if for_visit is None:
        del content["dest_session_id"]
    if isinstance(signal, _Call):
        content |= {"version": 1, "party_id": sender.device_id}
    return content


def pull_signal(event_type: str, content: object) -> tuple[Envelope, Signal]:
    if event_type not in SIGNAL_TYPES:
        raise ProtocolError("that type of message is no signal")
    if isinstance(content, dict) and content.get(GUEST_KEY) is not None:
        content = content | {"sender_session_id": content.get(_GUEST_VISIT_KEY)}
    try:
        envelope = msgspec.convert(content, Envelope)
        signal: Signal = msgspec.convert(content, SIGNAL_TYPES[event_type])
    except (msgspec.ValidationError, UnicodeError) as error:
        raise ProtocolError(f"a signal is malformed: {str(error)[:200]}") from None
    if envelope.for_visit is None and not isinstance(signal, Probe | Setup):
        raise ProtocolError("only a probe or a setup may be for every visit")
    if envelope.guest and isinstance(signal, Status | Setup | Accept):
        raise ProtocolError("a guest never hosts")
    if envelope.device_id == ALL_DEVICES:
        raise ProtocolError("a signal must come from one device")
    return envelope, signal
