"""A Synapse of its own, whose logins go through a real OpenID provider."""

import asyncio
import contextlib
import socket
from asyncio.subprocess import PIPE
from pathlib import Path

from worldroom.matrix.synapse import EmbeddedSynapse

SCRIPT = Path(__file__).parents[2] / "viewer/tests/provider.mjs"
SECRET = "between-synapse-and-its-provider"


def single_sign_on(issuer):
    provider = {"idp_id": "acme", "idp_name": "Acme <ID>", "issuer": issuer}
    provider |= {"client_id": "synapse", "client_secret": SECRET}
    provider |= {"skip_verification": True}  # of the issuer's scheme, which is http here
    provider |= {"user_mapping_provider": {"config": {"localpart_template": "{{ user.sub }}"}}}
    limit = {"per_second": 0.004, "burst_count": 1}
    return {
        "oidc_providers": [provider],
        "refreshable_access_token_lifetime": "3s",
        "rc_login": {"failed_attempts": limit},
    }


def delegation(issuer):
    service = {"enabled": True, "endpoint": issuer, "secret": SECRET}
    return {"matrix_authentication_service": service, "enable_registration": False}


@contextlib.asynccontextmanager
async def synapse_with_provider(folder, settings):
    """Gives Synapse's URL. `settings` makes its config from the provider's URL."""
    with socket.create_server(("127.0.0.1", 0)) as reserved:
        port = reserved.getsockname()[1]
        url = f"http://127.0.0.1:{port}"
        node = await asyncio.create_subprocess_exec(
            "node", SCRIPT, url, SECRET, stdin=PIPE, stdout=PIPE
        )
        try:
            issuer = (await node.stdout.readline()).decode().strip()
            folder.mkdir()
            (folder / "port").write_text(str(port))
            reserved.close()
            async with EmbeddedSynapse(folder, config=settings(issuer) | {"public_baseurl": url}):
                yield url
        finally:
            await node.communicate(b"")
