"""Finds the files that a model names, in its folder or its ZIP archive and nowhere else.

Models move between systems, so a name matches whatever its letter case, Unicode form or slashes.
"""

import contextlib
import io
import posixpath
import re
import stat
import unicodedata
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

from worldroom.worlds.errors import BadModel
from worldroom.worlds.gltf import limits
from worldroom.worlds.gltf.media import is_remote
from worldroom.worlds.gltf.refusals import quoted, too_large

MAX_ZIP_ENTRIES = 20_000
MAX_URI_CHARS = 4096

_MODEL_ENDINGS = (".glb", ".gltf", ".vrm")
_ENCRYPTED, _UTF8_NAME = 0x1, 0x800
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, OverflowError, RuntimeError, ValueError)
_UNPACK = "Unpack it yourself, and name the model inside."
_GATHER = "Put its files in the model's folder, or export it as a single .glb."


class Folder:
    def __init__(self, path: Path) -> None:
        self._root = path.resolve()
        self._listings: dict[Path, dict[str, str]] = {}

    def read(self, uri: str) -> bytes:
        for name in _spellings(uri, ""):
            try:
                path = self._find(name, uri)
                # Not a pipe or a device either, which could keep us waiting for ever.
                if path is None or not path.is_file():
                    continue
                if path.stat().st_size > limits.MAX_MODEL_BYTES:
                    raise too_large(f"its side file {quoted(uri)}")
                return path.read_bytes()
            except (RuntimeError, ValueError):  # a loop of links, or a name that no file can have
                continue
            except OSError as error:
                cause = f"its side file {quoted(uri)} cannot be read: {error.strerror}"
                raise BadModel(f"{cause}. Check that file.") from None
        raise _missing(uri)

    def _find(self, name: str, uri: str) -> Path | None:
        path = self._root
        for part in name.split("/"):
            if not (path / part).exists():
                if not path.is_dir() or _folded(part) not in self._listing(path):
                    return None
                part = self._listing(path)[_folded(part)]
            path = (path / part).resolve()
            if not path.is_relative_to(self._root):
                raise _outside(uri, "a link that leads outside its folder")
        return path

    def _listing(self, path: Path) -> dict[str, str]:
        if path not in self._listings:
            names = sorted(entry.name for entry in path.iterdir())
            self._listings[path] = {_folded(name): name for name in names}
        return self._listings[path]


class Zip:
    """Nothing is written to disk, and only the members that the model names are unpacked."""

    def __init__(self, data: bytes) -> None:
        if data.count(b"PK\1\2") > MAX_ZIP_ENTRIES:
            raise BadModel(f"the archive holds over {MAX_ZIP_ENTRIES:,} files. {_UNPACK}")
        with _zip_errors():
            self._archive = zipfile.ZipFile(io.BytesIO(data))
        members = [member for member in self._archive.infolist() if _is_content(member)]
        self._exact = {name: member for member in members for name in _names(member)}
        self._folded = {_folded(name): member for name, member in self._exact.items()}
        self._model = _only_model(members)

    def model(self) -> bytes:
        return self._unpack(self._model)

    def read(self, uri: str) -> bytes:
        for model in _names(self._model):
            for name in _spellings(uri, posixpath.dirname(model)):
                if member := self._exact.get(name) or self._folded.get(_folded(name)):
                    return self._unpack(member)
        raise _missing(uri)

    def _unpack(self, member: zipfile.ZipInfo) -> bytes:
        what = f"{quoted(_names(member)[0])} in the archive"
        if member.flag_bits & _ENCRYPTED:
            raise BadModel(f"the archive is encrypted. {_UNPACK}")
        if stat.S_ISLNK(member.external_attr >> 16):
            raise BadModel(f"{what} is a link, not a file. {_GATHER}")
        # Python bounds what Deflate expands to, but not the other methods.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise BadModel(f"{what} is compressed by another method than Deflate. {_UNPACK}")
        if member.file_size > limits.MAX_MODEL_BYTES:
            raise too_large(what)
        with _zip_errors(), self._archive.open(member) as file:
            return file.read(member.file_size)


def _spellings(uri: str, folder: str) -> list[str]:
    """The paths from the top that `uri` may mean. Many exporters do not percent-encode."""
    if is_remote(uri):
        raise _outside(uri, "an address that worldroom does not fetch")
    if len(uri) > MAX_URI_CHARS:
        raise _missing(uri)
    paths = []
    for text in dict.fromkeys((unquote(uri), uri, unquote(re.split("[?#]", uri)[0]))):
        name = text.replace("\\", "/")
        path = posixpath.normpath(posixpath.join(folder, name))
        if re.match(r"(?i)/|file:|[a-z]:", name) or path.split("/")[0] == "..":
            raise _outside(uri, "which is outside its folder")
        paths.append(path)
    return paths


def _folded(name: str) -> str:
    return unicodedata.normalize("NFD", name).casefold()


def _names(member: zipfile.ZipInfo) -> list[str]:
    """Likeliest first. macOS writes UTF-8, and Japanese Windows Shift JIS, without saying so."""
    names = []
    for encoding in () if member.flag_bits & _UTF8_NAME else ("utf-8", "cp437", "cp932"):
        with contextlib.suppress(UnicodeError):
            names.append(member.orig_filename.encode("cp437").decode(encoding))
    names.append(member.filename)
    return [posixpath.normpath(name.replace("\\", "/")).lstrip("/") for name in names]


def _is_content(member: zipfile.ZipInfo) -> bool:
    parts = _names(member)[0].split("/")
    is_folder = member.filename.endswith(("/", "\\"))
    return not (is_folder or "__MACOSX" in parts or parts[-1].startswith("._"))


def _only_model(members: list[zipfile.ZipInfo]) -> zipfile.ZipInfo:
    models = [member for member in members if member.filename.lower().endswith(_MODEL_ENDINGS)]
    if not models:
        raise BadModel("the archive holds no .glb, .gltf or .vrm file. Export the model as a .glb.")
    if len(models) > 1:
        first, second = (quoted(_names(member)[0]) for member in models[:2])
        raise BadModel(
            f"the archive holds {len(models):,} models, such as {first} and {second}. "
            "Unpack it, and name the one that you want."
        )
    return models[0]


@contextlib.contextmanager
def _zip_errors() -> Iterator[None]:
    try:
        yield
    except _ZIP_ERRORS:
        raise BadModel("the archive is cut short or damaged. Download or make it again.") from None


def _outside(uri: str, what: str) -> BadModel:
    return BadModel(f"it refers to {quoted(uri)}, {what}. {_GATHER}")


def _missing(uri: str) -> BadModel:
    return BadModel(f"its side file {quoted(uri)} is missing. {_GATHER}")
