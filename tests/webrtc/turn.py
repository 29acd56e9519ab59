"""Debian's coturn, on loopback."""

import base64
import contextlib
import hmac
import socket
import subprocess
import time

from aiohttp.test_utils import unused_port

from federation import write_certificate

SECRET = "shared"


def ice_server(*urls):
    """As a homeserver would give it."""
    username = f"{int(time.time()) + 3600}:test"
    password = base64.b64encode(hmac.digest(SECRET.encode(), username.encode(), "sha1"))
    return {"urls": list(urls), "username": username, "credential": password.decode()}


@contextlib.contextmanager
def coturn(folder, *more_options):
    """Gives its port, for UDP, TCP and TLS, and its process. Its relays are on 127.0.0.2."""
    write_certificate(folder)
    port = unused_port()
    options = (
        f"-n -L 127.0.0.1 -E 127.0.0.2 -p {port} --tls-listening-port={port} -r test -m 1 "
        f"--use-auth-secret --static-auth-secret={SECRET} --allow-loopback-peers --no-dtls "
        "--no-cli --log-file=stdout"
    )
    files = {"pidfile": "pid", "userdb": "users", "cert": "tls.crt", "pkey": "tls.key"}
    paths = [f"--{option}={folder / name}" for option, name in files.items()]
    command = ["turnserver", *options.split(), *paths, *more_options]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as run:
        try:
            for _ in range(600):
                with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.05)
            yield port, run
        finally:
            run.kill()
