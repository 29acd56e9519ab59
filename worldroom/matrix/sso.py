"""Logging in with a browser, in whichever way the homeserver has."""

import contextlib
import secrets
from collections.abc import Callable
from typing import Protocol
from urllib.parse import urlencode

from worldroom.matrix import oauth
from worldroom.matrix.callback import PORTLESS_URL, listening_for_browser
from worldroom.matrix.errors import MatrixError, RateLimited
from worldroom.matrix.login import SSO, Login, login_types, names, post_login, revoke, whoami
from worldroom.matrix.session import v3
from worldroom.matrix.tokens import Grant
from worldroom.worlds.errors import Refused, WorldroomError


class Guide(Protocol):
    """Tells the person what to do. Neither call may block."""

    def show_code(self, url: str, code: str) -> None: ...

    def show_link(self, url: str, offer: Callable[[str], bool]) -> None:
        """`offer` takes the address at which a browser on another machine ended."""


async def browser_login(homeserver: str, user: str, device_id: str, guide: Guide) -> Login:
    login = await _any_account(homeserver, device_id, guide)
    if not names(user, login.user_id):
        with contextlib.suppress(WorldroomError):
            await revoke(login)
        raise Refused(
            f"The browser logged in as {login.user_id}, not {user}. Run the command again, and "
            "open its address in a private window."
        )
    return login


async def _any_account(homeserver: str, device_id: str, guide: Guide) -> Login:
    no_way: Refused = Refused(
        f"{homeserver} has no single sign-on. Leave out --sso, and log in with a password."
    )
    if provider := await oauth.find_provider(homeserver):
        try:
            redirect_uri = None if provider.has_device_grant else PORTLESS_URL
            client = await oauth.register(provider, redirect_uri)
        except oauth.OAuthError as refusal:
            no_way = refusal  # one that registers only its own clients may still have the old way
        else:
            device_id = device_id or secrets.token_hex(6).upper()
            grant = await _oauth_grant(provider, client, device_id, guide)
            user_id, _ = await whoami(homeserver, grant.access_token)
            return Login(homeserver, user_id, device_id, "", oauth=client).with_grant(grant)
    if SSO not in await login_types(homeserver):
        raise no_way
    return await _legacy_login(homeserver, device_id, guide)


async def _oauth_grant(
    provider: oauth.Provider, client: oauth.OAuthClient, device_id: str, guide: Guide
) -> Grant:
    if provider.has_device_grant:
        return await oauth.device_grant(provider, client, device_id, guide.show_code)
    async with listening_for_browser() as callback:
        attempt = oauth.CodeGrant(provider, client, callback.url)
        guide.show_link(attempt.url(device_id, callback.state), callback.offer)
        return await attempt.finish(await callback.answer())


async def _legacy_login(homeserver: str, device_id: str, guide: Guide) -> Login:
    async with listening_for_browser() as callback:
        query = urlencode({"redirectUrl": f"{callback.url}?state={callback.state}"})
        guide.show_link(f"{homeserver}{v3('login', 'sso', 'redirect')}?{query}", callback.offer)
        proof = {"type": "m.login.token", "token": (await callback.answer()).get("loginToken", "")}
    try:
        return await post_login(homeserver, proof, device_id, refreshable=True)
    except RateLimited:
        raise
    except MatrixError as error:
        raise Refused(
            f"{error.reason} The browser's answer lasts only a short while. Run the command again."
        ) from None
