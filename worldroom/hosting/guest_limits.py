"""What guests may cost the bot. docs/guests.md states each figure."""

from collections import deque

from worldroom.hosting.budget import Budget

MAX_PAGES = 256
MAX_GUESTS_PER_LINK = 50
MAX_PAGES_PER_GUEST = 4
MAX_DOWNLOADS_PER_GUEST = 64
MAX_CHAT_LENGTH = 2000
CHAT_PER_MINUTE = 5
"""Of all guests. Synapse allows an account 12 events a minute, and checkpoints may take half."""
MAX_UPLOAD_BYTES = 16 * 2**20
UPLOAD_BYTES_PER_DAY = 256 * 2**20
LEAST_UPLOAD_BYTES = 256 * 2**10
"""What a smaller file counts as."""
DOWNLOAD_BYTES_PER_HOUR = 16 * 2**30
_HOUR_S = 3600


class LinkBudgets:
    """Shared by a link's guests, since any of them can come back as a new one."""

    def __init__(self) -> None:
        self.entries = Budget(1, 200)
        self.signals = Budget(8, 300)
        self.unlisted_files = Budget(60 / _HOUR_S, 60)
        self.download_bytes = Budget(DOWNLOAD_BYTES_PER_HOUR / _HOUR_S, DOWNLOAD_BYTES_PER_HOUR)
        self.upload_bytes = Budget(UPLOAD_BYTES_PER_DAY / (24 * _HOUR_S), UPLOAD_BYTES_PER_DAY)
        self.uploaded: deque[str] = deque(maxlen=256)
        """URLs, which a page may fetch before any card names them."""


class SharedBudgets:
    """Of all the bot's guests."""

    def __init__(self, chat_per_minute: int) -> None:
        self.chat_per_minute = chat_per_minute
        self.chat = Budget(chat_per_minute / 60, chat_per_minute + 2)
        self.signals = Budget(15, 350)
        """Less than a host takes from one account, so that the bot's own still get through."""
