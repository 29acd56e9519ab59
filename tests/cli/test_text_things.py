from worldroom import BehaviorFailed, Card, CardSaid, Chat
from worldroom.cli.text import news
from worldroom.cli.text.things import things_among
from worldroom.worlds import prefabs
from worldroom.worlds.behaviors.builtin import PREFABS


def test_a_prefab_is_one_thing_but_for_the_parts_that_do_something():
    specs = prefabs.expand("door", {"prefab": "door"}, PREFABS.get) | {
        "post": {"prefab": "post", "name": "post", "link": "https://a.b"},
        "face": {"parent": "post", "name": "face", "type": "text", "text": "This\nway " * 30},
        "cart": {"prefab": "cart", "hidden": True},
        "wheel": {"parent": "cart", "shape": "cylinder"},
        "timer": {"name": "timer", "hidden": True, "behaviorModules": ["Tick"]},
        "secret": {"parent": "post", "hidden": True, "text": "unseen"},
    }
    things = things_among({key: Card(key, spec, (0, 0, 0), None) for key, spec in specs.items()})
    names = [thing.name for thing in things.values()]
    assert names == ["door", "button", "button", "post", "cart"]
    reads, leads = things["post"].notes()
    assert reads.endswith('..."') and leads == "leads to https://a.b"
    assert things["post"].notes(in_full=True)[0] == f'reads "{" ".join(["This way"] * 30)}"'


def test_talkative_cards_are_counted_and_do_not_crowd_out_chat():
    told = news.News("me", {"me"}, lambda user_ids: {each: each for each in user_ids}, 1.0)
    lines = [line for n in range(50) for line in told.hear(CardSaid("id", "", str(n)), 1)]
    assert lines == [f"The card says: {n}" for n in range(news.CHAT_BURST)]
    assert told.hear(BehaviorFailed("Count", "id", "x is not defined", 3), 1) == []
    assert told.hear(Chat("bob", "hello"), 1) == ["From bob: hello"]
    assert told.due({"me"}, set(), 1) == ["46 more notices. Type notices to hear the latest."]
    assert told.notices()[-1] == "The behaviour Count stopped at line 3: x is not defined"
