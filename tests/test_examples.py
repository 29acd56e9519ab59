import asyncio
import http.server
import math
import sys
import threading

import pytest

import worldroom
from commands import Shell
from signals import speaking, tone, tone_db
from waiting import next_event, until
from worldroom.audio import speech
from worldroom.hosting import demo
from worldroom.hosting.examples import FOLDER as EXAMPLES
from worldroom.hosting.examples import load
from worldroom.testing import Simulator
from worldroom.worlds.builtin import plaza

GAME = {"behaviors": [EXAMPLES / "game" / "rules.py"], "cards": EXAMPLES / "game" / "arena.toml"}


@pytest.fixture
def news(monkeypatch):
    """The feed on loopback. It serves `news.text`, or hangs up while that is None."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            server.polls += 1
            if server.text is not None:
                self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n" + server.text.encode("utf-8-sig"))

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.text, server.polls = "Sunny", 0
        monkeypatch.setenv("FEED_URL", f"http://127.0.0.1:{server.server_port}/")
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def said(peer):
    return [e.text for e in peer.events if isinstance(e, worldroom.Chat | worldroom.CardSaid)]


async def test_the_greeter_greets_and_throws(hosted, register, user, enter, data_dir):
    room_id, _, bot = hosted
    await Shell(data_dir).log_in(await register("greeter"))
    heard = bot.events()
    greeter = await Shell(data_dir, program=[sys.executable]).spawn(
        EXAMPLES / "greeter.py", room_id
    )
    try:
        await until(lambda: bot.people)
        client = await user("ada")
        ada = await enter(client, room_id)
        assert (await next_event(heard, worldroom.Chat)).text == f"Welcome, {client.user_id}"
        await ada.say("cube")
        await until(lambda: ada.cards)
    finally:
        greeter.terminate()
        await greeter.communicate()


async def test_the_recorder_keeps_each_voice_apart(hosted, register, user, enter, data_dir):
    room_id, owner, _ = hosted
    account, folder = await register("recorder"), data_dir.parent / "recordings"
    async with worldroom.connect(homeserver=account.homeserver, access_token=account.access_token):
        pass
    recorder = await Shell(data_dir, program=[sys.executable]).spawn(
        EXAMPLES / "recorder.py", room_id, folder
    )
    try:
        ada, other = await asyncio.gather(enter(await user("ada"), room_id), enter(owner, room_id))
        async with speaking(ada, tone(500)), speaking(other, tone(900)):
            await until(lambda: sum(f.stat().st_size > 50_000 for f in folder.glob("*.wav")) == 2)
    finally:
        recorder.terminate()
        await recorder.communicate()
    for path, own, others in zip(sorted(folder.iterdir()), (500, 900), (900, 500), strict=True):
        samples = speech.read_file(path)
        assert tone_db(samples, own) > tone_db(samples, others) + 25


async def test_the_guide_the_feed_and_the_player_run_as_programs(
    register, user, enter, data_dir, news
):
    account, host = await asyncio.gather(register("bots"), user("host"))
    login = {"homeserver": account.homeserver, "access_token": account.access_token}
    async with worldroom.connect(**login) as client:
        room_id = await client.create_world("Gems", cards=GAME["cards"], hosts=[host.user_id])
    world = await enter(host, room_id, behaviors=[*GAME["behaviors"], EXAMPLES / "feed.py"])
    heard, shell = world.events(), Shell(data_dir, program=[sys.executable])
    names = ("guide.py", "feed.py", "game/player.py")
    programs = [await shell.spawn(EXAMPLES / name, room_id) for name in names]
    try:
        await until(lambda: any(c.spec.get("text") == "Sunny" for c in world.cards.values()))
        await until(
            lambda: world.cards["arena"].spec["players"].get(account.user_id, {}).get("gems")
        )
        await until(
            lambda: any(
                math.dist(who.position or (0, 0, 0), (2, 0, 2.5)) < 0.3
                for who in world.people.values()
            )
        )
        await world.say("tour")
        while (await next_event(heard, worldroom.Chat)).text != "This way, please.":
            pass
    finally:
        for program in programs:
            program.terminate()
            await program.communicate()


def test_the_guide_waits_for_a_straggler_and_gives_up_on_one_who_leaves():
    example = load("guide.py")
    example.PATIENCE_S, example.TALK_S = 6, 1
    with Simulator() as sim:
        sim.set_scene(plaza())
        guide = sim.join("guide", bot=example.guide, listed=True)
        sim.run(2)
        ada = sim.join("ada", can_host=False)
        sim.run_until(lambda: 'Welcome, ada! Say "tour" for a look round.' in said(ada))
        ada.say(" Tour")
        sim.run_until(lambda: "I will wait for you here." in said(ada))
        waiting_at = guide.position
        sim.run(2)
        assert math.dist(guide.position, waiting_at) < 0.5
        for place, words in example.STOPS[:2]:
            while words not in said(ada):
                assert sim.now < 60
                ada.walk_to(guide.position)
                sim.run(0.5)
            assert math.dist(guide.position, place) < 0.5
        sim.leave(ada)
        sim.run_until(lambda: math.dist(guide.position, example.HOME) < 0.5)
        assert said(guide)[-1] == "That is the end of the tour."
        assert example.STOPS[2][1] not in said(guide)


def test_the_feed_outlives_its_server_and_its_host_and_is_not_for_every_member(news):
    example = load("feed.py")
    with Simulator(behaviors=[example.Feed]) as sim:
        host, ada = sim.join("host", listed=True, avatar=False), sim.join("ada", power=50)
        card = ada.spawn(example.BOARD)

        def until_it_shows(text):
            sim.run_until(lambda: card in ada.cards and ada.spec(card).get("text") == text)

        until_it_shows("Sunny")
        news.text = None
        until_it_shows("Sunny\n(The feed is not answering.)")
        sim.crash(host)
        news.text = "Café: rain"
        until_it_shows("Café: rain")
        sim.join("eve", can_host=False).spawn(example.BOARD)
        polls = news.polls
        sim.run(2 * example.EVERY_S - 0.1)
        assert ada.is_host and news.polls - polls == 1
        assert "takes power 50" in sim.faults[0]


def test_a_person_scores_is_hurt_heals_and_is_knocked_out():
    with Simulator(**GAME) as sim:
        ada = sim.join("ada", listed=True)
        sim.run_until(lambda: "arena" in ada.cards)

        def after_visiting(*places):
            for x, z in places:
                ada.walk_to((x, 0, z))
                sim.run_until(lambda x=x, z=z: math.dist(ada.position, (x, 0, z)) < 0.4)
            sim.run(0.3)
            player = ada.spec("arena")["players"]["@ada:sim"]
            return player["gems"], player["hearts"]

        gems, hearts = after_visiting((0, 7), (3.6, 6.8))
        assert gems == 6  # it starts on the gold
        assert after_visiting((6.6, 3.8)) == (6, hearts - 1)
        assert after_visiting((8.3, 0)) == (6, hearts)
        while not any("knocked out" in line for line in said(ada)):
            assert sim.now < 50
            ada.walk_to((4, 0, 0))
            sim.run(0.25)
        assert after_visiting() == (3, 3)
        assert math.dist(ada.position, (0, 0, 9.5)) < 2
        assert not sim.faults


def test_a_round_is_followed_by_another_and_an_empty_arena_falls_still():
    with Simulator(**GAME) as sim:
        host, ada = sim.join("host", listed=True, avatar=False), sim.join("ada")
        host.edit("arena", left=1)
        sim.run_until(lambda: "A new round. Go!" in said(ada), 10)
        assert "ada wins!" in said(ada)
        assert ada.spec("arena")["players"]["@ada:sim"]["gems"] == 0
        sim.leave(ada)
        host.edit("arena", left=-5)
        sim.run_until(lambda: "behaviorTimers" not in host.spec("arena"), 5)
        assert host.spec("arena")["left"] == 60


def test_bots_play_a_round_to_its_end_across_a_change_of_host():
    with Simulator(**GAME) as sim:
        host = sim.join("host", listed=True, avatar=False)
        ruby = sim.join("ruby", bot=load("game/player.py").play, power=50)
        sim.join("opal", bot=load("game/player.py").play, can_host=False)
        host.edit("arena", left=12)
        sim.run_until(lambda: "arena" in ruby.cards and ruby.spec("arena").get("left") == 5)
        before = ruby.spec("arena")["players"]
        sim.crash(host)
        sim.run_until(lambda: any(line.endswith(("wins!", "wins.")) for line in said(ruby)), 15)
        after = ruby.spec("arena")["players"]
        assert ruby.is_host and after.keys() == before.keys() == {"@ruby:sim", "@opal:sim"}
        assert all(after[bot]["gems"] >= before[bot]["gems"] > 0 for bot in after)
        assert sum(after[bot]["gems"] - before[bot]["gems"] for bot in after) > 0
        sim.run(0.2)
        [board] = [spec for spec in map(ruby.spec, ruby.cards) if spec.get("name") == "board"]
        assert f"ruby  ◆ {after['@ruby:sim']['gems']}" in board["text"]
        assert not sim.faults


def test_the_demos_plaza_can_be_toured_and_its_script_pops():
    example = load("guide.py")
    example.TALK_S = 0

    async def tag_along(world):
        await world.say("tour")
        await world.me.follow(world.near(name="guide")[0])

    with Simulator(cards=EXAMPLES / "plaza" / "plaza.toml") as sim:
        guide = sim.join("guide", bot=lambda world: example.guide(world, demo._TOUR), listed=True)
        sim.run(2)
        ada = sim.join("ada", bot=tag_along, can_host=False)
        guide.use("popcorn")
        sim.run_until(lambda: guide.spec("popcorn").get("pops") == 1)
        balls = guide.spec("popcorn")["balls"]
        assert len(balls) == 5 and guide.cards.keys() >= set(balls)
        sim.run_until(lambda: "That is the end of the tour." in said(ada))
        assert set(said(ada)) >= {words for _, words in demo._TOUR}
        assert guide.cards.keys().isdisjoint(balls) and not sim.faults


def test_the_demos_frame_takes_its_picture_and_its_button_opens_its_door():
    async def visitor(world):
        await world.me.carry("picture")
        x, _, z = world.cards["frame"].position
        await world.me.put_down((x, 1.5, z))
        await asyncio.sleep(0.5)
        assert world.cards["frame"].spec["holds"] == "picture"
        [button] = [card for card in world.cards.values() if card.spec.get("target") == "door"]
        await world.me.walk_to((0, 0, 0))
        await world.use(button.id)
        await asyncio.sleep(0.2)
        assert world.cards[world.near(name="door")[0].id].spec["open"]

    with Simulator(cards=EXAMPLES / "plaza" / "plaza.toml") as sim:
        ada = sim.join("ada", bot=visitor, listed=True)
        sim.run_until(lambda: ada.has_left)
        assert not sim.faults
