"""Export and import: a world, with all that it needs, on its way to and from one file."""

import asyncio
import contextlib
import logging
import re
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, TypeAlias

import msgspec

from worldroom.client.account import Account
from worldroom.client.checkpoints import upload_checkpoint
from worldroom.client.errands import live_cards
from worldroom.matrix import creation, media
from worldroom.matrix.errors import LoggedOut, RateLimited, Unreachable
from worldroom.matrix.state import CONFIG, WORLD, RoomState
from worldroom.storage import archive, pictures
from worldroom.storage.archive import ArchiveReader, ArchiveWriter, BadArchive, Card, Manifest
from worldroom.storage.draco_trial import try_draco
from worldroom.worlds import definitions, gltf, scene_cards
from worldroom.worlds.cards import MXC, Spec, read_form
from worldroom.worlds.errors import BadModel, Refused, WorldroomError
from worldroom.worlds.ground import prepare_ground
from worldroom.worlds.ledger import Version, mark

log = logging.getLogger(__name__)

_InOrder: TypeAlias = Callable[..., Awaitable[Any]]
_QUOTED_URL = re.compile(rf"(?<=['\"`]){MXC.pattern}(?=['\"`])")
_MEDIA_TYPES = (
    (0, b"glTF", "glb", "model/gltf-binary"),
    (8, b"WAVE", "wav", "audio/wav"),
    (0, b"OggS", "ogg", "audio/ogg"),
    (0, b"ID3", "mp3", "audio/mpeg"),
)
"""Offset, signature, extension and type, of what is no picture."""


async def export_world(account: Account, room: str, file: Path) -> str:
    """Returns the room ID. The file is whole, or as it was."""
    return await write_archive(account, file, partial(live_cards, account, room))


async def write_archive(
    account: Account,
    file: Path,
    read_world: Callable[[], Awaitable[tuple[RoomState, list[Version]]]],
    note_asset: Callable[[bytes], None] = lambda data: None,
) -> str:
    """`note_asset` may raise a WorldroomError that is no Refused, to end the export."""
    writer = ArchiveWriter(file)
    async with _file_thread(writer.close) as in_order:
        await in_order(writer.open)  # first, so that a wrong path costs no wait

        async def store(url: str) -> str:
            data = await account.assets.fetch(url)
            note_asset(data)
            return str(await in_order(writer.add, data))

        state, versions = await read_world()
        try:
            scene = await store(state.scene_url)
        except (Refused, BadModel, Unreachable) as error:
            raise WorldroomError(
                f"Nothing was exported, since the scene {state.scene_url} cannot be fetched: "
                f"{error}"
            ) from None
        cards, users = await asyncio.to_thread(_cards_and_urls, versions)
        preview = state.content(WORLD).get("scene_preview_url")
        if preview := next(_urls_in(preview), None):
            users = {preview: "the scene's preview"} | users
        assets = await _store_all(users, store)
        name = state.content("m.room.name").get("name")
        gone = (v.card for v in versions if v.spec is None and scene_cards.is_scenes(v.card))
        manifest = Manifest(
            name=name if isinstance(name, str) else "",
            scene=scene,
            preview=assets.get(preview or ""),
            limits=_settings(state, "limits"),
            rights=_settings(state, "rights"),
            voice=_settings(state, "voice") or msgspec.UNSET,
            encrypted=state.is_encrypted or msgspec.UNSET,
            assets=assets,
            deleted=sorted(gone) or msgspec.UNSET,
            cards=cards,
        )
        await in_order(writer.finish, manifest)
    return state.room_id


async def import_world(
    account: Account,
    file: Path,
    *,
    name: str | None = None,
    alias: str | None = None,
    public: bool = False,
    hosts: Iterable[str] = (),
) -> str:
    """Returns the new room's ID. Nothing is uploaded until the whole archive is verified."""
    session, reader, new_urls = account.session, ArchiveReader(file), {}
    async with _file_thread(reader.close) as in_order:
        manifest: Manifest[Spec] = await in_order(reader.open)
        await in_order(_check_scene, await in_order(reader.asset, manifest.scene), file)
        if name is None:
            name = manifest.name if manifest.name.strip() else file.stem
        plan = await creation.plan_world(session, name, alias, public, list(hosts))
        for sha256 in manifest.files():
            data = await in_order(reader.asset, sha256)
            if sha256 == manifest.scene:
                new_urls[sha256] = await account.assets.upload(_scene_name(data), data)
            else:
                new_urls[sha256] = await _upload_asset(account, sha256, data)
    moved = {url: new_urls[sha256] for url, sha256 in manifest.assets.items()}
    versions = await asyncio.to_thread(_restamped, manifest.cards, moved)
    versions += (
        Version(card_id, mark(1, "0" * 16, 0), scene_cards.OWNER)
        for card_id in filter(scene_cards.is_scenes, manifest.deleted or ())
    )
    contents = creation.Contents(
        preview_url=new_urls.get(manifest.preview or ""),
        settings={"limits": manifest.limits, "rights": manifest.rights}
        | ({"voice": manifest.voice} if manifest.voice else {}),
        checkpoint=await upload_checkpoint(session, versions),
        encrypted=manifest.encrypted is True,
    )
    return await creation.create_world(session, plan, new_urls[manifest.scene], contents)


@contextlib.asynccontextmanager
async def _file_thread(close: Callable[[], None]) -> AsyncIterator[_InOrder]:
    """One thread, so that `close` comes after any work that a cancellation left running."""
    loop, thread = asyncio.get_running_loop(), ThreadPoolExecutor(1)
    try:
        yield lambda *call: loop.run_in_executor(thread, *call)
    finally:
        closing = loop.run_in_executor(thread, close)
        thread.shutdown(wait=False)
        await asyncio.shield(closing)


def _cards_and_urls(versions: list[Version]) -> tuple[list[Card[Spec]], dict[str, str]]:
    """The cards by ID, and each URL in them with the first card that uses it."""
    cards = [Card(each.card, each.owner, each.spec) for each in versions if each.spec is not None]
    cards.sort(key=lambda card: card.id)
    users: dict[str, str] = {}
    for card in cards:
        name = f" ({card.spec['name'][:80]})" if card.spec.get("name") else ""
        # A script names its files in the middle of its source.
        is_script = definitions.name_in("behavior", card.id) is not None
        for url in _urls_in(_quoted_urls(card.spec) if is_script else card.spec):
            users.setdefault(url, f"card {card.id}{name}")
    return cards, users


async def _store_all(
    users: dict[str, str], store: Callable[[str], Awaitable[str]]
) -> dict[str, str]:
    """Any member can name any URL, so one that fails must not cost the export."""
    assets, allowed = {}, archive.MAX_ASSETS - 1
    for url, user in islice(users.items(), allowed):
        try:
            assets[url] = await store(url)
        except (LoggedOut, RateLimited):
            raise
        except (Refused, BadModel, Unreachable) as error:
            log.warning("%s of %s is not in the archive, which keeps its URL: %s", url, user, error)
    if len(users) > allowed:
        log.warning(
            "The archive is full. It keeps only the URLs of %d assets, from %s of %s on.",
            len(users) - allowed,
            *list(users.items())[allowed],
        )
    return assets


def _settings(state: RoomState, section: str) -> archive.Settings:
    """Leaves out what a host would ignore too."""
    found = state.content(CONFIG).get(section)
    kept: archive.Settings = {}
    for key, value in found.items() if isinstance(found, dict) else ():
        with contextlib.suppress(msgspec.ValidationError):
            kept |= msgspec.convert({key: value}, archive.Settings)
    return dict(islice(kept.items(), archive.MAX_SETTINGS))


def _urls_in(value: object) -> Iterator[str]:
    if isinstance(value, str):
        if MXC.fullmatch(value):
            yield value
    elif isinstance(value, dict | list | tuple):
        for child in value.values() if isinstance(value, dict) else value:
            yield from _urls_in(child)


def _quoted_urls(script: Spec) -> list[str]:
    return [found[0] for found in _QUOTED_URL.finditer(str(script.get("value")))]


def _with_urls(value: Any, moved: dict[str, str]) -> Any:
    if isinstance(value, dict):
        return {key: _with_urls(child, moved) for key, child in value.items()}
    if isinstance(value, list):
        return [_with_urls(child, moved) for child in value]
    return moved.get(value, value) if isinstance(value, str) else value


def _restamped(cards: list[Card[Spec]], moved: dict[str, str]) -> list[Version]:
    versions, visit = [], secrets.token_hex(8)
    for sequence, card in enumerate(cards, 1):
        spec = _with_urls(card.spec, moved) if moved else card.spec
        if definitions.name_in("behavior", card.id) and isinstance(
            source := spec.get("value"), str
        ):
            spec = spec | {"value": _QUOTED_URL.sub(lambda url: moved.get(url[0], url[0]), source)}
        try:
            # Longer URLs can push a spec past its limit, and then no host would load any card.
            if spec != card.spec:
                read_form(spec)
        except Refused as error:
            raise BadArchive(
                f"No world was made: card {card.id} is too large with this homeserver's URLs. "
                f"{error}"
            ) from None
        versions.append(Version(card.id, mark(1, visit, sequence), card.owner, spec))
    return versions


def _check_scene(data: bytes, file: Path) -> None:
    try:
        try_draco(data)
        prepare_ground(gltf.read_scene(data))
    except BadModel as error:
        raise BadArchive(f"{file}: its scene cannot be used: {error}") from None


def _scene_name(data: bytes) -> str:
    return "scene.glb" if data.startswith(b"glTF") else "scene.gltf"


async def _upload_asset(account: Account, sha256: str, data: bytes) -> str:
    extension, kind = next(
        (found[2:] for found in _MEDIA_TYPES if data.startswith(found[1], found[0])),
        ("bin", "application/octet-stream"),
    )
    if shown := pictures.media_type(data):  # a homeserver makes thumbnails only of declared images
        extension, kind = shown.partition("/")[2].removesuffix("+xml").replace("jpeg", "jpg"), shown
    name = f"{sha256[:16]}.{extension}"
    return await media.upload(account.session, data, name, lambda *_: None, kind)
