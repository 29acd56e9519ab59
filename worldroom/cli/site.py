import re
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from worldroom.cli import output
from worldroom.cli.running import Json
from worldroom.hosting.site import write_site

# As the page's policy allows.
_HOMESERVER = re.compile(
    r"((https://)?([\w.-]+|\[[0-9a-f:]+\])|http://(localhost|127\.0\.0\.1))(:\d{1,5})?(/[^\s?#]*)?",
    re.IGNORECASE,
)


def _check_homeserver(_: object, homeserver: str | None) -> None:
    if homeserver is not None and not _HOMESERVER.fullmatch(homeserver):
        raise ValueError("Give a server's name, such as example.org, or its https:// URL.")


def command(
    folder: Annotated[Path, Parameter(help="A new folder, or an earlier site to update.")],
    /,
    *,
    homeserver: Annotated[
        str | None,
        Parameter(
            help="The one that the login form suggests: a server's name or its URL.",
            validator=_check_homeserver,
        ),
    ] = None,
    json: Json = False,
) -> None:
    write_site(folder, homeserver)
    output.report(
        json,
        {"folder": str(folder.resolve())},
        f"Wrote {folder}. Put it on any web server that speaks HTTPS, under any path.",
    )
