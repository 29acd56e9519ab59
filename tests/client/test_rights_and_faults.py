"""Rights, quotas and faults on real hosts."""

import asyncio
import contextlib

import pytest
from aiohttp.test_utils import unused_port

from federation import write_certificate
from waiting import until
from worldroom import Refused
from worldroom.client import neighbours
from worldroom.client.neighbours import Neighbours
from worldroom.client.stay import stay_in
from worldroom.matrix import rooms
from worldroom.matrix.server_acl import SERVER_ACL
from worldroom.matrix.session import v3
from worldroom.matrix.sync import Batch
from worldroom.replication.messages import Address, Spawn
from worldroom.replication.quotas import Quotas
from worldroom.replication.roles import Wishes
from worldroom.replication.signals import Description, Hangup, Invite, Status
from worldroom.testing import Homeserver
from worldroom.webrtc import switchboard


@pytest.fixture
async def named_and_numbered(tmp_path, stack):
    """Two federating Synapses on loopback. An ACL ignores ports, so only one goes by a name."""
    write_certificate(tmp_path)
    ports = {host: unused_port() for host in ("localhost", "127.0.0.1")}

    async def start(host, port):
        listener = {"port": port, "bind_addresses": ["127.0.0.1"], "type": "http", "tls": True}
        config = {
            "server_name": f"{host}:{port}",
            "tls_certificate_path": str(tmp_path / "tls.crt"),
            "tls_private_key_path": str(tmp_path / "tls.key"),
            "federation_verify_certificates": False,
            "federation_domain_whitelist": [f"{name}:{each}" for name, each in ports.items()],
            "ip_range_blacklist": [],
            "listeners": [listener | {"resources": [{"names": ["federation"]}]}],
        }
        server = Homeserver(tmp_path / str(port), config=config)
        return await asyncio.to_thread(stack.enter_context, server)

    return await asyncio.gather(*(start(*each) for each in ports.items()))


async def test_an_acl_puts_a_servers_people_out_and_tells_them_why(
    named_and_numbered, user, enter, floor
):
    here, there = named_and_numbered
    owner, eve = await asyncio.gather(user("owner", here), user("eve", there))
    room_id = await owner.create_world("W", scene=floor, public=True)
    host = await enter(owner, room_id)
    room = f"{room_id}?via={owner.user_id.partition(':')[2]}"
    eves = await enter(eve, room)
    await until(lambda: len(host.people) == 2)
    acl = {"allow": ["*"], "allow_ip_literals": False}
    await rooms.write_event(owner._session, room_id, SERVER_ACL, "", acl)
    await until(lambda: len(host.people) == 1)
    assert "server ACL" in str(await asyncio.wait_for(eves._stay.wait_until_over(), 30))


async def test_a_ban_passes_a_reading_that_hangs_and_outlasts_its_stale_answer(
    hosted, user, enter, monkeypatch
):
    room_id, owner, bot = hosted
    eve = await user("eve")
    await enter(eve, room_id, can_host=False)
    watch, read_state, steps, go_on = bot._stay.watch, rooms.read_state, [], asyncio.Event()

    async def slowly(session, room):
        state = await read_state(session, room)
        if session is bot._stay.account.session:
            steps.append(state)
            await go_on.wait()
        return state

    monkeypatch.setattr(rooms, "read_state", slowly)
    with watch.listening(lambda _: 1 / 0):  # nor does a broken listener hold it back
        watch._queue(Batch(gap=True))
        await until(lambda: steps and bot.people)
        await owner._session.request("POST", v3("rooms", room_id, "ban"), {"user_id": eve.user_id})
        await until(lambda: not bot.people)
    go_on.set()
    await until(lambda: watch.state is steps[0])
    assert not watch.state.is_joined(eve.user_id)


class Panic(BaseException):
    """As Rapier raises."""


def raising(kind):
    def fail(*_):
        raise kind("boom")

    return fail


async def test_a_newcomer_to_a_full_world_is_told_so_and_gets_in_later(user, floor, stack):
    ada, bob, bot = await asyncio.gather(user("ada"), user("bob"), user("bot"))
    room_id = await bot.create_world("W", scene=floor, public=True)
    wishes = Wishes(avatar=False, quotas=Quotas(people_per_world=1))
    host = await stack.enter_async_context(stay_in(bot._account, room_id, wishes))
    async with ada.join(room_id):
        with pytest.raises(Refused, match=r"This world is full.*quotas\.people_per_world"):
            await stack.enter_async_context(bob.join(room_id))
    await until(lambda: not host.visit.peer.links.incoming())
    async with bob.join(room_id) as world:
        assert world.host == bot.user_id


async def test_worlds_share_a_quota_of_people_and_not_their_faults(user, enter, floor, stack):
    ada, bob, bot = await asyncio.gather(user("ada"), user("bob"), user("bot"))
    wishes = Wishes(avatar=False, quotas=Quotas(people_per_host=1))

    async def hosted(opened):
        room_id = await bot.create_world("W", scene=floor, public=True)
        return room_id, await opened.enter_async_context(stay_in(bot._account, room_id, wishes))

    (first, _), (second, empty) = await asyncio.gather(hosted(stack), hosted(stack))
    adas = await enter(ada, first, can_host=False)
    await rooms.join_world(bob._session, second)
    await until(lambda: empty.watch.state.is_joined(bob.user_id))
    refusal = empty.visit.admit(Address(bob.user_id, "D", "0" * 16), 1)
    assert "quotas.people_per_host" in refusal.message
    link = adas._stay.visit.peer.follower.link

    async def break_and_wait(break_it):
        async with contextlib.AsyncExitStack() as opened:
            _, stay = await hosted(opened)
            break_it(stay.visit)
            waiting = asyncio.ensure_future(stay.visit.command(Spawn(0, "c", {})))
            error = await asyncio.wait_for(stay.wait_until_over(), 30)
            assert "A fault in worldroom" in str(error) and not stay.visit._switchboard._calls
            await asyncio.gather(waiting, return_exceptions=True)
        assert stay.visit.left_unsaved

    def tick_and_leaving(visit):
        visit.peer.host.step = visit.peer.host.finish = raising(Panic)
        visit.peer.links.dial(Address(bot.user_id, "ABSENT", "0" * 16), visit.now())

    await asyncio.gather(
        break_and_wait(tick_and_leaving),
        break_and_wait(lambda visit: setattr(visit._scribe._journal, "write", raising(KeyError))),
    )
    await adas.spawn({})
    assert adas._stay.visit.peer.follower.link is link


def test_heavy_worlds_leave_half_the_time_to_light_ones_that_run_late():
    def share_of_the_heavy(costs_s):
        shared, now = Neighbours(), 0.0
        due, spent = dict.fromkeys(costs_s, 0.0), dict.fromkeys(costs_s, 0.0)
        with contextlib.ExitStack() as opened:
            for name in costs_s:
                opened.enter_context(shared.including(name))
            while now < 60:
                name = min(due, key=due.get)
                started = max(now, due[name])
                now = started + costs_s[name]
                rest_s = shared.rest_s(name, started - due[name], costs_s[name], started)
                due[name] = max(started + 1 / 60, now + rest_s)
                spent[name] += costs_s[name]
        return sum(spent[name] for name in spent if costs_s[name] > neighbours.HEAVY_S) / now

    assert share_of_the_heavy({"a": 0.1}) > 0.99
    assert share_of_the_heavy({"a": 0.1, "light": 0.001}) == pytest.approx(0.5, abs=0.05)
    assert share_of_the_heavy({"a": 0.1, "b": 0.1, "light": 0.001}) == pytest.approx(0.5, abs=0.05)
    assert share_of_the_heavy({"a": 0.01, "light": 0.001}) == pytest.approx(0.6, abs=0.01)


async def test_one_accounts_offers_and_probes_wait_their_turn_and_anothers_do_not(
    hosted, user, enter, monkeypatch
):
    room_id, owner, bot = hosted
    visit, set_up, unsent, link = bot._stay.visit, [], [], switchboard.Link
    monkeypatch.setattr(switchboard, "SETUP_GAP_S", 3600)
    monkeypatch.setattr(switchboard, "Link", lambda *given: set_up.append(1) or link(*given))
    signal = visit.account.mail.signal

    async def stuck_for_the_owner(state, devices, *rest):
        if list(devices) == [owner.user_id]:
            unsent.append(rest)
            await asyncio.Event().wait()
        await signal(state, devices, *rest)

    monkeypatch.setattr(visit.account.mail, "signal", stuck_for_the_owner)
    for number in range(1000):
        caller = Address(owner.user_id, "D", f"{number:016x}")
        visit._courier.signal(caller, Status())
        visit._switchboard.receive(caller, 1, Invite(Description("offer", "v=0"), call_id="c"))
        if number > 10:
            visit._switchboard.receive(caller, 1, Hangup(call_id="c"))
    await enter(await user("ada"), room_id, can_host=False)
    assert (len(set_up), len(unsent)) == (1 + 2, 4)  # both ends of Ada's link are in this process
