"""The viewer's files, as we serve them and as a folder for any other web server."""

import functools
import json
from collections.abc import Iterator
from pathlib import Path

from worldroom.worlds.errors import WorldroomError

VIEWER_FOLDER = Path(__file__).parent / "static"
WIDGET = "widget.html"
PAGES = ("index.html", WIDGET)
MODELS = ("default-avatar.glb", "default-scene.glb")
SETTINGS = "site.json"
SLASH = "slash.js"

_POLICY = (
    "default-src 'none'; script-src 'self' 'wasm-unsafe-eval'; style-src 'self'; "
    "img-src 'self' blob: data:; media-src blob:; base-uri 'none'; form-action 'none'; "
    "connect-src 'self' blob: data:"
)
# A policy has no way to name an IPv6 address.
_HOMESERVERS = "https: http://localhost:* http://127.0.0.1:*"
_CHARSET = '<meta charset="utf-8" />'


def check_built() -> None:
    if not (VIEWER_FOLDER / "index.html").is_file():
        raise WorldroomError("The viewer is not built. In this checkout, run: make viewer")


def policy(*, logins: bool) -> str:
    """Only a page that people log in from may reach other servers."""
    return f"{_POLICY} {_HOMESERVERS}" if logins else _POLICY


def page(name: str, *, logins: bool, sub_path: str = "") -> bytes:
    """It carries its own policy, since another web server will send no such header."""
    tags = [
        _CHARSET,
        f'<meta http-equiv="Content-Security-Policy" content="{policy(logins=logins)}" />',
        '<meta name="referrer" content="no-referrer" />',
        *([] if logins else ['<meta name="worldroom-logins" content="off" />']),
        *([f'<script async src="{sub_path}/{SLASH}"></script>'] if sub_path else []),
    ]
    before, after = (VIEWER_FOLDER / name).read_text("utf-8").split(_CHARSET, 1)
    return (before + "\n    ".join(tags) + after).encode()


def slash_script(sub_path: str) -> bytes:
    """A proxy that strips `/worlds` passes it on as it does `/worlds/`. Only the page can tell
    that the slash is missing, without which it would look for its files in the wrong place."""
    return (
        f"if (location.pathname === {json.dumps(sub_path)}) "
        'location.replace(location.pathname + "/" + location.search + location.hash);\n'
    ).encode()


@functools.cache
def model(name: str) -> bytes:
    from worldroom.worlds import builtin  # spares a host the import of pygltflib

    return dict(zip(MODELS, (builtin.default_avatar, builtin.plaza), strict=True))[name]()


def settings(homeserver: str | None, server_name: str | None = None) -> bytes:
    """What the login form suggests."""
    given = {"version": 1, "homeserver": homeserver, "server_name": server_name}
    return json.dumps({key: value for key, value in given.items() if value}).encode() + b"\n"


def write_site(folder: Path, homeserver: str | None) -> None:
    """Over an earlier site, it keeps the scripts that open pages may still ask for, and the
    settings unless a homeserver is named."""
    check_built()
    try:
        files = dict(_files())
        if homeserver or not (folder / SETTINGS).exists():
            files[SETTINGS] = settings(homeserver)
        taken = next((name for name in files if (folder / name).exists()), None)
        if taken and not (folder / MODELS[0]).exists():
            raise WorldroomError(
                f"{folder} holds another site, whose {taken} would be lost. Name a new folder."
            )
        for name, data in files.items():
            draft = folder / f"{name}.new"
            draft.parent.mkdir(parents=True, exist_ok=True)
            draft.write_bytes(data)
            draft.replace(folder / name)
    except OSError as error:
        raise WorldroomError(
            f"Cannot write the site to {folder}: {error.strerror}. Name another folder."
        ) from None


def _files() -> Iterator[tuple[str, bytes]]:
    """Pages come last, so that none names a script that is not there yet."""
    for name in MODELS:
        yield name, model(name)
    for path in sorted(VIEWER_FOLDER.rglob("*")):
        name = path.relative_to(VIEWER_FOLDER).as_posix()
        if path.is_file() and name not in PAGES:
            yield name, path.read_bytes()
    for name in PAGES:
        if (VIEWER_FOLDER / name).is_file():
            yield name, page(name, logins=name != WIDGET)
