from worldroom.cli import output
from worldroom.cli.running import Json, run, stored_account


def command(*, json: Json = False) -> None:
    async def work() -> None:
        async with stored_account() as account:
            session = account.session
            user_id = (await session.call(lambda nio: nio.whoami())).user_id
        fields = {"user_id": user_id, "homeserver": session.homeserver}
        output.report(json, fields, f"{user_id} at {session.homeserver}")

    run(work())
