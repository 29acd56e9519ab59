from worldroom.cli import output
from worldroom.cli.running import Json, run
from worldroom.client import logins
from worldroom.storage.folders import data_folder


def command(*, json: Json = False) -> None:
    async def work() -> None:
        login = await logins.log_out(data_folder())
        output.report(json, {"user_id": login.user_id}, f"Logged out {login.user_id}")

    run(work())
