"""Three `worldroom host` processes, each in a network namespace of its own, share 30 worlds. While
people build, one machine is lost, disk and all, and then another is drained. Prints JSON.

Its argument is how many worlds of each bot's share have someone inside: by default, all.
"""

import asyncio
import contextlib
import itertools
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

import msgspec
import psutil
from netns import ip, move_apart

import worldroom
from worldroom.bench import scene
from worldroom.client.background import in_background
from worldroom.client.login_file import LoginFile
from worldroom.matrix.login import Login
from worldroom.matrix.synapse import EmbeddedSynapse
from worldroom.replication.room import Room

WORLDS, BOTS = 30, 3
HERE = "10.77.0.1"
"""The bridge, where the homeserver and the people are."""
EDIT_EVERY_S = 0.25
COSTED_S = 2.0
HANG_S = 90.0


@dataclass
class Machine:
    number: int
    user_id: str
    folder: Path
    process: asyncio.subprocess.Process


@dataclass
class Builder:
    world: worldroom.World
    acknowledged: dict[str, float] = field(default_factory=dict)
    """By card, when."""
    asked_at: float = 0.0
    """For the latest of those."""

    @property
    def standbys(self) -> list[str]:
        return [each.user_id for each in self.world._follower.standbys]

    def longest_wait_s(self, since: float) -> float:
        times = [since, *(at for at in self.acknowledged.values() if at > since)]
        return max(later - earlier for earlier, later in itertools.pairwise(times))

    async def build(self) -> None:
        while True:
            asked_at = time.monotonic()
            card = await self.world.spawn({"translation": [5, 1, 5], "scale": 0.1})
            self.acknowledged[card.id], self.asked_at = time.monotonic(), asked_at
            await asyncio.sleep(EDIT_EVERY_S)


def lay_bridge(homeserver_port: int) -> None:
    """The homeserver listens on loopback alone, so its port on the bridge leads there."""
    ip("link add fleet type bridge")
    ip(f"address add {HERE}/24 dev fleet")
    ip("link set fleet up")
    Path("/proc/sys/net/ipv4/conf/fleet/route_localnet").write_text("1")
    rules = f"""table ip fleet {{
        chain in {{
            type nat hook prerouting priority -100
            ip daddr {HERE} tcp dport {homeserver_port} dnat to 127.0.0.1
        }}
    }}"""
    subprocess.run(["nft", "-f", "-"], input=rules, text=True, check=True)


@contextlib.asynccontextmanager
async def machine(
    number: int, login: Login, folder: Path, rooms: list[str]
) -> AsyncIterator[Machine]:
    address = f"10.77.0.{number + 10}"
    holding = ["unshare", "--net", "sh", "-c", "echo; exec cat"]
    with subprocess.Popen(holding, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout is not None
        holder.stdout.readline()
        within = ("nsenter", f"--net=/proc/{holder.pid}/ns/net")
        ip(f"link add cable{number} type veth peer name eth0 netns {holder.pid}")
        ip(f"link set cable{number} master fleet up")
        for words in (f"address add {address}/24 dev eth0", "link set eth0 up", "link set lo up"):
            ip(words, *within)
        homeserver = login.homeserver.replace("127.0.0.1", HERE)
        await LoginFile(folder).write(msgspec.structs.replace(login, homeserver=homeserver))
        settings = {"WORLDROOM_DATA_DIR": str(folder), "WORLDROOM_ICE_ADDRESSES": address}
        process = await asyncio.create_subprocess_exec(
            *(*within, sys.executable, "-m", "worldroom", "host", *rooms, "--json"),
            stdout=asyncio.subprocess.PIPE,
            env=os.environ | settings,
        )
        try:
            assert process.stdout is not None and await process.stdout.readline()
            yield Machine(number, login.user_id, folder, process)
        finally:
            if process.returncode is None:
                process.kill()
            await process.wait()


async def until(condition: Callable[[], object]) -> None:
    async with asyncio.timeout(HANG_S):
        while not condition():
            await asyncio.sleep(0.05)


async def outlast(builders: list[Builder], gone: Machine, signal_number: int) -> dict[str, object]:
    before, began = [each.world.host for each in builders], time.monotonic()
    if signal_number == signal.SIGKILL:
        ip(f"link set cable{gone.number} down")  # so that nobody is told, not even by its kernel
    gone.process.send_signal(signal_number)
    status = await gone.process.wait()
    stopped_at = time.monotonic()
    await asyncio.to_thread(shutil.rmtree, gone.folder)
    await until(lambda: all(each.asked_at > stopped_at for each in builders))
    await until(lambda: all(each.world.host not in (None, gone.user_id) for each in builders))
    moves = [(old, each.world.host) for old, each in zip(before, builders, strict=True)]
    return {
        "status": status,
        "stopped_after_s": round(stopped_at - began, 2),
        "had": before.count(gone.user_id),
        "others_moved": sum(old != new for old, new in moves if old != gone.user_id),
        "longest_wait_s": round(max(each.longest_wait_s(began) for each in builders), 2),
    }


async def costs(machines: list[Machine]) -> dict[str, object]:
    processes = [psutil.Process(each.process.pid) for each in machines]

    def spent_s() -> float:
        return sum(sum(each.cpu_times()[:2]) for each in processes)

    before_s = spent_s()
    await asyncio.sleep(COSTED_S)
    return {
        "cores_in_all": round((spent_s() - before_s) / COSTED_S, 2),
        "largest_mb": round(max(each.memory_info().rss for each in processes) / 1e6),
    }


async def run(folder: Path, synapse: EmbeddedSynapse, occupied: int) -> dict[str, object]:
    logins = [await synapse.account(f"bot{number}") for number in range(BOTS)]
    bots, person = [each.user_id for each in logins], await synapse.account("builder")
    (floor := folder / "field.glb").write_bytes(scene.field())
    async with contextlib.AsyncExitStack() as stack:
        enter = stack.enter_async_context
        connect = partial(worldroom.connect, homeserver=synapse.url, data_dir=folder / "builder")
        client = await enter(connect(access_token=person.access_token))
        rooms = [await client.create_world("W", scene=floor, hosts=bots) for _ in range(WORLDS)]
        first = {room: max(bots, key=Room(room, "", {}).lot) for room in rooms}
        starting = (machine(n, login, folder / f"bot{n}", rooms) for n, login in enumerate(logins))
        machines = await asyncio.gather(*map(enter, starting))
        machines.sort(key=lambda each: -list(first.values()).count(each.user_id))
        shares = [[room for room in rooms if first[room] == bot][:occupied] for bot in bots]
        builders: list[Builder] = []
        for room in itertools.chain(*shares):
            builders.append(Builder(await enter(client.join(room, can_host=False))))
            await until(lambda: builders[-1].standbys)
        seen: dict[str, object] = {
            "shares": sorted(Counter(first.values()).values()),
            "occupied": len(builders),
            "with_their_first": sum(first[it.world.room_id] == it.world.host for it in builders),
        }
        async with contextlib.AsyncExitStack() as building:
            for each in builders:
                await building.enter_async_context(in_background(each.build()))
            await until(lambda: all(len(each.acknowledged) > 4 for each in builders))
            seen |= await costs(machines)
            seen["lost_machine"] = await outlast(builders, machines[0], signal.SIGKILL)
            began, left = time.monotonic(), {each.user_id for each in machines[1:]}
            await until(lambda: all({it.world.host, *it.standbys} == left for it in builders))
            seen["standbys_again_after_s"] = round(time.monotonic() - began, 2)
            seen["drained"] = await outlast(builders, machines[1], signal.SIGTERM)
        seen["acknowledged"] = sum(len(each.acknowledged) for each in builders)
        seen["lost"] = sum(len(it.acknowledged.keys() - it.world.cards.keys()) for it in builders)
        return seen


async def main(occupied: int = WORLDS) -> None:
    with tempfile.TemporaryDirectory() as folder:
        async with EmbeddedSynapse(Path(folder, "synapse")) as synapse:
            lay_bridge(urlsplit(synapse.url).port or 0)
            print(json.dumps(await run(Path(folder), synapse, occupied)))


if __name__ == "__main__":
    move_apart()
    os.environ["WORLDROOM_ICE_ADDRESSES"] = HERE
    asyncio.run(main(*map(int, sys.argv[1:])))
