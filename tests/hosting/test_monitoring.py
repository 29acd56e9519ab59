"""/metrics and /readyz of a bot on a real Synapse, as a stranger reads them."""

import asyncio
import contextlib
import re
from pathlib import Path

import aiohttp
import numpy as np
from inviting import host_bot
from prometheus_client.parser import text_string_to_metric_families

from waiting import until
from worldroom.client import keeper, visit
from worldroom.client.account import Account
from worldroom.client.background import in_background
from worldroom.hosting import monitoring
from worldroom.hosting.settings import Chat, Worlds
from worldroom.matrix import rooms
from worldroom.matrix.errors import Unreachable
from worldroom.matrix.state import WORLD
from worldroom.matrix.sync import Batch
from worldroom.replication.messages import Bye

DOCS = Path(__file__).parents[2] / "docs" / "monitoring.md"


async def get(bot, path):
    async with aiohttp.request("GET", bot.url + path) as answer:
        return answer.status, await answer.text()


class Scraper:
    """Every scrape also checks that no name is foreign, and that no count has fallen."""

    def __init__(self, bot):
        self.bot, self.counts, self.text = bot, {}, ""

    async def __call__(self):
        _, self.text = await get(self.bot, "/metrics")
        values = {}
        for family in text_string_to_metric_families(self.text):
            for sample in family.samples:
                assert sample.name.startswith("worldroom_")
                key = " ".join([sample.name.removeprefix("worldroom_"), *sample.labels.values()])
                values[key] = sample.value
                if family.type in ("counter", "histogram"):
                    assert sample.value >= self.counts.get(key, 0), key
                    self.counts[key] = sample.value
        assert self.counts.keys() <= values.keys()
        return values

    async def until(self, condition):
        async def met():
            values = await self()
            return condition(values) and values

        return await until(met)


async def listen_to(world):
    async for _ in world.listen():
        pass


async def hum_in(world):
    while True:
        await world.speak(0.3 * np.sin(np.arange(9600, dtype=np.float32) / 10))


def drowsy_bot(client, room_id):
    worlds = Worlds(rooms=(room_id,), sleep_after_s=0.2)
    return host_bot(client, room_id, worlds=worlds, chat=Chat(commands=False))


async def test_metrics_follow_a_world_through_a_visit_an_outage_and_sleep(
    user, floor, stack, monkeypatch
):
    async def no_upload(*_):
        raise Unreachable("It is down.")

    monkeypatch.setattr(keeper, "_LOOK_EVERY_S", 0.05)
    monkeypatch.setattr(keeper, "FIRST_CHECKPOINT_S", 1000)
    monkeypatch.setattr(monitoring, "FRESH_METRICS_PER_S", 1000)
    ada, ben, host, other = await asyncio.gather(*map(user, ("ada", "ben", "bot", "other")))
    room_id = await ada.create_world("Secret", scene=floor, public=True, hosts=[host.user_id])
    scrape = Scraper(await stack.enter_async_context(drowsy_bot(host, room_id)))
    idle = Scraper(await stack.enter_async_context(host_bot(other, None)))
    async with contextlib.AsyncExitStack() as visits:
        entering = (client.join(room_id, can_host=False) for client in (ada, ben))
        speaker, listener = await asyncio.gather(*map(visits.enter_async_context, entering))
        await visits.enter_async_context(in_background(listen_to(listener)))
        await visits.enter_async_context(in_background(hum_in(speaker)))
        await speaker.spawn({"shape": "box"})
        busy = await scrape.until(lambda m: m["worlds_unsaved"] and m["voice_packets_total sent"])
        assert (busy["people"], busy["links"], busy["worlds_hosted"]) == (2, 2, 1)
        assert (busy["worlds awake"], busy["worlds asleep"], busy["ready"]) == (1, 0, 1)
        assert busy["tick_seconds_count"] == busy["tick_seconds_bucket +Inf"] > 0
        assert busy["tick_seconds_sum"] > 0 and busy["voice_packets_total received"] > 0
        for way in ("sent", "received"):
            assert busy[f"{way}_bytes_total control"] and busy[f"{way}_bytes_total voice"]
        assert busy["tasks"] > 10 and busy["threads"] > 1 and busy["process_open_fds"] > 10
        assert not re.search(rf"{re.escape(room_id)}|Secret|@|localhost", scrape.text)
        working = keeper.upload_checkpoint
        monkeypatch.setattr(keeper, "upload_checkpoint", no_upload)

    asleep = await scrape.until(lambda m: m["worlds asleep"] and m["checkpoints_total failed"])
    assert (asleep["people"], asleep["links"], asleep["worlds_unsaved"]) == (0, 0, 1)
    assert asleep["unsaved_seconds"] > busy["unsaved_seconds"] > 0
    assert (await scrape())["tick_seconds_count"] == asleep["tick_seconds_count"]

    monkeypatch.setattr(keeper, "upload_checkpoint", working)
    monkeypatch.setattr(keeper, "FIRST_CHECKPOINT_S", 0)
    [resident] = scrape.bot.residents
    async with resident.awake():
        saved = await scrape.until(
            lambda m: m["checkpoint_age_seconds"] and not m["worlds_unsaved"]
        )
    assert (saved["checkpoints_total written"], saved["unsaved_seconds"]) == (1, 0)
    assert saved["failovers_total lost"] == saved["failovers_total handover"] == 0

    untouched = await idle()
    assert untouched["tick_seconds_count"] == untouched["sent_bytes_total control"] == 0
    named = set(re.findall(r"\bworldroom_[a-z_]+[a-z]\b", DOCS.read_text()))
    served = set(re.findall(r"^(?:# TYPE )?(worldroom_\w+)", scrape.text, re.MULTILINE))
    assert named <= served
    families = re.findall(r"^# TYPE (worldroom_(?!process_)\w+)", scrape.text, re.MULTILINE)
    assert set(families) <= named


async def test_a_host_that_is_lost_is_told_from_one_that_hands_over(user, floor, enter, stack):
    ada, host = await asyncio.gather(user("ada"), user("bot"))
    room_id = await ada.create_world("W", scene=floor, public=True, hosts=[host.user_id])
    world = await enter(ada, room_id)
    scrape = Scraper(await stack.enter_async_context(host_bot(host, room_id)))
    first = await scrape.until(lambda m: m["people"] and m["failovers_total handover"])
    assert (first["failovers_total handover"], first["failovers_total lost"]) == (1, 0)

    # The standby's own readings, as its link to the bot dies.
    standby, counts = world._stay.visit, ada._account.readings.failovers
    await until(lambda: standby.peer.me in standby.peer.follower.standbys)
    [resident] = scrape.bot.residents
    resident.stay.visit._switchboard.send = lambda *_: None
    resident.stay.visit._courier.signal = lambda *_: None
    standby.link_ended(standby.peer.follower.link.id, Bye("silent"))
    await until(lambda: counts["lost"] == 1)


async def test_readiness_gives_a_reason_and_no_names(user, floor, stack, monkeypatch):
    monkeypatch.setattr(visit, "ANSWER_WAIT_S", 0)
    monkeypatch.setattr("worldroom.hosting.resident._CALL_WAIT_S", 0)
    monkeypatch.setattr(monitoring, "FRESH_METRICS_PER_S", 1000)
    host = await user("bot")
    room_id = await host.create_world("Secret", scene=floor)
    bot = await stack.enter_async_context(drowsy_bot(host, room_id))
    scrape, [resident] = Scraper(bot), bot.residents
    assert await get(bot, "/readyz") == (200, "ok\n")

    problem = f"Cannot reach https://inner.example:8008/x: {host.user_id} in {room_id}, /srv/a."
    host._account._inbox._deliver(Batch(host._account._inbox._since, problem=problem))
    told = "Cannot reach (hidden): (hidden) in (hidden), (hidden).\n"
    with monkeypatch.context() as outage:
        outage.setattr(Account, "problem", problem)  # or the next real sync would end it
        assert await get(bot, "/readyz") == (503, told)
        down = await scrape()
    assert (down["sync_up"], down["sync_failures_total"], down["ready"]) == (0, 1, 0)

    await scrape.until(lambda m: m["worlds asleep"])
    scene = {"scene_url": "mxc://localhost/secret"}
    await rooms.write_event(host._session, room_id, WORLD, "", scene)
    await until(lambda: resident.watch.state.scene_url == scene["scene_url"])
    waking = asyncio.ensure_future(stack.enter_async_context(resident.awake()))
    faulty = await scrape.until(lambda m: m["worlds faulty"])
    assert "secret" in str((await asyncio.gather(waking, return_exceptions=True))[0])
    assert (faulty["sync_up"], faulty["worlds asleep"]) == (1, 0)
    status, text = await get(bot, "/readyz")
    assert status == 503 and "worldroom doctor" in text and "secret" not in text.lower()


async def test_a_flood_of_scrapes_gets_the_last_answer_again(user, monkeypatch):
    monkeypatch.setattr(monitoring, "FRESH_METRICS_PER_S", 0.5)
    async with host_bot(await user("bot"), None) as bot:
        answers = await asyncio.gather(*(get(bot, "/metrics") for _ in range(30)))
    assert {status for status, _ in answers} == {200} and len(set(answers)) < 15
