"""A bot for programs in any language: calls on stdin, and all else on stdout, as JSON lines."""

import asyncio
import dataclasses
import inspect
import json
from collections.abc import AsyncIterator, Callable, Coroutine
from typing import Any

from worldroom.cli.text import terminal
from worldroom.client.world import World
from worldroom.worlds.errors import Refused, WorldroomError

MAX_CALLS_UNDER_WAY = 100
_OF_THE_WORLD = (
    *("near", "cast_ray", "say", "use", "spawn", "rebuild", "delete", "grab", "release"),
    *("define_behavior", "define_prefab", "behavior_names", "behavior_source", "prefab_names"),
)
_WALKS = ("walk_to", "follow", "fly_to", "carry", "put_down", "throw")
_OF_THE_BODY = (*_WALKS, "jump", "crouch", "stand", "look_at", "steer")
_EXAMPLE = '{"id": 1, "call": "say", "text": "Hello"}'


async def serve(world: World, rate: float) -> None:
    """Returns on `quit`, or once nobody reads. Raises the reason if the stay ends first."""
    async with asyncio.TaskGroup() as tasks:
        problem = await _Wire(world, tasks).run(rate)
    if problem is not None:
        raise problem


class _Wire:
    def __init__(self, world: World, tasks: asyncio.TaskGroup) -> None:
        self._world = world
        self._tasks = tasks
        self._pipe = terminal.Pipe()
        self._under_way: dict[asyncio.Task[None], str] = {}
        self._walks: set[asyncio.Future[Any]] = set()
        self._over = asyncio.Event()
        self._problem: WorldroomError | None = None
        self._calls: dict[str, Callable[..., Any]] = {
            **{name: getattr(world, name) for name in _OF_THE_WORLD},
            **{name: getattr(world.me, name) for name in _OF_THE_BODY},
            "edit": self._edit,
            "stop": self._stop,
        }

    async def run(self, rate: float) -> WorldroomError | None:
        world = self._world
        events, deltas = world.events(), world.deltas(rate=rate)
        await self._write({"type": "ready", "room_id": world.room_id, "visit": world.me.visit})
        await self._write({"type": "deltas", "deltas": await anext(deltas, [])})
        jobs = (
            self._pass_on(deltas, lambda found: {"type": "deltas", "deltas": found}),
            self._pass_on(events, _line_of_event),
            self._obey(),
        )
        running = [self._tasks.create_task(job) for job in jobs]
        await self._over.wait()
        for task in (*running, *self._under_way):
            task.cancel()
        return self._problem

    async def _pass_on(self, source: AsyncIterator[Any], line_of: Callable[[Any], object]) -> None:
        try:
            async for each in source:
                await self._write(line_of(each))
        except WorldroomError as error:
            self._problem = error
        self._over.set()

    async def _write(self, line: object) -> None:
        """All in ASCII, so that others' text can do nothing to a terminal."""
        text = json.dumps(line, separators=(",", ":"), default=dataclasses.asdict)
        if not await self._pipe.write(text.replace("\x7f", r"\u007f").encode() + b"\n"):
            self._over.set()

    async def _obey(self) -> None:
        keyboard, call_id = terminal.Keyboard(), None
        async for line in keyboard:
            if line == "":
                continue
            try:
                call_id = None
                arguments = _read(line)
                call_id, name = arguments.pop("id", None), arguments.pop("call", None)
                if name == "quit":
                    return await self._quit()
                self._start(self._answer(call_id, self._prepare(name, arguments), name), name)
                await asyncio.sleep(0)  # so that calls begin in the order given
            except Refused as refusal:
                await self._write({"type": "error", "id": call_id, "message": refusal.reason})
        if terminal.is_keyboard():
            await self._quit()

    def _prepare(self, name: object, arguments: dict[str, Any]) -> Callable[[], Any]:
        if not isinstance(name, str) or (function := self._calls.get(name)) is None:
            raise Refused(f"A call is one of: {', '.join(sorted([*self._calls, 'quit']))}.")
        if len(self._under_way) >= MAX_CALLS_UNDER_WAY and name != "stop":
            raise Refused(f"{MAX_CALLS_UNDER_WAY} calls are under way. Wait for their results.")
        signature = inspect.signature(function)
        try:
            signature.bind(**arguments)
        except TypeError:
            takes = ", ".join(signature.parameters) or "nothing"
            raise Refused(f"The call {name} takes: {takes}. Check its keys.") from None
        return lambda: function(**arguments)

    def _start(self, answer: Coroutine[Any, Any, None], name: str) -> None:
        task = self._tasks.create_task(answer)
        self._under_way[task] = name
        task.add_done_callback(self._under_way.pop)

    async def _answer(self, call_id: object, call: Callable[[], Any], name: str) -> None:
        try:
            value = call()
            if inspect.isawaitable(value):
                value = await (self._walk(value) if name in _WALKS else value)
        except WorldroomError as error:
            await self._write({"type": "error", "id": call_id, "message": str(error)})
        else:
            await self._write({"type": "result", "id": call_id, "value": value})

    async def _walk(self, call: Any) -> None:
        self._walks.add(walk := asyncio.ensure_future(call))
        try:
            await asyncio.wait([walk])
        finally:
            self._walks.remove(walk)
            walk.cancel()
        if walk.cancelled():
            raise WorldroomError("It was stopped.")
        walk.result()

    async def _edit(self, card_id: str, changes: dict[str, Any]) -> None:
        if not isinstance(changes, dict):
            raise Refused('The changes must be an object, such as {"name": "crate"}.')
        await self._world.edit(card_id, **changes)

    def _stop(self) -> None:
        for walk in self._walks:
            walk.cancel()

    async def _quit(self) -> None:
        if unfinished := [task for task, name in self._under_way.items() if name != "follow"]:
            await asyncio.wait(unfinished)
        self._over.set()


def _read(line: str | None) -> dict[str, Any]:
    if line is None:
        raise Refused(f"A line may hold {terminal.MAX_LINE_BYTES:,} bytes.")
    try:
        call = json.loads(line)
    except (ValueError, RecursionError):
        call = None
    if not isinstance(call, dict):
        raise Refused(f"Each line must be one JSON object, such as {_EXAMPLE}.")
    if not isinstance(call.get("id"), str | int | None):
        raise Refused("A call's id must be text or a whole number.")
    return call


def _line_of_event(event: Any) -> object:
    return {"type": "event", "event": type(event).__name__, "fields": event}
