"""What the data folder holds for one device."""

import hashlib
from pathlib import Path


class DeviceFiles:
    def __init__(self, data_dir: Path, user_id: str, device_id: str) -> None:
        name = _name(f"{user_id} {device_id}")
        self.folder = data_dir / "devices"
        self.lock = self.folder / f"{name}.lock"
        self.doorway = self.folder / f"{name}.json"
        self.keys = self.folder / f"{name}.keys"
        self.spent = self.folder / f"{name}.spent"
        """There if its keys are lost or elsewhere, so that the next login makes a new device."""
        self.identity = self.folder / f"{_name(user_id)}.identity"
        """The account's cross-signing keys. They outlive the device, and sign the next one."""

    def remove_keys(self) -> None:
        for path in (self.keys, self.keys.with_suffix(".keys-journal"), self.spent):
            path.unlink(missing_ok=True)


def _name(owner: str) -> str:
    return hashlib.sha256(owner.encode()).hexdigest()[:16]
