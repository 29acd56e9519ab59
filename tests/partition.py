"""Cuts two sides apart with nftables, heals them, and prints what was seen. Run it only in a
network namespace of its own, as test_federated_faults.py does.

Each side has a homeserver, a host process and a person. Links use one address per side.
"""

import asyncio
import contextlib
import json
import os
import subprocess
import sys
from pathlib import Path

from netns import bring_up_loopback

import worldroom
from commands import Shell
from federation import two_servers
from models import flat_scene
from waiting import until
from worldroom.storage.journal import Journal

ADDRESSES = {"left": "127.0.0.2", "right": "127.0.0.3"}
CUT = """
table ip partition {
    chain input {
        type filter hook input priority 0
        ip saddr 127.0.0.2 ip daddr 127.0.0.3 drop
        ip saddr 127.0.0.3 ip daddr 127.0.0.2 drop
        tcp dport { %s } drop
    }
}
"""


def notes(world):
    return {card.spec["name"]: card.spec.get("note") for card in world.cards.values()}


async def main(folder, servers):
    async with contextlib.AsyncExitStack() as stack:
        enter, people, shells, bots = stack.enter_async_context, [], [], []
        for (side, address), server in zip(ADDRESSES.items(), servers, strict=True):
            os.environ["WORLDROOM_ICE_ADDRESSES"] = address
            token = (await server.register("person")).access_token
            login = {"homeserver": server.url, "access_token": token}
            people.append(await enter(worldroom.connect(**login, data_dir=folder / side)))
            shells.append(Shell(folder / f"{side}-bot", WORLDROOM_ICE_ADDRESSES=address))
            bots.append(await server.register("bot"))
        await asyncio.gather(*map(Shell.log_in, shells, bots))
        seen = {"bots": [bot.user_id for bot in bots]}
        (folder / "floor.glb").write_bytes(flat_scene())
        room_id = await people[0].create_world(
            "W", scene=folder / "floor.glb", public=True, hosts=seen["bots"]
        )
        for shell in shells:
            await enter(shell.service("host", room_id))
        room = f"{room_id}?via={people[0].user_id.split(':', 1)[1]}"
        worlds = [await enter(person.join(room, can_host=False)) for person in people]
        shared = await worlds[0].spawn({"name": "shared", "note": "before"})
        await until(lambda: all(world._stay.visit.peer.follower.standbys for world in worlds))

        ports = ", ".join(bot.user_id.rsplit(":", 1)[1] for bot in bots)
        subprocess.run(["nft", "-f", "-"], input=CUT % ports, text=True, check=True)
        await until(lambda: [world.host for world in worlds] == seen["bots"], limit_s=60)
        seen["hosts_apart"] = [world.host for world in worlds]
        # The right side edits as its own bot, which may change anyone's card.
        editor = await enter(worldroom.connect(data_dir=shells[1].data_dir))
        async with editor.join(room_id, can_host=False, avatar=False) as right:
            for side, world in zip(ADDRESSES, (worlds[0], right), strict=True):
                await world.edit(shared.id, note=side)
                await world.spawn({"name": f"made {side}"})

        subprocess.run(["nft", "flush", "ruleset"], check=True)

        def history(shell):
            versions = Journal(shell.data_dir, room_id).read()
            return sorted({each.spec["note"] for each in versions if each.card == shared.id})

        await until(lambda: worlds[0].host and worlds[0].host == worlds[1].host, limit_s=90)
        await until(lambda: len(notes(worlds[0])) == 3 and notes(worlds[0]) == notes(worlds[1]))
        await until(lambda: all(len(history(shell)) == 3 for shell in shells))
        seen["hosts_healed"] = [world.host for world in worlds]
        seen["cards_healed"] = [notes(world) for world in worlds]
        seen["history_of_shared"] = [history(shell) for shell in shells]
        print(json.dumps(seen))


if __name__ == "__main__":
    bring_up_loopback()
    with two_servers(Path(sys.argv[1])) as both:
        asyncio.run(main(Path(sys.argv[1]), both))
