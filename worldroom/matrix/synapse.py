"""A real Synapse as a child process on loopback, with all its data in one folder."""

import asyncio
import base64
import contextlib
import hashlib
import hmac
import importlib.util
import json
import secrets
import socket
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import filelock

from worldroom.matrix.errors import MatrixError, Unreachable
from worldroom.matrix.login import Login, password_login
from worldroom.matrix.session import Session, v3
from worldroom.worlds.errors import WorldroomError

START_TIMEOUT_S = 90.0
STOP_TIMEOUT_S = 10.0
_UNLIMITED = {"per_second": 1000, "burst_count": 1000}
_NO_RATE_LIMITS = {
    "rc_login": dict.fromkeys(("address", "account", "failed_attempts"), _UNLIMITED),
    "rc_joins": dict.fromkeys(("local", "remote"), _UNLIMITED),
    "rc_invites": dict.fromkeys(("per_room", "per_user", "per_issuer"), _UNLIMITED),
    **dict.fromkeys(
        ("rc_message", "rc_registration", "rc_room_creation", "rc_joins_per_room"), _UNLIMITED
    ),
}


class EmbeddedSynapse:
    """It federates with nobody and lets anyone on this machine register."""

    def __init__(
        self, folder: Path, *, rate_limits: bool = False, config: Mapping[str, Any] | None = None
    ) -> None:
        """`config` holds Synapse settings that replace ours."""
        self.url = ""
        self._folder = folder.resolve()
        self._overrides = {**({} if rate_limits else _NO_RATE_LIMITS), **(config or {})}
        self._lock = filelock.FileLock(self._folder / "running.lock", thread_local=False)
        self._child: asyncio.subprocess.Process | None = None
        self._secret = ""

    async def __aenter__(self) -> "EmbeddedSynapse":
        await self.start()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.stop()

    async def start(self) -> None:
        if importlib.util.find_spec("synapse") is None:
            raise WorldroomError(
                'Synapse is not installed. In a clone of worldroom, run: pip install ".[demo]"'
            )
        try:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._lock.acquire(blocking=False)
            await self._launch()
        except filelock.Timeout:
            raise WorldroomError(
                f"A homeserver is already running in {self._folder}. Stop that demo first, or "
                "set WORLDROOM_DATA_DIR to another folder."
            ) from None
        except OSError as error:
            raise WorldroomError(
                f"Cannot keep a homeserver in {self._folder}: {error.strerror}. Fix that, or set "
                "WORLDROOM_DATA_DIR to another folder."
            ) from None

    async def _launch(self) -> None:
        try:
            config = await asyncio.to_thread(self._write_config)
            with (self._folder / "start.log").open("wb") as log:
                # In its own session, so that Ctrl-C reaches us alone and peers can leave first.
                self._child = await asyncio.create_subprocess_exec(
                    *(sys.executable, "-m", "worldroom.matrix.tethered"),
                    *("synapse.app.homeserver", "-c", config),
                    stdin=asyncio.subprocess.PIPE,
                    stdout=log,
                    stderr=log,
                    cwd=self._folder,
                    start_new_session=True,
                )
            await self._wait_until_ready(self._child)
        except BaseException:
            await self.stop()
            raise

    async def stop(self) -> None:
        child, self._child = self._child, None
        if child is not None:
            with contextlib.suppress(ProcessLookupError):
                child.terminate()
                try:
                    await asyncio.wait_for(child.wait(), STOP_TIMEOUT_S)
                except TimeoutError:
                    child.kill()
            await child.communicate(b"")
        self._lock.release()

    def password(self, name: str) -> str:
        """Derived, so that an account outlives the loss of its stored login."""
        return hmac.new(self._secret.encode(), name.encode(), hashlib.sha256).hexdigest()[:32]

    async def account(self, name: str) -> Login:
        """Registers it if need be. Always the same device."""
        password, device_id = self.password(name), "WORLDROOM"
        request = {"username": name, "password": password, "device_id": device_id}
        try:
            async with Session(self.url) as session:
                made = await session.request(
                    "POST", v3("register"), request | {"auth": {"type": "m.login.dummy"}}
                )
        except MatrixError as error:
            if error.errcode != "M_USER_IN_USE":
                raise
            return await password_login(self.url, name, password, device_id)
        return Login(self.url, made["user_id"], device_id, made["access_token"])

    def _write_config(self) -> Path:
        seed = base64.b64encode(secrets.token_bytes(32)).decode().rstrip("=")
        self._kept("signing.key", f"ed25519 a_{secrets.token_hex(2)} {seed}\n")
        self._secret = self._kept("secret", secrets.token_hex(32))
        port = _free_port(preferred=self._kept("port", "0"))
        self._write("port", str(port))
        self.url = f"http://127.0.0.1:{port}"
        listener = {"port": port, "bind_addresses": ["127.0.0.1"], "type": "http"}
        config = {
            "server_name": "localhost",
            "report_stats": False,
            "trusted_key_servers": [],  # the default is a public server
            "federation_domain_whitelist": [],
            "signing_key_path": "signing.key",
            "media_store_path": "media",
            "macaroon_secret_key": self._secret,
            "database": {"name": "sqlite3", "args": {"database": "homeserver.db"}},
            "enable_registration": True,
            "enable_registration_without_verification": True,
            "bcrypt_rounds": 4,
            "presence": {"enabled": False},
            "log_config": str(self._write("logging.json", json.dumps(_LOGGING))),
            **self._overrides,
            "listeners": [
                listener | {"resources": [{"names": ["client"], "compress": False}]},
                *self._overrides.get("listeners", []),
            ],
        }
        return self._write("homeserver.yaml", json.dumps(config, indent=2))  # JSON is YAML

    def _kept(self, name: str, first_value: str) -> str:
        path = self._folder / name
        return (path if path.exists() else self._write(name, first_value)).read_text().strip()

    def _write(self, name: str, text: str) -> Path:
        draft = self._folder / f"{name}.new"
        draft.touch(mode=0o600)
        draft.write_text(text)
        return draft.replace(self._folder / name)

    async def _wait_until_ready(self, child: asyncio.subprocess.Process) -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(START_TIMEOUT_S), Session(self.url) as session:
                while child.returncode is None:
                    with contextlib.suppress(Unreachable):
                        await session.request("GET", "/_matrix/client/versions")
                        return
                    await asyncio.sleep(0.1)
        raise WorldroomError(f"Synapse did not start. See the .log files in {self._folder}")


_LOGGING = {
    "version": 1,
    "handlers": {
        "file": {
            "class": "logging.handlers.RotatingFileHandler",
            "filename": "synapse.log",
            "maxBytes": 5_000_000,
            "backupCount": 1,
            "encoding": "utf-8",
        }
    },
    "root": {"level": "WARNING", "handlers": ["file"]},
}


def _free_port(preferred: str) -> int:
    """The same port as last time if it is free, so that stored logins keep working."""
    try:
        probe = socket.create_server(("127.0.0.1", int(preferred)))
    except (OSError, ValueError, OverflowError):
        probe = socket.create_server(("127.0.0.1", 0))
    with probe:
        return int(probe.getsockname()[1])
