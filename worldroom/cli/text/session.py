"""The commands, and the loop that reads them."""

import asyncio
import contextlib
import math
import time
from collections.abc import Awaitable, Callable
from typing import NamedTuple

from worldroom.cli.text import terminal, wording
from worldroom.cli.text.handling import Handling
from worldroom.cli.text.moving import Moving
from worldroom.cli.text.news import KEPT_MESSAGES, News
from worldroom.cli.text.portals import Cross, Portals
from worldroom.cli.text.sound import Sound
from worldroom.cli.text.surroundings import PAGE, Sight, Surroundings, Tell
from worldroom.client.stay import Stay
from worldroom.client.world import World
from worldroom.matrix.login import USER_ID
from worldroom.worlds.errors import Refused, WorldroomError

MAX_UNSENT_MESSAGES = 100
"""Past this, input waits."""
_NEWS_EVERY_S = 0.25
_POSTURES = {"stand": "standing", "crouch": "crouching", "sit": "sitting", "fly": "flying"}
_ALIASES = {"l": "look", "?": "help", "exit": "quit", "people": "who"}
_ALIASES |= {"take": "carry", "drop": "put", "read": "look", "make": "spawn"}
_NEAR_M = 10


class _Command(NamedTuple):
    run: Callable[[str], Awaitable[None]]
    help: str


class Session:
    """One world. `enter` returns once another has been entered, and this one is then over."""

    def __init__(
        self,
        stay: Stay,
        tell: Tell,
        tasks: asyncio.TaskGroup,
        keyboard: terminal.Keyboard,
        enter: Cross,
    ) -> None:
        self._keyboard = keyboard
        self._enter = enter
        self._stay = stay
        self._tell = tell
        self._tasks = tasks
        self._blocks = stay.account.blocks
        self._world = world = World(stay)
        self._events = world.events()
        self._around = around = Surroundings(stay, world, tell)
        self._moving = Moving(stay, world, around, tell, tasks)
        self._handling = Handling(world, around, self._moving, tell)
        self._portals = Portals(world, around, self._moving, tell, self._cross)
        self._sound = Sound(stay, world, around, tell)
        me = stay.account.session.user_id
        self._news = News(me, self._present(), around.names, time.monotonic())
        self._unsent: asyncio.Queue[str] = asyncio.Queue(MAX_UNSENT_MESSAGES)
        self._over = asyncio.Event()
        self._topics = self._table()
        self._commands = {
            name: each for topic in self._topics.values() for name, each in topic.items()
        }
        self._commands["help"] = _Command(self._help, "help: the commands. Add one, or a topic.")
        self._commands["quit"] = _Command(self._quit, "quit: leave the world.")

    def _table(self) -> dict[str, dict[str, _Command]]:
        around, sound = self._around, self._sound
        topics = {
            "looking": (
                (self._look, "look: everyone and everything, nearest first. Add a name for one."),
                (self._near, f"near: what is within {_NEAR_M} metres, or add how many."),
                (self._lister(around.people, "Nobody else is here."), "who: the people."),
                (self._lister(around.things, "No things are in view."), "things: the objects."),
                (self._lister(around.all_seats, "There are no seats."), "seats: the seats."),
                (self._lister(around.links, "There are no links."), "links: the links."),
                (self._more, "more: the rest of the last list."),
                (self._where, "where: where you are, and which way you face."),
                (self._handling.ray, "ray: what is solid ahead, or back, left, right, up or down."),
            ),
            **self._deeds(),
            "sound": (
                (sound.unmute, "unmute: open the microphone."),
                (sound.mute, "mute: close it."),
                (sound.speaking, "speaking: who is speaking, and where."),
                (
                    sound.volume,
                    "volume: how loud a name or a number is. Add a percentage to set it.",
                ),
                (sound.stage, "stage: on, to be heard by everyone, or off. For moderators."),
                (sound.devices, "devices: the speakers and the microphones."),
                (sound.speakers, "speakers: on, off, or a device's number."),
                (sound.microphone, "microphone: choose one by its number."),
                (sound.status, "status: your sound, and your link to the host."),
            ),
            "messages": (
                (self._unsent.put, "say: send the rest of the line to the room's chat."),
                (self._chat, f"chat: the last {PAGE} messages in full, or add how many."),
                (self._notices, "notices: what cards have said lately, and their faults."),
                (self._block, "block: silence and hide a name, a number or a user ID."),
                (self._unblock, "unblock: bring someone back."),
                (self._blocked, "blocked: whom you have blocked."),
            ),
        }
        return {
            topic: {text.partition(":")[0]: _Command(run, text) for run, text in commands}
            for topic, commands in topics.items()
        }

    def _deeds(self) -> dict[str, tuple[tuple[Callable[[str], Awaitable[None]], str], ...]]:
        moving, handling = self._moving, self._handling
        return {
            "moving": (
                (moving.go, "go: walk to a name, or to a number from the last list."),
                (moving.follow, "follow: keep up with someone, until you type stop."),
                (moving.stop, "stop: stop walking."),
                (moving.wait, "wait: take no command until the walk is over."),
                (moving.turn, "turn: left, right or around, or as in left 30, 2 o'clock or north."),
                (moving.face, "face: turn to a name or a number."),
                (moving.step, "step: a metre forward, or as in back, left or right 3."),
                (handling.sit, "sit: on the nearest seat, or on a name or a number."),
                (handling.drive, "drive: forward, back, left, right or stop, once you sit in it."),
                (moving.stand, "stand: get up."),
                (self._portals.enter, "enter: go through a portal by name, or the one on offer."),
            ),
            "handling": (
                (handling.use, "use: a name or a number. To write on it, add a colon and text."),
                (handling.carry, "carry: fetch a name or a number, and hold it."),
                (handling.put, "put: set it down here, or on a name or a number."),
                (handling.throw, "throw: ahead, or at a name or a number."),
                (handling.prefabs, "prefabs: what you can spawn."),
                (handling.spawn, "spawn: make one of those in front of you. Add any keys in JSON."),
                (handling.delete, "delete: a thing of yours, by name or number."),
            ),
        }

    async def run(self) -> None:
        others = len(self._present() - {self._stay.account.session.user_id})
        crowd = wording.counted(others, "other person", "other people")
        company = f"with {crowd}" if others else "alone"
        self._tell(f"You are in {self._around.room_name}, {company}. Type look, or help.")
        jobs = (self._obey(), self._send_chat(), self._listen(), self._announce())
        running = [self._tasks.create_task(job) for job in (*jobs, self._portals.run())]
        await self._over.wait()
        for task in running:
            task.cancel()
        await self._moving.halt()

    async def _obey(self) -> None:
        with contextlib.suppress(WorldroomError):  # the stay is over, which `_listen` sees
            await self._sound.start()
        async for line in self._keyboard:
            try:
                await self._carry_out(line)
            except WorldroomError as error:
                self._tell(str(error))
            await self._portals.settle()
            if self._over.is_set():
                return
        # With no keyboard, as under a service manager, there is still listening and hosting to do.
        if terminal.is_keyboard():
            await self._quit("")

    async def _carry_out(self, line: str | None) -> None:
        if line is None:
            raise Refused(f"A line may hold {terminal.MAX_LINE_BYTES:,} bytes. Split it.")
        word, *rest = line.split(maxsplit=1) or [""]
        name = word.lower().removeprefix("/")
        if command := self._commands.get(_ALIASES.get(name, name)):
            await command.run("".join(rest))
        elif line:
            raise Refused(f"{wording.brief(word)} is no command. Type help, or say and a message.")

    async def _send_chat(self) -> None:
        """Apart from the commands, so that a rate limit never holds up `mute` or `stop`."""
        while True:
            text = await self._unsent.get()
            try:
                await self._world.say(text)
            except WorldroomError as error:
                self._tell(f"Not sent: {wording.brief(text)}. {error}" if text else str(error))
            self._unsent.task_done()

    async def _listen(self) -> None:
        try:
            async for event in self._events:
                self._tell_all(self._news.hear(event, time.monotonic()))
                self._portals.hear(event, time.monotonic())
        except WorldroomError:
            pass  # whoever ran this session raises it, outside the task group
        self._over.set()

    async def _announce(self) -> None:
        while True:
            self._tell_all(self._news.due(self._present(), self._blocks.user_ids, time.monotonic()))
            if self._stay.events.error is None:
                self._sound.announce(time.monotonic())
            await asyncio.sleep(_NEWS_EVERY_S)

    def _present(self) -> set[str]:
        return {person.user_id for person in self._world.people.values()}

    def _tell_all(self, lines: list[str]) -> None:
        for line in lines:
            self._tell(line)

    def _lister(
        self, sights: Callable[[], list[Sight]], if_none: str
    ) -> Callable[[str], Awaitable[None]]:
        async def read_out(_: str) -> None:
            self._around.read_out(sights(), if_none)

        return read_out

    async def _look(self, words: str) -> None:
        around = self._around
        if words:
            sight = around.find(words.removeprefix("at "), around.everything(in_full=True), "look")
            self._tell(f"{around.describe(sight)} {sight.user_id}".strip())
        else:
            around.read_out(around.everything(), "Nobody and nothing is in view.")

    async def _near(self, words: str) -> None:
        if words and not (words.isdecimal() and len(words) < 4):
            raise Refused("Type near, or near and a number of metres.")
        radius_m, feet = int(words or _NEAR_M), self._around.walker.position
        found = [
            sight
            for sight in self._around.everything()
            if sight.position is not None and math.dist(feet, sight.position) <= radius_m
        ]
        self._around.read_out(found, f"Nothing is within {wording.counted(radius_m, 'metre')}.")

    async def _notices(self, _: str) -> None:
        self._tell_all(self._news.notices() or ["No card has said anything."])

    async def _cross(self, room: str) -> None:
        await self._enter(room)
        await self._quit("")

    async def _more(self, _: str) -> None:
        self._around.read_on()

    async def _where(self, _: str) -> None:
        around, walker = self._around, self._around.walker
        posture = "walking" if walker.under_way else _POSTURES[self._world.me.stance]
        self._tell(
            f"You are {posture} in {around.room_name}, facing {wording.compass(walker.yaw)}."
        )
        if (carried := self._world.me.carrying) is not None:
            self._tell(f"You are carrying {around.name_of(carried)}.")
        if ground := self._stay.visit.peer.scene.ground:
            start = min(ground.spawns, key=lambda each: math.dist(each.position, walker.position))
            self._tell(f"The entrance is {around.whereabouts(start.position)}.")
        for nearest in around.by_distance(around.everything())[:1]:
            self._tell(f"Nearest: {around.describe(nearest)}")

    async def _chat(self, words: str) -> None:
        if words and not (words.isdecimal() and len(words) < 4 and 0 < int(words) <= KEPT_MESSAGES):
            raise Refused(f"Type chat and a number up to {KEPT_MESSAGES}. To write, type say.")
        lines = self._news.history(int(words or PAGE), self._blocks.user_ids)
        self._tell_all(lines or ["Nothing has been written since you came."])

    async def _block(self, words: str) -> None:
        accounts = self._around.accounts([words] if USER_ID.fullmatch(words) else None)
        person = self._around.find(words, accounts, "who")
        await self._blocks.change(person.user_id, blocked=True)
        self._tell(f"Blocked {person.name}.")

    async def _unblock(self, words: str) -> None:
        blocked = self._around.accounts(self._blocks.user_ids)
        person = self._around.find(words, blocked, "blocked")
        await self._blocks.change(person.user_id, blocked=False)
        self._tell(f"Unblocked {person.name}.")

    async def _blocked(self, _: str) -> None:
        blocked = self._around.accounts(self._blocks.user_ids)
        self._around.read_out(blocked, "You have blocked nobody.")

    async def _help(self, words: str) -> None:
        asked = words.lower()
        if asked in self._topics:
            self._tell_all([command.help for command in self._topics[asked].values()])
        elif asked in self._commands:
            self._tell(self._commands[asked].help)
        else:
            for topic, commands in self._topics.items():
                self._tell(f"{topic.capitalize()}: {', '.join(commands)}.")
            self._tell("For details, type help and a command or a topic. To leave, type quit.")

    async def _quit(self, _: str) -> None:
        self._world.audio.mute()
        await self._unsent.join()
        self._over.set()
