"""The forms of text that settings take. Each reader raises ValueError, which never shows it."""

import contextlib
import ipaddress
import re
from urllib.parse import urlsplit

from worldroom.matrix.references import read_reference
from worldroom.worlds.errors import WorldroomError

_SERVER = r"(?:[A-Za-z0-9.*?-]+|\[[0-9A-Fa-f:.*?]+\])(?::[0-9*?]{1,5})?"


def split_listen(text: str) -> tuple[str, int]:
    found = re.fullmatch(r"(?:\[([\w:.%]+)\]|([\w.-]+)):([0-9]{1,5})", text)
    if found is None or int(found[3]) > 65535:
        raise ValueError("Give HOST:PORT, such as 127.0.0.1:8080.")
    return found[1] or found[2], int(found[3])


def listen(text: str) -> str:
    split_listen(text)
    return text


def homeserver(text: str) -> str:
    with contextlib.suppress(ValueError):
        url = urlsplit(text if "://" in text else f"https://{text}")
        is_plain = url.port != 0 and not re.search(r"[\s@?#]", text)
        if url.scheme in ("http", "https") and url.hostname and is_plain:
            return text
    raise ValueError("Give a server's name, or an address such as https://matrix.example.org.")


def websocket(text: str) -> str:
    with contextlib.suppress(ValueError):
        url = urlsplit(text)
        is_plain = url.port != 0 and re.fullmatch(r"[!-~]+", text) and not re.search("[@?#]", text)
        if url.scheme in ("ws", "wss") and url.hostname and is_plain:
            return url.geturl().removesuffix("/") if url.path == "/" else url.geturl()
    raise ValueError("Give the address of its WebSocket, such as ws://10.0.0.5:8188.")


def user_id(text: str) -> str:
    if not re.fullmatch(rf"@?[!-9;-~]+(?::{_SERVER})?", text):
        raise ValueError("Give a user ID, such as @worlds:example.org.")
    return text


def word(text: str) -> str:
    if not re.fullmatch(r"[!-~]+", text):
        raise ValueError("Give it alone, in ASCII, with no spaces.")
    return text


def user_pattern(text: str) -> str:
    if text != "*" and not re.fullmatch(rf"[@*][!-9;-~]*:{_SERVER}", text):
        raise ValueError("Give a whole user ID, such as @ada:example.org or @*:example.org.")
    return text


def server_pattern(text: str) -> str:
    if not re.fullmatch(_SERVER, text):
        raise ValueError("Give what user IDs end in, such as example.org or *.example.org.")
    return text


def room(text: str) -> str:
    try:
        read_reference(text)
    except WorldroomError:
        raise ValueError(
            "Give a room's ID, its link, or an alias such as #plaza:example.org."
        ) from None
    return text


def network(text: str) -> str:
    try:
        return str(ipaddress.ip_network(text, strict=False))
    except ValueError:
        raise ValueError("Give an IP address, or a network such as 172.17.0.0/16.") from None
