import pytest

import chaos
from worldroom.replication.roles import Roles
from worldroom.replication.saves import Saves
from worldroom.worlds.ledger import Ledger, Version


@pytest.mark.timeout(600)
def test_every_promise_holds_for_200_seeds():
    assert not (found := list(chaos.failures(range(200)))), "\n".join(found)


def test_a_seed_replays_exactly():
    def trace():
        return [(peer.events, peer._received) for peer in chaos.Chaos(7).run().peers]

    assert trace() == trace()


def answer_before_the_journal(monkeypatch):
    def at_once(self, viewer, answer, changes, now):
        viewer.answers.append(answer)

    monkeypatch.setattr(Saves, "answer_once_safe", at_once)


def let_automatic_saves_outrank_edits(monkeypatch):
    monkeypatch.setattr(Version, "stamp", property(lambda self: (self.save or "", self.edit)))


def never_yield_to_a_rival(monkeypatch):
    monkeypatch.setattr(Roles, "meet_rival", lambda *_: None)


def forget_applied_commands(monkeypatch):
    monkeypatch.setattr(Ledger, "has_applied", lambda *_: False)


@pytest.mark.parametrize(
    ("plant", "promise"),
    [
        (answer_before_the_journal, "on no disk"),
        (let_automatic_saves_outrank_edits, "acknowledged edit is present|what is saved"),
        (never_yield_to_a_rival, "one host"),
        (forget_applied_commands, "applies a command twice"),
    ],
)
def test_the_checkers_catch_a_planted_bug(monkeypatch, plant, promise):
    plant(monkeypatch)
    with pytest.raises(chaos.Broken, match=promise):
        for seed in range(200):
            chaos.Chaos(seed).run()
