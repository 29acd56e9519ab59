"""Which behaviours are on which cards, kept up as cards and definitions change."""

from collections import deque
from collections.abc import Callable, Iterator

from worldroom.worlds.behaviors import timers
from worldroom.worlds.behaviors.calls import CardEvent, Fault, Role
from worldroom.worlds.behaviors.library import Library
from worldroom.worlds.groups import LiveCard
from worldroom.worlds.simulation import Simulation

MAX_WAITING_EVENTS = 256
"""For one behaviour on one card. Further ones are dropped, but for timers."""
_RUNG_AT_ONCE = 8
"""Of one behaviour on one card: as many as a round can handle."""


class Cast:
    def __init__(self, world: Simulation, library: Library, report: Callable[[Role], None]) -> None:
        self.roles: dict[str, list[Role]] = {}
        """By card ID, in the card's order."""
        self.wearers: dict[str, dict[str, Role]] = {}
        """By behaviour, then by card ID."""
        self.listeners: dict[Role, None] = {}
        self.loading: dict[Role, None] = {}
        """Those whose script is on its way. Their events are kept for it."""
        self.steppers: dict[tuple[int, str], dict[Role, None]] = {}
        """By rank and behaviour. Those that have waited longest come first."""
        self.pending: dict[Role, None] = {}
        """Those that have something waiting."""
        self.stopped: dict[Role, None] = {}
        self.restarted: dict[Role, None] = {}
        """Those that started or stopped. Whoever reads it clears it."""
        self.alarms = timers.Alarms()
        self.time_s = 0.0
        self._world = world
        self._library = library
        self._report = report

    def catch_up(self) -> None:
        for name in sorted(self._library.take_changed()):
            for role in list(self.wearers.get(name, {}).values()):
                self._start(role)
        while self._world.recast:
            changed, self._world.recast = self._world.recast, {}
            for card_id in changed:
                self._recast(card_id)

    def restart(self, card: LiveCard, *, all_of_them: bool) -> None:
        """Otherwise, only those that were stopped."""
        for role in self.roles.get(card.id, ()):
            if role.card is card and (all_of_them or role.fault):
                self._start(role)

    def stop(self, role: Role, fault: Fault) -> None:
        self._still(role)
        role.fault, self.stopped[role] = fault, None
        self._report(role)

    def tell(self, role: Role, event: CardEvent) -> None:
        if len(role.waiting) >= MAX_WAITING_EVENTS:
            return
        if role in self.listeners:
            role.waiting.append(event)
            self.pending[role] = None
        elif role in self.loading:
            role.waiting.append(event)

    def set_alarm(self, card: LiveCard) -> None:
        dues = (due_s for role in self.roles.get(card.id, ()) for due_s, _ in self._timers(role))
        self.alarms.set(card.id, min(dues, default=None))

    def ring_timers(self) -> None:
        """A timer leaves the card only with the call that handles it, so a crash loses none."""
        for card_id in self.alarms.take_due(self.time_s):
            for role in self.roles.get(card_id, ()):
                rung = {event.name for event in role.waiting if event and event.type == "timer"}
                for name in self._due(role)[:_RUNG_AT_ONCE]:
                    if name not in rung:
                        role.waiting.append(CardEvent("timer", name=name))
                        self.pending[role] = None

    def has_waiting(self, role: Role) -> bool:
        """It passes over timers that were cancelled or set anew while their events waited."""
        waiting = role.waiting
        while waiting and (event := waiting[0]) and event.type == "timer":
            if event.name in self._due(role):
                break
            waiting.popleft()
            self.set_alarm(role.card)
        if not waiting:
            self.pending.pop(role, None)
        return bool(waiting)

    def _due(self, role: Role) -> list[str]:
        return [name for due_s, name in sorted(self._timers(role)) if due_s <= self.time_s]

    def _timers(self, role: Role) -> Iterator[tuple[float, str]]:
        if timers.KEY in role.card.spec and role in self.listeners:
            for name, timer in timers.read(role.card.spec, role.name).items():
                yield timers.due_s(timer, self.time_s), name

    def _recast(self, card_id: str) -> None:
        card, old = self._world.cards.get(card_id), self.roles.pop(card_id, [])
        names = card.form.behaviors if card else ()
        kept = {
            role.name: role
            for role in old
            if role.card is card and names[role.rank : role.rank + 1] == (role.name,)
        }
        for role in old:
            if kept.get(role.name) is not role:
                self._still(role)
                del self.wearers[role.name][card_id]
                if not self.wearers[role.name]:
                    del self.wearers[role.name]
        if card is None or not names:
            self.alarms.set(card_id, None)
            return
        roles = [kept.get(name) or Role(card, name, rank) for rank, name in enumerate(names)]
        self.roles[card_id] = roles
        for role in roles:
            if role.name not in kept:
                self.wearers.setdefault(role.name, {})[card_id] = role
                self._start(role)
        self.set_alarm(card)

    def _start(self, role: Role) -> None:
        """Events that wait for the old version go to the new one."""
        events = [event for event in role.waiting if event is not None]
        self._still(role)
        runner = self._library.find(role.name)
        if isinstance(runner, Fault):
            self.stop(role, runner)
        elif runner is not None:
            role.runner, role.stepped_at = runner, self.time_s
            if "setup" in runner.hooks:
                role.waiting.append(None)
                self.pending[role] = None
            if "step" in runner.hooks:
                self.steppers.setdefault((role.rank, role.name), {})[role] = None
            if "on" in runner.hooks:
                self.listeners[role] = None
            for event in events:
                self.tell(role, event)
            self.set_alarm(role.card)
        elif self._library.is_coming(role.name):
            self.loading[role] = None
            role.waiting += events

    def _still(self, role: Role) -> None:
        role.runner, role.fault, role.waiting = None, None, deque()
        self.restarted[role] = None
        for group in (self.listeners, self.loading, self.pending, self.stopped):
            group.pop(role, None)
        if (alike := self.steppers.get(key := (role.rank, role.name))) is not None:
            alike.pop(role, None)
            if not alike:
                del self.steppers[key]
