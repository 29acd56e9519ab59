"""What happens in a world, as `World.events()` reports it."""

from dataclasses import dataclass

from worldroom.worlds.guest_ids import is_guest


@dataclass(frozen=True, slots=True)
class Event:
    """The base of all events. Later releases add kinds, so ignore those that you do not know."""


@dataclass(frozen=True, slots=True)
class Arrived(Event):
    visit: str
    user_id: str

    @property
    def guest(self) -> bool:
        return is_guest(self.user_id)


@dataclass(frozen=True, slots=True)
class Departed(Event):
    visit: str
    user_id: str

    @property
    def guest(self) -> bool:
        return is_guest(self.user_id)


@dataclass(frozen=True, slots=True)
class Chat(Event):
    sender: str
    text: str

    @property
    def guest(self) -> bool:
        return is_guest(self.sender)


@dataclass(frozen=True, slots=True)
class CardAdded(Event):
    """A card was made, or came into view."""

    card_id: str


@dataclass(frozen=True, slots=True)
class CardChanged(Event):
    """Its spec, its holder or its group changed. Motion alone is no event."""

    card_id: str


@dataclass(frozen=True, slots=True)
class CardRemoved(Event):
    """A card was deleted, or left the view."""

    card_id: str


@dataclass(frozen=True, slots=True)
class _TriggerEvent(Event):
    trigger: str
    """A card's ID, or an ID that the scene's trigger always has."""
    name: str
    visit: str | None
    """Set for a person."""
    card_id: str | None
    """Set for a dynamic or kinematic body."""


@dataclass(frozen=True, slots=True)
class TriggerEntered(_TriggerEvent):
    """Told wherever in the world it happens."""


@dataclass(frozen=True, slots=True)
class TriggerExited(_TriggerEvent):
    """Also when the trigger, or what was in it, is gone."""


@dataclass(frozen=True, slots=True)
class HostChanged(Event):
    host: str | None
    """A user ID, or None between hosts."""


@dataclass(frozen=True, slots=True)
class SceneChanged(Event):
    url: str


@dataclass(frozen=True, slots=True)
class CardSaid(Event):
    """A behaviour said or logged a line, to all or to you. It is no Matrix message."""

    card_id: str
    name: str
    """The card's, or for a logged line, the behaviour's."""
    text: str
    owner: str = ""
    """The user ID of the card's owner."""


@dataclass(frozen=True, slots=True)
class CardUsed(Event):
    """Someone used one of your own cards."""

    card_id: str
    visit: str
    user_id: str
    text: str
    """What they wrote, if anything."""


@dataclass(frozen=True, slots=True)
class PortalEntered(Event):
    """A card offers you the way to another world. To take it, join that room."""

    card_id: str
    room: str


@dataclass(frozen=True, slots=True)
class BehaviorFailed(Event):
    """A behaviour that you defined, or one on a card of yours, was stopped on that card."""

    name: str
    card_id: str
    message: str
    line: int | None
