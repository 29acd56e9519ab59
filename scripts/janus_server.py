"""Debian's Janus, for tests and benchmarks, in a network namespace that they have made."""

import contextlib
import json
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from netns import ip

SECRET = "only-the-host-knows-this"
ADDRESS = "127.0.0.1"
"""For voice. Janus passes over the loopback interface, so a veth gets this address too."""


def lay_network() -> None:
    """In a namespace that has loopback alone."""
    if [link["ifname"] for link in json.loads(ip("-json link")) if "UP" in link["flags"]] != ["lo"]:
        sys.exit("Janus is started only in a network namespace of its own.")
    ip("link add janus type veth peer name janus-far")
    ip(f"address add {ADDRESS}/32 dev janus")
    ip("link set janus up")
    ip("link set janus-far up")


class Janus:
    def __init__(self, folder: Path, port: int, secret: str = SECRET, **extra: str) -> None:
        """`extra` has more lines for `media`, `nat` or `videoroom`."""
        self.url = f"ws://127.0.0.1:{port}"
        self.process: subprocess.Popen[bytes]
        self._folder = folder
        self._port = port
        parts = {"plugins": "videoroom", "transports": "websockets", "events": "", "loggers": ""}
        general = f'api_secret = "{secret}"\n' if secret else ""
        for kind, wanted in parts.items():
            (folder / kind).mkdir(parents=True)
            general += f'{kind}_folder = "{folder / kind}"\n'
            for library in Path("/usr/lib").glob(f"*/janus/{kind}/libjanus_{wanted}.so"):
                (folder / kind / library.name).symlink_to(library)
        nat = f'ice_enforce_list = "janus"\n{extra.get("nat", "")}'
        files = {
            "janus": f"general: {{\n{general}}}\nnat: {{\n{nat}\n}}\n"
            f"media: {{\n{extra.get('media', '')}\n}}",
            "janus.plugin.videoroom": f"general: {{\n{extra.get('videoroom', '')}\n}}",
            "janus.transport.websockets": (
                f'general: {{\njson = "compact"\nws = true\nws_port = {port}\n}}'
            ),
        }
        for name, text in files.items():
            (folder / f"{name}.jcfg").write_text(text + "\n")

    def start(self) -> None:
        with (self._folder / "log").open("ab") as log:
            command = ["janus", f"--configs-folder={self._folder}", "--disable-colors"]
            self.process = subprocess.Popen(command, stdout=log, stderr=log)
        while self.process.poll() is None:
            with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", self._port)):
                return
            time.sleep(0.02)
        raise RuntimeError((self._folder / "log").read_text())

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()


@contextlib.contextmanager
def running_janus(folder: Path, port: int = 8188, **extra: str) -> Iterator[Janus]:
    server = Janus(folder, port, **extra)
    server.start()
    try:
        yield server
    finally:
        server.kill()
