"""Speakers, the microphone and the link, by words."""

import logging
import re

from worldroom.cli.text import wording
from worldroom.cli.text.surroundings import Surroundings, Tell
from worldroom.client import voice_devices
from worldroom.client.stay import Stay
from worldroom.client.voice_controls import MAX_VOLUME
from worldroom.client.world import World
from worldroom.webrtc.status import Connection
from worldroom.worlds.errors import Refused

LINK_NEWS_EVERY_S = 30.0
_NAME_AND_PERCENT = re.compile(r"(.*\S)\s([0-9]{1,4}) ?(?:%|percent)?")


class Sound:
    def __init__(self, stay: Stay, world: World, around: Surroundings, tell: Tell) -> None:
        self._world = world
        self._audio = world.audio
        self._voice = stay.voice
        self._around = around
        self._tell = tell
        self._microphone: str | None = None
        self._was_playing = self._was_open = self._link_was_bad = False
        self._link_news_due = 0.0
        voice_devices.log.setLevel(logging.ERROR)  # or each problem would be read out twice

    async def start(self) -> None:
        await self._play(None)
        if self._audio.playing:
            self._tell("Sound is on, and you are muted. Type unmute to talk.")

    def announce(self, now: float) -> None:
        """Who speaks is not announced: a screen reader would talk over them."""
        audio = self._audio
        if self._was_playing and (problem := self._voice.speakers.problem):
            self._tell(f"There is no sound. {problem}")
        if self._was_open and (problem := self._voice.microphone.problem):
            self._tell(f"You are muted. {problem}")
        self._was_playing, self._was_open = audio.playing, not audio.muted
        if now >= self._link_news_due and self._world.host is not None:
            problem = self._world.connection.problem
            if bool(problem) != self._link_was_bad:
                self._link_was_bad, self._link_news_due = bool(problem), now + LINK_NEWS_EVERY_S
                self._tell(problem or "The link is good again.")

    async def unmute(self, _: str) -> None:
        if self._audio.muted and not await self._audio.unmute(self._microphone):
            raise Refused(f"You are still muted. {self._voice.microphone.problem}")
        self._was_open = True
        self._tell("Unmuted.")

    async def mute(self, _: str) -> None:
        self._audio.mute()
        self._tell("Muted.")

    async def speaking(self, _: str) -> None:
        speakers = [each for each in self._around.people() if "speaking" in each.notes]
        self._around.read_out(speakers, "Nobody is speaking within earshot.")

    async def volume(self, words: str) -> None:
        parts = _NAME_AND_PERCENT.fullmatch(words)
        person = self._around.find(parts[1] if parts else words, self._around.people(), "who")
        if parts:
            if int(parts[2]) > 100 * MAX_VOLUME:
                raise Refused(f"A volume is from 0 to {100 * MAX_VOLUME:g} percent.")
            self._audio.set_volume(person.user_id, int(parts[2]) / 100)
        self._tell(
            f"Volume of {person.name}: {100 * self._audio.volume(person.user_id):g} percent."
        )

    async def stage(self, words: str) -> None:
        if (wish := words.lower()) not in ("on", "off"):
            raise Refused("Type stage on, or stage off.")
        if wish == "on" and not self._audio.may_stage:
            raise Refused("You may not speak from the stage in this world. Ask a moderator.")
        self._audio.stage = wish == "on"
        reach = "everyone in the world" if self._audio.stage else "those who are near"
        self._tell(f"Your voice reaches {reach}." + " You are muted." * self._audio.muted)

    async def speakers(self, words: str) -> None:
        if words.lower() == "off":
            self._audio.stop()
            return self._tell("Sound is off.")
        if words.lower() == "on":
            await self._play(None)
        elif name := self._choose(words, await self._audio.speakers(), "speakers"):
            await self._play(name)
        if words and self._audio.playing:
            self._tell("Sound is on.")

    async def microphone(self, words: str) -> None:
        if name := self._choose(words, await self._audio.microphones(), "microphone"):
            self._microphone = name
            self._tell(f"Your microphone is {name}.")
            if not self._audio.muted:
                self._audio.mute()
                self._was_open = False
                await self.unmute("")

    async def devices(self, _: str) -> None:
        await self.speakers("")
        await self.microphone("")

    async def status(self, _: str) -> None:
        audio, host, link = self._audio, self._world.host, self._world.connection
        self._tell(
            f"Sound is {'on' if audio.playing else 'off'}. "
            f"You are {'muted' if audio.muted else 'unmuted'}"
            f"{', and on the stage' if audio.stage and audio.may_stage else ''}."
        )
        if host is not None:
            self._tell(describe_link(link, self._around.names([host])[host]))
        if audio.problem:
            self._tell(audio.problem)
        if link.problem and link.problem not in (audio.problem or ""):
            self._tell(link.problem)

    async def _play(self, name: str | None) -> None:
        self._was_playing = False
        if not await self._audio.play(name):
            self._tell(f"There is no sound. {self._voice.speakers.problem}")
        self._was_playing = self._audio.playing

    def _choose(self, words: str, names: list[str], command: str) -> str | None:
        """By number or by a part of its name. With no words, it lists them."""
        numbered = {str(number): name for number, name in enumerate(names, 1)}
        if not names:
            self._tell(f"No device was found for the {command}.")
        elif not words:
            for number, name in numbered.items():
                self._tell(f"{command} {number}: {name}")
        elif words in numbered:
            return numbered[words]
        elif len(found := [n for n in names if wording.plain(words) in wording.plain(n)]) == 1:
            return found[0]
        else:
            raise Refused(f"That is not one device. Type {command} for their numbers.")
        return None


def describe_link(link: Connection, host: str) -> str:
    if link.route == "local":
        parts = ["You are the host"]
    else:
        over = f" over {link.over.upper()}" if link.over else ""
        parts = [f"The link to {host} is {link.route or 'being made'}{over}"]
        if link.round_trip_s is not None:
            delay = wording.counted(round(1000 * link.round_trip_s), "millisecond")
            parts.append(f"A round trip takes {delay}")
        if link.loss is not None:
            parts.append(f"{round(100 * link.loss)} percent of voice is lost")
    parts.append("Voices are arriving" if link.audio_arrives else "No voice is arriving just now")
    return ". ".join(parts) + "."
