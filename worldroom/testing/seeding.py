"""A template as the first checkpoint of a simulated world."""

from pathlib import Path

from worldroom.storage.models import read_model_file
from worldroom.storage.templates.template import Template
from worldroom.worlds.errors import BadModel
from worldroom.worlds.gltf import read_model
from worldroom.worlds.ledger import Version
from worldroom.worlds.scene import Piece

CREATOR = "@creator:sim"
_VISIT = "0" * 16


def read_seed(path: Path) -> tuple[list[Version], dict[str, Piece | None]]:
    """The saved cards, and their models by URL. Pictures and sounds are named, and never read."""
    template = Template(path)
    urls: dict[str, str] = {}
    models: dict[str, Piece | None] = {}
    for number, asset in enumerate(template.files.assets.values()):
        url = urls[asset.stand_in] = f"mxc://sim/file{number}"
        try:
            if asset.kind == "model":
                models[url] = read_model(read_model_file(asset.path))
        except BadModel as error:
            raise template.document.error(asset.field, str(error)) from None
    return template.versions(urls, CREATOR, _VISIT), models
