"""A world in one zip file: `world.json`, and `assets/SHA256`. See docs/archives.md.

Every function blocks. Nothing is ever extracted, so no name in an archive becomes a path.
"""

import codecs
import contextlib
import hashlib
import io
import os
import secrets
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Generic, TypeAlias, TypeVar, cast

import msgspec
from msgspec import Meta

from worldroom.worlds.cards import CardId, Spec, read_form
from worldroom.worlds.definitions import MAX_PER_KIND, is_definition
from worldroom.worlds.errors import Refused, WorldroomError
from worldroom.worlds.gltf import MAX_MODEL_BYTES
from worldroom.worlds.simulation import MAX_CARDS

FORMAT_VERSION = 1
MANIFEST = "world.json"
MAX_ASSETS = 10_000
MAX_ENTRIES = 25_000
"""A Mac adds an entry beside each one."""
MAX_MANIFEST_BYTES = 128 * 2**20
MAX_MANIFEST_MARKS = 10_000_000
"""Commas and opening brackets. Parsed, each costs up to 100 bytes."""
MAX_ASSET_BYTES = MAX_MODEL_BYTES
MAX_TOTAL_BYTES = 4 * 2**30
MAX_SETTINGS = 32
_MAX_INDEX_BYTES = 16 * 2**20
_MAX_SPEC_TEXT_BYTES = 2**20
"""Before parsing, with room for an editor's indentation."""
_PIECE_BYTES = 2**20
_AGAIN = "Export the world again."
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError, OverflowError)

Sha256: TypeAlias = Annotated[str, Meta(pattern=r"^[0-9a-f]{64}\Z")]
_Word: TypeAlias = Annotated[str, Meta(max_length=64)]
_Digits: TypeAlias = Annotated[str, Meta(pattern=r"^\s*[+-]?[0-9]{1,16}\s*\Z", max_length=64)]
Settings: TypeAlias = Annotated[
    dict[_Word, Annotated[int, Meta(gt=-(2**53), lt=2**53)] | _Digits],
    Meta(max_length=MAX_SETTINGS),
]
"""What a Matrix event can hold. Old room versions allow a power level to be text."""
_Content = TypeVar("_Content")


class BadArchive(WorldroomError):
    """A file is no archive that this release can import."""


class Card(msgspec.Struct, Generic[_Content], frozen=True):
    id: CardId
    owner: Annotated[str, Meta(min_length=1, max_length=255)]
    spec: _Content


class Manifest(msgspec.Struct, Generic[_Content], frozen=True, kw_only=True):
    version: Annotated[int, Meta(ge=1)] = FORMAT_VERSION
    name: str
    scene: Sha256
    preview: Sha256 | None = None
    limits: Settings = {}
    rights: Settings = {}
    voice: Settings | msgspec.UnsetType = msgspec.UNSET
    encrypted: bool | msgspec.UnsetType = msgspec.UNSET
    """Of the room. The archive itself never is."""
    assets: dict[Annotated[str, Meta(pattern="^mxc://")], Sha256] = {}
    """By the URL that cards know them by."""
    deleted: Annotated[list[CardId], Meta(max_length=MAX_CARDS)] | msgspec.UnsetType = msgspec.UNSET
    """The scene's cards that were deleted, which a host would otherwise make anew."""
    cards: list[Card[_Content]]

    def files(self) -> list[str]:
        """The hash of each, once, with the scene first."""
        hashes = (self.scene, self.preview, *self.assets.values())
        return list(dict.fromkeys(filter(None, hashes)))


class _Versioned(msgspec.Struct):
    version: int


def push_manifest(manifest: Manifest[Spec]) -> bytes:
    """Indented, with one card a line, so that it reads and compares well."""
    head = msgspec.json.format(msgspec.json.encode(msgspec.structs.replace(manifest, cards=[])))
    cards = b",".join(b"\n    " + msgspec.json.encode(card) for card in manifest.cards)
    return head.removesuffix(b"]\n}") + cards + b"\n  ]\n}\n"


def pull_manifest(data: bytes) -> Manifest[Spec]:
    try:
        if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            data = data.decode("utf-16").encode()
        data = data.removeprefix(codecs.BOM_UTF8)
        if (found := msgspec.json.decode(data, type=_Versioned).version) > FORMAT_VERSION:
            raise BadArchive(f"it has format {found}, from a newer worldroom. Update worldroom.")
        _check_manifest_size(data)
        raw = msgspec.json.decode(data, type=Manifest[msgspec.Raw])
    except UnicodeError:
        raise BadArchive(f"its {MANIFEST} is not UTF-8 text. Save it as UTF-8.") from None
    except (msgspec.DecodeError, RecursionError) as error:
        raise BadArchive(
            f"its {MANIFEST} is not valid ({str(error)[:200]}). Correct it, or export again."
        ) from None
    defined = sum(is_definition(card.id) for card in raw.cards)
    for count, limit, what in (
        (len(raw.cards) - defined, MAX_CARDS, "cards"),
        (defined, 2 * MAX_PER_KIND, "scripts and prefabs"),
        (len(raw.files()), MAX_ASSETS, "assets"),
    ):
        if count > limit:
            raise BadArchive(f"it holds over {limit:,} {what}. Remove some from {MANIFEST}.")
    cards: dict[str, Card[Spec]] = {}
    for card in raw.cards:
        if card.id in cards:
            raise BadArchive(f"two cards have the ID {card.id}. Change one in {MANIFEST}.")
        cards[card.id] = Card(card.id, card.owner, _pull_spec(card))
    return cast("Manifest[Spec]", msgspec.structs.replace(raw, cards=list(cards.values())))


def _pull_spec(card: Card[msgspec.Raw]) -> Spec:
    try:
        if len(card.spec) > _MAX_SPEC_TEXT_BYTES:
            raise Refused("It is far too large.")
        spec: Spec = msgspec.json.decode(card.spec)
        read_form(spec)
    except (Refused, msgspec.DecodeError, UnicodeError, RecursionError) as error:
        cause = str(error).rstrip(".")
        raise BadArchive(f"card {card.id} is not valid. {cause}. Edit {MANIFEST}.") from None
    return spec


def _check_manifest_size(data: bytes) -> None:
    if len(data) > MAX_MANIFEST_BYTES or sum(map(data.count, b",[{")) > MAX_MANIFEST_MARKS:
        raise BadArchive(
            f"its cards take over {MAX_MANIFEST_BYTES // 2**20} MiB or {MAX_MANIFEST_MARKS:,} "
            "values, more than an archive holds. Delete some."
        )


class ArchiveWriter:
    """`open`, any `add`, then `finish`; and always `close`. Only `finish` touches the path."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._cleanup = contextlib.ExitStack()
        self._sizes: dict[str, int] = {}

    def open(self) -> None:
        with self._errors():
            self._target = Path(os.path.realpath(self._path))
            if self._target.exists() and not self._target.is_file():
                raise WorldroomError(f"{self._path} is not a file. Name one, such as world.zip.")
            self._draft = self._target.with_name(f".worldroom-{secrets.token_hex(8)}.part")
            self._file = self._draft.open("xb")
            self._cleanup.callback(self._draft.unlink, missing_ok=True)
            self._cleanup.enter_context(self._file)
            self._zip = self._cleanup.enter_context(zipfile.ZipFile(self._file, "w"))

    def add(self, data: bytes) -> str:
        """Returns the asset's hash. Raises Refused, and can go on, if it does not fit."""
        sha256 = hashlib.sha256(data).hexdigest()
        if sha256 not in self._sizes:
            spare = MAX_TOTAL_BYTES - MAX_MANIFEST_BYTES - sum(self._sizes.values())
            if len(data) > min(spare, MAX_ASSET_BYTES) or len(self._sizes) >= MAX_ASSETS:
                raise Refused("the archive is full. Use fewer or smaller assets.")
            self._write(f"assets/{sha256}", data)
            self._sizes[sha256] = len(data)
        return sha256

    def finish(self, manifest: Manifest[Spec]) -> None:
        data = push_manifest(manifest)
        try:
            _check_manifest_size(data)
        except BadArchive as error:
            raise WorldroomError(f"This world cannot be exported: {error}") from None
        self._write(MANIFEST, data)
        with self._errors():
            self._zip.close()
            self._file.flush()
            os.fsync(self._file.fileno())
            self._file.close()
            self._draft.replace(self._target)

    def close(self) -> None:
        with contextlib.suppress(OSError):  # a full disk fails again; the draft goes all the same
            self._cleanup.close()

    def _write(self, name: str, data: bytes) -> None:
        entry = zipfile.ZipInfo(name)  # with no date, equal worlds give equal files
        entry.external_attr = 0o100644 << 16
        with self._errors():
            self._zip.writestr(entry, data, zipfile.ZIP_DEFLATED)

    @contextlib.contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise WorldroomError(
                f"Cannot write {self._path}: {error.strerror}. Fix that, or name another file."
            ) from None


class ArchiveReader:
    """`open` verifies all but what the scene's bytes mean. Always `close`."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._cleanup = contextlib.ExitStack()

    def open(self) -> Manifest[Spec]:
        with self._errors():
            if self._path.is_dir():
                raise BadArchive("this is a folder. Zip it, and name the .zip file.")
            if self._path.exists() and not self._path.is_file():
                raise BadArchive("this is a pipe or a device. Save the archive as a file first.")
            file = self._cleanup.enter_context(_ShortReads(io.FileIO(self._path)))
            self._zip = self._cleanup.enter_context(zipfile.ZipFile(file))
            self._entries = _index(self._zip.infolist())
            data = self._read(MANIFEST, MAX_MANIFEST_BYTES)
            manifest, total = pull_manifest(data), len(data)
            for sha256 in manifest.files():
                if (total := total + len(self._asset(sha256))) > MAX_TOTAL_BYTES:
                    raise BadArchive(
                        f"it unpacks to over {MAX_TOTAL_BYTES // 2**20:,} MiB. Remove some assets."
                    )
        return manifest

    def asset(self, sha256: str) -> bytes:
        """Verified again, since the file can change."""
        with self._errors():
            return self._asset(sha256)

    def close(self) -> None:
        self._cleanup.close()

    def _asset(self, sha256: str) -> bytes:
        data = self._read(f"assets/{sha256}", MAX_ASSET_BYTES)
        if hashlib.sha256(data).hexdigest() != sha256:
            raise BadArchive(
                f"assets/{sha256} was changed, and no longer has that SHA-256. {_AGAIN}"
            )
        return data

    def _read(self, name: str, limit: int) -> bytes:
        if (entry := self._entries.get(name)) is None:
            raise BadArchive(f"{name} is missing from it. {_AGAIN}")
        if entry.flag_bits & 1:
            raise BadArchive("it has a password. Unzip it, and zip it again without one.")
        # zipfile unpacks the other methods with no bound on memory.
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise BadArchive("it has an unusual compression method. Zip it again with Deflate.")
        pieces, size = [], 0
        with self._zip.open(entry) as stream:
            while max(size, entry.file_size) <= limit and (piece := stream.read(_PIECE_BYTES)):
                pieces.append(piece)
                size += len(piece)
        if max(size, entry.file_size) > limit:
            raise BadArchive(f"{name} unpacks to over {limit // 2**20} MiB. Make it smaller.")
        return b"".join(pieces)

    @contextlib.contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except BadArchive as error:
            raise BadArchive(f"{self._path}: {error}") from None
        except OSError as error:
            raise BadArchive(
                f"Cannot read {self._path}: {error.strerror}. Check the path and the file."
            ) from None
        except _ZIP_ERRORS as error:
            raise BadArchive(
                f"{self._path}: it is no zip file, or is damaged or cut short "
                f"({str(error)[:200]}). Copy or export it again."
            ) from None


class _ShortReads(io.BufferedReader):
    """zipfile reads its whole index in one call, and parses it before anyone can count it."""

    def read(self, size: int | None = -1, /) -> bytes:
        if size is not None and size > _MAX_INDEX_BYTES:
            raise _too_many_entries()
        return super().read(size)


def _too_many_entries() -> BadArchive:
    return BadArchive(f"it lists over {MAX_ENTRIES:,} files. Zip only {MANIFEST} and assets.")


def _index(entries: list[zipfile.ZipInfo]) -> dict[str, zipfile.ZipInfo]:
    """By name from the manifest's folder, which is not the top if someone zipped it again."""
    if len(entries) > MAX_ENTRIES:
        raise _too_many_entries()
    files: dict[str, zipfile.ZipInfo] = {}
    for entry in entries:
        name = entry.filename.replace("\\", "/").removeprefix("./")
        parts = name.split("/")
        if name != "/" and (name.startswith("/") or ".." in parts or name[1:3] == ":/"):
            raise BadArchive(f"its entry {name[:200]!r} points outside the archive. {_AGAIN}")
        if parts[-1] and "__MACOSX" not in parts:
            if name in files:
                raise BadArchive(f"it holds {name[:200]!r} twice. Unzip it, and zip it again.")
            files[name] = entry
    manifests = [name for name in files if name.rpartition("/")[2] == MANIFEST]
    if not manifests:
        raise BadArchive(f"it has no {MANIFEST}. Name a file that worldroom export wrote.")
    if len(manifests) > 1:
        raise BadArchive(f"it has more than one {MANIFEST}. Zip each world by itself.")
    top = manifests[0].removesuffix(MANIFEST)
    return {name.removeprefix(top): entry for name, entry in files.items() if name.startswith(top)}
