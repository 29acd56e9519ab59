"""What one person in the call hears of the world: a stereo mix, as one stream of Opus."""

import dataclasses

from worldroom.audio.mixer import Mixer
from worldroom.audio.mouth import Mouth
from worldroom.replication.voice.packets import VoicePacket
from worldroom.thirdroom.delegate import Delegate
from worldroom.worlds import space
from worldroom.worlds.acoustics import HEAD_HEIGHT_M


class Earphones:
    def __init__(self, mixer: Mixer) -> None:
        self._mixer = mixer
        self._mouth = Mouth(channels=2)
        self._sequence = 0

    def next_packet(self, delegate: Delegate, gain: float, now: float) -> VoicePacket | None:
        """Call it for each frame. Silence is not sent, and costs nothing."""
        talkers, follower = delegate.talkers, delegate.follower
        frames = talkers.pull(follower, now)
        if not (frames or self._mouth.is_open):
            return None
        feet, facing = delegate.placement
        ears = space.add(feet, (0.0, HEAD_HEIGHT_M["stand"], 0.0))
        sounds = talkers.sounds(frames, follower, ears)
        louder = [dataclasses.replace(each, gain=gain * each.gain) for each in sounds]
        if (spoken := self._mouth.say(self._mixer.mix(louder, (ears, facing)), now)) is None:
            return None
        self._sequence = (self._sequence + 1) % 2**16
        return VoicePacket(
            self._sequence, spoken.timestamp, spoken.payload, spoken.level, spoken.marker
        )
