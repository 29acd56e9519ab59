"""What a visit is to a program, whether its room and network are real or simulated."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable

from worldroom.client.streams import Broadcast
from worldroom.client.walks import Walks
from worldroom.replication import effects, events
from worldroom.replication.effects import Effect
from worldroom.replication.messages import Answer, Command
from worldroom.replication.peer import Peer
from worldroom.webrtc.status import Connection
from worldroom.worlds.errors import Refused, WorldroomError

COMMAND_WAIT_S = 60.0
LEFT = "You have left this world. Join it again."


class BaseVisit(ABC):
    """`World` and `Me` reach the clock, chance and Matrix only through this."""

    def __init__(self, peer: Peer, events: Broadcast) -> None:
        self.peer = peer
        self.walks = Walks(peer)
        self.on_voice: Callable[[effects.HeardVoice], None] = lambda heard: None
        self.blocked: frozenset[str] = frozenset()
        """User IDs."""
        self._events = events
        self._answers: dict[int, asyncio.Future[Answer]] = {}
        self._is_over = False

    @property
    @abstractmethod
    def room_id(self) -> str: ...

    @abstractmethod
    def now(self) -> float:
        """The event loop's clock."""

    @abstractmethod
    def new_card_id(self) -> str: ...

    @abstractmethod
    def display_name(self, user_id: str) -> str: ...

    @abstractmethod
    async def say(self, text: str) -> None: ...

    @abstractmethod
    def connection(self) -> Connection: ...

    @abstractmethod
    def connections(self) -> dict[str, Connection]: ...

    @abstractmethod
    def _flush(self) -> None:
        """Carries out the core's effects."""

    @property
    def world_time(self) -> float:
        return self.peer.store.clock.read(self.now()) or self.peer.store.wall_s

    @property
    def is_inside(self) -> bool:
        peer, follower = self.peer, self.peer.follower
        has_view = follower.host is not None and peer.scene.url == follower.scene_url
        return has_view and not peer.about_to_take_over

    def check_present(self) -> None:
        if self._is_over:
            raise self._why_over()

    async def command(self, command: Command) -> Answer:
        self.check_present()
        outbox = self.peer.follower.outbox
        command_id = outbox.add(command)
        answered = self._answers[command_id] = asyncio.get_running_loop().create_future()
        self._flush()
        try:
            async with asyncio.timeout(COMMAND_WAIT_S):
                answer: Answer = await answered
        except TimeoutError:
            raise WorldroomError(
                f"No host answered within {COMMAND_WAIT_S:.0f} s, so the command may not have been "
                "applied. Check the world once it has a host."
            ) from None
        finally:
            outbox.forget(command_id)
            del self._answers[command_id]
        if answer.error is not None:
            raise Refused(answer.error)
        return answer

    def send_voice(self, payload: bytes, level: int, timestamp: int, marker: bool) -> None:
        if not self._is_over:
            self.peer.send_voice(payload, level, timestamp, marker, self.now())
            self._flush()

    def tell_wishes(self) -> None:
        """Before the next tick, so that a new listener misses as little as may be."""
        if not self._is_over:
            self._flush()

    def hand_to_program(self, effect: Effect) -> None:
        """Effects of any other kind are the shell's, and are passed over."""
        match effect:
            case effects.HeardVoice():
                self.on_voice(effect)
            case effects.WalkEnded():
                self.walks.end(effect.problem)
            case Answer():
                if (waiting := self._answers.get(effect.id)) and not waiting.done():
                    waiting.set_result(effect)
            case events.Arrived() | events.Departed() if effect.user_id in self.blocked:
                pass
            case events.CardSaid() if effect.owner in self.blocked:
                pass
            case events.Event():
                self._events.publish(effect)

    def _fail_waiters(self) -> None:
        self.walks.fail(self._why_over())
        for waiting in self._answers.values():
            if not waiting.done():
                waiting.set_exception(self._why_over())

    def _why_over(self) -> WorldroomError:
        return WorldroomError(LEFT)
