"""Signing this device with its account's identity. An identity is made only if there is none."""

import asyncio
import contextlib
import logging
from dataclasses import dataclass
from functools import partial

import msgspec

from worldroom.matrix.device_files import DeviceFiles
from worldroom.matrix.encryption.directory import members
from worldroom.matrix.encryption.identity import (
    USAGES,
    Identity,
    Listed,
    SigningKey,
    keep_identity,
    kept_identities,
    read_listed,
)
from worldroom.matrix.encryption.keyring import Keyring
from worldroom.matrix.encryption.secret_storage import (
    check_for_new_storage,
    create_storage,
    open_storage,
)
from worldroom.matrix.encryption.signatures import describe, read_device
from worldroom.matrix.encryption.store import NEW_DEVICE
from worldroom.matrix.errors import LoggedOut, MatrixError, RateLimited, Unreachable
from worldroom.matrix.session import Session, v3
from worldroom.worlds.errors import WorldroomError

KEYS_ELSEWHERE = (
    f"The keys of this login's device are lost, or with another program or folder. {NEW_DEVICE}"
)
_RESET = "reset the account's identity in Element, and set `recovery_key` to its new recovery key"
_NOT_OURS = (
    "This account has cross-signing keys that are not in this data folder, and worldroom never "
    "replaces them. Set `recovery_key` under [encryption] to the account's recovery key or "
    f"passphrase. If there is none, {_RESET}."
)
_NOT_STORED = (
    "This account's secret storage does not hold its cross-signing keys. Set up recovery in a "
    f"client that has them, or {_RESET}."
)
_PASSWORD_WANTED = (
    "This homeserver takes cross-signing keys only with a password. Log in to the account in "
    "Element, set up recovery there, and set `recovery_key` under [encryption] to that key."
)
_NO_ANSWER = (Unreachable, RateLimited, LoggedOut)
"""These say nothing about the account's keys."""

log = logging.getLogger(__name__)


async def cross_sign(session: Session, files: DeviceFiles, keyring: Keyring, recovery: str) -> None:
    """The device's keys must be published. Cut short at any step, it can be run again."""
    listed, me = await read_listed(session), keyring.olm.me
    if read_device(me.user_id, me.device_id, listed.device_keys) != me:
        # An answer that lacks the device might lack an identity too.
        raise Unreachable("The homeserver does not list this device's keys yet.")
    if not listed.has_identity:
        await _found_identity(session, files, keyring, recovery)
        listed = await read_listed(session)
        if not listed.has_identity:
            raise Unreachable("The homeserver does not list the new cross-signing keys yet.")
    public, signature = listed.self_signing, listed.device_signature
    if not (public and signature):
        key = await _self_signing_key(session, files, listed, recovery)
        # Our own description of the device: the homeserver's could name keys of its choosing.
        signed = key.sign(describe(me), me.user_id)
        path, body = v3("keys", "signatures", "upload"), {me.user_id: {me.device_id: signed}}
        if members(await session.request("POST", path, body), "failures"):
            raise Unreachable("The homeserver did not take this device's signature.")
        public = key.public
        signature = signed["signatures"][me.user_id][f"ed25519:{public}"]
    await keyring.use(partial(keyring.olm.keep_cross_signature, public, signature))
    if recovery and (identity := await _own_identity(session, files, listed)):
        try:
            await _back_up(session, identity, recovery)
        except _NO_ANSWER:
            raise
        except WorldroomError as error:
            log.warning("The cross-signing keys are only in the data folder. %s", error)


@dataclass(frozen=True, slots=True)
class Verdict:
    is_signed: bool
    ok: bool
    """It is signed, or a host will sign it when it next runs, and `recovery` is of use."""
    advice: str


async def examine(session: Session, files: DeviceFiles, recovery: str = "") -> Verdict:
    """Changes nothing, and needs no lock."""
    listed = await read_listed(session)
    is_signed = listed.device_signature is not None
    advice = "This device is cross-signed."
    try:
        if not is_signed:
            advice = "This device is not cross-signed yet. `worldroom host` does that as it starts."
            if listed.device_keys.get("keys") and not await asyncio.to_thread(_has_keys, files):
                raise WorldroomError(KEYS_ELSEWHERE)
            if listed.has_identity:
                await _self_signing_key(session, files, listed, recovery)
        is_ours = not listed.has_identity or await _own_identity(session, files, listed)
        if recovery and await open_storage(session, recovery) is None and is_ours:
            check_for_new_storage(recovery)
    except _NO_ANSWER:
        raise
    except WorldroomError as error:
        state = "cross-signed" if is_signed else "not cross-signed"
        return Verdict(is_signed, False, f"This device is {state}. {error}")
    return Verdict(is_signed, True, advice)


async def _found_identity(
    session: Session, files: DeviceFiles, keyring: Keyring, recovery: str
) -> None:
    """On disk before it is published, since nothing could take it back afterwards."""
    me = session.user_id
    kept = await asyncio.to_thread(kept_identities, files.identity, me)
    identity = await _unpublished(session, recovery) or next(iter(kept), None) or Identity.new()
    await asyncio.to_thread(keep_identity, files.identity, me, identity)
    keys = identity.to_publish(me)
    # Clients trust a master key that a device which they have verified has signed.
    by_device = await keyring.use(partial(keyring.olm.sign, keys["master_key"]))
    keys["master_key"]["signatures"][me] |= by_device["signatures"][me]
    try:
        # With no `auth`, so the homeserver refuses if another client was quicker.
        await session.request("POST", v3("keys", "device_signing", "upload"), keys)
    except MatrixError as error:
        if error.status != 401 or isinstance(error, LoggedOut):
            raise
        if not (await read_listed(session)).has_identity:
            raise WorldroomError(_PASSWORD_WANTED) from None


async def _unpublished(session: Session, recovery: str) -> Identity | None:
    """One that a client stored and never published, which a new one would overwrite."""
    try:
        storage = await open_storage(session, recovery) if recovery else None
    except _NO_ANSWER:
        raise
    except WorldroomError:  # then nothing is written there either, and `_back_up` says why
        return None
    if storage:
        seeds = {usage: await storage.get(_secret(usage)) for usage in USAGES}
        with contextlib.suppress(msgspec.ValidationError):
            return msgspec.convert(seeds, Identity)
    return None


async def _own_identity(session: Session, files: DeviceFiles, listed: Listed) -> Identity | None:
    for identity in await asyncio.to_thread(kept_identities, files.identity, session.user_id):
        publics = identity.public, SigningKey(identity.self_signing).public
        if publics == (listed.master, listed.self_signing):
            return identity
    return None


async def _self_signing_key(
    session: Session, files: DeviceFiles, listed: Listed, recovery: str
) -> SigningKey:
    """One from secret storage may be a person's, and is not kept."""
    if identity := await _own_identity(session, files, listed):
        return SigningKey(identity.self_signing)
    if not recovery:
        raise WorldroomError(_NOT_OURS)
    storage = await open_storage(session, recovery)
    if storage and (seed := await storage.get(_secret("self_signing"))):
        with contextlib.suppress(ValueError):
            if (key := SigningKey(seed)).public == listed.self_signing:
                return key
    raise WorldroomError(_NOT_STORED)


async def _back_up(session: Session, identity: Identity, recovery: str) -> None:
    storage = await open_storage(session, recovery) or await create_storage(session, recovery)
    for usage, seed in identity.seeds.items():
        if await storage.get(_secret(usage)) != seed:
            await storage.put(_secret(usage), seed)


def _has_keys(files: DeviceFiles) -> bool:
    return files.keys.exists() and not files.spent.exists()


def _secret(usage: str) -> str:
    return f"m.cross_signing.{usage}"
