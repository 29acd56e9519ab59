from worldroom.cli import output
from worldroom.cli.running import FolderConfig, Json, run
from worldroom.client import logins
from worldroom.storage.folders import data_folder


def command(*, config: FolderConfig = None, json: Json = False) -> None:
    async def work() -> None:
        async with (await logins.stored_login(data_folder(config=config))).session() as session:
            user_id = (await session.call(lambda nio: nio.whoami())).user_id
        fields = {"user_id": user_id, "homeserver": session.homeserver}
        fields["device_id"] = session.device_id
        output.report(
            json, fields, f"{user_id} at {session.homeserver}, device {session.device_id}"
        )

    run(work())
