"""Janus needs a network of its own, so the tests in `inside_*.py` run in a second pytest there."""

import re

import pytest
from namespaces import TESTS, python_apart


@pytest.mark.timeout(420)
def test_voice_through_real_janus(tmp_path):
    files = sorted(TESTS.glob("*/inside_*.py"))
    options = ("-q", "-p", "no:cacheprovider", "-p", "sfu.rig", f"--basetemp={tmp_path / 'in'}")
    printed = python_apart("-m", "pytest", *options, *files, limit_s=400)
    assert len(files) == 3 and re.fullmatch(r"\d+ passed in .*", printed.splitlines()[-1]), printed
