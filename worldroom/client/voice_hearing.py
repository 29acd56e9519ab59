"""The voices that reach one peer, and where they and it are."""

import math
from dataclasses import dataclass, field

from worldroom.audio.frames import Samples, Sound
from worldroom.audio.jitter import JitterBuffer
from worldroom.audio.mixer import Limiter
from worldroom.replication import poses
from worldroom.replication.effects import HeardVoice
from worldroom.replication.follower import Follower
from worldroom.replication.voice.packets import SLOTS
from worldroom.worlds import space
from worldroom.worlds.acoustics import HEAD_HEIGHT_M
from worldroom.worlds.space import Placement, Stance, Vec3
from worldroom.worlds.walking import gaze

MAX_TALKERS = 4 * SLOTS
"""Past this, the one heard longest ago is forgotten."""
MAX_VOICE_PEAK, MAX_VOICE_RMS = 0.7, 0.25
"""Speech stays below these. Noise at full scale does not get to drown the others."""


@dataclass(frozen=True, slots=True, eq=False)
class VoiceFrame:
    """20 ms of one person's voice as they sent it, whatever the distance."""

    visit: str
    user_id: str
    samples: Samples
    """float32, (960,)."""
    time: float
    """When it starts, by `time.monotonic()`."""


@dataclass(slots=True)
class _Talker:
    buffer: JitterBuffer = field(default_factory=JitterBuffer)
    limiter: Limiter = field(default_factory=lambda: Limiter(MAX_VOICE_PEAK, MAX_VOICE_RMS))
    numbering: object = None
    """Each slot of each link numbers its packets in its own way."""
    on_stage: bool = False
    user_id: str | None = None
    mouth: Vec3 | None = None
    """These two outlast a departure, so that last words play to their end."""


class Talkers:
    def __init__(self) -> None:
        self.volumes: dict[str, float] = {}
        self._by_visit: dict[str, _Talker] = {}
        self._on_slot: dict[int, str] = {}

    def clear(self) -> None:
        self._by_visit.clear()

    def push(self, heard: HeardVoice, follower: Follower, now: float) -> None:
        talker = self._by_visit.pop(heard.visit, None) or _Talker()
        self._by_visit[heard.visit] = talker
        if len(self._by_visit) > MAX_TALKERS:
            del self._by_visit[next(iter(self._by_visit))]
        numbering = (follower.link and follower.link.id, heard.sfu_call, heard.slot)
        if talker.numbering != numbering or self._on_slot.get(heard.slot) != heard.visit:
            talker.numbering, self._on_slot[heard.slot] = numbering, heard.visit
            talker.buffer.start_over()
        talker.on_stage = follower.ears.is_on_stage(heard.visit)
        talker.user_id = follower.replica.roster.get(heard.visit, talker.user_id)
        talker.buffer.push(heard.packet, now)

    def pull(self, follower: Follower, now: float) -> list[VoiceFrame]:
        frames = []
        for visit, talker in list(self._by_visit.items()):
            if (user_id := talker.user_id) in follower.ears.blocked:
                del self._by_visit[visit]
            elif (samples := talker.buffer.pull(now)) is not None and user_id is not None:
                frames.append(VoiceFrame(visit, user_id, samples, now))
        return frames

    def sounds(self, frames: list[VoiceFrame], follower: Follower, ears_at: Vec3) -> list[Sound]:
        sounds = []
        for frame in frames:
            talker, gain = self._by_visit[frame.visit], self.volumes.get(frame.user_id, 1.0)
            samples = talker.limiter.limit(frame.samples)
            if seen := follower.replica.people.get(frame.visit):
                talker.mouth = _head(poses.position_of(seen.pose), seen.stance)
            if talker.on_stage:
                sounds.append(Sound(frame.visit, samples, None, gain))
            elif (mouth := talker.mouth) is not None:
                gain *= float(follower.ears.acoustics.gain(math.dist(mouth, ears_at)))
                sounds.append(Sound(frame.visit, samples, mouth, gain))
        return sounds


def head_of(follower: Follower) -> Placement:
    """Turned as the gaze is."""
    if (avatar := follower.avatar) is not None:
        facing = gaze.facing(avatar.position, avatar.stance, avatar.walker.yaw, avatar.looking_at)
        return _head(avatar.position, avatar.stance), facing
    if (pose := follower.placed) is None:
        return space.UNMOVED
    return _head(poses.position_of(pose), "stand"), poses.rotation_of(pose)


def _head(feet: Vec3, stance: Stance) -> Vec3:
    return space.add(feet, (0.0, HEAD_HEIGHT_M[stance], 0.0))
