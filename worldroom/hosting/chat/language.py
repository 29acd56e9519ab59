"""Which chat messages are commands, and what they say."""

import difflib
import hashlib
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from urllib.parse import unquote

from worldroom.matrix.login import USER_ID
from worldroom.matrix.posts import Attachment, Post
from worldroom.matrix.state import RoomState
from worldroom.matrix.sync import ChatLine
from worldroom.worlds.errors import Refused
from worldroom.worlds.guest_ids import read_guest

HINT = "(hint)"
"""The verb of a model that was posted with no command. Nobody can type it."""
MAX_WORDS_LENGTH = 400
_MODEL_ENDINGS = (".glb", ".gltf", ".vrm")
_WITH_CAPTIONS = ("m.file", "m.image", "m.video", "m.audio")
_REPLY_FALLBACK = re.compile(r"\A(?:>[^\n]*\n)+")
_START = re.compile(r"! ?world", re.I)
_COMMAND = re.compile(r"! ?world(?:[\s:,]+|\Z)(\w*)\S*\s*(.*)", re.I)
_LINKED_USER = re.compile(r"matrix\.to/#/((?:@|%40)[^\s)?]+)")
_AGO = re.compile(
    r"(?:^|\s)(?:(?:since|last) )?([0-9]{1,5}) ?"
    r"(s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?)(?: ago)?\Z",
    re.I,
)
_MOMENT = re.compile(r"(?:^|\s)since (\S+)\Z", re.I)
_UNIT_S = {"s": 1, "m": 60, "h": 3600, "d": 86_400}


@dataclass(frozen=True, slots=True)
class Request:
    sender: str
    verb: str
    """In lower case."""
    words: str
    post: Post

    @property
    def key(self) -> str:
        """The same for every bot, and after every restart."""
        return hashlib.sha256(self.post.event_id.encode()).hexdigest()[:24]


def is_own_word(state: RoomState, line: ChatLine) -> bool:
    """A homeserver could have written what is not encrypted, and a guest's line is the bot's."""
    is_sound = line.encrypted or not state.is_encrypted
    return line.post is not None and is_sound and not (line.guest or line.post.is_edit)


def read_request(state: RoomState, line: ChatLine, bot: str) -> Request | None:
    post = line.post
    if post is None or line.sender == bot or not is_own_word(state, line):
        return None
    if post.msgtype != "m.text" and post.msgtype not in _WITH_CAPTIONS:
        return None
    text = _REPLY_FALLBACK.sub("", line.text) if post.reply_to else line.text
    first = plain(text.lstrip().partition("\n")[0], MAX_WORDS_LENGTH)
    is_filename = post.attachment is not None and post.attachment.name == line.text
    if not is_filename and (found := _COMMAND.fullmatch(_unaddressed(first, state, bot))):
        return Request(line.sender, found[1].casefold() or "help", found[2], post)
    if post.attachment and is_model(post.attachment):
        return Request(line.sender, HINT, "", post)
    return None


def is_model(attachment: Attachment) -> bool:
    name = attachment.name.strip().lower()
    return name.endswith(_MODEL_ENDINGS) or attachment.media_type.startswith("model/gltf")


def plain(text: str, length: int = 64) -> str:
    """One line, with nothing in it that is unseen or that reorders the text around it."""
    spaced = re.sub(r"\s+", " ", text[: 4 * length])
    line = "".join(char for char in spaced if unicodedata.category(char) not in ("Cc", "Cf", "Cs"))
    line = line.strip()
    return line if len(line) <= length else line[: length - 1] + "…"


def folded(text: str) -> str:
    return unicodedata.normalize("NFKC", plain(text, MAX_WORDS_LENGTH)).casefold().strip("\"'“”")


def called(state: RoomState, user_id: str) -> str:
    """With the ID, since anyone can take any name."""
    name = plain(state.display_name(user_id))
    if read_guest(user_id) or user_id in name or not name:
        return name or plain(user_id, 255)
    return f"{name} ({plain(user_id, 255)})"


def unknown(verb: str, verbs: Iterable[str]) -> Refused:
    near = difflib.get_close_matches(verb, list(verbs), 1)
    advice = f"Did you mean !world {near[0]}?" if near else "For a list: !world help"
    return Refused(f"There is no command {plain(verb)}. {advice}")


def find_person(
    state: RoomState, request: Request, words: str, bot: str, others: Iterable[str]
) -> str | None:
    """`others` are the IDs of those who have left marks on the world, guests among them."""
    if pills := [user for user in request.post.pills if user != bot and USER_ID.fullmatch(user)]:
        return _the_one(pills, words)
    if linked := _LINKED_USER.search(words):
        words = unquote(linked[1])
    wanted = folded(words).rstrip(":,")
    if wanted in ("me", "mine"):
        return request.sender
    known = {*others, *(key for kind, key in state.events if kind == "m.room.member")}
    if exact := [user for user in known if user == words or user.casefold() == wanted]:
        return words if words in exact else _the_one(exact, words)
    if USER_ID.fullmatch(words):
        return words
    named = [user for user in known if wanted.removeprefix("@") in _names(state, user)]
    return _the_one(named, words) if named and wanted else None


def split_time(words: str, now_ms: int) -> tuple[str, int | None]:
    """The words before a time such as `10m` or `since 2026-01-31T18:00Z`, and that time."""
    if ago := _AGO.search(words):
        ago_ms = 1000 * int(ago[1]) * _UNIT_S[ago[2][0].lower()]
        return words[: ago.start()].strip(), max(0, now_ms - ago_ms)
    if moment := _MOMENT.search(words):
        try:
            since = datetime.fromisoformat(moment[1].upper())
            since_ms = round(since.replace(tzinfo=since.tzinfo or UTC).timestamp() * 1000)
        except (ValueError, OverflowError):
            raise Refused(
                f"{plain(moment[1])} is no time. Give one such as 30m, 2h or "
                "since 2026-01-31T18:00Z"
            ) from None
        return words[: moment.start()].strip(), max(0, since_ms)
    return words, None


def write_time(at_ms: int) -> str:
    moment = datetime.fromtimestamp(at_ms / 1000, UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _unaddressed(text: str, state: RoomState, bot: str) -> str:
    """Without a mention of the bot before it, or the marks of inline code around it."""
    text = text.strip("`")
    if (start := _START.search(text)) is None:
        return ""
    address = folded(text[: start.start()]).rstrip(":, ").removeprefix("@")
    return text[start.start() :] if address in ("", *_names(state, bot)) else ""


def _names(state: RoomState, user_id: str) -> tuple[str, ...]:
    guest = read_guest(user_id)
    short = guest.name if guest else user_id[1:].partition(":")[0]
    return folded(state.display_name(user_id)), folded(short), user_id[1:].casefold()


def _the_one(users: list[str], words: str) -> str:
    if len(users) > 1:
        some = ", ".join(plain(user, 255) for user in sorted(users)[:5])
        raise Refused(f"{plain(words)} could be any of {some}. Name one by that ID.")
    return users[0]
