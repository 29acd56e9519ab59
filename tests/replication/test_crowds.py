"""Views and frames for many viewers, and what gives way when there is too much."""

import math
from collections import Counter
from itertools import pairwise
from random import Random
from types import SimpleNamespace

import numpy as np
import pytest

from worldroom.replication import messages, pacing, poses, snapshot, views
from worldroom.replication.effects import Send
from worldroom.replication.links import Links
from worldroom.replication.messages import Address
from worldroom.replication.replica import Replica
from worldroom.replication.room import Room
from worldroom.replication.telling import Telling
from worldroom.replication.viewer import Viewer
from worldroom.testing import Simulator
from worldroom.worlds.entities import Entities
from worldroom.worlds.space import UPRIGHT

ROOM = Room("!r", "", {})


class Stage:
    """The host's telling alone, over entities that the test moves. Each is told as a person."""

    def __init__(self):
        self.entities, self.out, self.replicas = Entities(), [], {}
        self.world = SimpleNamespace(
            entities=self.entities,
            tick=0,
            cards={},
            card_of={},
            triggers=SimpleNamespace(revision=0),
            ground=SimpleNamespace(flying=False),
        )
        self.links = Links(self.out)
        self.telling = Telling(self.world, None, self.links, 1)
        self.viewers, self.updates, self.batches = [], {}, []

    def add(self, position, *, is_person=False):
        entity = self.entities.create(position, UPRIGHT, self.world.tick)
        self.entities.is_person[entity] = is_person
        visit = f"{self.entities.serial[entity]:016x}"
        self.telling.people[entity] = SimpleNamespace(visit=visit, stance="stand", seat=None)
        return entity

    def watch_from(self, feet, entity=None):
        link = self.links.accept(Address("@a:x", "D", "0" * 16), 0)
        viewer = Viewer(link, self.telling.new_view(), None, entity, False, False, feet)
        self.viewers.append(viewer)
        self.replicas[link.id], self.updates[link.id] = Replica(), {}
        return viewer

    def send(self, viewers=None):
        self.world.tick += pacing.TICKS_PER_SEND
        self.telling.refresh()
        if viewers := self.viewers if viewers is None else viewers:
            self.telling.send_views(viewers, (), ROOM, 0)
        for sent in self.out:
            if sent.channel == "poses":
                self.replicas[sent.link].apply_frame(frame := poses.pull_frame(sent.data))
                for entity, _ in frame.records:
                    self.updates[sent.link].setdefault(entity, []).append(frame.tick)
            elif isinstance(message := messages.pull_from_host(sent.data), messages.View):
                self.replicas[sent.link].apply_view(message)
                self.batches.append((sent.link, message))
        self.out.clear()

    def stir(self, entities, sends):
        for _ in range(sends):
            self.entities.position[entities, 1] += 0.002
            self.entities.moved[entities] = True
            self.send()

    def longest_waits(self, viewer, entities):
        """In ticks, after the first second."""
        ticks = (self.updates[viewer.link.id][entity] + [self.world.tick] for entity in entities)
        return [max(b - a for a, b in pairwise(each) if b > 60) for each in ticks]


def test_priority_favours_the_near():
    stage = Stage()
    things = [stage.add((distance, 0, 0)) for distance in [3] * 20 + [50] * 280]
    viewer = stage.watch_from((0, 0, 0))
    stage.stir(things, 40)
    sent = {entity: len(ticks) for entity, ticks in stage.updates[viewer.link.id].items()}
    assert min(sent[e] for e in range(20)) > 3 * max(sent[e] for e in range(20, 300))
    assert min(sent[e] for e in range(20, 300)) >= 5


@pytest.mark.parametrize("crowd", [100, 256])
def test_the_nearest_twenty_come_in_every_frame_however_far_and_nothing_waits_a_second(crowd):
    stage = Stage()
    people = [stage.add((25 + 30 * n / crowd, 0, 0), is_person=True) for n in range(crowd)]
    cards = [stage.add((0, 0, 6 + n / 4)) for n in range(200)]
    viewer = stage.watch_from((0, 0, 0))
    stage.stir(people + cards, 100)
    assert set(stage.longest_waits(viewer, people[:20])) == {pacing.TICKS_PER_SEND}
    assert max(stage.longest_waits(viewer, people + cards)) < 60


def test_with_too_much_in_motion_or_a_congested_link_the_far_things_thin_out_first():
    stage = Stage()
    near, middle = stage.add((2, 0, 0)), stage.add((8, 0, 0))
    far = [stage.add((55, 0, n / 100)) for n in range(900)]
    free, congested = stage.watch_from((0, 0, 0)), stage.watch_from((0, 0, 0))
    congested.frame_records = pacing.MIN_FRAME_RECORDS
    stage.stir([near, middle, *far], 120)
    for viewer in (free, congested):
        [near_wait, middle_wait] = stage.longest_waits(viewer, [near, middle])
        assert near_wait == 3 and 3 * middle_wait < min(stage.longest_waits(viewer, far))
    assert min(stage.longest_waits(congested, far)) > max(stage.longest_waits(free, far))


def test_what_rests_is_seldom_measured_for_someone_who_walks(monkeypatch):
    stage, measured = Stage(), []
    for n in range(3000):
        stage.add((n % 50, 0, n // 100))
    me = stage.add((0, 0, 0), is_person=True)
    viewer = stage.watch_from((0, 0, 0), me)
    stage.stir([me], 30)
    distances = snapshot.Snapshot.distances
    monkeypatch.setattr(
        snapshot.Snapshot,
        "distances",
        lambda *given: measured.append((found := distances(*given)).size) or found,
    )
    for step in range(100):
        viewer.feet = (0.15 * step, 0, 0)
        stage.stir([me], 1)
    assert 2 * 3000 < sum(measured) < 4 * 3000


def commotion(seed):
    """Things come, go, change, move, leap and form groups, and viewers wander and miss sends."""
    stage, rng, alive = Stage(), Random(seed), []

    def somewhere():
        return (rng.uniform(-80, 80), 0.0, rng.uniform(-20, 20))

    for _ in range(4):
        stage.watch_from(feet := somewhere(), stage.add(feet, is_person=True))
    for _ in range(400):
        what, entities = rng.randrange(12), stage.entities
        entity, viewer = rng.choice(alive or [None]), rng.choice(stage.viewers)
        if what < 2 or entity is None:
            alive.append(stage.add(somewhere()))
        elif what == 2 and entity not in entities.root[entities.depth > 0]:
            entities.root[entity], entities.depth[entity] = entity, 0
            entities.destroy(entity, -math.inf)  # so that its number is used again at once
            alive.remove(entity)
        elif what == 3:
            entities.move(entity, somewhere(), UPRIGHT)
        elif what == 4:
            entities.move(entity, tuple(entities.position[entity] + 1), UPRIGHT)
        elif what == 5:
            stage.telling.people[entity].stance = rng.choice(["sit", "crouch", "fly"])
            entities.revise(entity)
        elif what == 6:
            entities.everywhere[entity] ^= True
            entities.revise(entity)
        elif what == 7:
            viewer.feet = rng.choice([somewhere(), (viewer.feet[0] + 1, 0.0, viewer.feet[2])])
            entities.move(viewer.entity, viewer.feet, UPRIGHT)
        elif what == 8:
            root = rng.choice(alive)
            if (
                not entities.depth[root]
                and root != entity
                and entity not in entities.root[entities.depth > 0]
            ):
                entities.root[entity], entities.depth[entity] = root, 1
                entities.revise(entity)
        stage.send([viewer for viewer in stage.viewers if rng.random() < 0.8])
    for _ in range(45):
        stage.send()
    return stage


@pytest.mark.parametrize("seed", range(12))
def test_after_any_commotion_each_view_is_right_and_the_short_way_changes_nothing(
    seed, monkeypatch
):
    taken, few = Counter(), views.ViewerState._update_few

    def counted(*given):
        taken[bool((changes := few(*given)) and changes.update)] += 1
        return changes

    monkeypatch.setattr(views.ViewerState, "_update_few", counted)
    stage = commotion(seed)
    entities = stage.entities
    for viewer in stage.viewers:
        seen = dict(people := stage.replicas[viewer.link.id].people)
        for entity in np.flatnonzero(entities.serial).tolist():
            person, (position, _) = stage.telling.people[entity], entities.pose(entity)
            group = entities.root == (root := entities.root[entity])
            assert entity == viewer.entity or (person.visit in people) == (
                stage.telling.people[root].visit in people
            )
            distance = math.dist(entities.position[root], viewer.feet)
            distance = 0 if entities.everywhere[group].any() else distance
            if (told := seen.pop(person.visit, None)) is None:
                assert distance > views.ENTER_M or entity == viewer.entity
            else:
                assert distance <= views.LEAVE_M and entity != viewer.entity
                assert (told.pose, told.stance) == (poses.to_pose(position, UPRIGHT), person.stance)
        assert not seen
    assert taken[True] > 5

    def told(batches):
        return [(to, it.tick, it.delete, it.create, set(it.update)) for to, it in batches]

    monkeypatch.setattr(views.ViewerState, "_update_few", lambda *_: None)
    assert told(commotion(seed).batches) == told(stage.batches)


def sends_a_second(pace, nearest_motion_m, answers=()):
    link = SimpleNamespace(id=5)
    viewer = Viewer(link, None, None, None, False, False, has_first_view=True, answers=answers)
    viewer.nearest_motion_m = nearest_motion_m
    return sum(pace.is_due(viewer, tick) for tick in range(60))


def test_a_late_host_spares_those_who_see_only_far_things_first_and_recovers():
    pace, rates = pacing.Pacing(), []
    for late_s, ticks in [(0, 90), (0.25, 30), (0.25, 30), (0.25, 300), (0, 180), (0, 180)]:
        for _ in range(ticks):
            pace.note_tick(late_s, 100)
        rates.append((sends_a_second(pace, 3), sends_a_second(pace, 40)))
        assert sends_a_second(pace, 40, answers=["an answer"]) == 20
    assert rates == [(20, 20), (20, 10), (10, 5), (10, 5), (20, 10), (20, 20)]


def test_neither_a_stall_nor_a_small_worlds_lateness_slows_the_sending():
    pace = pacing.Pacing()
    for tick in range(120):
        pace.note_tick(max(0.25 - 0.004 * tick, 0), 100)
        assert pace.strain == 0
    for _ in range(120):
        pace.note_tick(0.25, pacing.CROWD - 1)
    assert pace.strain == 0


def test_a_backed_up_viewer_is_sent_nothing_and_then_the_present_while_others_go_on(monkeypatch):
    sim, sent, stuck = Simulator(), Counter(), set()
    bot = sim.join("bot", listed=True, avatar=False)
    ada, bob, cy = (sim.join(name, can_host=False) for name in ("ada", "bob", "cy"))
    sim.run_until(lambda: ada.host and bob.host and cy.host)
    bob._core.follower.ears.hearing = True
    sim.run(1)
    links = {link.far_end.user_id: link.id for link in bot._core.links.incoming()}
    advance = bot._core.advance
    monkeypatch.setattr(bot._core, "advance", lambda now, _: advance(now, stuck.__contains__))
    stuck.add(links[bob.user_id])
    sim.run(0.2)
    sim._on_effect = lambda peer, it: (
        peer is bot and isinstance(it, Send) and sent.update([it.link])
    )
    card = ada.spawn({})
    ada.walk_to((9, 0, 0))
    for number in range(100):
        ada._core.send_voice(b"\x78voice", 20, 960 * number, False, sim.now)
        sim.run(0.02)
    assert sent[links[bob.user_id]] == 0 and sent[links[cy.user_id]] > 35
    assert bot._core.host._viewers[links[bob.user_id]].frame_records == pacing.MIN_FRAME_RECORDS
    stuck.clear()
    sim.run(0.3)
    assert card in bob.cards and math.dist(bob.people[ada.user_id], ada.position) < 1
    assert bob._core.follower.ears.slots[0].visit == ada._core.me.visit
