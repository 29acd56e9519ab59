"""Loading the models that a peer's solid cards need."""

import asyncio
import logging
from collections.abc import Callable
from typing import TypeAlias

from worldroom.client.assets import Assets
from worldroom.replication.effects import LoadModel
from worldroom.worlds import models
from worldroom.worlds.colliders import Collider
from worldroom.worlds.errors import BadModel, WorldroomError
from worldroom.worlds.models import ModelKey
from worldroom.worlds.scene import Piece

RETRY_AFTER_S = (5.0, 20.0, 80.0, 320.0)
MAX_RETRYING = 100
_REST_PER_WORK = 2.0

OnLoaded: TypeAlias = Callable[[ModelKey, Collider | None], None]

log = logging.getLogger(__name__)


class ModelLoads:
    def __init__(self, assets: Assets, tasks: asyncio.TaskGroup, on_loaded: OnLoaded) -> None:
        self._assets = assets
        self._tasks = tasks
        self._on_loaded = on_loaded
        self._running: set[asyncio.Task[None]] = set()
        self._building = asyncio.Lock()
        self._rested_at = 0.0

    def start(self, load: LoadModel) -> None:
        task = self._tasks.create_task(self._load(load))
        self._running.add(task)
        task.add_done_callback(self._running.discard)

    def stop(self) -> None:
        for task in self._running:
            task.cancel()

    async def _load(self, load: LoadModel) -> None:
        """A failure is reported at once, so that nobody waits for the next try."""
        key, model = load.key, load.key.model
        for attempt, wait_s in enumerate((*RETRY_AFTER_S, None)):
            try:
                piece = await self._assets.load_piece(model.url, model.sha256)
            except WorldroomError as error:
                if attempt == 0:
                    log.warning("The model %s did not load, so is not solid: %s", model.url, error)
                    self._on_loaded(key, None)
                hopeless = isinstance(error, BadModel) or len(self._running) > MAX_RETRYING
                if hopeless or wait_s is None:
                    return
                await asyncio.sleep(wait_s)
            else:
                self._on_loaded(key, None if piece is None else await self._build(load, piece))
                return

    async def _build(self, load: LoadModel, piece: Piece) -> Collider:
        """Rapier stops every other thread while it builds, so a run of builds is spread out."""
        loop = asyncio.get_running_loop()
        async with self._building:
            await asyncio.sleep(self._rested_at - loop.time())
            started = loop.time()
            built = await asyncio.to_thread(models.build, load.key, piece, load.as_box)
            self._rested_at = loop.time() + _REST_PER_WORK * (loop.time() - started)
        return built
