"""Three host processes in separate network namespaces. Times are a matter for the benchmark."""

import json

import pytest
from namespaces import TESTS, python_apart


@pytest.mark.timeout(320)
def test_no_acknowledged_edit_is_lost_with_a_machine_or_in_a_drain():
    seen = json.loads(python_apart(TESTS.parent / "scripts/measure_fleet.py", "2", limit_s=300))
    assert sum(seen["shares"]) == 30 and seen["acknowledged"] > 5 * seen["occupied"] >= 20
    assert seen["lost"] == 0
    lost, drained = seen["lost_machine"], seen["drained"]
    assert lost["had"] and drained["had"] and drained["status"] == 0
    assert lost["others_moved"] == drained["others_moved"] == 0
