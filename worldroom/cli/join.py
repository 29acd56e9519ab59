import sys
from typing import Annotated

from cyclopts import Parameter

from worldroom.cli import output
from worldroom.cli.running import Json, NoOpen, Port, Room, open_browser, run, stored_account
from worldroom.cli.text.terminal import Printer, without_driver_noise
from worldroom.cli.text.trip import converse
from worldroom.client.stay import stay_in
from worldroom.hosting.served import serve_page
from worldroom.hosting.web import listening_socket
from worldroom.replication.roles import Wishes


def command(
    room: Room,
    /,
    *,
    text: Annotated[
        bool, Parameter(help="Use no browser: plain lines for a screen reader, and sound.")
    ] = False,
    port: Port = 0,
    no_open: NoOpen = False,
    json: Json = False,
) -> None:
    def report_ready(room_id: str) -> None:
        if json:
            output.report(json, {"room_id": room_id})

    async def in_text() -> None:
        with without_driver_noise(), Printer(sys.stderr if json else sys.stdout) as printer:
            async with stored_account(bars=False) as account:
                await converse(account, room, printer.tell, report_ready)

    async def in_browser() -> None:
        with listening_socket("127.0.0.1", port) as listener:
            # The page is the person. This process stands by, unseen, in case it must host.
            async with (
                stored_account() as account,
                stay_in(account, room, Wishes(avatar=False), in_person=True) as stay,
                serve_page(account, lambda: stay.watch, listener, stand_by=True) as url,
            ):
                fields = {"room_id": stay.watch.state.room_id, "url": url}
                output.report(json, fields, f"Walk in at {url}", "Press Ctrl-C to leave.")
                if not no_open:
                    open_browser(url)
                raise await stay.wait_until_over()

    run(in_text() if text else in_browser())
