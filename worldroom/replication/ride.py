"""A Python peer's seat on a card: it goes where the card is seen to go, and sends its controls."""

import math

from worldroom.replication.errors import ProtocolError
from worldroom.replication.messages import Seating, Steer, Unseat
from worldroom.replication.replica import Replica
from worldroom.worlds import space
from worldroom.worlds.errors import Refused
from worldroom.worlds.space import Vec3
from worldroom.worlds.walking.walker import Walker

DOUBT_TICKS = 3 * space.TICK_HZ
"""How long one stays on a card under a new host, for its behaviour to seat one again."""
_MAX_SEAT_M = 100.0


class Ride:
    def __init__(self, walker: Walker) -> None:
        self.seat: Seating | None = None
        self._walker = walker
        self._doubt_ticks: int | None = None
        """What is left of them, while the seat is one that an earlier host gave."""
        self._greeted_at = walker.position
        self._steer = Steer()
        self._sent: Steer | Unseat | None = None

    @property
    def in_doubt(self) -> bool:
        """The host does not move this peer, and would take the card's moves for its own."""
        return self._doubt_ticks is not None

    def steer(self, forward: float, right: float) -> None:
        """Raises Refused."""
        if not all(space.is_number(lean) and -1 <= lean <= 1 for lean in (forward, right)):
            raise Refused("Steering takes two numbers from -1 to 1: forward, and right.")
        if self.seat is None:
            raise Refused("You do not sit on a card, so there is nothing to steer. Use one first.")
        self._steer = Steer(float(forward), float(right))

    def hear(self, seat: Seating | None) -> None:
        """Raises ProtocolError."""
        if seat is not None and not math.hypot(*seat.at) <= _MAX_SEAT_M:
            raise ProtocolError("a seat is far from its card")
        if seat is None or self.seat is None or seat.card != self.seat.card:
            self._steer = Steer()
        self.seat, self._doubt_ticks, self._sent = seat, None, None
        if seat is None:
            self._walker.get_off_card()
        else:
            self._walker.get_on_card()

    def lose_host(self) -> None:
        if self.seat is not None:
            self._doubt_ticks = DOUBT_TICKS

    def note_hello(self) -> None:
        """The card may yet move on, by the last host's late frames."""
        self._greeted_at = self._walker.position

    def note_place(self, feet: Vec3) -> None:
        """A new host places people where they said they were, which unseats nobody."""
        if self.in_doubt and math.dist(feet, self._greeted_at) > 0.01:
            self.hear(None)

    def step(self, replica: Replica, *, has_host: bool) -> None:
        if self.seat is None:
            return
        walker = self._walker
        if (card := replica.cards.get(self.seat.card)) is not None:
            hips, turned = space.within(replica.placement(card), (self.seat.at, space.UPRIGHT))
            walker.position, walker.yaw = hips, space.yaw_of(turned)
        if self._doubt_ticks is not None:
            self._doubt_ticks -= has_host
            if walker.wants_off or self._doubt_ticks <= 0:
                self.hear(None)

    def take_message(self) -> Steer | Unseat | None:
        """What the host has yet to be told."""
        message = Unseat() if self._walker.wants_off else self._steer
        if self.seat is None or self.in_doubt or message == self._sent:
            return None
        self._sent = message
        return message
