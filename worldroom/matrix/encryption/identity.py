"""An account's cross-signing keys: the secret ones that we hold, and what its homeserver lists.

https://spec.matrix.org/latest/client-server-api/#cross-signing
"""

import contextlib
import secrets
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from worldroom.matrix.encryption.directory import members
from worldroom.matrix.encryption.signatures import (
    canonical,
    from_base64,
    read_device,
    to_base64,
    verifies,
)
from worldroom.matrix.encryption.store import KeysLost, KeyStore, Shelf
from worldroom.matrix.session import Session, v3
from worldroom.worlds.errors import WorldroomError

USAGES = ("master", "self_signing", "user_signing")


class SigningKey:
    def __init__(self, seed: str) -> None:
        """Raises ValueError unless `seed` is 32 bytes in base64."""
        self._key = Ed25519PrivateKey.from_private_bytes(from_base64(seed))
        self.public = to_base64(self._key.public_key().public_bytes_raw())

    def sign(self, value: dict[str, Any], user_id: str) -> dict[str, Any]:
        """With this signature alone, as the homeserver adds it to those that it has."""
        signature = to_base64(self._key.sign(canonical(value)))
        return value | {"signatures": {user_id: {f"ed25519:{self.public}": signature}}}


class Identity(msgspec.Struct, frozen=True):
    """Seeds in base64, as secret storage holds them."""

    master: str
    self_signing: str
    user_signing: str

    def __post_init__(self) -> None:
        for seed in self.seeds.values():
            SigningKey(seed)

    def __repr__(self) -> str:
        return f"Identity({self.public})"

    @classmethod
    def new(cls) -> "Identity":
        return cls(*(to_base64(secrets.token_bytes(32)) for _ in USAGES))

    @property
    def seeds(self) -> dict[str, str]:
        return {usage: getattr(self, usage) for usage in USAGES}

    @property
    def public(self) -> str:
        return SigningKey(self.master).public

    def to_publish(self, user_id: str) -> dict[str, Any]:
        """For /keys/device_signing/upload."""
        master, body = SigningKey(self.master), {}
        for usage, seed in self.seeds.items():
            public = SigningKey(seed).public
            key = {"user_id": user_id, "usage": [usage], "keys": {f"ed25519:{public}": public}}
            body[f"{usage}_key"] = master.sign(key, user_id)
        return body


_IDENTITIES = Shelf("identity", Identity, per_owner=16)


def kept_identities(path: Path, user_id: str) -> list[Identity]:
    """The newest first. It blocks."""
    if not path.exists():
        return []
    try:
        with contextlib.closing(KeyStore(path)) as store, store.transaction():
            return store.newest_first(_IDENTITIES, user_id)
    except KeysLost:
        raise WorldroomError(
            f"The cross-signing keys in {path} are damaged. Restore that file from a backup, or "
            "remove it."
        ) from None


def keep_identity(path: Path, user_id: str, identity: Identity) -> None:
    """Beside the others, since two devices may each make one, and either may win. It blocks."""
    with contextlib.closing(KeyStore(path)) as store, store.transaction():
        store.put(_IDENTITIES, identity, user_id, identity.public)


@dataclass(frozen=True, slots=True)
class Listed:
    """What the homeserver says of this account and device."""

    has_identity: bool
    """Even a malformed one, which is not ours to replace either."""
    master: str | None
    self_signing: str | None
    """None unless the master key has signed it."""
    device_keys: dict[str, Any]
    device_signature: str | None
    """By the self-signing key, and checked."""


async def read_listed(session: Session) -> Listed:
    me, device_id = session.user_id, session.device_id
    reply = await session.request("POST", v3("keys", "query"), {"device_keys": {me: [device_id]}})
    master_key, own_key = (members(members(reply, f"{usage}_keys"), me) for usage in USAGES[:2])
    master, own = _public(master_key, me, "master"), _public(own_key, me, "self_signing")
    if not (master and verifies(own_key, me, master, master)):
        own = None
    device = members(members(members(reply, "device_keys"), me), device_id)
    signature = None
    if own and read_device(me, device_id, device) and verifies(device, me, own, own):
        signature = device["signatures"][me][f"ed25519:{own}"]
    return Listed(bool(master_key or own_key), master, own, device, signature)


def _public(key: dict[str, Any], user_id: str, usage: str) -> str | None:
    match key.get("usage"), list(members(key, "keys").values()):
        case list(usages), [str(public)] if usage in usages and key.get("user_id") == user_id:
            return public
    return None
