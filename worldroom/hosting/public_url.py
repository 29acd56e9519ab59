"""The address by which people outside reach a host bot."""

import re

MAX_URL_LENGTH = 500
_FORM = re.compile(
    r"(https?)://([a-z0-9_.-]+|\[[0-9a-f:]+\])(?::([0-9]{1,5}))?((?:/[\w.~%@+-]+)*)/?",
    re.ASCII | re.IGNORECASE,
)
_DEFAULT_PORTS = {"http": 80, "https": 443}


def read_public_url(text: str) -> str:
    """As a browser would write it, with no trailing slash. Raises ValueError."""
    found = _FORM.fullmatch(text.strip()) if len(text) <= MAX_URL_LENGTH else None
    if found is None or not 0 < int(found[3] or 1) < 65536:
        raise ValueError(
            "Give an http or https address in ASCII, with no user, query or fragment, "
            "such as https://example.org/worlds."
        )
    steps = found[4].split("/")[1:]
    if {".", ".."} & set(steps) or steps[:1] in (["assets"], ["decoders"], ["guest"]):
        raise ValueError(
            "Give a path with no . or .. in it. /assets, /decoders and /guest are taken."
        )
    scheme, host = found[1].lower(), found[2].lower()
    port = int(found[3] or _DEFAULT_PORTS[scheme])
    return f"{scheme}://{host}{'' if port == _DEFAULT_PORTS[scheme] else f':{port}'}{found[4]}"


def origin_of(public_url: str) -> str:
    return "/".join(public_url.split("/")[:3])


def path_of(public_url: str) -> str:
    """Such as `/worlds`, or empty."""
    return public_url.removeprefix(origin_of(public_url))
