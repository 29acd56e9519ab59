import re


def test_the_viewers_own_tests_pass_with_the_golden_vectors_among_them(npm):
    output = npm("test")
    assert "frames match the golden vectors" in output
    assert re.search(r"\bfail 0\b", output)
