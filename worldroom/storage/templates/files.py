"""The files that a template names. They lie in its folder or under it, and nowhere else."""

import posixpath
import re
import secrets
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeAlias

import msgspec

from worldroom.storage.side_files import MAX_URI_CHARS, Folder
from worldroom.storage.templates.document import Document, Field, quoted
from worldroom.worlds.cards import Spec
from worldroom.worlds.errors import BadModel

Kind: TypeAlias = Literal["model", "picture", "sound"]

MAX_FILES = 1000
_KEYS: dict[str, tuple[Kind, str | None]] = {
    "dataLocation": ("model", "dataSha256"),
    "textureLocation": ("picture", "textureSha256"),
    "sound": ("sound", None),
}
_STAND_IN_DIGITS = 64
"""It makes a stand-in longer than most URLs, so that a card which fits now still fits later."""


@dataclass(slots=True)
class Asset:
    kind: Kind
    path: Path
    field: Field
    """Where it is first named."""
    stand_in: str
    """The URL that it has until it is uploaded."""
    hashes: dict[str, Field]
    """What the template says that its SHA-256 is."""


class Files(Folder):
    def __init__(self, document: Document, on_file: Callable[[Path], None]) -> None:
        super().__init__(document.path.parent)
        self.assets: dict[tuple[Kind, Path], Asset] = {}
        self._document = document
        self._on_file = on_file
        self._located: dict[str, Path] = {}
        self._prefix = f"mxc://{secrets.token_hex(8)}/"

    def locate(self, name: str, field: Field) -> Path:
        """Whatever its letter case, Unicode form or slashes. Raises BadTemplate."""
        relative = posixpath.normpath(name.replace("\\", "/"))
        advice = "Put the file in the template's folder or under it, and name it from there."
        if re.match(r"(?i)[a-z][a-z0-9+.-]+://|data:", name):
            cause = "is an address, and worldroom fetches only mxc:// URLs"
        elif re.match(r"(?i)/|[a-z]:|\.\.(/|\Z)", relative):
            cause = "is a path from outside the template's folder"
        else:
            try:
                path = self._find(relative, name) if len(name) <= MAX_URI_CHARS else None
                self._on_file(path or self._root / relative)
                if path is not None and path.is_file():  # a pipe could keep us waiting for ever
                    return path
                cause = "is no file that exists"
            except BadModel:
                cause = "is a link that leads outside the template's folder"
            except (OSError, RuntimeError, ValueError) as error:
                cause = f"cannot be read ({getattr(error, 'strerror', None) or error})"
        raise self._document.error(field, f"{quoted(name)} {cause}. {advice}")

    def stand_in(self, spec: Spec, field: Field) -> None:
        """Puts a URL in place of each file's name."""
        for key, (kind, hash_key) in _KEYS.items():
            holder, where = spec, (*field, key)
            if kind == "sound" and isinstance(spec.get(key), dict):
                holder, key, where = spec[key], "url", (*where, "url")
            if isinstance(name := holder.get(key), str) and not name.startswith("mxc://"):
                if name not in self._located:
                    self._located[name] = self.locate(name, where)
                asset = self._asset(kind, self._located[name], where)
                holder[key] = asset.stand_in
                if hash_key and isinstance(sha256 := spec.get(hash_key), str):
                    asset.hashes.setdefault(sha256.lower(), (*field, hash_key))

    def with_urls(self, spec: Spec, urls: dict[str, str]) -> Spec:
        """`urls` is by stand-in."""
        filled = re.sub(
            f'"({self._prefix}[0-9]+)"',
            lambda found: msgspec.json.encode(urls[found[1]]).decode(),
            msgspec.json.encode(spec).decode(),
        )
        return msgspec.json.decode(filled, type=dict[str, Any])

    def _asset(self, kind: Kind, path: Path, field: Field) -> Asset:
        if (kind, path) not in self.assets:
            if (number := len(self.assets)) == MAX_FILES:
                raise self._document.error(
                    field, f"A template may name {MAX_FILES:,} files. Name fewer."
                )
            url = f"{self._prefix}{number:0{_STAND_IN_DIGITS}}"
            self.assets[kind, path] = Asset(kind, path, field, url, {})
        return self.assets[kind, path]
