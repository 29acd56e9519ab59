"""A round of behaviours: who is called in which order, and what becomes of each call."""

from collections import defaultdict
from functools import partial
from random import Random
from typing import Protocol

import msgspec

from worldroom.worlds.behaviors import acts, effort, timers
from worldroom.worlds.behaviors.active import Surroundings
from worldroom.worlds.behaviors.authoring import Job
from worldroom.worlds.behaviors.calls import GONE, Call, CardEvent, Fault, Role
from worldroom.worlds.behaviors.card_world import CardWorld
from worldroom.worlds.behaviors.cast import MAX_WAITING_EVENTS, Cast
from worldroom.worlds.behaviors.changes import SMALL_BYTES, weight_of, what_is_new
from worldroom.worlds.behaviors.library import Library
from worldroom.worlds.behaviors.native import NativeRunner, overrides
from worldroom.worlds.cards import KNOWN_KEYS, Spec, check_json
from worldroom.worlds.errors import Refused
from worldroom.worlds.groups import LiveCard

MAX_WAVES = 8
"""A wave gives each behaviour on each card one event. What is left waits for the next round."""
EVENTS_PER_ROUND = 2000
"""No further wave starts after this many."""
MAX_DT_S = 0.25
MAX_JOBS = 100
"""Further ones wait until there is room. Those of owners with more power come first."""
_CALLS_AT_ONCE = 16
"""In Python, between two looks at whose share of the round is spent."""


class Stage(Surroundings, Protocol):
    """The host's side. Its methods raise Refused, which stops the behaviour on that card."""

    effort: effort.Effort

    def revise(self, card: LiveCard, spec: Spec, changes: Spec, stepping: bool) -> None: ...

    def carry_out(self, role: Role, asked: list[acts.Act]) -> None:
        """Charges for all of them, and does those that are the host's."""

    def report(self, role: Role) -> None:
        """It has just been stopped."""


class Director:
    def __init__(
        self, stage: Stage, library: Library, rng: Random, hosts: tuple[str | None, str]
    ) -> None:
        """`hosts` are the user IDs of the last host and of this one."""
        self.cast = Cast(stage.world, library, stage.report)
        self.jobs: dict[Role, tuple[NativeRunner, Job]] = {}
        """Replaced, never changed in place."""
        self.quietly_changed: list[LiveCard] = []
        """In their own data, and with no word to the stage. Whoever reads it clears it."""
        self._stage = stage
        self._library = library
        self._cards = stage.world.cards
        self._world = CardWorld(stage, self.cast.wearers, rng, stage.effort)
        self._hosts = hosts
        self._with_jobs: dict[Role, None] = {}
        self._early: list[CardEvent] | None = [CardEvent("host", from_=hosts[0], to=hosts[1])]
        """For all, from before the first round, when the cards were still loading."""

    def run_round(self, time_s: float) -> None:
        cast = self.cast
        cast.time_s = self._world._time = time_s
        self._library.begin_round()
        self._stage.effort.begin_round()
        cast.catch_up()
        early, self._early = self._early, None
        for event in early or ():
            self.tell_all(event)
        cast.ring_timers()
        self.run_events()
        for key in sorted(cast.steppers):
            self._step(cast.steppers.get(key, {}), time_s)
        if cast.restarted:
            self._update_jobs()

    def run_events(self) -> None:
        cast, count = self.cast, 0
        for _ in range(MAX_WAVES):
            cast.catch_up()
            if not cast.pending or count >= EVENTS_PER_ROUND:
                return
            alike: defaultdict[tuple[int, str], list[Role]] = defaultdict(list)
            resting = self._stage.effort.resting
            for role in cast.pending:
                if role.card.owner not in resting:
                    alike[role.rank, role.name].append(role)
            done = sum(self._run_wave(alike[key]) for key in sorted(alike))
            count = count + done if done else EVENTS_PER_ROUND

    def tell(self, card: LiveCard, event: CardEvent) -> None:
        self.cast.catch_up()
        for role in self.cast.roles.get(card.id, ()):
            self.cast.tell(role, event)

    def tell_all(self, event: CardEvent) -> None:
        if self._early is None:
            self.cast.catch_up()
            for role in (*self.cast.listeners, *self.cast.loading):
                self.cast.tell(role, event)
        elif len(self._early) < MAX_WAITING_EVENTS:
            self._early.append(event)

    def end(self, successor: str | None) -> None:
        for _, job in self.jobs.values():
            job.from_, job.to = self._hosts[1], successor
        self.jobs = {}

    # What a runner reports

    def succeed(self, call: Call, changes: Spec) -> None:
        role = call.role
        if role.runner is None or self._cards.get(role.card.id) is not role.card:
            return  # an earlier call deleted it
        try:
            if not call.acts and call.hook == "step" and KNOWN_KEYS.isdisjoint(changes):
                self._change_data(role.card, changes)
                return
            work = effort.CALL + effort.ACT * len(call.acts) + weight_of(role.card.spec)
            self._stage.effort.spend(role.card.owner, work)
            if call.acts or call.hook == "on":
                changes = changes | self._timer_changes(call)
            self._change(role.card, changes, call.hook == "step")
            if call.acts:
                self._stage.carry_out(role, call.acts)
        except Refused as refusal:
            self.fail(call, Fault(refusal.reason))
            return
        for act in call.acts:
            if isinstance(act, acts.Send) and (card := self._cards.get(act.card_id)):
                self.tell(card, act.event)

    def fail(self, call: Call, fault: Fault) -> None:
        role = call.role
        if role.runner is not None and self._cards.get(role.card.id) is role.card:
            self.cast.stop(role, fault)

    def _run(self, calls: list[Call]) -> list[Call]:
        """Returns those that ended. The others are offered again later."""
        if not calls or (runner := calls[0].role.runner) is None:
            return []
        resting, ended = self._stage.effort.resting, []
        at_once = _CALLS_AT_ONCE if isinstance(runner, NativeRunner) else len(calls)
        for start in range(0, len(calls), at_once):
            batch = calls[start : start + at_once]
            if resting:
                batch = [call for call in batch if call.role.card.owner not in resting]
            ended += batch[: runner.run(batch, self._world, self)]
        return ended

    def _run_wave(self, roles: list[Role]) -> int:
        ended = self._run(
            [
                Call(role, "setup" if role.waiting[0] is None else "on", role.waiting[0])
                for role in roles
                if self.cast.has_waiting(role)
            ]
        )
        for call in ended:
            role = call.role
            if role.waiting and role.waiting[0] is call.argument:
                role.waiting.popleft()
            self.cast.pending.pop(role, None)
            if role.waiting:
                self.cast.pending[role] = None
        return len(ended)

    def _step(self, roles: dict[Role, None], time_s: float) -> None:
        calls = []
        for role in roles:
            if not role.waiting or role.waiting[0] is not None:
                # Thousands of new objects a round would keep the garbage collector busy.
                call = role.step = role.step or Call(role, "step", None)
                dt = time_s - role.stepped_at
                call.argument = MAX_DT_S if dt > MAX_DT_S else dt if dt > 0 else 0.0
                if call.acts:
                    call.acts = []
                calls.append(call)
        ended = self._run(calls)
        for call in ended:
            call.role.stepped_at = time_s
        for call in ended if len(ended) < len(calls) else ():
            if call.role in roles:  # to the back of the line
                roles[call.role] = roles.pop(call.role)

    def _timer_changes(self, call: Call) -> Spec:
        asked = [act for act in call.acts if isinstance(act, acts.SetTimer)]
        event, role, time_s = call.argument, call.role, self.cast.time_s
        rung = event.name if isinstance(event, CardEvent) and event.type == "timer" else None
        if not asked and rung is None:
            return {}
        own = timers.read(role.card.spec, role.name)
        if rung in own and timers.due_s(own[rung], time_s) <= time_s:
            timers.ring(own, rung, time_s)
        for act in asked:
            timers.apply(own, act, time_s, call.hook == "setup")
        return timers.written(role.card.spec, role.name, own)

    def _change(self, card: LiveCard, changes: Spec, stepping: bool) -> None:
        if news := what_is_new(card.spec, changes):
            spec = card.spec | news
            if GONE in news.values():
                spec = {key: value for key, value in spec.items() if value is not GONE}
            self._stage.revise(card, spec, news, stepping)
        if timers.KEY in changes:
            self.cast.set_alarm(card)

    def _change_data(self, card: LiveCard, changes: Spec) -> None:
        """The short way for most steps, which change nothing that the rules read."""
        if not (news := what_is_new(card.spec, changes)):
            return
        if timers.KEY in news or GONE in news.values():
            self._stage.effort.spend(card.owner, weight_of(card.spec))
            self._change(card, news, True)
            return
        if len(msgspec.json.encode(spec := card.spec | news)) > SMALL_BYTES:
            self._stage.effort.spend(card.owner, weight_of(spec))
            check_json(spec)
        card.spec = spec
        self.quietly_changed.append(card)

    def _update_jobs(self) -> None:
        restarted, self.cast.restarted = self.cast.restarted, {}
        for role in restarted:
            self._with_jobs.pop(role, None)
            if isinstance(role.runner, NativeRunner) and overrides(role.runner.kind, "job"):
                self._with_jobs[role] = None
        jobs, power = {}, self._stage.power
        for role in sorted(self._with_jobs, key=lambda role: -power(role.card.owner))[:MAX_JOBS]:
            if role in self.jobs and role not in restarted:
                jobs[role] = self.jobs[role]
            elif isinstance(role.runner, NativeRunner):
                job = Job(*self._hosts, role.card, lambda changes: None)
                job._edit = partial(self._edit_for_job, role, job)
                jobs[role] = role.runner, job
        if jobs != self.jobs:
            self.jobs = jobs

    def _edit_for_job(self, role: Role, job: Job, changes: Spec) -> None:
        """One that has been cancelled, and has yet to notice, changes nothing."""
        current = role in self.jobs and self.jobs[role][1] is job
        if current and self._cards.get(role.card.id) is role.card:
            self._change(role.card, changes, False)
