from namespaces import run_apart


def test_with_udp_dropped_turn_over_tcp_carries_voice_and_data(tmp_path):
    seen = run_apart("udp_blocked.py", tmp_path)
    assert seen["pitches"] == [1000, 500]
    follower, host, own = seen["links"]
    for link in (follower, host):
        assert (link["route"], link["over"]) == ("relayed", "tcp") and link["round_trip_s"] > 0
    assert own["route"] == "local"
    page = seen["page"]
    assert (page["route"], page["relay_protocol"], page["relay_only"]) == ("relayed", "tcp", True)
