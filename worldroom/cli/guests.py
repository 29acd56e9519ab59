import re
from dataclasses import asdict
from datetime import datetime
from typing import Annotated

from cyclopts import Group, Parameter
from cyclopts.argument import ArgumentCollection

from worldroom.cli import output
from worldroom.cli.running import Json, Room, run, stored_account
from worldroom.client import guest_links
from worldroom.matrix import rooms

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400}
_NONE = "This world has no guest links. Make one with: worldroom guests ROOM --new"


def _read_life(text: str) -> int:
    found = re.fullmatch(r"([0-9]{1,8}) ?([smhd])", text.strip().lower())
    seconds = int(found[1]) * _SECONDS[found[2]] if found else 0
    if not 0 < seconds <= guest_links.MAX_LIFE_S:
        raise ValueError("Give a time of up to 365d, such as 30m, 2h or 7d.")
    return seconds


def _check_life(_: object, text: str) -> None:
    _read_life(text)


def _check_together(arguments: ArgumentCollection) -> None:
    given = [argument.name for argument in arguments if argument.tokens]
    if "--revoke" in given and len(given) > 1:
        raise ValueError("--revoke goes with no other option.")
    if given and not {"--new", "--revoke"} & {*given}:
        raise ValueError(f"{given[0]} goes with --new.")


_OPTIONS = Group("Options", validator=_check_together)


def _option(words: str) -> Parameter:
    return Parameter(help=words, group=_OPTIONS)


def command(
    room: Room,
    /,
    *,
    new: Annotated[bool, _option("Make a link. It is shown only this once.")] = False,
    expires: Annotated[
        str, _option("How long it lasts: 30m, 2h, 7d."), Parameter(validator=_check_life)
    ] = "24h",
    build: Annotated[bool, _option("Let its guests make cards and upload files.")] = False,
    label: Annotated[str | None, _option("A note to know it by. Members can read it.")] = None,
    bot: Annotated[str | None, _option("The host bot to serve it, if there are several.")] = None,
    revoke: Annotated[
        str | None, _option("End the link with this ID or URL, and put its guests out.")
    ] = None,
    json: Json = False,
) -> None:
    async def work() -> None:
        async with stored_account() as account:
            session = account.session
            state = await rooms.join_world(session, room)
            if revoke is not None:
                link_id = await guest_links.revoke_link(session, state, revoke)
                output.report(json, {"id": link_id}, f"Revoked {link_id}. Its guests are put out.")
            elif new:
                link, url = await guest_links.make_link(
                    session, state, _read_life(expires), build=build, label=label or "", bot=bot
                )
                output.report(json, asdict(link) | {"url": url}, url, _describe(link))
                _warn_of(url)
            else:
                links = guest_links.list_links(state)
                lines = [_describe(each) for each in links] or [_NONE]
                output.report(json, {"links": [asdict(each) for each in links]}, *lines)

    run(work())


def _describe(link: guest_links.Listed) -> str:
    until = datetime.fromtimestamp(link.expires / 1000).astimezone()
    rights = "may build" if link.build else "may not build"
    return (
        f"{link.id}  until {until:%Y-%m-%d %H:%M}  {rights}  by {link.maker}  {link.label}".strip()
    )


def _warn_of(url: str) -> None:
    advice = "Give the bot an https address: worldroom host --public-url URL"
    if guest_links.is_local(url):
        output.complain(f"This link works only on the bot's own machine. {advice}")
    elif url.startswith("http:"):
        output.complain(f"Over http, others can read this link, and guests cannot speak. {advice}")
