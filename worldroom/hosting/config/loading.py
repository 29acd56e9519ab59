"""Settings from flags, then variables, then systemd's credentials, then the config file."""

import difflib
import logging
import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from worldroom.hosting.config.schema import BadValue, Key, keys_of, sections_of
from worldroom.hosting.settings import Settings
from worldroom.storage.config_file import (
    CONFIG_VARIABLE,
    ConfigFile,
    config_path,
    folded,
    read_path,
)
from worldroom.storage.folders import data_folder
from worldroom.storage.templates.document import BadTemplate, Field, read_text
from worldroom.worlds.errors import WorldroomError

MAX_SECRET_LENGTH = 16 * 1024
_FLAG = "The argument for "
SECTIONS = sections_of(Settings)
MAX_JANUS_SERVERS = 64
KEYS = keys_of(Settings)
_IN_FILES = {str(key): key for key in KEYS} | {f"{key}_file": key for key in KEYS if key.secret}
_VARIABLES = {key.variable_name: key for key in KEYS} | {
    f"{key.variable_name}_FILE": key for key in KEYS if key.secret
}

log = logging.getLogger(__name__)


class BadFlag(WorldroomError):
    """A flag needs a setting that nothing gives."""


@dataclass(frozen=True, slots=True)
class Given:
    key: Key
    value: Any = field(repr=False)
    where: str
    """Such as `host.toml, line 3, web.listen`, or a variable's name."""


def load_settings(path: Path | None = None, flags: Mapping[str, object] | None = None) -> Settings:
    """Blocks. With no path it reads the file that WORLDROOM_CONFIG names, if any.

    `flags` are by key, such as `web.listen`. A WorldroomError names the line or the variable.
    """
    return settings_from(read_given(path, flags), path)


def read_given(path: Path | None, flags: Mapping[str, object] | None = None) -> dict[str, Given]:
    """By key. What is overridden is checked too, so that it is right once the override goes."""
    path = config_path(path)
    layers = [
        _from_file(ConfigFile(path)) if path else (),
        _from_credentials(),
        _from_variables(),
        _from_flags(flags or {}),
    ]
    found: dict[str, Given] = {}
    for layer in layers:
        own: dict[str, Given] = {}
        for given in layer:
            if (earlier := own.setdefault(str(given.key), given)) is not given:
                raise WorldroomError(f"{given.where}: {earlier.where} sets it too. Keep one.")
        found |= own
    return found


def settings_from(given: Mapping[str, Given], path: Path | None) -> Settings:
    def values(section: str) -> dict[str, Any]:
        return {it.key.name: it.value for it in given.values() if it.key.section == section}

    top = values("")
    top["data_dir"] = data_folder(top.get("data_dir"), config=path)
    settings = Settings(
        **top, **{name: kind(**values(name)) for name, (kind, _) in SECTIONS.items()}
    )
    for name, advice in _missing(settings):
        where = given[name].where
        raise (BadFlag if where.startswith(_FLAG) else WorldroomError)(f"{where}: {advice}")
    return settings


def secrets_in(settings: Settings) -> list[str]:
    return [getattr(getattr(settings, key.section), key.name) for key in KEYS if key.secret]


def _missing(settings: Settings) -> Iterator[tuple[str, str]]:
    """Keys that are of no use without another."""
    matrix = settings.matrix
    if settings.web.announce and not settings.web.public_url:
        yield "web.announce", "It needs web.public_url (--public-url), the address to post."
    if settings.janus.urls and not settings.janus.secret:
        yield "janus.urls", "It needs janus.secret, the api_secret in janus.jcfg."
    if len(settings.janus.urls) > MAX_JANUS_SERVERS:
        yield "janus.urls", f"Give {MAX_JANUS_SERVERS} at most."
    if matrix.password and not matrix.user_id:
        yield "matrix.password", "It needs matrix.user_id."
    if (matrix.password or matrix.access_token) and not (
        matrix.homeserver or ":" in matrix.user_id
    ):
        name = "matrix.access_token" if matrix.access_token else "matrix.password"
        yield name, "It needs matrix.homeserver, or a whole matrix.user_id such as @a:example.org."


def _from_file(file: ConfigFile) -> Iterator[Given]:
    for place, value in file.entries():
        name = ".".join(folded(str(step)) for step in place)
        if name in _IN_FILES:
            where = partial(_in_file, file, place)
            yield _given(_IN_FILES[name], value, file.folder, where, name.endswith("_file"))
        elif name in SECTIONS and value != {}:
            raise file.error(place, f"That is a section. Write [{name}], with its keys below.")
        elif name not in SECTIONS:
            raise _unknown(file, place, is_section=len(place) == 2 or value == {})


def _from_credentials() -> Iterator[Given]:
    """What a unit's `LoadCredential=matrix.password:…` hands over."""
    if folder := os.environ.get("CREDENTIALS_DIRECTORY"):
        for key in KEYS:
            if key.secret and Path(folder, str(key)).exists():
                where = partial(_named, f"The credential {key}")
                yield _given(key, str(key), Path(folder), where, is_file=True)


def _from_variables() -> Iterator[Given]:
    for name, text in sorted(os.environ.items()):
        if name in _VARIABLES:
            if text.strip():
                where = partial(_named, name)
                yield _given(_VARIABLES[name], text, Path(), where, name.endswith("_FILE"))
        elif name.upper().startswith("WORLDROOM_") and name != CONFIG_VARIABLE:
            # No error, since others make such names too: Kubernetes does for each service.
            ends = [each.removeprefix("WORLDROOM_") for each in (*_VARIABLES, CONFIG_VARIABLE)]
            end = name.upper().removeprefix("WORLDROOM_")
            near = [each for each in ends if each.endswith(f"_{end}")]
            for meant in (near or difflib.get_close_matches(end, ends, cutoff=0.8))[:1]:
                log.warning("%s is no setting. Did you mean WORLDROOM_%s?", name, meant)


def _from_flags(flags: Mapping[str, object]) -> Iterator[Given]:
    for name, value in flags.items():
        yield _given(_IN_FILES[name], value, Path(), partial(_named, _FLAG + name))


def _given(
    key: Key, value: object, start: Path, where: Callable[[int | None], str], is_file: bool = False
) -> Given:
    try:
        if is_file and value != "":
            value = _read_secret(value, start)
        return Given(key, key.read(value, start), where(None))
    except BadValue as error:
        raise WorldroomError(f"{where(error.index)}: {error}") from None


def _read_secret(value: object, start: Path) -> str:
    """No message has the path, which may be the secret itself, under the wrong key."""
    try:
        path = read_path(value, start)
    except ValueError as error:
        raise BadValue(str(error)) from None
    try:
        secret = read_text(path).rstrip("\n")
    except BadTemplate as error:
        cause = str(error).removeprefix(str(path)).partition(": ")[2]
        raise BadValue(f"It must name a file that holds the secret. {cause}") from None
    if not secret.strip():
        raise BadValue("That file is empty. Put the secret in it.")
    if "\n" in secret or len(secret) > MAX_SECRET_LENGTH:
        raise BadValue("That file has several lines, or is too long. Put the secret alone in it.")
    return secret


def _in_file(file: ConfigFile, place: Field, index: int | None) -> str:
    return file.where(place if index is None else (*place, index))


def _named(name: str, index: int | None) -> str:
    return name if index is None else f"{name}, entry {index + 1}"


def _unknown(file: ConfigFile, place: Field, *, is_section: bool) -> WorldroomError:
    first, last = folded(str(place[0])), folded(str(place[-1]))
    if is_section and first not in SECTIONS:
        near = difflib.get_close_matches(first, SECTIONS, n=1)
        advice = f"Did you mean [{near[0]}]?" if near else f"There are: {', '.join(SECTIONS)}."
        return file.error(place[:1], f"There is no such section. {advice}")
    section = first if is_section else ""
    homes = {name.rpartition(".")[2]: name.rpartition(".")[0] for name in _IN_FILES}
    own = [name for name, home in homes.items() if home == section]
    near = (
        [last] * (last in homes)
        or difflib.get_close_matches(last, own, n=1)
        or [name for name in own if last in name.split("_")]
        or difflib.get_close_matches(last, homes, n=1, cutoff=0.75)
    )
    if not near:
        return file.error(place, f"There is no such key. Here there are: {', '.join(own)}.")
    home = f"under [{homes[near[0]]}]" if homes[near[0]] else "above the first section"
    if near[0] == last:
        return file.error(place, f"That key belongs {home}. Move it there.")
    elsewhere = "" if near[0] in own else f", {home}"
    return file.error(place, f"There is no such key. Did you mean {near[0]}{elsewhere}?")
