"""Signed JSON, and the devices that it describes."""

import base64
import json
from dataclasses import dataclass
from typing import Any

import vodozemac

OLM = "m.olm.v1.curve25519-aes-sha2"
MEGOLM = "m.megolm.v1.aes-sha2"
ONE_TIME_KEY = "signed_curve25519"
_KEY_BYTES = 32


@dataclass(frozen=True, slots=True)
class Device:
    """One whose keys change is another device."""

    user_id: str
    device_id: str
    curve25519: str
    ed25519: str


def to_base64(data: bytes) -> str:
    return base64.b64encode(data).decode().rstrip("=")


def from_base64(text: str) -> bytes:
    return base64.b64decode(text + "=" * (-len(text) % 4))


def signed(value: dict[str, Any], account: vodozemac.Account, me: Device) -> dict[str, Any]:
    signature = account.sign(canonical(value)).to_base64()
    return value | {"signatures": {me.user_id: {f"ed25519:{me.device_id}": signature}}}


def is_signed_by(value: Any, device: Device) -> bool:
    return verifies(value, device.user_id, device.device_id, device.ed25519)


def verifies(value: Any, user_id: str, key_name: str, ed25519: str) -> bool:
    """A device's key is named by the device's ID, and a cross-signing key by itself."""
    try:
        if len(from_base64(ed25519)) != _KEY_BYTES:
            return False  # vodozemac would panic, which no `except Exception` catches
        signature = value["signatures"][user_id][f"ed25519:{key_name}"]
        vodozemac.Ed25519PublicKey.from_base64(ed25519).verify_signature(
            canonical(value), vodozemac.Ed25519Signature.from_base64(signature)
        )
    except (KeyError, TypeError, ValueError, RecursionError):
        return False
    return True


def describe(device: Device) -> dict[str, Any]:
    return {
        "user_id": device.user_id,
        "device_id": device.device_id,
        "algorithms": [OLM, MEGOLM],
        "keys": {
            f"curve25519:{device.device_id}": device.curve25519,
            f"ed25519:{device.device_id}": device.ed25519,
        },
    }


def read_device(user_id: str, device_id: str, listed: Any) -> Device | None:
    """None unless it names itself as the homeserver lists it, and has signed that."""
    try:
        curve25519, ed25519 = (
            listed["keys"][f"{kind}:{device_id}"] for kind in ("curve25519", "ed25519")
        )
        vodozemac.Curve25519PublicKey.from_base64(curve25519)
        device = Device(listed["user_id"], listed["device_id"], curve25519, ed25519)
    except (KeyError, TypeError, ValueError):
        return None
    as_listed = (device.user_id, device.device_id) == (user_id, device_id)
    return device if as_listed and is_signed_by(listed, device) else None


def canonical(value: dict[str, Any]) -> bytes:
    covered = {key: each for key, each in value.items() if key not in ("signatures", "unsigned")}
    return json.dumps(covered, ensure_ascii=False, separators=(",", ":"), sort_keys=True).encode()
