"""`3d` cards in a browser, and what they cost the homeserver."""

import asyncio
import json
import os
import shutil
from functools import partial
from pathlib import Path

import pytest
from browser.painting import ON_DEMAND, painting
from browser.props import (
    BLUE,
    GREEN,
    MAGENTA,
    RED,
    billboard,
    block,
    columns_of,
    swarm,
    troupe,
    upload,
)
from playwright.async_api import expect

from downloads import CountingProxy
from waiting import until

PLAIN_HTTP = """
for (const name of ["subtle", "randomUUID"]) delete Crypto.prototype[name];
delete Navigator.prototype.storage;
delete window.caches;
"""
STORAGE_DENIED = 'indexedDB.open = () => { throw new DOMException("No", "SecurityError") };'
IN_THE_STORE = """async (change) => {
  const result = (asked) => new Promise((done) => (asked.onsuccess = () => done(asked.result)));
  const database = await result(indexedDB.open("worldroom-assets-1"));
  const transaction = database.transaction(["entries", "files"], "readwrite");
  const [entries, files] = ["entries", "files"].map((name) => transaction.objectStore(name));
  for (const entry of change?.entries ?? []) entries.put(entry);
  for (const sha256 of change?.spoil ?? []) files.put(new Blob(["spoilt"]), sha256);
  const [urls, hashes] = await Promise.all([entries, files].map((all) => result(all.getAllKeys())));
  database.close();
  return { urls, hashes };
}"""


@pytest.fixture
async def proxy(homeserver, stack):
    return await stack.enter_async_context(CountingProxy(homeserver))


async def drawn(tab, count):
    """The snapshot, once that many cards show their models."""
    return await tab.until(
        lambda seen: seen["status"] == "inside" and seen["models"]["drawn"] == count
    )


def once(*models):
    return {model["dataLocation"]: 1 for model in models}


async def test_each_file_is_downloaded_once_and_drawn_in_one_call(
    hosted, proxy, user, serve, browse, tmp_path
):
    room_id, owner, bot = hosted
    crate, seat, back, new_back = [
        await upload(owner, block(color)) for color in (RED, GREEN, BLUE, MAGENTA)
    ]
    others = set(tmp_path.glob("client*"))
    ada = await user("ada", server=proxy)
    await bot.spawn(crate | {"translation": [0, 0, -9]})
    tab = await browse(await serve(ada, room_id), **ON_DEMAND)
    first = await drawn(tab, 1)
    assert proxy.take() == once(crate) | {first["scene"]: 1}

    places = [[index % 11 - 5, index // 11, -12] for index in range(99)]
    await asyncio.gather(*(bot.spawn(crate | {"translation": at, "scale": 0.5}) for at in places))
    hundred = await drawn(tab, 100)
    assert (proxy.take(), hundred["models"]["parsed"]) == ({}, 1)
    assert hundred["drawing"]["draw_calls"] <= first["drawing"]["draw_calls"]

    await tab.keyboard.press("KeyV")  # her own avatar may be of any colour
    chair = await bot.spawn({"translation": [2, 0, -4], "scale": 0.5})
    await bot.spawn(seat | {"parent": chair.id})
    part = await bot.spawn(back | {"parent": chair.id, "translation": [0, 1, 0]})
    await drawn(tab, 102)
    assert proxy.take() == once(seat, back)
    async with painting(tab):
        await until(lambda: columns_of(tab, BLUE))
        await bot.edit(part.id, **new_back)
        await until(lambda: columns_of(tab, MAGENTA))
        assert await columns_of(tab, BLUE) == []
    assert proxy.take() == once(new_back)

    # A new port is a new origin, whose storage is empty. The command's own cache serves it.
    await tab.page.close()
    tab = await browse(await serve(ada, room_id), script=PLAIN_HTTP)
    second = await drawn(tab, 102)
    assert (proxy.take(), second["models"]["parsed"]) == ({}, 3)

    # And the page needs no other cache than its own.
    (data_dir,) = set(tmp_path.glob("client*")) - others
    shutil.rmtree(data_dir / "cache")
    await tab.page.evaluate(IN_THE_STORE, {"spoil": [seat["dataSha256"]]})
    await tab.page.reload()
    await drawn(tab, 102)
    assert proxy.take() == once(seat)


async def test_the_pages_cache_evicts_the_oldest_and_may_be_full_or_denied(hosted, serve, browse):
    room_id, owner, bot = hosted
    old, used, new = [await upload(owner, block(color)) for color in (RED, GREEN, BLUE)]
    for model in (old, used):
        await bot.spawn(model)
    url = await serve(owner, room_id)

    async def limit_storage(page):
        devtools = await page.context.new_cdp_session(page)
        quota = {"origin": url.split("/#")[0], "quotaSize": 3 * 2**20}
        await devtools.send("Storage.overrideQuotaForOrigin", quota)

    tab = await browse(url, prepare=limit_storage)
    scene = (await drawn(tab, 2))["scene"]

    def claim(model, mebibytes, used_ms):
        entry = {"url": model["dataLocation"], "sha256": model["dataSha256"]}
        return entry | {"size": mebibytes * 2**20, "usedMs": used_ms}

    await tab.page.evaluate(IN_THE_STORE, {"entries": [claim(old, 256, 1), claim(used, 256, 2)]})
    await bot.spawn(new)
    await drawn(tab, 3)
    kept = await tab.page.evaluate(IN_THE_STORE)
    assert set(kept["urls"]) == {scene, used["dataLocation"], new["dataLocation"]}
    assert len(kept["hashes"]) == 3

    await tab.page.evaluate(IN_THE_STORE, {"entries": [claim(used, 0, 2)]})

    async def is_kept(model):
        return model["dataLocation"] in (await tab.page.evaluate(IN_THE_STORE))["urls"]

    large, larger = [await upload(owner, block(color, 2 * 2**20)) for color in (RED, GREEN)]
    for model in (large, larger):
        await bot.spawn(model)
        await until(partial(is_kept, model))
    assert not await is_kept(large)

    await tab.page.add_init_script(STORAGE_DENIED)
    await tab.page.reload()
    await drawn(tab, 5)


async def test_a_model_waits_for_memory_and_takes_that_of_an_unused_one(hosted, visit):
    room_id, owner, bot = hosted
    # Each is reckoned at 400 MiB, of the 1 GiB for all.
    models = [await upload(owner, billboard(8800 + index)) for index in range(3)]
    first, _ = [await bot.spawn(model | {"translation": [0, 1, -3]}) for model in models[:2]]
    _, tab = await visit(room_id)
    await drawn(tab, 2)
    third = await bot.spawn(models[2] | {"translation": [0, 1, -3]})
    full = await tab.until(lambda seen: seen["models"]["failed"])
    assert full["models"]["failed"] == {third.id: "the models in view are too many or too large"}

    await bot.delete(first.id)
    after = await tab.until(lambda seen: not seen["models"]["failed"])
    assert (after["models"]["loaded"], after["models"]["drawn"]) == (2, 2)
    assert after["drawing"]["geometries"] == full["drawing"]["geometries"]


async def test_models_are_drawn_right_and_one_that_fails_says_why(
    hosted, proxy, user, serve, browse
):
    room_id, owner, bot = hosted
    actors = await upload(owner, troupe())
    proxy.stalled.add(actors["dataLocation"])
    proxy.failing.add(actors["dataLocation"])
    cast = [(await bot.spawn(actors | {"translation": [x, 0, -7]})).id for x in (-2.5, 2.5)]
    bad = {
        "does not match": await upload(owner, block(RED)) | {"dataSha256": "0" * 64},
        "not a glTF file": await upload(owner, b"<b>rubbish</b>"),
        "over 512 MiB": await upload(owner, billboard(20_000)),
        "over 20,000 meshes": await upload(owner, swarm(20_001)),
    }
    ids = [
        (await bot.spawn(model | {"translation": [x, 1.6, 2]})).id
        for x, model in enumerate(bad.values())
    ]
    tab = await browse(await serve(await user("ada", server=proxy), room_id), **ON_DEMAND)
    await tab.until_standing()
    models = (await tab.until(lambda seen: len(seen["models"]["failed"]) == len(bad)))["models"]
    assert all(cause in models["failed"][card] for cause, card in zip(bad, ids, strict=True))
    assert set(models["loading"]) == set(cast)

    proxy.stalled.clear()
    await tab.until(lambda seen: cast[0] in seen["models"]["failed"])
    proxy.failing.clear()
    await tab.keyboard.press("KeyV")
    await drawn(tab, 2)
    async with painting(tab):
        found = [await columns_of(tab, color) for color in (GREEN, RED, BLUE, MAGENTA)]
    assert [len(columns) for columns in found] == [2] * 4
    left_to_right = [columns[copy] for copy in (0, 1) for columns in found]
    assert left_to_right == sorted(left_to_right)
    assert all(proxy.downloads[model["dataLocation"]] == 1 for model in bad.values())

    await tab.lock_pointer()
    await tab.look_at((0, 1.6, 2))
    await expect(tab.page.locator("#prompt")).to_have_text(
        "No model: it does not match its SHA-256."
    )


@pytest.mark.skipif("WORLDROOM_CORPUS" not in os.environ, reason="needs WORLDROOM_CORPUS")
async def test_every_file_of_the_corpus_can_be_a_card(hosted, visit):
    room_id, owner, bot = hosted
    corpus = Path(os.environ["WORLDROOM_CORPUS"])
    entries = json.loads((corpus / "manifest.json").read_bytes())["files"]
    _, tab = await visit(room_id, paint=True)
    for count, entry in enumerate(entries, 1):
        model = await owner.upload_model(corpus / entry["file"])
        card = await bot.spawn(model | {"translation": [0, 0, -9], "scale": 0.01})
        await tab.until(lambda seen, count=count: seen["models"]["parsed"] == count)
        await drawn(tab, 1)
        await bot.delete(card.id)
