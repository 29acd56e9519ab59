"""Shows the text at FEED_URL on a card. Only the host polls, and its successor takes that over.

python -m http.server --bind 127.0.0.1 8000 &     # serves news.txt from this folder
export FEED_URL=http://127.0.0.1:8000/news.txt
python examples/feed.py '#plaza:example.org'      # with power 50, to put up the card and to host
worldroom host '#plaza:example.org' --behaviors examples/feed.py     # any other host
"""

import asyncio
import http.client
import os
import sys
import urllib.request

import worldroom

EVERY_S = 5
MAX_BYTES = 2000
BOARD = {
    "name": "feed",
    "type": "text",
    "color": "#14304f",
    "translation": [0, 2, 0],
    "scale": [3, 1.5, 1],
    "behaviorModules": ["Feed"],
}


class Feed(worldroom.Behavior):
    """The address is the operator's. One from the card would let members aim the host anywhere."""

    def setup(self, card: worldroom.ActiveCard) -> None:
        if self.world.power(card.owner) < 50:
            raise worldroom.Refused("A feed takes power 50. Ask a room admin to put one up.")
        if not os.environ.get("FEED_URL"):
            raise worldroom.Refused("This host has no FEED_URL. Set it, and start the host again.")

    async def job(self, job: worldroom.Job) -> None:
        while True:
            try:
                news = text = await asyncio.to_thread(fetch, os.environ["FEED_URL"])
            except (OSError, http.client.HTTPException):
                news = job.spec.get("news", "")
                text = f"{news}\n(The feed is not answering.)".strip()
            if text != job.spec.get("text"):
                job.edit(news=news, text=text)
            await asyncio.sleep(EVERY_S)


def fetch(url: str) -> str:
    with urllib.request.urlopen(url, timeout=EVERY_S) as response:
        data: bytes = response.read(MAX_BYTES)
    return data.decode("utf-8-sig", errors="replace").strip()


async def main(room: str) -> None:
    async with worldroom.connect() as client, client.join(room, behaviors=[Feed]) as world:
        events = world.events()
        if not world.near(name="feed"):
            await world.spawn(BOARD)
        async for event in events:
            if isinstance(event, worldroom.BehaviorFailed):
                print(event.message, file=sys.stderr)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
