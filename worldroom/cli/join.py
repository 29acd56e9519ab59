from worldroom.cli import output
from worldroom.cli.running import Json, NoOpen, Port, Room, open_browser, run, stored_account
from worldroom.client import visit
from worldroom.hosting.served import serve_page
from worldroom.hosting.web import listening_socket


def command(room: Room, /, *, port: Port = 0, no_open: NoOpen = False, json: Json = False) -> None:
    async def work() -> None:
        with listening_socket("127.0.0.1", port) as listener:
            # The page is the person. This process stands by, unseen, in case it must host.
            async with (
                stored_account() as account,
                account.watch(room, in_person=True) as watch,
                visit.enter(account, watch, avatar=False, can_host=True) as inside,
                serve_page(account, watch, listener) as url,
            ):
                fields = {"room_id": watch.state.room_id, "url": url}
                output.report(json, fields, f"Walk in at {url}", "Press Ctrl-C to leave.")
                if not no_open:
                    open_browser(url)
                raise await inside.wait_until_over()

    run(work())
