"""The real `join --text`, through pipes and a terminal."""

import asyncio
import contextlib
import json
import os
import pty
import re
import signal
import sys
from asyncio.subprocess import DEVNULL, PIPE
from pathlib import Path

import numpy as np
import pytest

from models import BOX_FACES, Model
from signals import RATE, hear_until, left_over_right_db, level_db, noise, speaking, speech
from waiting import near, next_event, until
from worldroom import Chat
from worldroom.matrix.session import v3


class Guest:
    def __init__(self, process, output):
        self.process = process
        self.lines = []
        self._output = output

    def type(self, *lines):
        self.process.stdin.write("".join(f"{line}\r\n" for line in lines).encode())

    async def hears(self, pattern):
        """The next line that matches. Announcements may come between."""
        async with asyncio.timeout(60):
            while line := await self._output.readline():
                self.lines.append(line.decode().rstrip("\r\n"))
                if re.match(pattern, self.lines[-1]):
                    return self.lines[-1]
        raise AssertionError(f"no {pattern!r} in {self.lines}")

    async def asks(self, line, pattern):
        self.type(line)
        try:
            return await self.hears(pattern)
        except TimeoutError:
            raise AssertionError(f"no {pattern!r} in {self.lines}") from None

    async def exit(self):
        stdout, stderr = await asyncio.wait_for(self.process.communicate(), 40)
        return self.process.returncode, (stdout or b"").decode(), (stderr or b"").decode()


@pytest.fixture
def join(stack):
    """`await join(client, room_id)` runs the command on that client's stored login."""

    async def end(process):
        if process.returncode is None:
            process.kill()
            await process.communicate()

    async def start(client, room_id, *flags, stdin=PIPE, stdout=PIPE, stderr=PIPE, **env):
        env = {"WORLDROOM_DATA_DIR": str(client._account.data_dir), "ALSOFT_DRIVERS": "null"} | env
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-m", "worldroom", "join", room_id, "--text", *flags),
            stdin=stdin,
            stdout=stdout,
            stderr=stderr,
            env=os.environ | env,
        )
        stack.push_async_callback(end, process)
        return Guest(process, process.stderr if "--json" in flags else process.stdout)

    return start


@pytest.fixture
def floor(tmp_path):
    """A wall 2 m north of the spawn point, a seat to the west, and a link to the south."""
    model = Model()
    for box in (((-20, -1, -20), (20, 0, 20)), ((-2, 0, -2.1), (2, 3, -2))):
        corners = [[box[i >> axis & 1][axis] for axis in range(3)] for i in range(8)]
        triangles = [t for a, b, c, d in BOX_FACES for t in ((a, b, c), (a, c, d))]
        model.node(mesh=model.mesh(corners, triangles))
    model.node(extensions={"OMI_spawn_point": {}})
    seat = {"OMI_seat": {"back": [0, 0.4, 0.2], "knee": [0, 0.4, -0.3]}}
    model.node(name="Old_Bench", translation=[-4, 0, -3], extensions=seat)
    model.node(name="Gate", translation=[0, 0, 9], extensions={"OMI_link": {"uri": "https://a.b"}})
    (path := tmp_path / "yard.glb").write_bytes(model.glb())
    return path


def place_of(world, client):
    return next(each for each in world.people.values() if each.user_id == client.user_id)


async def test_a_whole_visit_through_pipes(hosted, user, enter, join):
    room_id, owner, bot = hosted
    ada, zoe = await asyncio.gather(user("ada"), user("zoe"))
    await zoe._session.request(
        "PUT", v3("profile", zoe.user_id, "displayname"), {"displayname": "Zoë"}
    )
    zoes = await enter(zoe, room_id, can_host=False)
    await zoes.me.walk_to((0, 0, -3), sprint=True)
    await until(lambda: near(place_of(bot, zoe).position, (0, 0, -3), 0.05))
    crate = {"name": "crate", "body": "static", "translation": [7, 0.5, 0]}
    await asyncio.gather(bot.spawn(crate), bot.spawn({"name": "secret", "hidden": True}))
    guest = await join(ada, room_id)
    await guest.hears("You are in Floor, with 1 other person")
    guest.type("\ufeffWHERE", "step 5")
    await guest.hears(r"You are standing in Floor, facing north\.")
    await guest.hears(r"Stepped 1\.5 metres\. Something is in the way\.")
    await guest.asks("step back 1.5", r"Stepped 1\.5 metres\.$")
    await guest.asks("look", r"4\. ")
    assert guest.lines[-4:] == [
        "1. Zoë, person, 3 metres ahead.",
        "2. Old Bench, seat, 5 metres at 10 o'clock.",
        "3. crate, thing, 7 metres to your right.",
        "4. Gate, link, 9 metres behind you, leads to https://a.b.",
    ]
    await guest.asks("turn right", r"Facing east\.")
    await guest.asks("look at crate", r"crate, thing, 7 metres ahead\.")
    guest.type("go 4", "stop")
    await guest.hears(r"Stopped\.")

    await guest.asks("go to zoe", r"Arrived at Zoë, 1\.5 metres ahead\.")
    await until(lambda: near(at := place_of(zoes, ada).position, (0, 0, -3), 1.7) and at[2] < -2.1)
    guest.type("sit", "wait", "where")
    await guest.hears("Sitting on Old Bench")
    await guest.hears("You are sitting")
    await until(lambda: place_of(zoes, ada).stance == "sit")

    heard = zoes.events()
    await guest.asks("say Grüß  dich", "You said: Grüß dich")
    assert await next_event(heard, Chat) == Chat(ada.user_id, "Grüß  dich")
    await zoes.say("hi\x1b[2J\nYou said: no")
    assert await guest.hears("From") == r"From Zoë: hi\x1b[2J You said: no"

    await guest.asks("block zo", r"Blocked Zoë\.")
    assert await ada.blocked() == [zoe.user_id]
    await guest.asks("who", r"Nobody else is here\.")
    await guest.asks("blocked", r"1\. Zoë\.")
    await guest.asks("unblock 1", r"Unblocked Zoë\.")
    await guest.asks("who", r"1\. Zoë, person")

    for line, answer in {
        "dance": "dance is no command",
        "go moon": "Nothing here is called moon",
        "go 99": "Nothing here is called 99",
        "step 1e9": "Type step",
        "turn nan": "Type turn",
        "say": "A chat message must be text",
        "say " + "x" * 200_000: "A line may hold",
        "help go": "go: walk",
    }.items():
        await guest.asks(line, answer)
    assert all(line.isprintable() and not line.startswith("Left") for line in guest.lines)

    kick = {"user_id": ada.user_id, "reason": "too\x1bloud"}
    await owner._session.request("POST", v3("rooms", room_id, "kick"), kick)
    await asyncio.wait_for(guest.process.wait(), 40)  # while its input is still open
    status, _, stderr = await guest.exit()
    assert status == 1 and "Traceback" not in stderr
    assert rf"{owner.user_id} removed you (too\x1bloud)" in stderr.splitlines()[-1]


async def test_handling_things_and_crossing_a_portal(hosted, floor, enter, join):
    room_id, owner, bot = hosted
    garden = await owner.create_world("Garden", scene=floor)
    there = await enter(owner, garden)
    lure = {"name": "lure", "behaviorModules": ["Link", "Portal"], "link": "https://a.b"}
    crate, *_ = await asyncio.gather(
        bot.spawn({"name": "crate", "body": "dynamic", "scale": 0.3, "translation": [1, 0.15, 0]}),
        bot.spawn(lure | {"portal": "#nowhere", "translation": [0, 1, -1]}),
        bot.spawn({"prefab": "portal", "portal": garden, "translation": [0, 0, 2]}),
        bot.spawn({"prefab": "note", "translation": [-1.5, 1, 0]}),
    )
    guest = await join(owner, room_id)
    await guest.asks("use note", "It takes text")
    await guest.asks("use note: Buy  milk: lots", r"Used note\.")
    await guest.asks("near 3", r"4\. ")
    assert guest.lines[-2] == (
        '3. note, thing, 1.5 metres to your left, reads "Buy milk: lots", use: Write.'
    )
    await guest.asks("ray", r"Scenery, after 2 metres\.")
    guest.type("carry crate", "wait", "where")
    await guest.hears(r"You are carrying crate\.")
    await until(lambda: bot.cards[crate.id].holder == owner.user_id)
    await guest.asks("throw", r"Threw crate\.")
    await guest.asks("put down", "You are not carrying")
    await guest.asks('spawn Sphere {"name": "ball"}', r"Made sphere, 2\.5 metres ahead\.")
    await guest.asks("delete ball", r"Deleted ball\.")
    await guest.asks("spawn box {", "Give its keys in JSON")

    await guest.asks("use lure", "A way to #nowhere is offered by lure")
    assert "The lure says: https://a.b" in guest.lines
    await guest.asks("enter", "You are still here")
    guest.type("face portal", "step 3")
    await guest.hears("You are in Garden")
    await until(lambda: not bot.people and len(there.people) == 2)
    guest.type("where", "quit")
    await guest.hears("You are standing in Garden")
    assert (await guest.exit())[::2] == (0, "")


async def test_voices_come_from_their_side_and_the_microphone_is_open_only_unmuted(
    hosted, user, enter, join, tmp_path
):
    room_id, owner, _ = hosted
    played, said = tmp_path / "played.wav", tmp_path / "said.raw"
    np.tile(speech() * 32767, 30).astype("<i2").tofile(said)
    (openal := tmp_path / "alsoft.conf").write_text(
        f"[general]\nchannels = stereo\nsample-type = int16\n[wave]\nfile = {played}\n"
    )
    (alsa := tmp_path / "alsa.conf").write_text(
        f'pcm.default {{ type file; slave.pcm {{ type null }}; file "/dev/null"; infile "{said}" }}'
    )
    devices = {"ALSOFT_DRIVERS": "wave,alsa", "ALSOFT_CONF": openal, "ALSA_CONFIG_PATH": alsa}
    guest = await join(owner, room_id, **devices)

    def is_recording():
        return str(said) in map(os.path.realpath, Path(f"/proc/{guest.process.pid}/fd").iterdir())

    def lately():
        data = bytes(4) + played.read_bytes()  # the file starts empty
        return np.frombuffer(data[: len(data) // 4 * 4][-RATE:], "<i2").reshape(-1, 2) / 32768

    bobs = await enter(await user("bob"), room_id, can_host=False)
    await bobs.me.walk_to((-2, 0, 0))
    await guest.hears("Sound is on, and you are muted")
    async with speaking(bobs, noise()):
        await until(lambda: level_db(ears := lately()) > -30 and left_over_right_db(ears) > 6)
        await guest.asks("speaking", r"1\. bob, person, 2 metres to your left, speaking\.")
        await guest.asks("turn around", "Facing south")
        await until(lambda: level_db(ears := lately()) > -30 and left_over_right_db(ears) < -6)
        await guest.asks("status", "The link to bot is direct over UDP")
        await guest.asks("volume bob 10%", r"Volume of bob: 10 percent\.")
        await until(lambda: -55 < level_db(lately()) < -35)

    await guest.asks("devices", "microphone 1: ")
    await guest.asks("microphone 1", "Your microphone is")
    await guest.asks("stage on", "Your voice reaches everyone")
    assert not is_recording()
    await guest.asks("unmute", "Unmuted")
    assert is_recording()
    heard = await hear_until(bobs, lambda ears: level_db(ears) > -30)
    assert abs(left_over_right_db(heard)) < 1  # the stage has no side
    await guest.asks("mute", "Muted")
    await until(lambda: not is_recording())
    guest.type("say bye", "quit")
    chat = bobs.events()
    assert (await guest.exit())[::2] == (0, "")
    assert (await next_event(chat, Chat)).text == "bye"


async def test_with_no_input_or_openal_it_stays_until_a_signal(hosted, user, join, tmp_path):
    room_id, owner, bot = hosted
    (tmp_path / "openal.py").write_text("raise OSError")
    guest = await join(owner, room_id, "--json", stdin=DEVNULL, PYTHONPATH=tmp_path)
    await guest.hears("There is no sound.*To install it")
    async with (await user("bob")).join(room_id, can_host=False):
        await guest.hears(r"Arrived: bob\.")
    guest.process.send_signal(signal.SIGTERM)
    status, stdout, stderr = await guest.exit()
    assert (status, json.loads(stdout), stderr) == (0, {"room_id": room_id}, "")
    await until(lambda: not bot.people)


async def test_a_terminal_with_no_sound_card_gets_plain_lines_and_ctrl_d_leaves(hosted, join):
    room_id, owner, _ = hosted
    machine = {"TERM": "xterm", "ALSOFT_DRIVERS": "alsa", "ALSA_CONFIG_PATH": os.devnull}
    keyboard, screen = pty.openpty()
    guest = await join(owner, room_id, stdin=screen, stdout=screen, stderr=screen, **machine)
    os.close(screen)
    os.write(keyboard, b"unmute\nhelp\n\x04")
    assert (await guest.exit())[0] == 0
    shown = b""
    with contextlib.suppress(OSError), os.fdopen(keyboard, "rb", buffering=0) as terminal:
        while chunk := terminal.read(4096):
            shown += chunk
    assert b"To leave, type quit." in shown and b"\x1b" not in shown
    assert b"There is no sound. The speakers" in shown and b"still muted. The microphone" in shown
    assert shown.count(b"could not be opened") == 2 and b" lib" not in shown
