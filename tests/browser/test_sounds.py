"""What the page sends to its speakers, tapped just before them."""

import asyncio
import math

import numpy as np
import sounding
from sounding import SoundStage, encode

from signals import left_over_right_db, level_db, noise, tone, tone_db
from waiting import until

FAST_S = 1001.7

TAP = """
const connect = AudioNode.prototype.connect;
AudioNode.prototype.connect = function (to, ...rest) {
  if (to instanceof AudioDestinationNode) {
    const { context } = this;
    const split = connect.call(this, new ChannelSplitterNode(context, { numberOfOutputs: 2 }));
    const meter = () => new AnalyserNode(context, { fftSize: 4096 });
    const ears = [0, 1].map((ear) => split.connect(meter(), ear));
    window.tap = () => {
      const { contextTime, performanceTime } = context.getOutputTimestamp();
      const heardS = contextTime + (performance.now() - performanceTime) / 1000;
      const endS = Date.now() / 1000 + context.currentTime - heardS;
      const samples = ears.map((ear) => {
        const latest = new Float32Array(ear.fftSize);
        ear.getFloatTimeDomainData(latest);
        return [...latest].join();
      });
      return { samples, endS };
    };
  }
  return connect.call(this, to, ...rest);
};
"""


async def hear_until(tab, condition):
    """`condition` gets the last 85 ms, and the time of day at which they end."""

    async def heard():
        tapped = await tab.page.evaluate("tap()")
        samples = np.array([ear.split(",") for ear in tapped["samples"]], float).T
        return [samples] if condition(samples, tapped["endS"]) else None

    return (await until(heard))[0]


def steady(samples):
    return np.ptp([level_db(part) for part in np.split(samples, 4)]) < 0.3


async def test_the_page_plays_scenes_and_cards_in_place_and_in_step(user, enter, visit, tmp_path):
    stage = SoundStage()
    stage.sound(encode(sounding.sweep(), "mp3", "mp3"))
    stage.sound("https://example.org/radio.mp3")
    stage.sound(encode(tone(500, 0.1)), [0, 1.6, -6], distanceModel="linear", maxDistance=11)
    (scene := tmp_path / "scene.glb").write_bytes(stage.glb())
    owner = await user("owner")
    room_id = await owner.create_world("Music", scene=scene, public=True)
    world = await enter(owner, room_id, avatar=False)
    world._stay.visit.peer.store.clock._ahead_s += FAST_S
    assets = owner._account.assets
    files = {name: sounding.sample_file(name) for name in sounding.FORMATS}
    files |= {"noise": encode(noise(rms=0.2)), "low": encode(tone(500, 0.1))}
    files["bomb"] = sounding.refused_files()["hours of Opus"][0]
    uploads = await asyncio.gather(*(assets.upload("sound", data) for data in files.values()))
    urls = dict(zip(files, uploads, strict=True))
    await world.spawn({"sound": urls["bomb"]})
    _, tab = await visit(room_id, script=TAP)
    await tab.lock_pointer()

    def in_step(samples, end_s):
        lag_s = sounding.sweep_lag_s(samples[:, 0], end_s + FAST_S)
        return level_db(samples) > -25 and abs(lag_s) < 0.05

    await hear_until(tab, in_step)
    await hear_until(tab, lambda heard, _: abs(tone_db(heard, 500) + 23) < 3)
    seen = await tab.until(lambda seen: len(seen["sounds"]) == 2)
    assert sorted(round(sound["gain"], 2) for sound in seen["sounds"]) == [0.5, 1]

    (silent := tmp_path / "silent.glb").write_bytes(SoundStage().glb())
    await owner.set_scene(room_id, silent)
    await hear_until(tab, lambda heard, _: level_db(heard) < -80)
    await tab.until_standing()
    card = await world.spawn({"sound": urls["noise"], "translation": [-2, 1.6, 0]})
    await hear_until(tab, lambda heard, _: left_over_right_db(heard) > 6)
    await tab.turn_to(math.pi)
    await hear_until(tab, lambda heard, _: left_over_right_db(heard) < -6)

    await world.edit(card.id, sound=urls["low"], translation=[0, 1.6, 2])
    await tab.until(lambda seen: [sound["gain"] > 0.99 for sound in seen["sounds"]] == [True])
    near = await hear_until(
        tab,
        lambda heard, _: steady(heard) and tone_db(heard, 500) > -22 and is_ahead(heard),
    )
    await world.edit(card.id, translation=[0, 1.6, 10])
    far_db = level_db(near) - 14
    await hear_until(tab, lambda heard, _: steady(heard) and abs(level_db(heard) - far_db) < 1)

    await world.edit(card.id, sound={"url": urls["low"], "start": world.time - 1})
    await hear_until(tab, lambda heard, _: level_db(heard) < -80)
    async with asyncio.timeout(40):
        while level_db(await once(world, card, urls["WAV"], tab)) < -40:
            pass  # a slow machine may miss one
    await hear_until(tab, lambda heard, _: level_db(heard) < -80)

    for name in sounding.FORMATS:
        await world.spawn({"sound": urls[name], "translation": [0, 1.6, 3]})
    await tab.until(lambda seen: len(seen["sounds"]) == len(sounding.FORMATS))
    await hear_until(tab, lambda heard, _: tone_db(heard, 1000) > -30)


def is_ahead(samples):
    return abs(left_over_right_db(samples)) < 1


async def once(world, card, url, tab):
    """What is heard in the middle of half a second's sound."""
    await world.edit(card.id, sound={"url": url, "start": (start := world.time + 0.3)})
    return await hear_until(tab, lambda *_: world.time > start + 0.3)
