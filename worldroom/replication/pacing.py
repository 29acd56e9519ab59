"""When each viewer is sent to, and how much, so that overload costs the least that it can."""

from worldroom.replication import poses
from worldroom.replication.viewer import Viewer
from worldroom.worlds.space import TICK_HZ, TICK_S

TICKS_PER_SEND = 3
MIN_FRAME_RECORDS = 36
FAR_M = 15.0
CROWD = 16
"""With fewer viewers, sending is not what makes a host late."""
_SENDS_APART = ((1, 1), (1, 2), (2, 4))
"""By strain: for a viewer with something moving within `FAR_M`, and for one without."""
_SPELL_TICKS = TICK_HZ // 2
_CALM_SPELLS = 6
"""Strain rises by one after a spell in which the host was late throughout, and falls by one after
this many in which it was not."""
_LATE_S = 2 * TICK_S
_CATCHING_UP_S = 0.05
"""A host that gains this much in a spell has had a stall, and is not overloaded."""


class Pacing:
    """A send costs the host the same whatever is in it, and costs a link by its size. So a late
    host sends less often, and a congested link gets smaller frames."""

    def __init__(self) -> None:
        self.strain = 0
        self._spell: list[float] = []
        self._calm_spells = 0

    def note_tick(self, late_s: float, viewers: int) -> None:
        self._spell.append(late_s)
        if len(self._spell) < _SPELL_TICKS:
            return
        spell, self._spell = self._spell, []
        if viewers < CROWD or min(spell) < _LATE_S:
            self._calm_spells += 1
            if self._calm_spells % _CALM_SPELLS == 0:
                self.strain = max(self.strain - 1, 0)
        elif spell[-1] > spell[0] - _CATCHING_UP_S:
            self.strain, self._calm_spells = min(self.strain + 1, len(_SENDS_APART) - 1), 0

    def is_due(self, viewer: Viewer, tick: int) -> bool:
        """A third of the viewers are, on each tick."""
        apart = _SENDS_APART[self.strain][viewer.nearest_motion_m > FAR_M]
        has_errand = viewer.answers or not viewer.has_first_view
        return (viewer.link.id + tick) % (TICKS_PER_SEND * (1 if has_errand else apart)) == 0


def fit_frames(viewer: Viewer, is_backed_up: bool) -> None:
    """Call whenever it is due. The near things stay in its frames, and the far ones thin out."""
    if is_backed_up and viewer.has_first_view:
        viewer.frame_records = MIN_FRAME_RECORDS
    elif viewer.frame_records < poses.MAX_RECORDS:
        viewer.frame_records += 1
