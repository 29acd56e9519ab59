from pathlib import Path

from worldroom import BehaviorFailed
from worldroom.storage.templates.template import Template
from worldroom.testing import Simulator

PLAYGROUND = Path(__file__).parents[1] / "examples" / "playground.toml"


def test_the_playground_works():
    assert Template(PLAYGROUND).warnings == []
    with Simulator(cards=PLAYGROUND) as sim:
        creator = sim.join("creator", listed=True)
        sim.run_until(lambda: "tally" in creator.cards)
        for card_id in ("opener", "tally", "tally"):
            creator.use(card_id)
        sim.run_until(lambda: creator.spec("gate").get("open"), 2)
        sim.run_until(lambda: creator.spec("tally").get("text") == "Clicks: 2", 2)
        assert creator.spec("car")["prompt"] == "Get in"
        assert not [event for event in creator.events if isinstance(event, BehaviorFailed)]
