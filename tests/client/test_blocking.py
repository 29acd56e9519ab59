import asyncio

import pytest

import worldroom
from signals import hear_until, speaking, tone, tone_db
from waiting import next_event, until
from worldroom import Arrived, CardSaid, Chat, Departed, Refused
from worldroom.matrix import ignoring
from worldroom.matrix.session import v3


def list_path(client):
    return v3("user", client.user_id, "account_data", "m.ignored_user_list")


def present(world):
    return {person.user_id for person in world.people.values()}


async def social_events_before(stream, last_words):
    seen = []
    while (event := await next_event(stream, Arrived | Departed | Chat)) != last_words:
        seen.append(event)
    return seen


async def test_a_blocked_person_is_hidden_until_unblocked(hosted, enter, user):
    room_id, ada, bot = hosted
    bob = await user("bob")
    adas, bobs = await asyncio.gather(enter(ada, room_id), enter(bob, room_id))
    await until(lambda: bob.user_id in present(adas))
    stream = adas.events()

    await adas.define_behavior("Hail", "function on(card, e) { if (e.text) world.say(e.text) }")
    his, hers = [await each.spawn({"behaviorModules": ["Hail"]}) for each in (bobs, adas)]

    await ada.block(bob.user_id)
    assert present(adas) == {ada.user_id}
    assert await ada.blocked() == [bob.user_id]
    cards_heard = adas.events()
    await bobs.use(his.id, text="his card")
    await bobs.use(hers.id, text="her card")
    assert (await next_event(cards_heard, CardSaid)).text == "her card"
    await bobs.say("hidden")
    async with bob.join(room_id):
        await until(lambda: len(bot.people) == 3)
    await until(lambda: len(bot.people) == 2)
    await adas.spawn({})  # answered after the views that told of that visit
    await bot.say("over")
    seen = await social_events_before(stream, Chat(bot.host, "over"))
    assert seen == [Departed(bobs.me.visit, bob.user_id)]
    assert present(bobs) == {ada.user_id, bob.user_id}

    await ada.unblock(bob.user_id)
    assert present(adas) == {ada.user_id, bob.user_id}
    await bobs.say("back")
    seen = await social_events_before(stream, Chat(bob.user_id, "back"))
    assert seen == [Arrived(bobs.me.visit, bob.user_id)]


async def test_a_blocked_host_is_not_heard_and_the_others_still_are(user, enter, floor):
    ada, bob, cy = await asyncio.gather(user("ada"), user("bob"), user("cy"))
    room_id = await bob.create_world("Choir", scene=floor, public=True)
    bobs = await enter(bob, room_id)
    adas, cys = await asyncio.gather(*(enter(each, room_id, can_host=False) for each in (ada, cy)))

    def with_bob(heard):
        return tone_db(heard, 500) > -30 and tone_db(heard, 2000) > -30

    async with speaking(bobs, tone(500)), speaking(cys, tone(2000)):
        await hear_until(adas, with_bob)
        await ada.block(bob.user_id)
        await hear_until(adas, lambda heard: tone_db(heard, 500) < -55 < -30 < tone_db(heard, 2000))
        await ada.unblock(bob.user_id)
        await hear_until(adas, with_bob)


async def test_host_and_guest_who_block_each_other_share_a_world(user, enter, floor):
    ada, bob = await asyncio.gather(user("ada"), user("bob"))
    await asyncio.gather(ada.block(bob.user_id), bob.block(ada.user_id))
    room_id = await ada.create_world("Feud", scene=floor, hosts=[bob.user_id])
    bobs = await enter(bob, room_id)  # by an invitation that sync withholds
    adas = await enter(ada, room_id, can_host=False)
    assert adas.host == bob.user_id
    card = await adas.spawn({"name": "olive branch"})
    await until(lambda: card.id in bobs.cards)
    assert (present(adas), present(bobs)) == ({ada.user_id}, {bob.user_id})


async def test_another_clients_change_reaches_all_who_share_a_login(hosted, enter, stack):
    room_id, ada, bot = hosted
    twin = await stack.enter_async_context(worldroom.connect(data_dir=ada._account.data_dir))
    worlds = [await enter(ada, room_id), await enter(twin, room_id)]
    for users in ({bot.host: {}}, {}):
        await ada._session.request("PUT", list_path(ada), {"ignored_users": users})
        for world in worlds:
            await until(lambda w=world, u=users: w._stay.account.blocks.user_ids == set(u))


async def test_the_rest_of_the_list_is_kept_and_bad_names_are_refused(user, monkeypatch):
    ada = await user("ada")
    theirs = {"ignored_users": {"@old:x.example": {"why": "spam"}}, "org.example.note": 1}
    await ada._session.request("PUT", list_path(ada), theirs)
    new = [f"@new{n}:x.example" for n in range(3)]
    await asyncio.gather(*map(ada.block, new))
    assert await ada.blocked() == [*new, "@old:x.example"]

    monkeypatch.setattr(ignoring, "MAX_IGNORED", 4)
    refusals = {"bob": "no user ID", None: "no user ID", ada.user_id: "yourself", "@a:b": "Unblock"}
    for bad, reason in refusals.items():
        with pytest.raises(Refused, match=reason):
            await ada.block(bad)
    await asyncio.gather(*map(ada.unblock, [*new, "@never:x.example"]))
    assert await ada._session.request("GET", list_path(ada)) == theirs

    await ada._session.request("PUT", list_path(ada), {"ignored_users": ["@a:b"]})
    assert await ada.blocked() == []
