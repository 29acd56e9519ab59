"""Secrets in account data, under a recovery key or passphrase.

https://spec.matrix.org/latest/client-server-api/#storage
"""

import asyncio
import hashlib
import hmac
import re
import secrets
from dataclasses import dataclass, field
from functools import reduce
from operator import xor
from typing import Any

import msgspec
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from worldroom.matrix.encryption.directory import members
from worldroom.matrix.encryption.signatures import from_base64, to_base64
from worldroom.matrix.errors import MatrixError
from worldroom.matrix.session import Session, v3
from worldroom.worlds.errors import WorldroomError

ALGORITHM = "m.secret_storage.v1.aes-hmac-sha2"
DEFAULT_KEY = "m.secret_storage.default_key"
ITERATIONS = 500_000
"""For a passphrase of ours, as in Element."""
MAX_ITERATIONS = 5_000_000
"""Some seconds on a thread that nothing can stop."""
MIN_PASSPHRASE = 16
"""Characters of one that we set up. Whoever reads the homeserver's database can guess offline."""
_PBKDF2 = "m.pbkdf2"
_BASE58 = "123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz"
_KEY_PREFIX = b"\x8b\x01"
_LIKE_A_KEY = re.compile(r"Es[0-9A-Za-z]{44,48}")


class _Passphrase(msgspec.Struct, frozen=True):
    algorithm: str
    salt: str
    iterations: int
    bits: int = 256


class _Description(msgspec.Struct, frozen=True, omit_defaults=True):
    algorithm: str
    iv: str = ""
    mac: str = ""
    """With `iv`, it tells a wrong key. Without them, any key is taken to be right."""
    passphrase: _Passphrase | None = None


@dataclass(frozen=True, slots=True)
class SecretStorage:
    session: Session
    key_id: str
    key: bytes = field(repr=False)

    async def get(self, name: str) -> str | None:
        """None if it is not there, or not under this key."""
        sealed = members(members(await _read(self.session, name), "encrypted"), self.key_id)
        try:
            iv, ciphertext, mac = (from_base64(sealed[key]) for key in ("iv", "ciphertext", "mac"))
            aes_key, mac_key = _keys_for(self.key, name)
            if hmac.compare_digest(mac, hmac.digest(mac_key, ciphertext, "sha256")):
                return _aes_ctr(aes_key, iv, ciphertext).decode()
        except (KeyError, TypeError, ValueError):
            pass
        return None

    async def put(self, name: str, secret: str) -> None:
        """Its copies under other keys stay."""
        copies = members(await _read(self.session, name), "encrypted")
        copies[self.key_id] = _seal(self.key, name, secret.encode(), _new_iv())
        await _write(self.session, name, {"encrypted": copies})


async def open_storage(session: Session, recovery: str) -> SecretStorage | None:
    """None if the account has no secret storage. Raises if `recovery` does not open it."""
    key_id = (await _read(session, DEFAULT_KEY)).get("key")
    if not key_id:
        return None
    try:
        described = msgspec.convert(await _read(session, _key_event(key_id)), _Description)
        key = await asyncio.to_thread(_matching_key, described, recovery)
    except (msgspec.ValidationError, ValueError):
        raise WorldroomError(
            "This account's secret storage is damaged, or of a kind that worldroom cannot read. "
            "Change the recovery key in Element, and set `recovery_key` to the new one."
        ) from None
    if key is None:
        raise WorldroomError(_why_wrong(described, recovery))
    return SecretStorage(session, str(key_id), key)


def check_for_new_storage(recovery: str) -> None:
    if len(recovery.strip()) < MIN_PASSPHRASE:
        raise WorldroomError(
            f"`recovery_key` is too short to protect keys on the homeserver. Use {MIN_PASSPHRASE} "
            "characters or more, such as the output of: openssl rand -base64 32"
        )


async def create_storage(session: Session, recovery: str) -> SecretStorage:
    """Only for an account that has none."""
    check_for_new_storage(recovery)
    key, passphrase = _decode_key(recovery), None
    if key is None:
        passphrase = _Passphrase(_PBKDF2, secrets.token_hex(16), ITERATIONS)
        key = await asyncio.to_thread(_stretch, recovery, passphrase)
    key_id, check = secrets.token_hex(16), _seal(key, "", bytes(32), _new_iv())
    described = _Description(ALGORITHM, check["iv"], check["mac"], passphrase)
    await _write(session, _key_event(key_id), msgspec.to_builtins(described))
    await _write(session, DEFAULT_KEY, {"key": key_id})
    return SecretStorage(session, key_id, key)


def _matching_key(described: _Description, recovery: str) -> bytes | None:
    if described.algorithm != ALGORITHM:
        raise ValueError
    key = _decode_key(recovery)
    if key is None and described.passphrase:
        key = _stretch(recovery, described.passphrase)
    if key is None or not (described.iv and described.mac):
        return key
    mac = _seal(key, "", bytes(32), from_base64(described.iv))["mac"]
    return key if from_base64(mac) == from_base64(described.mac) else None


def _why_wrong(described: _Description, recovery: str) -> str:
    if _decode_key(recovery) is None and _LIKE_A_KEY.fullmatch("".join(recovery.split())):
        return "`recovery_key` has a wrong or missing character. Copy it again, in its own case."
    kinds = "recovery key or passphrase" if described.passphrase else "recovery key"
    return (
        "`recovery_key` does not open this account's secret storage. "
        f"Set it to the account's current {kinds}, which is not its password."
    )


def _decode_key(recovery: str) -> bytes | None:
    """None unless it is a recovery key: base58 of a prefix, 32 bytes and their parity."""
    digits = "".join(recovery.split())
    if len(digits) != 48 or not set(digits) <= set(_BASE58):
        return None
    raw = reduce(lambda number, digit: number * 58 + _BASE58.index(digit), digits, 0).to_bytes(36)
    return raw[3:-1] if raw.startswith(b"\0" + _KEY_PREFIX) and reduce(xor, raw) == 0 else None


def _stretch(recovery: str, how: _Passphrase) -> bytes:
    if how.algorithm != _PBKDF2 or not (0 < how.iterations <= MAX_ITERATIONS and how.bits == 256):
        raise ValueError
    return hashlib.pbkdf2_hmac("sha512", recovery.encode(), how.salt.encode(), how.iterations, 32)


def _seal(key: bytes, name: str, plaintext: bytes, iv: bytes) -> dict[str, str]:
    aes_key, mac_key = _keys_for(key, name)
    ciphertext = _aes_ctr(aes_key, iv, plaintext)
    mac = hmac.digest(mac_key, ciphertext, "sha256")
    return {"iv": to_base64(iv), "ciphertext": to_base64(ciphertext), "mac": to_base64(mac)}


def _keys_for(key: bytes, name: str) -> tuple[bytes, bytes]:
    both = HKDF(SHA256(), 64, salt=bytes(32), info=name.encode()).derive(key)
    return both[:32], both[32:]


def _aes_ctr(key: bytes, iv: bytes, data: bytes) -> bytes:
    return Cipher(algorithms.AES(key), modes.CTR(iv)).encryptor().update(data)


def _new_iv() -> bytes:
    """With bit 63 clear, since implementations differ in how the counter overflows."""
    return (secrets.randbits(128) & ~(1 << 63)).to_bytes(16)


def _key_event(key_id: object) -> str:
    return f"m.secret_storage.key.{key_id}"


async def _read(session: Session, name: str) -> dict[str, Any]:
    try:
        content = await session.request("GET", v3("user", session.user_id, "account_data", name))
    except MatrixError as error:
        if error.errcode == "M_NOT_FOUND":
            return {}
        raise
    return content if isinstance(content, dict) else {}


async def _write(session: Session, name: str, content: dict[str, Any]) -> None:
    await session.request("PUT", v3("user", session.user_id, "account_data", name), content)
