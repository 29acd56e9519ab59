"""The account that a host's settings describe."""

from worldroom.client import logins
from worldroom.hosting.settings import Settings
from worldroom.matrix.login import Login
from worldroom.storage.folders import private_folder


async def configured_login(settings: Settings) -> Login:
    matrix = settings.matrix
    return await logins.login_for_host(
        private_folder(settings.data_dir),
        homeserver=matrix.homeserver,
        user_id=matrix.user_id,
        password=matrix.password,
        access_token=matrix.access_token,
        device_id=matrix.device_id,
    )
