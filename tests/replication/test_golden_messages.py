"""The messages that the viewer's codec is held to as well."""

import json
from pathlib import Path

import pytest

from worldroom.replication import messages

WIRE = json.loads((Path(__file__).parents[1] / "fixtures" / "wire.json").read_text())


@pytest.mark.parametrize(
    ("sender", "pull"),
    [("from_follower", messages.pull_from_follower), ("from_host", messages.pull_from_host)],
)
def test_every_key_of_the_golden_messages_is_read_and_written_back(sender, pull):
    read = [pull(json.dumps(message).encode()) for message in WIRE[sender]]
    assert read and [json.loads(messages.push_message(each)) for each in read] == WIRE[sender]
