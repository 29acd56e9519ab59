from namespaces import run_apart


def test_a_host_behind_nat_is_reached_by_its_public_address_and_not_without(tmp_path):
    seen = run_apart("behind_nat.py", tmp_path)
    assert (seen["route"], seen["heard"]) == ("direct", ["hello", "welcome"])
    assert not seen["opened_unaided"]
    [port] = [port for address, port, _ in seen["candidates"] if address == "10.0.0.2"]
    assert [each for each in seen["candidates"] if each[2] != "host"] == [
        ["203.0.113.5", port, "srflx"]
    ]
    assert 50000 <= int(port) <= 50009
