"""Records each person who speaks near the spawn point into a WAV file of their own.

worldroom login @recorder:example.org
python examples/recorder.py '#plaza:example.org' recordings
"""

import asyncio
import contextlib
import sys
import wave
from pathlib import Path
from urllib.parse import quote

import worldroom


async def main(room: str, folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    files: dict[str, wave.Wave_write] = {}
    async with worldroom.connect() as client, client.join(room) as world:
        await world.say("I am recording what is said near me.")
        with contextlib.ExitStack() as stack:
            async for frame in world.voices():  # pauses are left out
                if frame.visit not in files:
                    name = quote(f"{frame.user_id}-{frame.visit}", safe="@")
                    file = stack.enter_context(wave.open(str(folder / f"{name}.wav"), "wb"))
                    file.setparams((1, 2, 48_000, 0, "NONE", ""))
                    files[frame.visit] = file
                files[frame.visit].writeframes((frame.samples * 32767).astype("<i2").tobytes())


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1], Path(sys.argv[2])))
