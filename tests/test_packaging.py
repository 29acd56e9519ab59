"""The systemd unit, as systemd's own checker sees it."""

import re
import subprocess
import sys
from pathlib import Path

UNIT = Path(__file__).parents[1] / "packaging" / "worldroom.service"


def analyze(*arguments):
    done = subprocess.run(["systemd-analyze", *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def test_the_unit_is_valid_and_hardened(tmp_path):
    unit, installed = tmp_path / UNIT.name, Path(sys.executable).parent
    unit.write_text(UNIT.read_text().replace("/opt/worldroom/bin", str(installed)))
    # A misspelt key is only a warning.
    assert UNIT.name not in analyze("verify", unit)
    report = analyze("security", "--offline=true", unit)
    assert float(re.search(r"exposure level for \S+ ([\d.]+)", report)[1]) <= 1.5
