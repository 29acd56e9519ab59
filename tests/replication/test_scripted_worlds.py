"""Scripts defined from inside a world, on the production core, in simulated time."""

import pytest

from worldroom import BehaviorFailed, CardSaid
from worldroom.replication import messages
from worldroom.testing import Simulator

COUNT = "function step(card, dt) { card.n = (card.n || 0) + %d }"


def world(source):
    sim = Simulator()
    bot = sim.join("bot", listed=True)
    sim.run(7)
    author = sim.join("author", power=50, can_host=False)
    ada = sim.join("ada", can_host=False)
    sim.run(1)
    author.define_behavior("S", source)
    card = ada.spawn({"behaviorModules": ["S"]})
    sim.run(1)
    return sim, bot, author, ada, card


def rate(sim, peer, card):
    """What the counter gains in a round."""
    sim.run(0.5)
    before = peer.spec(card)["n"]
    sim.run(1)
    return pytest.approx((peer.spec(card)["n"] - before) / 20, rel=0.15)


def test_a_script_is_redefined_refused_undone_and_kept_across_a_restart():
    sim, bot, author, ada, card = world(COUNT % 1)
    assert ada.spec(card).keys() == {"behaviorModules", "n"} and rate(sim, ada, card) == 1

    since = int(sim.now * 1000)
    author.define_behavior("S", COUNT % 100)
    assert rate(sim, ada, card) == 100

    author.define_behavior("S", "// one\r\nfunction step( {")
    ada.define_behavior("S", COUNT % 0)
    assert rate(sim, ada, card) == 100
    assert "line 2: SyntaxError" in author.refusals[0] and "power" in ada.refusals[0]

    bot._send(messages.Undo(0, author.user_id, since))
    assert rate(sim, ada, card) == 1

    reached = ada.spec(card)["n"]
    bot = sim.restart(bot)
    sim.run_until(lambda: card in ada.cards and ada.spec(card)["n"] > reached + 20)
    assert bot.is_host and rate(sim, ada, card) == 1


def test_a_script_uses_timers_messages_and_spawns_with_its_owners_rights():
    source = """
        function setup(card) { if (!card.child) world.after(0.1, "spawn") }
        function on(card, event) {
          if (event.type === "timer") {
            world.send(world.spawn({behaviorModules: ["S"], child: true}), "hello", {n: 1});
          }
          if (event.type === "message") world.say(`${event.name} ${event.data.n}`);
          if (event.type === "use") world.delete(event.text);
        }
    """
    sim, _, author, ada, card = world(source)
    [child] = ada.cards.keys() - {card}
    assert [event.text for event in ada.events if isinstance(event, CardSaid)] == ["hello 1"]
    theirs = author.spawn({})
    sim.run(0.5)
    for target in (child, theirs):
        ada.use(card, text=target)
        sim.run(0.5)
    assert ada.cards.keys() == {card, theirs}
    assert [event.card_id for event in ada.events if isinstance(event, BehaviorFailed)] == [card]


def test_the_author_hears_of_each_runaway_and_the_world_goes_on():
    source = """function step(card) {
        if (card.loop) while (Math.abs(1));
        if (card.spawn) world.spawn({noSave: true});
        card.n = (card.n || 0) + 1;
    }"""
    sim, _, author, ada, card = world(source)
    loop, spawner = (ada.spawn({"behaviorModules": ["S"], key: True}) for key in ("loop", "spawn"))

    def faults():
        return {each.card_id: each for each in author.events if isinstance(each, BehaviorFailed)}

    sim.run_until(lambda: len(faults()) == 2, 15)
    assert "too long" in faults()[loop].message and faults()[loop].line == 2
    assert "Spawn fewer" in faults()[spawner].message
    assert rate(sim, ada, card) == 1
