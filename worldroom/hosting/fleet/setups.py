"""What the bots of a fleet should agree on, since a world may be with any of them."""

import contextlib
import dataclasses
import hashlib
from collections.abc import Iterable, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import TypeAlias

import msgspec

from worldroom.client.installed import Installed
from worldroom.hosting.settings import Settings
from worldroom.replication.messages import PROTOCOL_VERSION
from worldroom.replication.signals import Setup
from worldroom.storage.folders import write_private

Values: TypeAlias = dict[str, str]

_FILE = "fleet.json"


def own_values(settings: Settings, installed: Installed) -> Values:
    """Any room's admin can list a stranger's bot beside ours, so lists are told as digests."""
    invitations = settings.invitations
    behaviors = [*installed.kinds, installed.digest] if installed.kinds else []
    values = {
        "version": version("worldroom"),
        "protocol": PROTOCOL_VERSION,
        "behaviors": _digest(behaviors),
        "invitations": _digest(invitations.users + invitations.servers),
        "janus": "used" if settings.janus.urls else "not used",
        "worlds.sleep_after_s": f"{settings.worlds.sleep_after_s:g}",
        "chat.commands": str(settings.chat.commands).lower(),
        **{f"quotas.{key}": value for key, value in dataclasses.asdict(settings.quotas).items()},
    }
    return {key: str(value) for key, value in values.items()}


def differences(member: str, theirs: Mapping[str, str], ours: Mapping[str, str]) -> str:
    """A sentence, or nothing. What only one version knows of is passed over."""
    found = [
        f"{key} is {theirs[key]} there and {value} here"
        for key, value in ours.items()
        if theirs.get(key, value) != value
    ]
    return f"{member} differs from this host: {'; '.join(found)}." if found else ""


def store_heard(data_dir: Path, heard: Mapping[str, Values]) -> None:
    """Blocks. It is for the doctor, which reads no messages."""
    setups = {member: Setup(values) for member, values in heard.items()}
    write_private(data_dir / _FILE, msgspec.json.encode(setups))


def load_heard(data_dir: Path) -> dict[str, Values]:
    """Blocks. Each run of the host writes it afresh, so one that cannot be read is no loss."""
    with contextlib.suppress(OSError, ValueError, msgspec.DecodeError):
        setups = msgspec.json.decode((data_dir / _FILE).read_bytes(), type=dict[str, Setup])
        return {member: setup.values for member, setup in setups.items()}
    return {}


def _digest(entries: Iterable[str]) -> str:
    text = "\n".join(sorted(entries))
    return f"#{hashlib.sha256(text.encode()).hexdigest()[:8]}" if text else "empty"
