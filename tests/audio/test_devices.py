"""Real OpenAL devices: its wave writer into a pipe as speakers, and ALSA's file plugin as a
microphone."""

import asyncio
import json
import os
import sys
from pathlib import Path

import numpy as np

import signals
from commands import Shell
from signals import RATE, hear_until, left_over_right_db, level_db, noise, speaking
from waiting import until

OPENAL = """
[general]
drivers = wave,alsa
channels = stereo
sample-type = int16
[wave]
file = {folder}/speakers
"""
ALSA = """
pcm.default {{ type file; slave.pcm {{ type null }}; file "/dev/null"; infile "{folder}/said" }}
"""


def open_files(process):
    folder = Path(f"/proc/{process.pid}/fd")
    return {os.path.realpath(each) for each in folder.iterdir()}


async def test_speakers_and_microphone_work_and_their_loss_is_only_a_message(
    hosted, register, user, enter, tmp_path, data_dir
):
    room_id, owner, _ = hosted
    (tmp_path / "alsoft.conf").write_text(OPENAL.format(folder=tmp_path))
    (tmp_path / "alsa.conf").write_text(ALSA.format(folder=tmp_path))
    np.tile(signals.speech() * 32767, 30).astype("<i2").tofile(tmp_path / "said")
    os.mkfifo(tmp_path / "speakers")
    speakers, played = os.open(tmp_path / "speakers", os.O_RDWR | os.O_NONBLOCK), bytearray()
    loop = asyncio.get_running_loop()
    loop.add_reader(speakers, lambda: played.extend(os.read(speakers, 2**16)))

    def sounds_on_the_left():
        start = played.find(b"data") + 8
        samples = np.frombuffer(bytes(played[start:][: (len(played) - start) // 4 * 4]), "<i2")
        last = samples.reshape(-1, 2)[-RATE // 4 :] / 32768
        return len(last) and level_db(last) > -30 and left_over_right_db(last) > 6

    account = await register("desk")
    settings = {"ALSOFT_CONF": "alsoft.conf", "ALSA_CONFIG_PATH": "alsa.conf"}
    environment = {name: str(tmp_path / file) for name, file in settings.items()}
    shell = Shell(data_dir, [sys.executable], ALSOFT_DRIVERS="wave,alsa", **environment)
    desk = await shell.spawn(Path(__file__).with_name("desk.py"), account.homeserver, room_id)
    desk.stdin.write(f"{account.access_token}\n".encode())

    async def told():
        line = await asyncio.wait_for(desk.stdout.readline(), 60)
        assert line, (await desk.stderr.read()).decode()
        return json.loads(line)

    try:
        ada = await enter(await user("ada"), room_id)
        await ada.me.walk_to((-2, 0, 0))
        refused = await told()
        assert "no such thing" in refused["problem"]
        assert refused["speakers"][0] in refused["problem"]
        assert await told() == {"opened": False, "muted": True}
        assert await told() == {"playing": True, "muted": False, "problem": None}
        await hear_until(ada, lambda heard: level_db(heard) > -30)
        async with speaking(ada, noise()):
            await until(lambda: len(played) > 100 and sounds_on_the_left())

        loop.remove_reader(speakers)
        os.close(speakers)
        state = await told()
        assert "speakers were unplugged" in state["problem"]
        assert not state["playing"] and not state["muted"]

        assert str(tmp_path / "said") in open_files(desk)
        await owner._session.call(lambda nio: nio.room_kick(room_id, account.user_id))
        while not (await told())["muted"]:
            pass
        await until(lambda: str(tmp_path / "said") not in open_files(desk))
    finally:
        desk.kill()
        await desk.communicate()
