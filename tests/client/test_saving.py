"""Journals, checkpoints, undo and upgrades, on real Synapse."""

import asyncio
import hashlib
import itertools
from datetime import UTC, datetime

import pytest

import worldroom
from waiting import near, next_event, until
from worldroom.client import checkpoints, keeper
from worldroom.matrix import rooms
from worldroom.matrix.session import v3
from worldroom.matrix.state import CHECKPOINT, CONFIG
from worldroom.storage.journal import Journal
from worldroom.worlds.ledger import Version, mark

FAR = {"translation": [500, 0, 0], "global": True}


@pytest.fixture(autouse=True)
def short_elections(monkeypatch):
    """Most of these tests wait for hosts that are known to be gone."""
    monkeypatch.setattr("worldroom.replication.election.ANSWER_WAIT_S", 0.5)
    monkeypatch.setattr("worldroom.client.visit.ANSWER_WAIT_S", 1)


@pytest.fixture
def empty_disk(tmp_path):
    """Moves a client's journals to a new, empty folder."""
    numbers = itertools.count()

    def move(client):
        client._account.data_dir = tmp_path / f"disk{next(numbers)}"
        return client

    return move


@pytest.fixture
async def saved(user, floor):
    """(owner, room ID, card ID): one card, in a journal and a checkpoint, with nobody inside."""
    owner = await user("owner")
    room_id = await owner.create_world("Saved", scene=floor, public=True)
    async with owner.join(room_id) as world:
        return owner, room_id, (await world.spawn({"n": 1, "none": None})).id


async def specs(client, room_id):
    async with client.join(room_id) as world:
        return {card.id: card.spec for card in world.cards.values()}


async def pointer(client, room_id):
    return await rooms.read_event(client._session, room_id, CHECKPOINT, client.user_id)


async def point(client, room_id, content):
    await rooms.write_event(client._session, room_id, CHECKPOINT, client.user_id, content)


async def set_levels(client, room_id, section, changes):
    levels = await rooms.read_event(client._session, room_id, "m.room.power_levels")
    levels[section] |= changes
    await rooms.write_event(client._session, room_id, "m.room.power_levels", "", levels)


async def moderator(user, owner, room_id):
    client = await user("mod")
    await rooms.join_world(client._session, room_id)
    await set_levels(owner, room_id, "users", {client.user_id: 50})
    return client


def stored_file(homeserver, content):
    name = content["url"].rsplit("/", 1)[1]
    path = homeserver._synapse._folder / "media/local_content" / name[:2] / name[2:4] / name[4:]
    assert hashlib.sha256(path.read_bytes()).hexdigest() == content["sha256"]
    return path


async def test_a_trusted_peer_with_an_empty_disk_brings_the_world_back(saved, user, empty_disk):
    owner, room_id, card = saved
    before = await pointer(owner, room_id)
    assert await specs(empty_disk(owner), room_id) == {card: {"n": 1, "none": None}}
    assert await pointer(owner, room_id) == before  # nothing changed, so nothing was written
    async with (await moderator(user, owner, room_id)).join(room_id) as world:
        await world.delete(card)
        cube = await world.spawn({"body": "dynamic", "translation": [3, 2, 0]})
        await until(lambda: "rotation" in world.cards[cube.id].spec)
    [(found, spec)] = (await specs(empty_disk(owner), room_id)).items()
    assert found == cube.id and near(spec["translation"], (3, 0.5, 0), 0.05)


async def test_an_ordinary_member_alone_sees_the_saved_world_and_cannot_change_it(saved, user):
    owner, room_id, card = saved
    async with (await user("ada")).join(room_id) as world:
        assert list(world.cards) == [card]
        await world.spawn({"name": "temporary"})
    assert list(await specs(owner, room_id)) == [card]


async def test_the_world_outlives_the_ban_of_its_only_writer(user, floor):
    owner = await user("owner")
    room_id = await owner.create_world("W", scene=floor, public=True)
    writer = await moderator(user, owner, room_id)
    async with writer.join(room_id) as world:
        card = await world.spawn({"n": 1})
    await set_levels(owner, room_id, "users", {writer.user_id: 0})
    await owner._session.call(lambda nio: nio.room_ban(room_id, writer.user_id))
    assert await specs(owner, room_id) == {card.id: {"n": 1}}


async def test_checkpoints_follow_changes_and_come_again_after_a_redaction(saved, monkeypatch):
    monkeypatch.setattr(keeper, "FIRST_CHECKPOINT_S", 0)
    monkeypatch.setattr(keeper, "CHECKPOINT_INTERVAL_S", 0)
    monkeypatch.setattr(keeper, "SYNC_LAG_S", 0.5)
    owner, room_id, card = saved
    async with owner.join(room_id) as world:
        state, first = world._stay.watch, await pointer(owner, room_id)

        def newest():
            return state.state.events[CHECKPOINT, owner.user_id]

        await world.edit(card, n=2)
        await until(lambda: newest().content != first)
        second = newest()
        await owner._session.call(lambda nio: nio.room_redact(room_id, second.event_id))
        await until(lambda: newest().event_id != second.event_id)
        assert newest().content["digest"] == second.content["digest"] != first["digest"]


async def test_a_damaged_checkpoint_is_reported_and_kept_and_the_one_before_is_used(
    saved, homeserver, empty_disk, caplog
):
    owner, room_id, card = saved
    async with owner.join(room_id) as world:
        await world.edit(card, n=2)
    damaged = await pointer(owner, room_id)
    path = stored_file(homeserver, damaged)
    good_bytes = path.read_bytes()
    path.write_bytes(bytes(len(good_bytes)))
    async with empty_disk(owner).join(room_id) as world:
        assert world.cards[card].spec["n"] == 1 and "its file is damaged" in caplog.text
        later = await world.spawn({})
    assert (await pointer(owner, room_id))["set_aside"] == [damaged]
    path.write_bytes(good_bytes)  # the operator restores it from a backup
    assert await specs(empty_disk(owner), room_id) == {card: {"n": 2, "none": None}, later.id: {}}


@pytest.mark.parametrize("fate", ["deleted", "redacted"])
async def test_a_lost_checkpoint_never_means_an_empty_world(saved, homeserver, empty_disk, fate):
    owner, room_id, card = saved
    if fate == "deleted":
        stored_file(homeserver, await pointer(owner, room_id)).unlink()
    else:
        event = (await rooms.read_state(owner._session, room_id)).events[CHECKPOINT, owner.user_id]
        await owner._session.call(lambda nio: nio.room_redact(room_id, event.event_id))
    lost, with_journal = await pointer(owner, room_id), owner._account.data_dir
    with pytest.raises(worldroom.WorldroomError, match=r"cannot be used.*has its journal"):
        await specs(empty_disk(owner), room_id)
    assert await pointer(owner, room_id) == lost
    owner._account.data_dir = with_journal
    assert list(await specs(owner, room_id)) == [card]
    assert list(await specs(empty_disk(owner), room_id)) == [card]


async def test_a_damaged_journal_gives_way_to_the_checkpoint(saved, caplog):
    owner, room_id, card = saved
    folder = Journal(owner._account.data_dir, room_id).folder
    (folder / "0.sqlite").write_bytes(b"garbage" * 1000)
    assert list(await specs(owner, room_id)) == [card] and "is damaged" in caplog.text
    assert [path.read_bytes() for path in folder.glob("*.damaged-*")] == [b"garbage" * 1000]


async def test_a_newer_checkpoint_is_refused_and_untouched(saved):
    owner, room_id, _ = saved
    await point(owner, room_id, {"version": 2, "elsewhere": "mxc://a/b"})
    with pytest.raises(worldroom.WorldroomError, match="newer worldroom"):
        await specs(owner, room_id)
    assert await pointer(owner, room_id) == {"version": 2, "elsewhere": "mxc://a/b"}


async def test_absurd_and_unauthorised_checkpoints_change_nothing(saved, user, empty_disk):
    owner, room_id, card = saved
    mod, other = await moderator(user, owner, room_id), await moderator(user, owner, room_id)
    member = await user("member")
    await rooms.join_world(member._session, room_id)

    async def forged(client, term):
        tombstone = Version(card, mark(term, "f" * 16, 1), owner.user_id)
        return await checkpoints.upload_checkpoint(client._session, [tombstone])

    await point(mod, room_id, await forged(mod, 2**40 - 1))
    await point(other, room_id, await forged(other, 999) | {"size": 2**50})
    with pytest.raises(worldroom.Refused):
        await point(member, room_id, await forged(member, 999))
    await set_levels(owner, room_id, "events", {CHECKPOINT: 0})
    await point(member, room_id, await forged(member, 999))
    async with empty_disk(owner).join(room_id) as world:
        await world.edit(card, n=2)
    assert (await specs(empty_disk(owner), room_id))[card]["n"] == 2


async def test_a_full_disk_refuses_edits_until_there_is_room(saved):
    owner, room_id, card = saved
    async with owner.join(room_id) as world:
        await world.edit(card, n=2)
        database = world._stay.visit._scribe._journal._writer
        database.execute("PRAGMA max_page_count = 1")  # SQLite's own "disk is full"
        for _ in range(2):
            with pytest.raises(worldroom.Refused, match="cannot write to its disk"):
                await world.edit(card, n="x" * 30_000)
        await until(lambda: world.cards[card].spec["n"] == 2)
        world._stay.visit._scribe._journal.close()  # the limit ends with the connection
        await until(lambda: not world._stay.visit.peer.store.disk_problem)
        await world.edit(card, m=1)
    assert (await specs(owner, room_id))[card] == {"n": 2, "none": None, "m": 1}


async def test_an_exit_that_cannot_checkpoint_says_so_and_the_next_start_does(
    saved, empty_disk, monkeypatch, caplog
):
    owner, room_id, card = saved
    with monkeypatch.context() as slow_homeserver:
        slow_homeserver.setattr(keeper, "EXIT_WAIT_S", 0)
        async with owner.join(room_id) as world:
            await world.edit(card, n=2)
    assert "not in the room yet" in caplog.text
    await specs(owner, room_id)
    assert (await specs(empty_disk(owner), room_id))[card]["n"] == 2


async def test_the_checkpoint_queue_serves_the_oldest_first_and_keeps_to_its_rate():
    queue, served = checkpoints.CheckpointQueue(), []

    async def write(unsaved_since, leaving=False):
        async with queue.turn(unsaved_since, leaving=leaving):
            served.append(unsaved_since)
            await asyncio.sleep(0)

    tasks = [asyncio.create_task(write(since)) for since in (9, 8, 3, 1, 7, 2, 4)]
    await until(lambda: len(served) == 5)
    await write(99, leaving=True)
    assert served == [9, 1, 2, 3, 4, 99]
    for task in tasks:
        task.cancel()
    await asyncio.wait(tasks)


async def test_undo_takes_back_one_persons_changes_even_from_an_empty_disk(saved, user, empty_disk):
    owner, room_id, card = saved
    vandal = await moderator(user, owner, room_id)
    async with owner.join(room_id) as mine, vandal.join(room_id, can_host=False) as theirs:
        other, earlier = await mine.spawn(FAR), await theirs.spawn({"name": "earlier"})
        await asyncio.sleep(0.05)
        since = datetime.now(UTC)
        await asyncio.sleep(0.05)
        await theirs.spawn({"name": "graffiti"})
        await theirs.delete(other.id)
        await theirs.edit(card, n=666, color="red")
        await mine.edit(card, color="blue")
    with pytest.raises(worldroom.Refused, match="power 50"):
        await (await user("ada")).undo(room_id, vandal.user_id, since=since)
    assert await empty_disk(owner).undo(room_id, vandal.user_id, since=since) == 3
    expected = {
        card: {"n": 1, "none": None, "color": "blue"},
        other.id: FAR,
        earlier.id: {"name": "earlier"},
    }
    async with empty_disk(owner).join(room_id) as world:
        assert {each.id: each.spec for each in world.cards.values()} == expected
        assert await owner.undo(room_id, vandal.user_id, since=since) == 0


async def upgrade(client, room_id):
    path = v3("rooms", room_id, "upgrade")
    return (await client._session.request("POST", path, {"new_version": "12"}))["replacement_room"]


async def test_an_upgrade_carries_cards_config_scene_and_people(hosted, user, enter, empty_disk):
    room_id, owner, bot = hosted
    ada = await enter(await user("ada"), room_id)
    card, events = await ada.spawn(FAR), ada.events()
    async with owner.join(room_id, can_host=False, avatar=False) as defining:
        await defining.define_prefab("mine", {"color": "red"})
    new_id = await upgrade(owner, room_id)
    await until(lambda: ada.room_id == bot.room_id == new_id and ada.host and ada.host == bot.host)
    await until(lambda: ada.host.startswith("@bot") if ada.host else False)
    await ada.edit(card.id, n=2)
    assert list(ada.cards) == [card.id]
    assert (await ada.spawn({"prefab": "mine"})).spec["color"] == "red"
    await ada.say("moved")
    assert (await next_event(events, worldroom.Chat)).text == "moved"
    old, new = [await rooms.read_state(owner._session, each) for each in (room_id, new_id)]
    assert (new.scene_url, new.content(CONFIG)) == (old.scene_url, old.content(CONFIG))
    async with owner.join(room_id) as by_old_id:
        assert by_old_id.room_id == new_id and by_old_id.cards[card.id].spec["n"] == 2


async def test_an_upgrade_with_nobody_inside_is_carried_by_whoever_comes_next(saved, empty_disk):
    owner, room_id, card = saved
    newest = await upgrade(owner, await upgrade(owner, room_id))
    assert list(await specs(empty_disk(owner), newest)) == [card]
    assert await pointer(owner, newest)


async def test_rooms_that_do_not_name_each_other_exchange_nothing(saved, floor, caplog):
    owner, room_id, card = saved
    request = {
        "creation_content": {
            "type": "org.matrix.msc3815.world",
            "predecessor": {"room_id": room_id},
        }
    }
    claimant = (await owner._session.request("POST", v3("createRoom"), request))["room_id"]
    await owner.set_scene(claimant, floor)
    assert await specs(owner, claimant) == {}
    elsewhere = await owner.create_world("Unrelated", scene=floor)
    async with owner.join(room_id) as world:
        tombstone = {"body": "moved", "replacement_room": elsewhere}
        await rooms.write_event(owner._session, room_id, "m.room.tombstone", "", tombstone)
        await until(lambda: "tombstone is ignored" in caplog.text)
        await world.edit(card, n=2)
        assert world.room_id == room_id
    assert await specs(owner, elsewhere) == {}


async def test_a_host_that_cannot_enter_the_new_room_stops_acknowledging_until_it_can(
    user, enter, floor
):
    owner, bot = await user("owner"), await user("bot")
    room_id = await owner.create_world("Private", scene=floor, hosts=[bot.user_id])
    world = await enter(bot, room_id)
    card = await world.spawn({"n": 1})
    new_id = await upgrade(owner, room_id)
    await until(lambda: world._stay.watch.is_replaced)
    with pytest.raises(worldroom.Refused, match="upgraded room"):
        await world.edit(card.id, n=2)
    await owner._session.call(lambda nio: nio.room_invite(new_id, bot.user_id))
    await until(lambda: world.room_id == new_id and card.id in world.cards)
    assert world.cards[card.id].spec == {"n": 1}
