"""One follower, as its host holds it."""

import math
from collections import deque
from dataclasses import dataclass, field

from worldroom.replication.allowance import Allowance
from worldroom.replication.links import Link
from worldroom.replication.messages import Address, Answer, Inside, Notice, Seating
from worldroom.replication.poses import MAX_RECORDS
from worldroom.replication.views import ViewerState
from worldroom.worlds import space
from worldroom.worlds.space import Stance, Vec3

MAX_SPEED_MPS = 12.0
MAX_FALL_MPS = 60.0
SAVED_UP_S = 2.0
"""Poses that were lost or held up arrive as one long move."""
MESSAGES_PER_S = 500
BYTES_PER_S = 1_000_000
BURST_S = 4
POSES_PER_S = 30
POSES_AT_ONCE = 240
"""A follower sends 20 a second, and those of a stall arrive together."""
ACCOUNT_MESSAGES_PER_S = 1000
"""Over all of its links, or if that is more, 50 for each visit that the operator allows."""
_MESSAGES_PER_VISIT = 50
_MESSAGES_PER_VOICE_PACKET = 0.5
_HASTE_FINE = 4
MAX_NOTICES = 100
"""Waiting for one viewer. The oldest give way."""


class Limits:
    """How fast one follower may move and send."""

    def __init__(self, now: float, account: Allowance) -> None:
        """`account` is shared by all links of the account, and outlasts them."""
        self._account = account
        self._last_weight, self._overdrawn = 1.0, False
        self._poses = Allowance(POSES_PER_S, POSES_AT_ONCE, now)
        self._across = Allowance(MAX_SPEED_MPS, MAX_SPEED_MPS * SAVED_UP_S, now)
        self._up = Allowance(MAX_SPEED_MPS, MAX_SPEED_MPS * SAVED_UP_S, now)
        self._down = Allowance(MAX_FALL_MPS, MAX_FALL_MPS * SAVED_UP_S, now)
        self._messages = Allowance(MESSAGES_PER_S, MESSAGES_PER_S * BURST_S, now)
        self._bytes = Allowance(BYTES_PER_S, BYTES_PER_S * BURST_S, now)

    def allow_move(self, start: Vec3, end: Vec3, now: float) -> bool:
        east, up, south = space.subtract(end, start)
        vertical = self._up if up > 0 else self._down
        return self._across.spend(math.hypot(east, south), now) and vertical.spend(abs(up), now)

    def allow_message(self, size: int, is_pose: bool, now: float) -> bool:
        if is_pose and not self._poses.spend(1, now):
            return False
        own = self._messages.spend(1, now) and self._bytes.spend(size, now)
        self._last_weight = max(1, size * MESSAGES_PER_S / BYTES_PER_S)
        return own and not self._overdrawn and self._account.spend(self._last_weight, now)

    def note_haste(self, now: float) -> None:
        """A command came too fast. Refusing takes time too, so one who ignores that is cut off."""
        self._overdrawn |= not self._account.spend(_HASTE_FINE * self._last_weight, now)

    def allow_voice(self, now: float) -> bool:
        return self._account.spend(_MESSAGES_PER_VOICE_PACKET, now)


def account_messages_per_s(visits: int) -> int:
    return max(ACCOUNT_MESSAGES_PER_S, _MESSAGES_PER_VISIT * visits)


@dataclass(slots=True, eq=False)
class Viewer:
    link: Link
    view: ViewerState
    limits: Limits
    entity: int | None
    """Its avatar, if it has one."""
    keeps: bool
    can_host: bool
    feet: Vec3 = space.ORIGIN
    moved_at: float = 0.0
    stance: Stance = "stand"
    seat: Seating | None = None
    notices: deque[Notice] = field(default_factory=lambda: deque(maxlen=MAX_NOTICES))
    may_fly: bool = False
    """As last told."""
    inside: frozenset[Inside] = frozenset()
    """As last told."""
    warp: int = 0
    """Counts the times that the host placed it. Poses from before the last are void."""
    newest_tick: int = -1
    roster: dict[str, str] = field(default_factory=dict)
    """The roster as last told."""
    answers: list[Answer] = field(default_factory=list)
    cards_asked_about: dict[int, str] = field(default_factory=dict)
    """By command ID, until it is answered."""
    unsafe_answers: int = 0
    """How many more wait for a journal."""
    standbys: tuple[Address, ...] | None = None
    """As last told."""
    has_first_view: bool = False
    frame_records: int = MAX_RECORDS
    """The most that its next frame may hold."""
    nearest_motion_m: float = 0.0
    """As of its last frame."""

    @property
    def user_id(self) -> str:
        return self.link.far_end.user_id

    @property
    def visit(self) -> str:
        return self.link.far_end.visit

    def notify(self, notice: Notice) -> None:
        self.notices.append(notice)
