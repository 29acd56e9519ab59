"""The classes that a behaviour's author extends and is handed."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from worldroom.worlds.behaviors.active import ActiveCard
from worldroom.worlds.behaviors.calls import CardEvent
from worldroom.worlds.behaviors.card_world import CardWorld
from worldroom.worlds.cards import Spec
from worldroom.worlds.groups import LiveCard


@dataclass(eq=False, repr=False)
class Job:
    """One card's outside work, on the host alone. Its task is cancelled when it must move."""

    from_: str | None
    """The user ID of the last host, or None if this one saw no other. Once deposed, this one's."""
    to: str | None
    """This host's user ID. Once deposed, its successor's, or None if that is not known."""
    _card: LiveCard
    _edit: Callable[[Spec], None]

    @property
    def card_id(self) -> str:
        return self._card.id

    @property
    def owner(self) -> str:
        """The user ID of whoever made the card, and so chose what its spec says."""
        return self._card.owner

    @property
    def spec(self) -> dict[str, Any]:
        """A copy of the card's, as of now."""
        return copy.deepcopy(self._card.spec)

    def edit(self, **changes: Any) -> None:
        """Replaces those keys of the card's spec. Raises Refused if they are not valid."""
        self._edit(changes)


class Behavior:
    """Extend it, and override what you need. Cards name it by its class name.

    One instance serves all its cards, and is replaced on a reload or a change of host. So keep all
    state in the card.
    """

    world: CardWorld
    """For use within `setup`, `step` and `on`."""

    def setup(self, card: ActiveCard) -> None:
        """When it starts on a card, which it does again after each reload and on each host."""

    def step(self, card: ActiveCard, dt: float) -> None:
        """20 times a second. `dt` is in seconds."""

    def on(self, card: ActiveCard, event: CardEvent) -> None:
        """When something happens to the card or in the world."""

    async def job(self, job: Job) -> None:
        """Work that waits, such as polling a feed. If it raises, it is started again later."""
