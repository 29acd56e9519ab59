from worldroom.cli import output
from worldroom.cli.running import Json, NoOpen, Port, open_browser, run
from worldroom.hosting.demo import run_demo
from worldroom.hosting.web import listening_socket
from worldroom.storage.folders import data_folder


def command(*, port: Port = 0, no_open: NoOpen = False, json: Json = False) -> None:
    async def work() -> None:
        with listening_socket("127.0.0.1", port) as listener:
            async with run_demo(data_folder(), listener) as demo:
                output.report(
                    json,
                    {"url": demo.url, "homeserver": demo.homeserver, "room_id": demo.room_id},
                    f"Walk in at {demo.url}",
                    f"The homeserver is {demo.homeserver}. Press Ctrl-C to stop.",
                )
                if not no_open:
                    open_browser(demo.url)
                raise await demo.host.wait_until_over()

    run(work())
