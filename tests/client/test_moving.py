"""A bot's moves, on real Synapse, as another peer sees them."""

import asyncio
import json
import os
import random
import struct
from pathlib import Path

import pytest

import worldroom
from models import boxes_scene, pack_glb
from waiting import near, until
from worldroom import Refused, WorldroomError

CORPUS = os.environ.get("WORLDROOM_CORPUS")
# In their parent's frame, which doubles them: steps of 0.3 m, and a wall between them and people.
PARENT = {"translation": [3, 0, 0], "scale": [2, 2, 2]}
PARTS = [
    {"translation": [-0.5, 0.75, 0], "scale": [0.1, 1.5, 2]},
    *[
        {"translation": [1 + n / 10, 0.075 + 0.15 * n, 0], "scale": [1.4 - n / 5, 0.15, 0.6]}
        for n in range(4)
    ],
]
TOP = (6, 1.2, 0)


def scene_with(path, *nodes):
    """A floor, and more nodes, whose mesh 0 is a unit cube. The first of them is a root."""
    file = boxes_scene([((-0.5,) * 3, (0.5,) * 3)])
    (length,) = struct.unpack_from("<I", file, 12)
    document, binary = json.loads(file[20 : 20 + length]), file[28 + length :]
    document["nodes"][0] |= {"translation": [0, -0.5, 0], "scale": [40, 1, 40]}
    document["nodes"] += nodes
    document["scenes"][0]["nodes"] += [2] if nodes else []
    path.write_bytes(pack_glb(document, binary))
    return path


@pytest.fixture
def meet(user, enter):
    """Gives the world of its owner, who hosts, that of a bot, and how the owner sees the bot."""

    async def start(scene):
        owner, bot = await asyncio.gather(user("owner"), user("bot"))
        room_id = await owner.create_world("W", scene=scene, public=True)
        owners = await enter(owner, room_id)
        bots = await enter(bot, room_id, can_host=False)
        await until(lambda: bots.me.visit in owners.people)
        return owners, bots, lambda: owners.people[bots.me.visit]

    return start


@pytest.mark.parametrize("made_of", ["nodes", "cards"])
async def test_a_bot_walks_round_a_wall_and_up_stairs_under_a_moved_and_scaled_parent(
    meet, tmp_path, made_of
):
    nodes = [PARENT | {"children": [3, 4, 5, 6, 7]}, *(part | {"mesh": 0} for part in PARTS)]
    owners, bots, seen = await meet(scene_with(tmp_path / "s.glb", *nodes * (made_of == "nodes")))
    if made_of == "cards":
        solid = {"parent": (await owners.spawn(PARENT)).id, "shape": "box", "layers": ["walk"]}
        cards = await asyncio.gather(*(owners.spawn(part | solid) for part in PARTS))
        await until(lambda: all(card.id in bots.cards for card in cards))
    track = []
    bots.me.add_step("note", lambda move: track.append(move.position), before=None)
    await bots.me.walk_to(TOP, sprint=True)
    await until(lambda: near(seen().position, TOP, 0.02))
    assert max(abs(z) for _, _, z in track) > 2.25
    assert {round(y, 1) for _, y, _ in track} >= {0.3, 0.6, 0.9, 1.2}


async def test_crouching_sitting_flying_and_own_steps(meet, tmp_path, caplog):
    points = {"back": [0, 0.5, -0.2], "foot": [0, 0, 0.3], "knee": [0, 0.5, 0.3]}
    chair = {"name": "Chair", "translation": [2, 0, 0], "extensions": {"OMI_seat": points}}
    owners, bots, seen = await meet(scene_with(tmp_path / "s.glb", chair))
    me = bots.me

    me.crouch()
    await until(lambda: seen().stance == "crouch")
    (seat,) = bots.seats
    await me.sit(seat)
    await until(lambda: seen().stance == "sit" and near(seen().position, seat.position, 0.01))
    me.stand()
    await until(lambda: seen().stance == "stand" and abs(seen().position[1]) < 0.01)
    with pytest.raises(Refused, match="not a seat"):
        await me.sit("Chair")

    with pytest.raises(Refused, match="may not fly"):
        await me.fly_to((0, 3, 0))
    await owners.me.fly_to((0, 3, 2))
    await until(lambda: near(bots.people[owners.me.visit].position, (0, 3, 2), 0.01))
    assert bots.people[owners.me.visit].stance == "fly"
    await owners.me.walk_to((0, 0, 3))
    assert owners.me.stance == "stand"

    def broken(move: worldroom.Move):
        raise KeyError("north")

    me.add_step("compass", broken, before="steer")
    assert me.steps[3:6] == ("fly", "compass", "steer")
    await me.walk_to((1, 0, 1))
    assert "compass" not in me.steps
    assert "The step 'compass' failed and was removed" in caplog.text and "north" in caplog.text
    caplog.clear()
    with pytest.raises(WorldroomError, match="no floor"):
        await me.walk_to((99, 0, 0))


@pytest.mark.skipif(not CORPUS, reason="WORLDROOM_CORPUS is not set")
@pytest.mark.parametrize("name", ["thirdroom-light", "spoke-crater", "microverse-artgallery"])
async def test_a_bot_stands_and_walks_in_a_real_scene(meet, name):
    _, bots, seen = await meet(Path(CORPUS) / f"{name}.glb")
    moves = []
    bots.me.add_step("note", moves.append, before=None)
    await until(lambda: len(moves) > 60)
    x, y, z = bots.me.position
    assert all(move.grounded and near(move.position, (x, y, z), 0.001) for move in moves[30:])
    rng = random.Random(name)
    for _ in range(3):
        target = (x + rng.uniform(-4, 4), y, z + rng.uniform(-4, 4))
        await bots.me.walk_to(target, sprint=True)
        assert near(bots.me.position[::2], target[::2], 0.3)
    await until(lambda: near(seen().position, bots.me.position, 0.01))
