"""What runs share: a homeserver, its accounts and worlds, and a way to start the real host."""

import contextlib
import math
import tempfile
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import aiohttp
from prometheus_client.parser import text_string_to_metric_families

from worldroom.bench import children, scene
from worldroom.bench.scene import Scene
from worldroom.client.account import open_account
from worldroom.client.checkpoints import upload_checkpoint
from worldroom.client.login_file import LoginFile
from worldroom.matrix import creation, rooms
from worldroom.matrix.login import Login
from worldroom.matrix.session import v3
from worldroom.matrix.synapse import EmbeddedSynapse
from worldroom.webrtc.ice import LOOPBACK, IceSettings
from worldroom.worlds.ledger import Version, mark


@dataclass(slots=True)
class World:
    room_id: str
    scene_url: str
    bot: Login
    members: list[Login] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class Host:
    process: children.Child
    url: str

    async def ticks(self) -> dict[float, float]:
        """How many so far took at most each time, in seconds."""
        async with aiohttp.request("GET", f"{self.url}/metrics") as answer:
            families = text_string_to_metric_families(await answer.text())
        samples = (sample for family in families for sample in family.samples)
        wanted = (each for each in samples if each.name == "worldroom_tick_seconds_bucket")
        return {float(each.labels["le"]): each.value for each in wanted}


class Rig:
    def __init__(self, synapse: EmbeddedSynapse, folder: Path) -> None:
        self._synapse = synapse
        self._folder = folder
        self._worlds: dict[int, World] = {}
        """By their number of resting cards."""

    async def world_for(self, wanted: Scene) -> World:
        """Its people are members already."""
        if wanted.resting_cards not in self._worlds:
            self._worlds[wanted.resting_cards] = await self._create(wanted)
        world = self._worlds[wanted.resting_cards]
        while len(world.members) < wanted.people:
            login = await self._synapse.account(f"person{len(world.members)}")
            async with login.session() as session:
                await session.request("POST", v3("join", world.room_id), {})
            world.members.append(login)
        return world

    @contextlib.asynccontextmanager
    async def hosting(self, world: World, changed: Mapping[str, str]) -> AsyncIterator[Host]:
        """A new `worldroom host` process, with its default settings but for those variables."""
        folder = self._folder / "bot"
        await LoginFile(folder).write(world.bot)
        settings = {"WORLDROOM_DATA_DIR": str(folder), "WORLDROOM_LOG_LEVEL": "warning", **changed}
        command = ("worldroom.matrix.tethered", "worldroom", "host", world.room_id, "--json")
        async with children.running("host", *command, settings=settings) as process:
            yield Host(process, (await process.read())["url"])

    async def _create(self, wanted: Scene) -> World:
        owner, bot = await self._synapse.account("owner"), await self._synapse.account("bot")
        versions = [
            Version(card_id, mark(1, "0" * 16, number), owner.user_id, spec)
            for number, (card_id, spec) in enumerate(wanted.cards().items())
        ]
        async with open_account(owner, self._folder / "owner", IceSettings(LOOPBACK)) as account:
            session = account.session
            plan = await creation.plan_world(session, "Bench", None, True, [bot.user_id])
            scene_url = await account.assets.upload("field.glb", scene.field())
            contents = creation.Contents(checkpoint=await upload_checkpoint(session, versions))
            room_id = await creation.create_world(session, plan, scene_url, contents)
        async with bot.session() as session:
            await rooms.join_world(session, room_id)
        return World(room_id, scene_url, bot)


@contextlib.asynccontextmanager
async def open_rig() -> AsyncIterator[Rig]:
    """In a temporary folder, so the user's own login and worlds play no part."""
    with tempfile.TemporaryDirectory(prefix="worldroom-bench-") as folder:
        async with EmbeddedSynapse(Path(folder, "synapse")) as synapse:
            yield Rig(synapse, Path(folder))


def tick_p99_ms(before: dict[float, float], after: dict[float, float]) -> float:
    """Rounded up to the histogram's next bound, or to its last."""
    counts = {bound: after[bound] - before[bound] for bound in sorted(after)}
    enough = 0.99 * counts.pop(math.inf)
    return 1000 * next((bound for bound, count in counts.items() if count >= enough), max(counts))
