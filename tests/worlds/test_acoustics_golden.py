"""The viewer is held to the same values."""

import json
from pathlib import Path

import pytest

from worldroom.worlds.acoustics import HEAD_HEIGHT_M, Acoustics

GOLDEN = json.loads((Path(__file__).parents[1] / "fixtures" / "acoustics.json").read_text())


@pytest.mark.parametrize("model", GOLDEN["models"])
def test_gains_match_the_golden_values(model):
    distances, gains = zip(*model["gains"], strict=True)
    acoustics = Acoustics(model["reference"], model["rolloff"], model["earshot"])
    assert acoustics.gain(distances) == pytest.approx(gains, abs=1e-6)


def test_head_heights_match_the_golden_values():
    assert GOLDEN["head_heights"] == HEAD_HEIGHT_M
