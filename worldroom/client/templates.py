"""A template on its way into a new world: checked whole, then uploaded, then its checkpoint."""

import asyncio
import logging
import os
import re
import secrets
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from worldroom.client.account import Account
from worldroom.client.assets import Assets, check_file
from worldroom.client.checkpoints import upload_checkpoint
from worldroom.storage.quickjs import open_sandbox
from worldroom.storage.templates.document import BadTemplate
from worldroom.storage.templates.files import Asset
from worldroom.storage.templates.scripts import Script
from worldroom.storage.templates.template import Template
from worldroom.worlds.errors import BadModel, Refused, WorldroomError

log = logging.getLogger(__name__)


class CheckedTemplate:
    """Blocks, and raises BadTemplate. Once it is made, only the homeserver can still refuse."""

    def __init__(self, template: Template, data_dir: Path | None) -> None:
        self.template = template
        self._hashes = [(asset, self._hash(asset)) for asset in self.template.files.assets.values()]
        _try_scripts(self.template.scripts, data_dir)

    async def upload(self, assets: Assets, uploaded: dict[str, str]) -> dict[str, str]:
        """Returns URLs by stand-in. `uploaded` has them by SHA-256, and is added to.

        It logs the warnings, which until now could have buried an error.
        """
        for warning in self.template.warnings:
            log.warning("%s", warning)
        for asset, sha256 in self._hashes:
            if sha256 not in uploaded:
                uploaded[sha256] = await _upload(assets, asset)
        return {asset.stand_in: uploaded[sha256] for asset, sha256 in self._hashes}

    async def first_checkpoint(self, account: Account) -> dict[str, Any] | None:
        """The content of the creator's pointer."""
        urls, owner = await self.upload(account.assets, {}), account.session.user_id
        stamping = (urls, owner, secrets.token_hex(8))
        versions = await asyncio.to_thread(self.template.versions, *stamping)
        return await upload_checkpoint(account.session, versions) if versions else None

    def _hash(self, asset: Asset) -> str:
        document = self.template.document
        try:
            sha256 = check_file(asset.path, asset.kind)
        except BadModel as error:
            raise document.error(asset.field, str(error)) from None
        for given, field in asset.hashes.items():
            if given != sha256:
                raise document.error(field, f"{asset.path.name} has another hash. Remove this key.")
        return sha256


async def read_template(account: Account, file: object) -> CheckedTemplate:
    if not isinstance(file, str | os.PathLike):
        raise Refused("cards is the path of a JSON or TOML file. Write the cards to one.")
    return await asyncio.to_thread(lambda: CheckedTemplate(Template(Path(file)), account.data_dir))


def script_error(script: Script, refusal: Refused) -> BadTemplate:
    """The sandbox counts lines from the start of the source, and the user from that of the file."""
    if found := re.match(r"[\w-]+, line (\d+): ", refusal.reason):
        return BadTemplate(f"{script.where(int(found[1]))}: {refusal.reason[found.end() :]}")
    return BadTemplate(f"{script.whole}: {refusal.reason}")


def _try_scripts(scripts: Mapping[str, Script], data_dir: Path | None) -> None:
    if not scripts:
        return
    try:
        sandbox = open_sandbox(data_dir)
    except WorldroomError as error:
        log.warning("The template's JavaScript is not checked. %s", error)
        return
    for name, script in scripts.items():
        sandbox.begin_round()
        try:
            sandbox.load(name, script.source)
        except Refused as refusal:
            raise script_error(script, refusal) from None


async def _upload(assets: Assets, asset: Asset) -> str:
    if asset.kind == "sound":
        return await assets.upload_sound(asset.path)
    if asset.kind == "picture":
        return str((await assets.upload_picture(asset.path))["textureLocation"])
    return (await assets.upload_model(asset.path))[0]
