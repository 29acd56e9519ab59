"""Cross-signing on a real Synapse. Others' code is the judge: matrix-js-sdk, and signedjson."""

import asyncio
import contextlib
import json
import logging
import shutil
import stat
from asyncio.subprocess import PIPE
from pathlib import Path

import pytest
from aiohttp import ClientSession, web
from inviting import host_bot
from signedjson.key import decode_verify_key_base64
from signedjson.sign import verify_signed_json

import worldroom
from waiting import until
from worldroom.client import logins
from worldroom.hosting.settings import Encryption
from worldroom.matrix.device_files import DeviceFiles
from worldroom.matrix.encryption import secret_storage, self_signing
from worldroom.matrix.encryption.cross_signing import examine
from worldroom.matrix.encryption.identity import kept_identities
from worldroom.matrix.login import password_login
from worldroom.matrix.session import v3

ROOT = Path(__file__).parents[2]
PASSPHRASE = "correct hörse battery staple"


class Device:
    def __init__(self, client):
        self.client, self.account, self.session = client, client._account, client._session
        self.name = client.user_id, self.session.device_id
        self.files = DeviceFiles(self.account.data_dir, *self.name)

    async def sign(self, recovery=""):
        await self.account.wait_until_live()
        await self.account.cross_sign(recovery)

    def examine(self, recovery=""):
        return examine(self.session, self.files, recovery)

    async def signed_by(self):
        """The master key from which signatures lead to this device, or None."""
        me, device_id = self.name
        found = await self.session.request("POST", v3("keys", "query"), {"device_keys": {me: []}})
        if me not in found.get("master_keys", {}):
            return None
        master, own, for_users = (
            found[f"{usage}_keys"][me] for usage in ("master", "self_signing", "user_signing")
        )
        device = found["device_keys"][me].get(device_id)
        if not (device and own["keys"].keys() <= device["signatures"][me].keys()):
            return None
        for signer, signed in ((master, own), (master, for_users), (own, device)):
            (public,) = signer["keys"].values()
            verify_signed_json(signed, me, decode_verify_key_base64("ed25519", public, public))
        return next(iter(master["keys"].values()))


@pytest.fixture
def run_as(tmp_path, monkeypatch):
    """`run_as(account, folder)` is one run of a program on that folder's device."""
    monkeypatch.setattr(secret_storage, "ITERATIONS", 1000)

    @contextlib.asynccontextmanager
    async def run(account, folder, homeserver=None):
        async with worldroom.connect(
            homeserver=homeserver or account.homeserver,
            user_id=account.user_id,
            password=account.password,
            data_dir=tmp_path / folder,
        ) as client:
            yield Device(client)

    return run


@pytest.fixture
def warnings(caplog):
    """Calling it gives those that were logged since the last call."""

    def take():
        said = [each.getMessage() for each in caplog.records if each.levelno >= logging.WARNING]
        caplog.clear()
        return said

    return take


@pytest.fixture(scope="module")
async def element():
    """`await element("method", ...)` calls one in viewer/tests/strict-client.mjs."""
    script = ROOT / "viewer/tests/strict-client.mjs"
    node = await asyncio.create_subprocess_exec("node", script, stdin=PIPE, stdout=PIPE)

    async def call(*request):
        node.stdin.write(json.dumps(request).encode() + b"\n")
        return json.loads(await node.stdout.readline())

    yield call
    await node.communicate(b"")


async def log_in(element, account):
    login = await password_login(account.homeserver, account.user_id, account.password, "")
    await element("logIn", login.homeserver, login.user_id, login.device_id, login.access_token)


async def test_a_client_that_excludes_unsigned_devices_talks_with_a_host_bot(
    element, register, run_as, floor
):
    ada = await register("ada")
    async with run_as(await register("bot"), "bot") as bot, run_as(ada, "ada") as owner:
        room_id = await owner.client.create_world(
            "W", scene=floor, encrypted=True, hosts=[bot.client.user_id]
        )
        await log_in(element, ada)
        recovery_key = await element("setUpRecovery", PASSPHRASE)

        async def reads(text):
            await until(lambda: is_read(text))

        async def is_read(text):
            return await element("read", room_id) == text

        heard = []
        async with bot.account.watch(room_id, in_person=False) as watch:
            async with host_bot(bot.client, room_id, encryption=Encryption(cross_sign=False)):
                await bot.account.mail.say(watch.state, "unsigned")
                await reads("UNSIGNED_SENDER_DEVICE")
                assert not bot.files.identity.exists()

            async with host_bot(bot.client, room_id):
                await until(lambda: element("isSignedByOwner", *bot.name))
                await bot.account.mail.say(watch.state, "signed")
                await reads("signed")
                with watch.listening(lambda update: heard.extend(x.text for x in update.chat)):
                    await element("say", room_id, "welcome")
                    await until(lambda: "welcome" in heard)

        # A person's account: only what Element gave her signs another device.
        await owner.sign()
        assert await owner.signed_by() is None
        await owner.sign(f" {recovery_key.replace(' ', '')}\r\n")
        await until(lambda: element("isSignedByOwner", *owner.name))
        async with run_as(ada, "ada again") as again:
            await again.sign(PASSPHRASE)
            assert await again.signed_by() == await owner.signed_by() is not None
            typo = recovery_key[:-1] + ("2" if recovery_key.endswith("3") else "3")
            assert "wrong or missing character" in (await again.examine(typo)).advice
        assert not owner.files.identity.exists()


async def test_an_identity_outlives_a_logout_and_with_a_passphrase_the_data_folder(
    element, register, run_as, warnings, tmp_path
):
    account = await register("bot")
    async with run_as(account, "first") as first, run_as(account, "first") as beside:
        before = await first.examine()
        assert (before.is_signed, before.ok) == (False, True)
        assert not first.files.keys.exists() and not first.files.identity.exists()
        await first.account.wait_until_live()
        await asyncio.gather(beside.sign(), first.sign())  # one of them by order
        master = await first.signed_by()
        assert master and (await first.examine()).is_signed
        assert stat.S_IMODE(first.files.identity.stat().st_mode) == 0o600
    await logins.log_out(tmp_path / "first")

    async with run_as(account, "first") as second, run_as(account, "lost") as lost:
        assert second.name != first.name
        await second.sign("too short")
        assert await second.signed_by() == master
        (said,) = warnings()
        assert "only in the data folder" in said and "16 characters" in said
        assert not (await second.examine("too short")).ok

        async def is_refused(recovery, why):
            await lost.sign(recovery)
            (said,) = warnings()
            verdict = await lost.examine(recovery)
            assert why in said and why in verdict.advice and not verdict.ok
            assert not recovery or recovery not in said
            assert await lost.signed_by() is None and await second.signed_by() == master

        await is_refused("", "Set `recovery_key`")
        await is_refused(PASSPHRASE, "does not hold its cross-signing keys")
        await second.sign(PASSPHRASE)
        await is_refused(PASSPHRASE.upper(), "does not open")
        await second.sign(PASSPHRASE.upper())
        assert "does not open" in warnings()[0]
        assert (await lost.examine(PASSPHRASE)).ok
        await lost.sign(PASSPHRASE)
        assert await lost.signed_by() == master and not warnings()

    await log_in(element, account)
    assert await element("recover", PASSPHRASE)


async def test_two_devices_at_once_make_one_identity_and_borrowed_keys_none(
    register, run_as, warnings, tmp_path
):
    account = await register("bot")
    async with run_as(account, "a") as a, run_as(account, "b") as b:
        await asyncio.gather(a.sign(), b.sign())
        assert [await a.signed_by(), await b.signed_by()].count(None) == 1
        (said,) = warnings()
        assert "never replaces" in said

    async with run_as(await register("ada"), "element") as hers:
        room_id = await hers.client.create_world("W", encrypted=True)
        async with hers.account.watch(room_id, in_person=False):
            (tmp_path / "borrowed").mkdir()
            shutil.copy(tmp_path / "element/login.json", tmp_path / "borrowed")
    async with worldroom.connect(data_dir=tmp_path / "borrowed") as client:
        borrower = Device(client)
        assert "another program" in (await borrower.examine()).advice
        await borrower.sign()
        (said,) = warnings()
        assert "another program" in said and not borrower.files.identity.exists()


async def test_a_homeserver_that_wants_a_password_or_fails_midway_loses_no_keys(
    homeserver, register, run_as, website, stack, warnings, monkeypatch
):
    monkeypatch.setattr(self_signing, "FIRST_RETRY_S", 0.01)
    http = await stack.enter_async_context(ClientSession(homeserver.url))
    password_wanted = {"session": "s", "flows": [{"stages": ["m.login.password"]}], "params": {}}
    seen = set()

    async def flaky(request):
        """Takes each kind of write, and loses its first answer."""
        if password_wanted and request.path.endswith("device_signing/upload"):
            return web.json_response(password_wanted, status=401)
        token = {k: v for k, v in request.headers.items() if k == "Authorization"}
        async with http.request(
            request.method, request.raw_path, data=await request.read(), headers=token
        ) as reply:
            body = await reply.read()
        kind = request.path.partition(".key.")[0]
        is_write = request.method == "PUT" or kind.endswith(("signing/upload", "signatures/upload"))
        if is_write and kind not in seen:
            seen.add(kind)
            return web.Response(status=502)
        return web.Response(status=reply.status, body=body, content_type="application/json")

    account = await register("bot")
    async with run_as(account, "bot", await website(flaky)) as bot:
        await bot.sign(PASSPHRASE)
        (said,) = warnings()
        assert "only with a password" in said and await bot.signed_by() is None
        password_wanted.clear()
        await bot.sign(PASSPHRASE)
        (identity,) = kept_identities(bot.files.identity, account.user_id)
        assert await bot.signed_by() == identity.public and len(seen) == 7
    async with run_as(account, "new") as new:
        await new.sign(PASSPHRASE)
        assert await new.signed_by() == identity.public and not warnings()


def test_an_identity_of_format_1_still_opens_and_a_damaged_one_says_so(tmp_path):
    path = Path(shutil.copy(ROOT / "tests/fixtures/identity-1.sqlite", tmp_path))
    (identity,) = kept_identities(path, "@bot:example.org")
    # The public key of the first test vector of RFC 8032, whose seed the sample holds.
    assert identity.public == "11qYAYKxCrfVS/7TyWQHOg7hcvPapiMlrwIaaPcHURo"
    assert identity.master not in repr(identity)
    path.write_bytes(b"x" * 4096)
    with pytest.raises(worldroom.WorldroomError, match="Restore that file"):
        kept_identities(path, "@bot:example.org")
