from worldroom.cli import output
from worldroom.cli.running import Json, NoOpen, Port, Room, open_browser, run, stored_account
from worldroom.client.stay import stay_in
from worldroom.hosting.served import serve_page
from worldroom.hosting.web import listening_socket
from worldroom.replication.roles import Wishes


def command(room: Room, /, *, port: Port = 0, no_open: NoOpen = False, json: Json = False) -> None:
    async def work() -> None:
        with listening_socket("127.0.0.1", port) as listener:
            # The page is the person. This process stands by, unseen, in case it must host.
            async with (
                stored_account() as account,
                stay_in(account, room, Wishes(avatar=False), in_person=True) as stay,
                serve_page(account, lambda: stay.watch, listener) as url,
            ):
                fields = {"room_id": stay.watch.state.room_id, "url": url}
                output.report(json, fields, f"Walk in at {url}", "Press Ctrl-C to leave.")
                if not no_open:
                    open_browser(url)
                raise await stay.wait_until_over()

    run(work())
