from json import dumps
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from worldroom.cli import output
from worldroom.cli.running import Json
from worldroom.hosting.config.loading import read_given, settings_from
from worldroom.hosting.config.sample import plain, write_sample
from worldroom.storage.config_file import config_path


def command(
    file: Annotated[
        Path | None,
        Parameter(help="By default, the one in WORLDROOM_CONFIG, or else worldroom.toml."),
    ] = None,
    /,
    *,
    check: Annotated[
        bool,
        Parameter(help="Check the file and the variables, and show what they set. Writes nothing."),
    ] = False,
    json: Json = False,
) -> None:
    path = config_path(file) or Path("worldroom.toml")
    if not check:
        write_sample(path)
        advice = f"Edit it, and then run: worldroom doctor --config {path}"
        return output.report(json, {"file": str(path)}, f"Wrote {path}. {advice}")
    given = read_given(path)
    data_dir = settings_from(given, path).data_dir
    shown = {name: "(secret)" if it.key.secret else plain(it.value) for name, it in given.items()}
    origins = {name: it.where.removesuffix(f", {name}") for name, it in given.items()}
    output.report(
        json,
        {"file": str(path), "data_dir": str(data_dir), "settings": shown},
        *(f"{key} = {dumps(shown[key], ensure_ascii=False)}  # {origins[key]}" for key in shown),
        f"{path} is valid. The data folder is {data_dir}.",
    )
