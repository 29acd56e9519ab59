"""Olm and Megolm between real devices, with what a network or a homeserver can do to them."""

import contextlib
import hmac
import json
import secrets
import shutil
import sqlite3
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

import worldroom
from waiting import until
from worldroom.matrix import rooms
from worldroom.matrix.device_files import DeviceFiles
from worldroom.matrix.encryption import keyring, olm, reader, signatures
from worldroom.matrix.encryption.megolm import Megolm, NoKey
from worldroom.matrix.encryption.olm import Olm
from worldroom.matrix.encryption.store import KeysLost, KeyStore
from worldroom.matrix.session import Session, v3
from worldroom.matrix.signalling import send_signal
from worldroom.matrix.state import ENCRYPTION
from worldroom.matrix.sync import ENCRYPTED, SealedEvent, read_batch
from worldroom.replication.messages import Address, new_visit
from worldroom.replication.signals import Probe, push_signal

FIXTURES = Path(__file__).parents[1] / "fixtures"


class Member:
    """A device in a room, with no visit: it notes the chat and the probes that reach it."""

    def __init__(self, client, room_id):
        self.account, self.room_id = client._account, room_id
        self.session, self.user_id = client._session, client.user_id
        self.chat, self.probes = [], []

    @contextlib.asynccontextmanager
    async def watching(self):
        async with self.account.watch(self.room_id, in_person=False) as self.watch:
            with self.watch.listening(self._note):
                yield self

    def _note(self, update):
        self.chat += [line.text for line in update.chat]
        self.probes += [each.signal.term for each in update.signals]

    def probe_content(self, term, device_id=None):
        me = Address(
            self.user_id, device_id or self.session.device_id, new_visit(self.user_id, "0" * 8)
        )
        return push_signal(self.room_id, me, None, Probe(term=term))

    async def probe(self, to, term, device_id=None, **more):
        content = self.probe_content(term, device_id) | more
        await self.account.mail.signal(
            self.watch.state, {to.user_id: "*"}, Probe.event_type, content
        )

    async def say(self, text):
        """Returns the content of the event."""
        await self.account.mail.say(self.watch.state, text)
        path = v3("rooms", self.room_id, "messages") + "?dir=b&limit=1"
        return (await self.session.request("GET", path))["chunk"][0]["content"]

    async def post(self, content):
        path = v3("rooms", self.room_id, "send", ENCRYPTED, secrets.token_hex(8))
        await self.session.request("PUT", path, content)

    async def hears(self, text):
        await until(lambda: text in self.chat)


@pytest.fixture
async def ada(user, stack, floor):
    client = await user("ada")
    room_id = await client.create_world("W", scene=floor, public=True, encrypted=True)
    return await stack.enter_async_context(Member(client, room_id).watching())


@pytest.fixture
def run_as(ada, tmp_path):
    """`run_as(account, folder)` is one run of a program in Ada's room, on that folder's device."""

    @contextlib.asynccontextmanager
    async def run(account, folder="bob"):
        async with (
            worldroom.connect(
                homeserver=account.homeserver,
                user_id=account.user_id,
                password=account.password,
                data_dir=tmp_path / folder,
            ) as client,
            Member(client, ada.room_id).watching() as member,
        ):
            yield member

    return run


async def test_signals_count_only_from_the_device_that_they_name_and_keys_rotate(
    ada, register, run_as
):
    account = await register("bob")
    async with run_as(account) as bob:
        await send_signal(bob.session, {ada.user_id: "*"}, Probe.event_type, bob.probe_content(1))
        first = await ada.say("one")
        assert (await ada.say("two"))["session_id"] == first["session_id"]
        async with run_as(account, "phone") as phone:
            await bob.probe(ada, 2, phone.session.device_id)
            await bob.probe(ada, 0, deep=json.loads("[" * 99 + "]" * 99))
            await phone.probe(ada, 3)
            await bob.probe(ada, 4)
            await until(lambda: len(ada.probes) >= 2)
            await ada.probe(bob, 5)
            await ada.probe(ada, 6)
            assert (await ada.say("three"))["session_id"] == first["session_id"]
            await phone.hears("three")
            await until(lambda: bob.probes == phone.probes == [5])
            assert (phone.chat, sorted(ada.probes)) == (["three"], [3, 4, 6])
            await phone.session.call(lambda nio: nio.logout())
        await bob.say("sync has told of the logout by now")
        await ada.hears("sync has told of the logout by now")
        without_phone = await ada.say("four")
        await bob.hears("four")
        await ada.session.call(lambda nio: nio.room_kick(ada.room_id, bob.user_id))
        without_bob = await ada.say("five")
    used = [first, without_phone, without_bob]
    for limit in ({"rotation_period_msgs": 1}, {"rotation_period_ms": 1}):
        content = {"algorithm": signatures.MEGOLM, **limit}
        await rooms.write_event(ada.session, ada.room_id, ENCRYPTION, "", content)
        await until(lambda content=content: ada.watch.state.content(ENCRYPTION) == content)
        used.append(await ada.say("again"))
    assert len({content["session_id"] for content in used}) == 5


async def test_room_keys_count_however_late_and_a_lost_session_mends(
    ada, register, run_as, tmp_path, monkeypatch
):
    monkeypatch.setattr(reader, "NOTICE_AFTER_S", 0.3)
    account, held, request = await register("bob"), [], Session.request
    async with run_as(account) as bob:
        keys = DeviceFiles(tmp_path / "bob", bob.user_id, bob.session.device_id).keys
    backup = keys.read_bytes()
    await ada.say("while he is away")
    await ada.probe(bob, 1)
    async with run_as(account) as bob:
        original = await ada.say("with the key that waited")
        await bob.hears("with the key that waited")
        await ada.post(original)
        await bob.hears(reader.UNREADABLE)
        assert (bob.chat, bob.probes) == (["with the key that waited", reader.UNREADABLE], [])

        async def slow_to_devices(self, method, path, body=None, timeout_s=30):
            if "sendToDevice" in path:
                return held.append((method, path, body))
            return await request(self, method, path, body, timeout_s)

        with monkeypatch.context() as patch:
            patch.setattr(Session, "request", slow_to_devices)
            await bob.say("before its key")
        await until(lambda: ada.chat.count(reader.UNREADABLE) == 2)
        await bob.session.request(*held[0])
        await ada.hears("before its key")

    keys.write_bytes(backup)
    async with run_as(account) as bob:
        await ada.say("he has lost its key, and our session")
        await ada.probe(bob, 2)
        await bob.hears("he has lost its key, and our session")
        await ada.probe(bob, 3)
        await until(lambda: bob.probes == [3])


async def test_a_device_whose_keys_change_is_a_new_device(ada, register, run_as, tmp_path):
    account = await register("bob")
    async with run_as(account) as bob:
        first = await ada.say("one")
        await bob.hears("one")
        await bob.session.call(lambda nio: nio.logout())
    device_id = bob.session.device_id
    DeviceFiles(tmp_path / "bob", bob.user_id, device_id).remove_keys()
    async with run_as(account) as bob:
        assert bob.session.device_id == device_id
        await bob.probe(ada, 1)
        await until(lambda: ada.probes == [1])
        assert (await ada.say("two"))["session_id"] != first["session_id"]
        await bob.hears("two")


async def test_a_device_whose_one_time_keys_ran_out_is_reached_and_supplies_more(
    ada, register, run_as, monkeypatch
):
    monkeypatch.setattr(keyring, "ONE_TIME_KEYS", 4)
    monkeypatch.setattr(olm, "FALLBACK_LIFE_S", -1)
    account = await register("bob")
    async with run_as(account) as bob:
        wanted = {"one_time_keys": {bob.user_id: {bob.session.device_id: "signed_curve25519"}}}

    async def claim():
        reply = await ada.session.request("POST", v3("keys", "claim"), wanted)
        [key] = reply["one_time_keys"][bob.user_id][bob.session.device_id].values()
        return key

    claimed = [await claim() for _ in range(5)]
    assert ["fallback" in key for key in claimed] == [False] * 4 + [True]
    await ada.say("by the fallback key")
    async with run_as(account) as bob:
        await ada.say("hello")
        await bob.hears("hello")

        async def is_supplied():
            return "fallback" not in await claim()

        await until(is_supplied)
    assert [await claim() for _ in range(9)][-1] != claimed[-1]


@pytest.fixture
def device(tmp_path, request):
    def make(user_id, path=None):
        store = KeyStore(path or tmp_path / secrets.token_hex(4))
        request.addfinalizer(store.close)
        return Olm(store, user_id, "D"), Megolm(store)

    return make


def test_what_is_forged_redirected_or_malformed_is_not_read(device):
    (ada, _), (bob, _), (eve, _) = (device(f"@{name}:x") for name in ("ada", "bob", "eve"))
    assert signatures.read_device("@bob:x", "D", bob.device_keys) == bob.me
    swapped = bob.device_keys["keys"] | {"curve25519:D": eve.me.curve25519}
    for listed in (eve.device_keys, bob.device_keys | {"keys": swapped}, {"keys": 1}, None):
        assert signatures.read_device("@bob:x", "D", listed) is None
    [eves], [bobs] = (
        each.keys_to_publish(0, True, 0)["fallback_keys"].values() for each in (eve, bob)
    )
    ada.start_sessions({bob.me: eves})
    assert ada.strangers([bob.me]) == [bob.me]
    ada.start_sessions({bob.me: bobs})

    def letter(sender="@ada:x", **changed):
        return {"sender": sender, "content": ada.encrypt([bob.me], "t", {"n": 1})[bob.me] | changed}

    bodies = (
        {"type": kind, "body": body} for kind in (0, 1, -1, 2**70) for body in ("", "é", "AAAA")
    )
    broken = [letter(ciphertext={bob.me.curve25519: each}) for each in bodies]
    for event in (letter("@eve:x"), letter(sender_key="?"), letter(algorithm="x"), {}, *broken):
        assert bob.decrypt(event) is None
    assert bob.decrypt(sound := letter()).payload.content == {"n": 1}
    assert bob.decrypt(sound).payload is None and eve.decrypt(sound) is None
    boast = {"type": Probe.event_type, "sender": "@ada:x", "content": {}, "encrypted": True}
    [signal] = read_batch({"next_batch": "s", "to_device": {"events": [boast]}}, "@bob:x").signals
    assert not signal.encrypted


def with_a_ratchet_key_of_zeros(to, one_time_key):
    """An Olm pre-key message that is sound otherwise, and its sender's key."""
    own, base = X25519PrivateKey.generate(), X25519PrivateKey.generate()
    theirs, once = (signatures.from_base64(key) for key in (to.curve25519, one_time_key))
    pairs = (own, once), (base, theirs), (base, once)
    secret = b"".join(ours.exchange(X25519PublicKey.from_public_bytes(key)) for ours, key in pairs)
    chain = HKDF(SHA256(), 64, None, b"OLM_ROOT").derive(secret)[32:]
    keys = HKDF(SHA256(), 80, None, b"OLM_KEYS").derive(hmac.digest(chain, b"\1", "sha256"))
    text = Cipher(algorithms.AES(keys[:32]), modes.CBC(keys[64:])).encryptor().update(b"\x10" * 16)
    message = b"\3\x0a\x20%b\x10\0\x22\x10%b" % (bytes(32), text)
    message += hmac.digest(keys[32:64], message, "sha256")[:8]
    own, base = (key.public_key().public_bytes_raw() for key in (own, base))
    body = b"\3\x0a\x20%b\x12\x20%b\x1a\x20%b\x22%c%b" % (once, base, own, len(message), message)
    return signatures.to_base64(own), {"type": 0, "body": signatures.to_base64(body)}


def test_a_device_with_broken_keys_costs_only_itself(device):
    (ada, _), (bob, _) = device("@ada:x"), device("@bob:x")
    for length in (31, 33):
        keys = bob.device_keys["keys"] | {"ed25519:D": signatures.to_base64(bytes(length)) + "="}
        assert signatures.read_device("@bob:x", "D", bob.device_keys | {"keys": keys}) is None

    [adas], [bobs] = (
        each.keys_to_publish(0, True, 0)["fallback_keys"].values() for each in (ada, bob)
    )
    ada.start_sessions({bob.me: bobs})
    key, message = with_a_ratchet_key_of_zeros(ada.me, adas["key"])
    content = {"algorithm": signatures.OLM, "sender_key": key}
    ada.decrypt(
        {"sender": "@eve:x", "content": content | {"ciphertext": {ada.me.curve25519: message}}}
    )
    eve = signatures.Device("@eve:x", "D", key, "")
    assert not ada.strangers([eve])
    assert list(ada.encrypt([eve, bob.me], "t", {})) == [bob.me]


def test_keys_of_format_1_still_open_and_other_files_say_what_is_wrong(device, tmp_path):
    path = Path(shutil.copy(FIXTURES / "keys-1.sqlite", tmp_path))
    sent = json.loads((FIXTURES / "keys-1.json").read_text())
    bob, megolm = device("@bob:x", path)
    assert bob.decrypt(sent["to_device"]).payload.content == {"n": 2}
    event = SealedEvent("!room", "@ada:x", "$1", sent["in_room"])
    assert megolm.decrypt(event).content == megolm.decrypt(event).content == {"body": "hello"}
    for room_id, sender in (("!room", "@eve:x"), ("!other", "@ada:x")):
        with pytest.raises(NoKey):
            megolm.decrypt(SealedEvent(room_id, sender, "$1", sent["in_room"]))

    with contextlib.closing(sqlite3.connect(tmp_path / "newer")) as newer:
        newer.execute("PRAGMA user_version = 2")
    with pytest.raises(worldroom.WorldroomError, match="Update worldroom"):
        KeyStore(tmp_path / "newer")
    (tmp_path / "damaged").write_bytes(b"x" * 4096)
    with pytest.raises(KeysLost, match="Log in again"):
        KeyStore(tmp_path / "damaged")
