import pytest
from aiohttp import web
from aiohttp.test_utils import unused_port

from worldroom import Refused, WorldroomError
from worldroom.matrix import login
from worldroom.testing import Homeserver


@pytest.fixture
async def delegating(website, homeserver):
    async def well_known(request):
        if request.path != "/.well-known/matrix/client":
            raise web.HTTPNotFound
        return web.Response(text=f'{{"m.homeserver": {{"base_url": "{homeserver.url}/"}}}}')

    return await website(well_known)


async def test_well_known_leads_from_a_user_id_or_an_address(delegating, homeserver):
    server_name = delegating.removeprefix("http://")
    assert await login.find_homeserver(f"@ada:{server_name}", None) == homeserver.url
    assert await login.find_homeserver("ada", delegating) == homeserver.url


async def test_without_well_known_the_server_name_is_the_homeserver(homeserver):
    server_name = homeserver.url.removeprefix("http://")
    assert await login.find_homeserver(f"@ada:{server_name}", None) == homeserver.url


async def test_what_is_no_homeserver_is_named_as_such(website):
    async def page(_):
        return web.Response(text="<html>welcome</html>")

    for given, cause in [
        (await website(page), "Matrix homeserver"),
        (f"http://127.0.0.1:{unused_port()}", "nothing answers there"),
        ("ftp://127.0.0.1", "no homeserver address"),
        ("http://127.0.0.1:99999", "no homeserver address"),
        (None, "full user ID"),
    ]:
        with pytest.raises(WorldroomError, match=cause):
            await login.find_homeserver("ada", given)


async def test_wrong_secrets_are_refused_without_repeating_them(register):
    ada, bob = await register("ada"), await register("bob")
    for attempt, cause in [
        (
            login.password_login(ada.homeserver, ada.user_id, "s3cret"),
            "Wrong user name or password",
        ),
        (login.token_login(ada.homeserver, ada.user_id, "s3cret"), "does not accept"),
        (login.token_login(ada.homeserver, ada.user_id, "s3cret\nmore"), "no access token"),
        (login.token_login(ada.homeserver, ada.user_id, bob.access_token), "belongs to @bob"),
    ]:
        with pytest.raises(WorldroomError, match=cause) as caught:
            await attempt
        assert "s3cret" not in str(caught.value) and "syt_" not in str(caught.value)


async def test_a_token_needs_a_device_and_its_id_if_the_homeserver_does_not_tell(website):
    async def answer(request):
        if request.path.endswith("/whoami"):
            return web.json_response({"user_id": "@ada:x"})
        if request.headers["Authorization"] == "Bearer deviceless":
            return web.json_response({"errcode": "M_UNKNOWN"}, status=400)  # as Synapse does
        return web.json_response({"one_time_key_counts": {}})

    url = await website(answer)
    with pytest.raises(Refused, match="--device-id"):
        await login.token_login(url, "ada", "token")
    assert (await login.token_login(url, "ada", "token", "MINE")).device_id == "MINE"
    with pytest.raises(Refused, match="has no device"):
        await login.token_login(url, "ada", "deviceless", "MINE")


async def test_a_rate_limited_login_says_how_long_to_wait(tmp_path):
    with Homeserver(tmp_path, rate_limits=True) as server:
        ada = await server.register("ada")
        with pytest.raises(Refused, match=r"rate-limiting.*Try again in \d\d\d s"):
            for _ in range(7):
                await login.password_login(server.url, ada.user_id, ada.password)
