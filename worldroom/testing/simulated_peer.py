"""One visit in the simulator, and the disk that outlives it."""

from collections import deque
from collections.abc import Callable, Iterable, Mapping
from random import Random
from typing import TYPE_CHECKING, Any

from worldroom.matrix.rooms import checked_chat
from worldroom.replication import messages, poses
from worldroom.replication.avatar import Avatar
from worldroom.replication.effects import HeardVoice
from worldroom.replication.events import Event
from worldroom.replication.messages import Answer, Command
from worldroom.replication.peer import Peer
from worldroom.testing.simulated_troupe import SimulatedTroupe
from worldroom.worlds.errors import WorldroomError
from worldroom.worlds.ledger import Version
from worldroom.worlds.space import Stance, Vec3

if TYPE_CHECKING:
    from worldroom.testing.programs import Program


class Disk:
    def __init__(self) -> None:
        self.versions: dict[tuple[str, str], Version] = {}
        self.full = False

    def write(self, versions: Iterable[Version]) -> None:
        for version in versions:
            held = self.versions.setdefault((version.card, version.edit), version)
            if version.stamp > held.stamp:
                self.versions[version.card, version.edit] = version

    def history(self, user_id: str, since_ms: int) -> list[Version]:
        versions = self.versions.values()
        cards = {each.card for each in versions if each.by == user_id and each.at >= since_ms}
        return [each for each in versions if each.card in cards]


class SimulatedPeer:
    """From `Simulator.join`. Commands return at once, and take effect as the simulator runs."""

    def __init__(
        self, core: Peer, disk: Disk, rng: Random, say: Callable[["SimulatedPeer", str], None]
    ) -> None:
        self.events: list[Event] = []
        self.refusals: list[str] = []
        self._core = core
        self._disk = disk
        self._rng = rng
        self._say = say
        self._running = True
        self._program: Program | None = None
        self._troupe = SimulatedTroupe(core)
        self._answers: dict[int, Answer] = {}
        self._received: deque[tuple[str, bytes]] = deque(maxlen=5000)
        self._heard: deque[HeardVoice] = deque(maxlen=20_000)
        self._unwritten: list[Version] = []
        self._checkpoints: Mapping[str, list[Version]] = {}
        self._follows_checkpoints = False
        # When the last of each is due, so that the next keeps its order.
        self._state_until = 0.0
        self._disk_until = 0.0

    @property
    def user_id(self) -> str:
        return self._core.me.user_id

    @property
    def visit(self) -> str:
        return self._core.me.visit

    @property
    def has_left(self) -> bool:
        """Whether it left or crashed, or its bot returned."""
        return not self._running

    @property
    def is_host(self) -> bool:
        return self._core.host is not None

    @property
    def host(self) -> str | None:
        host = self._core.follower.host
        return host.user_id if host else None

    @property
    def people(self) -> dict[str, Vec3 | None]:
        """Others' positions by user ID, or None for those out of view."""
        replica = self._core.follower.replica
        seen = {visit: poses.position_of(person.pose) for visit, person in replica.people.items()}
        me = self._core.me.visit
        return {user: seen.get(visit) for visit, user in replica.roster.items() if visit != me}

    @property
    def cards(self) -> dict[str, Vec3]:
        """Positions by card ID, for those in view."""
        replica = self._core.follower.replica
        return {card_id: replica.placement(card)[0] for card_id, card in replica.cards.items()}

    @property
    def position(self) -> Vec3:
        return self._avatar.position

    @property
    def stance(self) -> Stance:
        return self._avatar.stance

    def spec(self, card_id: str) -> dict[str, Any]:
        return self._core.follower.replica.cards[card_id].state.spec

    def walk_to(self, target: Vec3) -> None:
        self._avatar.walker.head_for(target)

    def jump(self) -> None:
        self._avatar.walker.jump()

    def stand(self) -> None:
        """Gets up from a seat."""
        self._avatar.walker.take_stance(crouch=False)

    def steer(self, forward: float, right: float = 0.0) -> None:
        """While it sits on a card. Each is from -1 to 1, and holds until the next call."""
        self._avatar.ride.steer(forward, right)

    def spawn(self, spec: Mapping[str, Any], *, velocity: Vec3 | None = None) -> str:
        """Returns the card's ID."""
        card_id = self._new_card_id()
        self._send(messages.Spawn(0, card_id, dict(spec), velocity))
        return card_id

    def edit(self, card_id: str, /, **changes: Any) -> None:
        self._send(messages.Edit(0, card_id, changes))

    def rebuild(self, card_id: str, spec: Mapping[str, Any]) -> None:
        self._send(messages.Rebuild(0, card_id, dict(spec)))

    def delete(self, card_id: str) -> None:
        self._send(messages.Delete(0, card_id))

    def grab(self, card_id: str) -> None:
        self._send(messages.Grab(0, card_id))

    def release(self, card_id: str, *, velocity: Vec3 | None = None) -> None:
        seen = self._core.follower.replica.cards.get(card_id)
        self._send(messages.Release(0, card_id, seen.state.lease if seen else 0, velocity))

    def use(self, card_id: str, *, text: str | None = None) -> None:
        self._send(messages.Use(0, card_id, text=text))

    def define_behavior(self, name: str, source: str | None) -> None:
        self._send(messages.Define(0, "behavior", name, source))

    def define_prefab(self, name: str, tree: Mapping[str, Any] | None) -> None:
        self._send(messages.Define(0, "prefab", name, None if tree is None else dict(tree)))

    def say(self, text: str) -> None:
        """In the room's chat."""
        self._say(self, checked_chat(text))

    @property
    def _avatar(self) -> Avatar:
        if (avatar := self._core.follower.avatar) is None:
            raise WorldroomError(f"{self.user_id} joined with avatar=False, so it cannot move.")
        return avatar

    def _new_card_id(self) -> str:
        return f"{self._rng.getrandbits(64):016x}"

    def _send(self, command: Command) -> int:
        return self._core.follower.outbox.add(command)
