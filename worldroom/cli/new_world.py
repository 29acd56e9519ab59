"""What `create` and `import` share."""

import shlex
from typing import Annotated, TypeAlias

from cyclopts import Parameter

from worldroom.cli import output
from worldroom.matrix.references import shareable

Alias: TypeAlias = Annotated[str | None, Parameter(help="Such as plaza, for #plaza:your.server")]
Public: TypeAlias = Annotated[bool, Parameter(help="Let anyone join without an invitation.")]
Hosts: TypeAlias = Annotated[
    list[str] | None, Parameter(help="A host bot's user ID, to invite and trust. Repeatable.")
]


def announce(as_json: bool, done: str, room_id: str, creator: str) -> None:
    room = shlex.quote(shareable(room_id, creator))
    output.report(as_json, {"room_id": room_id}, f"{done}. To enter: worldroom join {room}")
