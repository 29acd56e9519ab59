"""Measures the built viewer in Chromium, against a real Synapse and real hosts on loopback.

WebGL's draw calls are counted and not carried out, so no figure includes the graphics card.
Exits with status 1 if one misses its target.
"""

import argparse
import asyncio
import contextlib
import os
import sys
import tempfile
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path

from page import downloads, frames, memory
from page.rig import Rig, chromium

from worldroom.testing import Homeserver

Part = Callable[[Rig], Awaitable[bool]]


async def measure(server: Homeserver, folder: Path, parts: dict[str, Part]) -> bool:
    met = []
    async with chromium() as browser:
        for name, part in parts.items():
            (folder / name).mkdir()
            async with contextlib.AsyncExitStack() as stack:
                met.append(await part(Rig(server, browser, folder / name, stack)))
    return all(met)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help="bytes, script, draws, stall or memory")
    parser.add_argument("--avatar", type=Path, action="append", default=[], help="for the crowd")
    arguments = parser.parse_args()
    parts: dict[str, Part] = {
        "bytes": downloads.first_frame,
        "script": partial(frames.script_time, avatars=arguments.avatar),
        "draws": frames.draw_calls,
        "stall": frames.stall,
        "memory": memory.travels,
    }
    if unknown := set(arguments.parts) - parts.keys():
        parser.error(f"{unknown.pop()} is not one of {', '.join(parts)}")
    chosen = {name: parts[name] for name in arguments.parts or parts}
    os.environ["WORLDROOM_ICE_ADDRESSES"] = "127.0.0.1"
    with tempfile.TemporaryDirectory() as scratch, Homeserver(Path(scratch, "synapse")) as server:
        sys.exit(not asyncio.run(measure(server, Path(scratch), chosen)))


if __name__ == "__main__":
    main()
