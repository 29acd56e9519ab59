"""The benchmark's scene is what it says, and its figures and checks show planted faults."""

import math
from types import SimpleNamespace

import numpy as np
import pytest

from worldroom import WorldroomError
from worldroom.bench import report, runs, targets
from worldroom.bench.ages import Ages, measure_ages
from worldroom.bench.checker import Checker
from worldroom.bench.person import Log
from worldroom.bench.rig import tick_p99_ms
from worldroom.bench.scene import STEP_S, STEPS, Scene
from worldroom.bench.speech import speech
from worldroom.replication import messages, poses
from worldroom.replication.voice.packets import VoicePacket
from worldroom.worlds.acoustics import Acoustics


def test_in_the_standard_scene_all_walk_and_hear_two_voices_and_at_most_four():
    scene = Scene()
    walks = np.array([scene.walk(person).poses[:, :3] / 1000 for person in range(scene.people)])
    assert np.linalg.norm(np.diff(walks, axis=1), axis=2) / STEP_S == pytest.approx(3, abs=0.15)
    assert all(len(np.unique(walk, axis=0)) == STEPS for walk in walks[:10])
    heard = [scene.heard_by(person) for person in range(scene.people)]
    assert len(scene.speakers) == 10 and max(map(len, heard)) == 4
    assert np.mean([len(each) for each in heard]) == pytest.approx(2.1)
    for person, speakers in enumerate(heard):
        for speaker in set(scene.speakers) - {person}:
            one, other = scene.walk(person), scene.walk(speaker)
            apart_m = math.dist(one.centre, other.centre)
            leeway_m = (one.radius_m + other.radius_m) * np.array([-1, 1])
            gains = Acoustics().gain(apart_m + leeway_m)
            assert (gains > 0).all() if speaker in speakers else not gains.any()
    cards = scene.cards().values()
    assert (len(cards), sum("motion" in card for card in cards)) == (1000, 200)


def crowd(delay_s, every=1, people=30, silent=range(0)):
    """Each gets the others' steps so much later."""
    scene = Scene(people)
    made = [
        SimpleNamespace(entity=n, walk=scene.walk(n), first_step_at=0.0, log=Log())
        for n in range(people)
    ]
    for viewer in made:
        others = [each for each in made if each is not viewer]
        first = [
            messages.EntityState(it.entity, it.walk.poses[0].tolist(), "0" * 16) for it in others
        ]
        viewer.log.control.append(messages.push_message(messages.View(0, create=tuple(first))))
        viewer.log.control_times.append(0.0)
        for step in set(range(1, 100, every)) - set(silent):
            rows = np.array([each.walk.poses[step] for each in others])
            records = poses.push_records(np.array([each.entity for each in others]), rows)
            viewer.log.frames.append(poses.push_frame(0, step, records))
            viewer.log.frame_times.append(step * STEP_S + delay_s)
    return made


def test_ages_show_delay_skipped_updates_and_silence():
    prompt = measure_ages(crowd(0.0205), 1, 4)
    assert (prompt.pose_p99_ms, prompt.longest_gap_ms) == (21, 50)
    assert 21 + 33 <= prompt.held_p99_ms <= 21 + 50
    assert measure_ages(crowd(0.3005), 1, 4).pose_p99_ms == 301
    sparse = measure_ages(crowd(0.0205, every=5), 1, 4)
    assert sparse.pose_p99_ms == 21 and 250 <= sparse.held_p99_ms <= 271
    assert measure_ages(crowd(0.02, silent=range(30, 55)), 1, 4).longest_gap_ms == 1300
    assert measure_ages(crowd(0.02, silent=range(40, 100)), 1, 4).longest_gap_ms == 2030


def test_a_pose_that_nobody_sent_is_an_error():
    people = crowd(0.02, people=2)
    frame = people[0].log.frames[5]
    people[0].log.frames[5] = frame[:15] + bytes([frame[15] ^ 1]) + frame[16:]
    with pytest.raises(WorldroomError, match="never been"):
        measure_ages(people, 1, 4)


def test_voice_beyond_what_is_due_makes_up_for_none_that_is_missing():
    scene = Scene(3)
    people = [
        SimpleNamespace(number=n, spoken=100 * (n == 0), log=Log(voice_packets=got))
        for n, got in enumerate([7, 150, 50])
    ]
    assert runs._voice_delivered(scene, people, people) == 0.75


def test_the_tick_is_rounded_up_and_counts_only_the_run():
    before = {0.004: 0, 0.008: 0, 0.016: 500, math.inf: 500}
    assert tick_p99_ms(before, {0.004: 980, 0.008: 995, 0.016: 1500, math.inf: 1500}) == 8


def test_a_checker_notices_wrong_voices_and_missing_things():
    checker = Checker(Scene(20, resting_cards=0), 5)
    seats = (messages.OnSlot("a" * 16, 1), None, None, None)
    checker.receive("control", messages.push_message(messages.Slots(seats)))
    checker.hear(0, VoicePacket(0, 0, speech(0)[3][0], source=1), 11.09)
    assert not checker.problems and checker.voice_delays_s([11.0]) == pytest.approx([0.03])
    checker.hear(0, VoicePacket(1, 0, speech(1)[3][0], source=1), 11.09)
    checker.hear(0, VoicePacket(2, 0, speech(2)[3][0], source=1), 11.09)
    checker.receive("poses", b"junk")
    checker.finish({0: "a" * 16, 1: "b" * 16}, gone={1})
    for words in ("earshot", "protocol", "roster", "someone nearby", "card nearby", "someone else"):
        assert any(words in problem for problem in checker.problems), words


def test_a_table_marks_misses_and_problems_and_leaves_out_what_was_not_measured():
    ages = Ages(150, 199, 1000)
    run = runs.Run(Scene(), 0.9, 200, 0.95, ages, 16, 60, None, 0, None, 22_000, 11, [], [])
    result = targets.Result(run, runs.FloorRun(0.6, kept_up=False))
    assert targets.missed_by(result) == ["host_over_floor", "pose_age_p99_ms", "problems"]
    table = "\n".join(report.table_of([result], with_targets=True))
    assert "1.50 MISSED" in table and table.count("MISSED") == 2 and "Voice" not in table
    assert "floor did not keep up" in table and "generator was itself at its limit" in table
    assert measure_ages(crowd(0.02, people=1, silent=range(100)), 1, 4).pose_p99_ms is None
