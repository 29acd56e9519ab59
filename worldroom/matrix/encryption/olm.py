"""This device's identity, and its Olm sessions with others. All state is in the store."""

import contextlib
from dataclasses import dataclass
from typing import Any

import msgspec
import vodozemac
from vodozemac import AnyOlmMessage, Curve25519PublicKey

from worldroom.matrix.encryption import signatures
from worldroom.matrix.encryption.signatures import OLM, ONE_TIME_KEY, Device
from worldroom.matrix.encryption.store import PICKLE_KEY, KeyStore, Shelf

FALLBACK_LIFE_S = 3600
"""A used fallback key stays this long. Only the one before it is kept, for late messages."""


class _Account(msgspec.Struct):
    pickle: str
    fallback_made_at: int = 0


_ACCOUNT = Shelf("account", _Account, per_owner=1)
_SESSIONS = Shelf("olm", str, per_owner=8)
_CROSS_SIGNATURE = Shelf("cross-signature", dict[str, str], per_owner=1)


class _SigningKey(msgspec.Struct, frozen=True):
    ed25519: str


class Payload(msgspec.Struct, frozen=True):
    type: str
    content: dict[str, Any]
    sender: str
    keys: _SigningKey
    recipient: str
    recipient_keys: _SigningKey


class _Ciphertext(msgspec.Struct, frozen=True):
    type: int
    body: str


class _Content(msgspec.Struct, frozen=True):
    algorithm: str
    sender_key: str
    ciphertext: dict[str, _Ciphertext]


class _Event(msgspec.Struct, frozen=True):
    sender: str
    content: _Content


@dataclass(frozen=True, slots=True)
class Opened:
    """It came from whoever holds `sender_key`. Whose device that is has yet to be checked."""

    sender: str
    sender_key: str
    payload: Payload | None
    """None if no session of ours could read it."""


class Olm:
    def __init__(self, store: KeyStore, user_id: str, device_id: str) -> None:
        self._store = store
        if store.get(_ACCOUNT) is None:
            store.put(_ACCOUNT, _Account(vodozemac.Account().pickle(PICKLE_KEY)))
        account = self._account()
        keys = account.curve25519_key.to_base64(), account.ed25519_key.to_base64()
        self.me = Device(user_id, device_id, *keys)
        self._describe()

    def sign(self, value: dict[str, Any]) -> dict[str, Any]:
        return signatures.signed(value, self._account(), self.me)

    def keep_cross_signature(self, self_signing_key: str, signature: str) -> None:
        """It goes with each message, so that a reader need not ask whether we are signed."""
        self._store.put(_CROSS_SIGNATURE, {f"ed25519:{self_signing_key}": signature})
        self._describe()

    def keys_to_publish(self, wanted: int, fallback_due: bool, now: int) -> dict[str, Any]:
        """For /keys/upload. The same keys come again until `mark_published`."""
        account, made_at = self._account(), self._record().fallback_made_at
        account.generate_one_time_keys(max(0, wanted - len(account.one_time_keys)))
        fallback: Any = account  # the stubs lack fallback keys
        if fallback_due and not fallback.fallback_key:
            fallback.generate_fallback_key()
            made_at = now
        self._store.put(_ACCOUNT, _Account(account.pickle(PICKLE_KEY), made_at))

        def offer(keys: dict[str, Curve25519PublicKey], **more: bool) -> dict[str, Any]:
            # vodozemac counts its IDs up, and a folder restored from a backup would repeat them.
            return {
                f"{ONE_TIME_KEY}:{key.to_bytes()[:8].hex()}": signatures.signed(
                    {"key": key.to_base64(), **more}, account, self.me
                )
                for key in keys.values()
            }

        return {
            "one_time_keys": offer(account.one_time_keys),
            "fallback_keys": offer(fallback.fallback_key, fallback=True),
        }

    def fallback_is_old(self, now: int) -> bool:
        return abs(now - self._record().fallback_made_at) > FALLBACK_LIFE_S

    def mark_published(self) -> None:
        account = self._account()
        account.mark_keys_as_published()
        self._keep_account(account)

    def strangers(self, devices: list[Device]) -> list[Device]:
        """Those with whom there is no session."""
        return [
            device
            for device in devices
            if not self._store.newest_first(_SESSIONS, _owner(device.user_id, device.curve25519))
        ]

    def start_sessions(self, claimed: dict[Device, Any]) -> None:
        """A one-time key that its device has not signed is passed over."""
        account = self._account()
        for device, key in claimed.items():
            if signatures.is_signed_by(key, device):
                with contextlib.suppress(KeyError, TypeError, ValueError):
                    session = account.create_outbound_session(
                        Curve25519PublicKey.from_base64(device.curve25519),
                        Curve25519PublicKey.from_base64(key["key"]),
                    )
                    self._keep(_owner(device.user_id, device.curve25519), session)

    def encrypt(
        self, devices: list[Device], event_type: str, content: dict[str, Any]
    ) -> dict[Device, dict[str, Any]]:
        """For each that has a session, by the one that was last made or heard from."""
        sealed = {}
        for device in devices:
            owner = _owner(device.user_id, device.curve25519)
            for pickle in self._store.newest_first(_SESSIONS, owner)[:1]:
                session = vodozemac.Session.from_pickle(pickle, PICKLE_KEY)
                payload = self._payload(device, event_type, content)
                try:
                    kind, body = session.encrypt(payload).to_parts()
                except ValueError:  # it sent a worthless ratchet key, which must cost only itself
                    continue
                self._keep(owner, session)
                message = {"type": kind, "body": signatures.to_base64(body)}
                sealed[device] = {
                    "algorithm": OLM,
                    "sender_key": self.me.curve25519,
                    "ciphertext": {device.curve25519: message},
                }
        return sealed

    def decrypt(self, raw: object) -> Opened | None:
        """None for what is malformed, or meant for someone else."""
        try:
            event = msgspec.json.decode(msgspec.json.encode(raw), type=_Event)
            key = Curve25519PublicKey.from_base64(event.content.sender_key)
            ours = event.content.ciphertext[self.me.curve25519]
            message = AnyOlmMessage.from_parts(ours.type, signatures.from_base64(ours.body))
        except (msgspec.MsgspecError, KeyError, ValueError, OverflowError, RecursionError):
            return None
        if event.content.algorithm != OLM:
            return None
        plaintext = self._plaintext(event.sender, key, message)
        if plaintext is None:
            return Opened(event.sender, key.to_base64(), None)
        try:
            payload = msgspec.json.decode(plaintext, type=Payload)
        except (msgspec.MsgspecError, UnicodeError, RecursionError):
            return None
        named = payload.sender, payload.recipient, payload.recipient_keys.ed25519
        if named != (event.sender, self.me.user_id, self.me.ed25519):
            return None
        return Opened(event.sender, key.to_base64(), payload)

    def _plaintext(
        self, sender: str, key: Curve25519PublicKey, message: AnyOlmMessage
    ) -> bytes | None:
        owner, opening = _owner(sender, key.to_base64()), message.to_pre_key()
        for pickle in self._store.newest_first(_SESSIONS, owner):
            session = vodozemac.Session.from_pickle(pickle, PICKLE_KEY)
            if opening and not session.session_matches(opening):
                continue
            try:
                plaintext = session.decrypt(message)
            except ValueError:
                if opening:  # a replay, which a fallback key would open a second time
                    return None
                continue
            self._keep(owner, session)
            return plaintext
        if opening is None:
            return None
        account = self._account()
        try:
            session, plaintext = account.create_inbound_session(key, opening)
        except ValueError:
            return None
        self._keep_account(account)
        self._keep(owner, session)
        return plaintext

    def _payload(self, to: Device, event_type: str, content: dict[str, Any]) -> bytes:
        keys = _SigningKey(self.me.ed25519), _SigningKey(to.ed25519)
        payload = Payload(event_type, content, self.me.user_id, keys[0], to.user_id, keys[1])
        # With these, matrix-js-sdk reads a message from a device that it has not fetched yet.
        more = {"sender_device": self.me.device_id, "sender_device_keys": self.device_keys}
        return msgspec.json.encode(msgspec.structs.asdict(payload) | more)

    def _describe(self) -> None:
        keys = self.sign(signatures.describe(self.me))
        keys["signatures"][self.me.user_id] |= self._store.get(_CROSS_SIGNATURE) or {}
        self.device_keys = keys

    def _record(self) -> _Account:
        record = self._store.get(_ACCOUNT)
        assert record is not None
        return record

    def _account(self) -> vodozemac.Account:
        return vodozemac.Account.from_pickle(self._record().pickle, PICKLE_KEY)

    def _keep_account(self, account: vodozemac.Account) -> None:
        pickle = account.pickle(PICKLE_KEY)
        self._store.put(_ACCOUNT, _Account(pickle, self._record().fallback_made_at))

    def _keep(self, owner: str, session: vodozemac.Session) -> None:
        self._store.put(_SESSIONS, session.pickle(PICKLE_KEY), owner, session.session_id)


def _owner(user_id: str, curve25519: str) -> str:
    return f"{user_id} {curve25519}"
