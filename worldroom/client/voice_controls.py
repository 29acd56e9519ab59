"""The public handle on one's own speakers, microphone and hearing."""

import asyncio
from collections.abc import Callable

from worldroom.audio import devices
from worldroom.client.base_stay import BaseStay
from worldroom.client.voice_devices import warn
from worldroom.worlds.errors import Refused, WorldroomError
from worldroom.worlds.space import is_number

MAX_VOLUME = 4.0


class Audio:
    """`World.audio`. A device that fails is logged and named in `problem`, and never raises."""

    def __init__(self, stay: BaseStay) -> None:
        self._stay = stay
        self._voice = stay.voice

    @property
    def playing(self) -> bool:
        """Whether the world sounds from the speakers."""
        return self._voice.speakers.device is not None

    @property
    def muted(self) -> bool:
        """Whether the microphone is closed, as it is at first. `World.speak` does not mind."""
        return self._voice.microphone.device is None

    @property
    def problem(self) -> str | None:
        """Why a device is not working, or voice is not arriving, as sentences."""
        voice, ears = self._voice, self._stay.visit.peer.follower.ears
        problems = (voice.speakers.problem, voice.microphone.problem, ears.problem)
        return " ".join(dict.fromkeys(filter(None, problems))) or None

    @property
    def may_stage(self) -> bool:
        """Whether you have the power for `stage` to take effect."""
        return self._stay.visit.peer.follower.ears.may_stage

    @property
    def stage(self) -> bool:
        """Set it to be heard by everyone, at any distance, for as long as you `may_stage`."""
        return self._voice.stage

    @stage.setter
    def stage(self, wanted: bool) -> None:
        self._voice.stage = bool(wanted)
        self._voice.wake()

    async def play(self, device: str | None = None) -> bool:
        """Plays the world on the default speakers, or those named. Returns whether it does."""
        self._voice.check_present()
        opened = await self._voice.speakers.open(device)
        self._voice.wake()
        return opened

    def stop(self) -> None:
        """Closes the speakers."""
        self._voice.speakers.close()

    async def unmute(self, device: str | None = None) -> bool:
        """Opens the default microphone, or the one named. Returns whether it is open."""
        self._voice.check_can_speak()
        opened = await self._voice.microphone.open(device)
        self._voice.wake()
        return opened

    def mute(self) -> None:
        """Releases the microphone."""
        self._voice.microphone.close()

    async def speakers(self) -> list[str]:
        """The names that `play` takes."""
        return await _names(devices.speaker_names)

    async def microphones(self) -> list[str]:
        """The names that `unmute` takes."""
        return await _names(devices.microphone_names)

    def volume(self, user_id: str) -> float:
        return self._voice.talkers.volumes.get(user_id, 1.0)

    def set_volume(self, user_id: str, volume: float) -> None:
        """How loud one person is to you: from 0, through 1 as they come, to 4."""
        if not isinstance(user_id, str) or not user_id.startswith(("@", "guest:")):
            raise Refused(f"{user_id!r:.100} is not a user ID. Give a person's user_id.")
        if not is_number(volume) or not 0 <= volume <= MAX_VOLUME:
            raise Refused(f"A volume is a number from 0 to {MAX_VOLUME:g}, where 1 is unchanged.")
        self._voice.talkers.volumes[user_id] = float(volume)


async def _names(find: Callable[[], list[str]]) -> list[str]:
    try:
        return await asyncio.to_thread(find)
    except WorldroomError as error:
        warn(error)
        return []
