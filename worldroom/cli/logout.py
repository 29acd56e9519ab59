from worldroom.cli import output
from worldroom.cli.running import FolderConfig, Json, run
from worldroom.client import logins
from worldroom.storage.folders import data_folder


def command(*, config: FolderConfig = None, json: Json = False) -> None:
    async def work() -> None:
        login = await logins.log_out(data_folder(config=config))
        output.report(json, {"user_id": login.user_id}, f"Logged out {login.user_id}")

    run(work())
