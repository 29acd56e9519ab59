"""The checkpoint format: gzipped JSON, a header on the first line and then one version per line.

Both directions work in small pieces, so that on a thread they never hold the GIL for long.
"""

import zlib
from collections.abc import Iterator

import msgspec

from worldroom.worlds.errors import Refused, WorldroomError
from worldroom.worlds.ledger import Version, check_version

FORMAT_VERSION = 1
MAX_BYTES = 200 * 2**20
MAX_UNPACKED_BYTES = 2**30
MAX_VERSIONS = 2_000_000
_MAX_LINE_BYTES = 256 * 1024
_PIECE_BYTES = 32 * 1024
_GZIP = 31
_VERSIONS = msgspec.json.Decoder(Version)


class DamagedCheckpoint(WorldroomError):
    """Its bytes are not what was written."""


class AbsurdCheckpoint(WorldroomError):
    """No host would have written it."""


class NewerCheckpoint(WorldroomError):
    def __init__(self, version: int) -> None:
        super().__init__(f"it has format {version}, from a newer worldroom. Update worldroom")


class _Header(msgspec.Struct):
    version: int


def push_checkpoint(versions: list[Version]) -> bytes:
    packer, encoder = zlib.compressobj(wbits=_GZIP), msgspec.json.Encoder()
    piece, packed = bytearray(encoder.encode(_Header(FORMAT_VERSION)) + b"\n"), []
    for version in versions:
        encoder.encode_into(version, piece, -1)
        piece += b"\n"
        if len(piece) >= _PIECE_BYTES:
            packed.append(packer.compress(piece))
            piece.clear()
    return b"".join([*packed, packer.compress(piece), packer.flush()])


def pull_checkpoint(data: bytes, wall_s: float) -> list[Version]:
    """Whole and valid, or an error."""
    versions: list[Version] = []
    try:
        lines = _lines(data)
        if (found := msgspec.json.decode(next(lines, b""), type=_Header).version) > FORMAT_VERSION:
            raise NewerCheckpoint(found)
        for line in lines:
            versions.append(_VERSIONS.decode(line))
            check_version(versions[-1], wall_s)
            if len(versions) > MAX_VERSIONS:
                raise Refused(f"it holds over {MAX_VERSIONS:,} versions")
    except (Refused, msgspec.DecodeError, UnicodeError, RecursionError, zlib.error) as error:
        raise AbsurdCheckpoint(f"it is not valid ({str(error)[:200]})") from None
    return versions


def _lines(data: bytes) -> Iterator[bytes]:
    unpacker, rest, size = zlib.decompressobj(_GZIP), b"", 0
    for start in range(0, len(data), _PIECE_BYTES):
        waiting = data[start : start + _PIECE_BYTES]
        while not unpacker.eof and (piece := unpacker.decompress(waiting, _PIECE_BYTES)):
            waiting, size = unpacker.unconsumed_tail, size + len(piece)
            *whole, rest = (rest + piece).split(b"\n")
            if size > MAX_UNPACKED_BYTES or len(rest) > _MAX_LINE_BYTES:
                raise Refused("it unpacks to more than any world")
            yield from whole
    if rest or not unpacker.eof:
        raise Refused("it is cut short")
