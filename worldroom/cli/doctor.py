from collections.abc import AsyncIterator
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from worldroom.cli import output
from worldroom.cli.running import Json, run
from worldroom.hosting.config.loading import load_settings
from worldroom.hosting.doctor.checks import Check, counted, not_run
from worldroom.hosting.doctor.examination import NAMES, examine
from worldroom.worlds.errors import WorldroomError

_NAME_WIDTH = max(map(len, NAMES))


def command(
    *,
    config: Annotated[
        Path | None,
        Parameter(help="The host's config file. By default, the one in WORLDROOM_CONFIG."),
    ] = None,
    json: Json = False,
) -> None:
    async def work() -> None:
        checks = []
        async for check in _checks(config):
            checks.append(check)
            if not json:
                output.report(False, {}, *_lines(check))
        if json:
            output.report(True, {"checks": list(map(_fields, checks))})
        failed = list(dict.fromkeys(c.name.split(" in ")[0] for c in checks if c.ran and not c.ok))
        if failed:
            raise WorldroomError(f"{counted(len(failed), 'check')} failed: {', '.join(failed)}.")

    run(work())


async def _checks(config: Path | None) -> AsyncIterator[Check]:
    try:
        settings = load_settings(config)
    except WorldroomError as error:
        yield (failed := Check("settings", False, str(error)))
        for name in NAMES:
            yield not_run(name, failed)
    else:
        yield Check("settings", True, "", "They are valid.")
        async for check in examine(settings):
            yield check


def _fields(check: Check) -> dict[str, object]:
    return {"name": check.name, "ok": check.ok, "advice": check.advice, "seen": check.seen}


def _lines(check: Check) -> list[str]:
    mark = ("note" if check.advice else "ok") if check.ok else "FAIL" if check.ran else "skip"
    first, *rest = filter(None, (check.seen, check.advice))
    indent = " " * (_NAME_WIDTH + 8)
    return [f"{mark:4}  {check.name:{_NAME_WIDTH}}  {first}", *(indent + each for each in rest)]
