"""Groups, movers, triggers, pushing and the scene's own bodies, as followers see them."""

import math
import random

import pytest

from models import boxes_scene, flat_scene, playground
from waiting import near
from worldroom import CardAdded, TriggerEntered, TriggerExited
from worldroom.replication import messages, saves
from worldroom.testing import Simulator
from worldroom.worlds import triggers

CUBE = {"shape": "box", "body": "dynamic", "translation": [0, 3, 0]}
LIFT = {"body": "kinematic", "translation": [9, 0.1, 0], "scale": [3, 0.2, 3]}


def world(scene=None, **powers):
    sim = Simulator()
    if scene:
        sim.set_scene(scene)
    peers = [sim.join("bot", listed=True)]
    peers += [sim.join(name, power=power, can_host=power > 0) for name, power in powers.items()]
    wait_for(sim, lambda: all(peer.host == "@bot:sim" for peer in peers))
    sim.run(1)
    return sim, *peers


def wait_for(sim, condition):
    deadline = sim.now + 60
    while not condition():
        sim.run(0.25)
        assert sim.now < deadline


def state(peer, card_id):
    return peer._core.follower.replica.cards[card_id].state


# Groups


def test_a_group_comes_into_view_whole_and_parents_first():
    sim, bot, ada = world(ada=0)
    chain = [bot.spawn({"translation": [200, 0, 0]})]
    for _ in range(4):
        chain.append(bot.spawn({"parent": chain[-1], "translation": [-10, 0, 0]}))
    sim.run(1)
    assert not ada.cards
    bot.edit(chain[0], translation=[90, 0, 0])
    sim.run(1)
    assert [event.card_id for event in ada.events if isinstance(event, CardAdded)] == chain
    assert ada.cards[chain[-1]] == (50, 0, 0)


def test_parts_go_along_with_a_carrier_at_no_cost_on_the_wire():
    sim, _, ada = world(ada=0)
    crate = ada.spawn(CUBE | {"translation": [5, 9, 0]})
    flag = ada.spawn({"shape": "sphere", "parent": crate, "translation": [0, 2, 0]})
    sim.run(0.5)
    entity = ada._core.follower.replica.cards[flag].entity
    ada._received.clear()
    sim.run(5)
    assert near(ada.cards[flag], (5, 2.5, 0), 0.1) and state(ada, flag).carrier.card == crate
    assert f'"entity":{entity},'.encode() not in b"".join(data for _, data in ada._received)


def test_deleting_a_parent_deletes_its_parts_and_undo_brings_them_back():
    sim, bot, ada = world(ada=0)
    root = bot.spawn({"translation": [5, 0, 0]})
    part = bot.spawn({"parent": root, "translation": [1, 0, 0]})
    sim.run(1)
    since = int(sim.now * 1000)
    bot.delete(root)
    sim.run(1)
    assert not ada.cards
    bot._send(messages.Undo(0, bot.user_id, since))
    sim.run(1)
    assert ada.cards == {root: (5, 0, 0), part: (6, 0, 0)}
    bot = sim.restart(bot)
    wait_for(sim, lambda: bot.cards)
    assert bot.cards[part] == (6, 0, 0)


def test_a_parent_must_be_there_ones_own_and_as_lasting():
    sim, bot, ada = world(ada=0)
    bots, own, passing = bot.spawn({}), ada.spawn({}), ada.spawn({"noSave": True})
    part = ada.spawn({"parent": own})
    sim.run(1)
    for parent in ("nothing", bots, passing):
        ada.spawn({"parent": parent})
    ada.edit(own, parent=part)
    ada.edit(own, noSave=True)
    sim.run(1)
    causes = ["no card nothing", "power 50", "not saved", "under itself", "lose their parent"]
    assert [cause in text for cause, text in zip(causes, ada.refusals, strict=True)] == [True] * 5
    assert len(ada.cards) == 4


def test_moving_a_large_group_counts_as_several_commands_unless_it_is_kinematic():
    sim, bot, ada = world(ada=0)
    root = ada.spawn({})
    for _ in range(75):
        ada.spawn({"parent": root})
    sim.run(3)
    for x in range(40):
        ada.edit(root, translation=[x, 0, 0])
    sim.run(3)
    assert len(ada.refusals) == 15 and "counts as 4" in ada.refusals[0]
    ada.edit(root, body="kinematic")
    for x in range(40):
        ada.edit(root, translation=[x / 10, 0, 0])
    sim.run(3)
    assert len(ada.refusals) == 15 and bot.cards[root] == (3.9, 0, 0)


def test_a_large_floor_stays_in_view_of_whoever_is_on_it():
    sim, _, ada = world(ada=0)
    deck = ada.spawn({"body": "static", "translation": [150, 0, 0], "scale": [300, 0.1, 9]})
    sim.run(1)
    assert deck in ada.cards


def test_a_group_deleted_between_hosts_goes_whole(monkeypatch):
    monkeypatch.setattr(saves, "_SHOWN_PER_TICK", 1)  # as slow to load as a large world
    sim, bot, ada = world(ada=50)
    root = ada.spawn({"translation": [5, 0, 0]})
    for _ in range(9):
        ada.spawn({"parent": root})
    sim.run(1)
    sim.crash(bot)
    ada.delete(root)
    wait_for(sim, lambda: ada.host == ada.user_id)
    sim.run(1)
    assert not ada.cards and not ada.refusals


def test_falling_parts_go_on_from_where_they_were_under_the_next_host():
    sim, bot, ada = world(ada=50)
    root = ada.spawn({})
    part = CUBE | {"parent": root, "translation": [5, 50, 0]}
    parts = [ada.spawn(part | {"noSave": n == 0}) for n in range(6)]
    sim.run(2)
    sim.leave(bot)
    wait_for(sim, lambda: ada.host == ada.user_id)
    assert max(ada.cards[each][1] for each in parts) < 40


def test_a_group_stays_in_view_where_its_movers_go():
    sim, _, ada = world(ada=0)
    far = {"translation": [200, 0, 0]}
    sent = ada.spawn({"parent": ada.spawn(far), "body": "kinematic"})
    ferry = {"body": "kinematic", "motion": {"by": [-190, 0, 0], "seconds": 100}}
    ferry = ada.spawn(ferry | {"parent": ada.spawn(far)})
    ada.edit(sent, translation=[-190, 0, 0])
    sim.run(1)
    assert {sent, ferry} <= set(ada.cards)


def test_an_edit_of_a_heavy_bodys_data_does_not_send_its_parts_again():
    sim, _, ada = world(ada=0)
    cart = ada.spawn(CUBE | {"mass": 200})
    wheel = ada.spawn({"parent": cart, "body": "static"})
    sim.run(5)
    ada.events.clear()
    ada.edit(cart, miles=1)
    sim.run(1)
    assert [event.card_id for event in ada.events] == [cart]
    for act, solid in [(ada.grab, False), (ada.release, True)]:
        act(cart)
        sim.run(0.5)
        assert state(ada, wheel).solid == solid


# Movers, throws and pushes


def test_a_kinematic_card_glides_to_its_edit_and_takes_its_load_along():
    sim, _, ada = world(ada=0)
    lift, crate = ada.spawn(LIFT), ada.spawn(CUBE | {"translation": [9, 0.7, 0]})
    sim.run(4)
    for step in range(1, 41):
        ada.edit(lift, translation=[9 + step / 10, 0.1 + step / 20, 0])
        sim.run(0.1)
    sim.run(3)
    assert near(ada.cards[lift], (13, 2.1, 0), 0.002)
    assert near(ada.cards[crate], (13, 2.7, 0), 0.3)


def test_a_motion_goes_on_in_step_under_the_next_host():
    sim, bot, ada = world(ada=50)
    lift = ada.spawn(LIFT | {"motion": {"by": [0, 4, 0], "seconds": 10, "spin": [0, 0.2, 0]}})
    crate = ada.spawn(CUBE | {"translation": [9, 5, 0]})
    sim.run(5)

    def check_for_a_while():
        for _ in range(12):
            sim.run(0.5)
            height = 0.1 + 2 * (1 - math.cos(sim.now / 10 * math.tau))
            assert ada.cards[lift][1] == pytest.approx(height, abs=0.2)
            assert ada.cards[crate][1] == pytest.approx(height + 0.6, abs=0.3)

    check_for_a_while()
    sim.leave(bot)
    sim.run(2)
    check_for_a_while()
    assert ada.is_host and ada.spec(lift)["translation"] == LIFT["translation"]


def test_a_card_released_on_the_move_keeps_the_hands_velocity():
    def slide(**release):
        sim, _, ada = world(ada=0)
        crate = ada.spawn(CUBE | {"translation": [0, 3, 2], "scale": 0.3})
        ada.grab(crate)
        ada.walk_to((30, 0, 0))
        sim.run(2)
        ada.release(crate, **release)
        sim.run(0.15)
        start = ada.cards[crate][0]
        sim.run(3)
        return ada.cards[crate][0] - start

    assert slide() > 1.5 and abs(slide(velocity=(0, 0, 0))) < 0.3


def test_people_push_light_bodies_and_go_round_heavy_ones():
    sim, _, ada = world(ada=0)
    light = ada.spawn(CUBE | {"translation": [3, 0.5, 0]})
    heavy = ada.spawn(CUBE | {"translation": [-3, 0.5, 0], "mass": 200})
    sim.run(3)
    assert (state(ada, light).solid, state(ada, heavy).solid) == (False, True)
    ada.walk_to((-6, 0, 0))
    while not near(ada.position, (-6, 0, 0), 0.3):
        sim.run(0.1)
        assert math.dist(ada.position, (-3, 0, 0)) > 0.7 and sim.now < 60
    assert near(ada.cards[heavy], (-3, 0.5, 0), 0.01)
    ada.grab(heavy)
    sim.run(0.5)
    assert not state(ada, heavy).solid
    ada.release(heavy)
    ada.edit(heavy, translation=[0, 0.5, 9])
    ada.walk_to((6, 0, 0))
    sim.run(9)
    assert near(ada.position, (6, 0, 0), 0.3)
    assert math.dist(ada.spec(light)["translation"], (3, 0.5, 0)) > 1


# Triggers


def crossings(peer):
    kinds = {TriggerEntered: "in", TriggerExited: "out"}
    return [
        (kinds[type(event)], event.name, event.visit or event.card_id)
        for event in peer.events
        if type(event) in kinds
    ]


def test_everyone_hears_of_people_and_bodies_in_triggers():
    sim, bot, ada = world(playground(), ada=0)
    hoop = ada.spawn({"body": "trigger", "name": "Hoop", "translation": [9, 3, 0]})
    ada.edit(hoop, scale=[1, 0.02, 1])
    ball = ada.spawn({"body": "dynamic", "scale": 0.3, "translation": [9, 9, 0]})
    sim.run(3)
    ada.walk_to((0, 0, -12))
    sim.run(6)
    me = ada._core.me.visit
    expected = [
        ("in", "Hoop", ball),
        ("out", "Hoop", ball),
        ("in", "Gate", me),
        ("out", "Gate", me),
    ]
    assert crossings(ada) == crossings(bot) == expected
    assert near(ada.position, (0, 0, -12), 0.3)


def test_what_stays_in_a_trigger_enters_once_and_exits_when_either_goes():
    sim, bot, ada = world(ada=50)
    pad = ada.spawn({"body": "trigger", "name": "Pad", "translation": [9, 0.5, 0], "scale": 4})
    one, two = (ada.spawn(CUBE | {"translation": [x, 0.5, 0]}) for x in (8, 10))
    sim.run(6)
    assert sorted(crossings(ada)) == sorted([("in", "Pad", one), ("in", "Pad", two)])
    ada.events.clear()
    sim.leave(bot)
    sim.run(3)
    assert ada.is_host and not crossings(ada)
    ada.delete(one)
    sim.run(1)
    ada.delete(pad)
    sim.run(1)
    assert crossings(ada) == [("out", "Pad", one), ("out", "Pad", two)]


def test_many_triggers_take_turns_and_their_occupants_are_bounded(monkeypatch):
    monkeypatch.setattr(triggers, "MAX_OCCUPANTS", 150)
    sim, bot, ada = world(ada=0)
    for _ in range(90):
        ada.spawn({"body": "trigger", "name": "x" * 5000, "scale": 9})
    sim.run(3)
    assert len(crossings(ada)) == 150 and ada.host == bot.user_id


# The scene's bodies


def test_a_scenes_body_is_a_card_that_keeps_its_id_and_its_place():
    sim, bot, ada = world(playground(), ada=0)
    [ball] = ada.cards
    assert (ada.spec(ball)["name"], state(ada, ball).owner, state(ada, ball).node) == (
        "Ball",
        "scene",
        1,
    )
    ada.grab(ball)
    sim.run(0.5)
    ada.release(ball, velocity=(0, 0, 4))
    ada.delete(ball)
    bot.edit(ball, scale=3)
    sim.run(15)
    assert "power 50" in ada.refusals[0] and "file decides" in bot.refusals[0]
    rested = ada.cards[ball]
    assert rested[2] > 2 and rested[1] == pytest.approx(0.25, abs=0.02)

    sim.set_scene(flat_scene())
    wait_for(sim, lambda: not ada.cards)
    sim.set_scene(playground())
    wait_for(sim, lambda: ada.cards)
    sim.crash(ada)
    bot = sim.restart(bot)
    wait_for(sim, lambda: bot.cards)
    assert list(bot.cards) == [ball] and near(bot.cards[ball], rested, 0.01)
    bot.delete(ball)
    sim.run(1)
    bot = sim.restart(bot)
    wait_for(sim, lambda: bot.host)
    assert not bot.cards


def test_a_caretaker_has_the_scenes_bodies_too_and_nobody_can_take_their_ids():
    sim = Simulator()
    sim.set_scene(playground())
    ada = sim.join("ada")
    wait_for(sim, lambda: ada.cards)
    [ball] = ada.cards
    ada._send(messages.Spawn(0, ball + "1", {}))
    sim.run(4)
    assert near(ada.cards[ball], (3, 0.25, 0), 0.05) and "scene's" in ada.refusals[0]
    assert not ada._disk.versions


@pytest.mark.parametrize(("start", "end"), [((3, 2, 0), (3, 0.25, 0)), ((30, 2, 0), (0, 0.25, 0))])
def test_a_scenes_body_that_falls_out_goes_home_or_else_to_the_spawn_point(start, end):
    sim, bot = world(playground(start))
    [ball] = bot._core.host.world.cards
    bot.edit(ball, translation=[25, 0, 0])
    sim.run(14)
    assert near(bot.cards[ball], end, 0.1)


# Models, stances and flight


def test_nobody_falls_through_a_model_that_is_the_floor_after_a_change_of_host():
    sim, bot, ada = world(boxes_scene([((-1, -1, -1), (1, 0, 1))]), ada=50)
    deck = sim.upload_model(boxes_scene([((-5, -1, -5), (5, 0, 5))]))
    ada.spawn(deck | {"layers": ["walk"], "translation": [6, 0, 0]})
    crate = ada.spawn(CUBE | {"translation": [6, 0.5, 3]})
    sim.run(2)
    ada.walk_to((8, 0, 0))
    sim.run(5)
    sim.leave(bot)
    sim.run(3)
    assert near(ada.position, (8, 0, 0), 0.3)
    bot = sim.restart(bot)
    wait_for(sim, lambda: bot.is_host and bot.cards)
    sim.run(3)
    assert near(bot.cards[crate], (6, 0.5, 3), 0.02) and near(ada.position, (8, 0, 0), 0.3)


def test_flying_follows_power():
    sim, bot, ada = world(ada=0)
    assert [peer._core.follower.replica.may_fly for peer in (bot, ada)] == [True, False]
    for power in (50, 0):
        sim.set_power(ada, power)
        sim.run(1)
        assert ada._core.follower.replica.may_fly == bool(power)


# Anything in any order


def random_changes(rng, cards, model):
    choices = {
        "parent": [None, *cards, *cards],
        "body": [None, "static", "kinematic", "dynamic", "dynamic", "trigger"],
        "translation": [[rng.uniform(-3, 3), rng.uniform(0, 3), rng.uniform(-3, 3)]],
        "rotation": [None, [rng.uniform(-3, 3) for _ in range(3)]],
        "scale": [None, 0.5, [3, 0.2, 1], 1e-9, 1e9],
        "shape": [None, "sphere", "capsule"],
        "type": ["3d", None],
        "dataLocation": [model["dataLocation"], "mxc://sim/missing"],
        "mass": [None, 500],
        "motion": [None, {"by": [1, 1, 0], "spin": [0, 1, 0]}],
        "global": [True, False],
    }
    return {key: rng.choice(choices[key]) for key in rng.sample(list(choices), rng.randint(1, 5))}


@pytest.mark.parametrize("seed", range(8))
def test_after_random_commands_followers_and_the_next_host_have_the_same_world(seed):
    rng, (sim, bot, ada) = random.Random(seed), world(playground(), ada=50)
    model = sim.upload_model(boxes_scene([((-1, 0, -1), (1, 1, 1))]))
    for _ in range(120):
        cards = sorted(ada.cards)
        card, roll = rng.choice(cards or ["none"]), rng.random()
        if roll < 0.25:
            ada.spawn(random_changes(rng, cards, model))
        elif roll < 0.8:
            ada.edit(card, **random_changes(rng, cards, model))
        elif roll < 0.97:
            rng.choice([ada.grab, ada.grab, ada.release, ada.delete])(card)
        else:
            bot._send(messages.Undo(0, ada.user_id, int(1000 * (sim.now - 0.5))))
        sim.run(rng.choice([0, 0.02, 0.1]))

    def layout(peer):
        cards = peer._core.host.world.cards.values()
        return {card.id: (card.carrier and card.carrier.id, card.size) for card in cards}

    sim.run(2)
    live = bot._core.host.world
    for card_id, position in ada.cards.items():
        card = live.cards[card_id]
        assert state(ada, card_id).spec == card.spec or card.motion == "dynamic"
        assert state(ada, card_id).solid == bot._core.host._grabs.is_solid(card)
        if not (card.carrier or card).motion:
            assert near(position, live.substance.pose_of(card)[0], 0.002)
    before = layout(bot)
    sim.leave(bot)
    wait_for(sim, lambda: ada.host == ada.user_id)
    assert layout(ada) == before
