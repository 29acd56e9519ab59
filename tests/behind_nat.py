"""Has a caller link to a host behind NAT, and prints what was seen. Run it only in a network
namespace of its own, as test_nat.py does. That one is the router, and it makes two more:

    caller 198.51.100.2 --- 203.0.113.5 router 10.0.0.1 --- 10.0.0.2 host
"""

import asyncio
import contextlib
import ctypes
import json
import os
import re
import subprocess
import sys
from pathlib import Path

from netns import bring_up_loopback

from waiting import until
from worldroom.hosting.config.loading import load_settings
from worldroom.webrtc.ice import IceSettings
from worldroom.webrtc.link import Link

NAT = """
table ip router {
    counter private {}
    chain inward {
        type nat hook prerouting priority dstnat
        ip daddr 203.0.113.5 udp dport 50000-50009 dnat to 10.0.0.2
    }
    chain outward {
        type nat hook postrouting priority srcnat
        ip saddr 10.0.0.2 snat to 203.0.113.5
    }
    chain passing {
        type filter hook forward priority filter
        ct status dnat accept
        ip daddr 10.0.0.2 counter name private drop
    }
}
"""
CLONE_NEWNET = 0x40000000
libc = ctypes.CDLL(None)


def this_namespace():
    return os.open("/proc/thread-self/ns/net", os.O_RDONLY)


@contextlib.contextmanager
def inside(namespace):
    """A socket stays in the namespace that it was made in."""
    before = this_namespace()
    assert libc.setns(namespace, CLONE_NEWNET) == 0
    yield
    assert libc.setns(before, CLONE_NEWNET) == 0


def ip(*commands, keep=()):
    script = "\n".join(commands)
    subprocess.run(["ip", "-batch", "-"], input=script, text=True, check=True, pass_fds=keep)


def add_machine(name, net):
    with inside(this_namespace()):
        assert libc.unshare(CLONE_NEWNET) == 0
        machine = this_namespace()
    ip(
        f"link add {name} type veth peer name eth0 netns /proc/self/fd/{machine}",
        f"address add {net}.1/24 dev {name}",
        f"link set {name} up",
        keep=[machine],
    )
    with inside(machine):
        ip("link set lo up", f"address add {net}.2/24 dev eth0", "link set eth0 up")
        ip(f"route add default via {net}.1")
    return machine


class End:
    def __init__(self, settings):
        self.opened, self.data = False, []
        self.link = Link(settings, [], self._open, self._receive, lambda *_: None, lambda _: None)

    def _open(self):
        self.opened = True

    def _receive(self, channel, data):
        self.data.append(data)


async def call(outside, behind, config):
    """The caller names no address, like a browser that hides its own, so it must reach the host."""
    caller, host = End(IceSettings()), End(load_settings(config).ice.for_links)
    with inside(outside):
        offer = await caller.link.make_offer()
    with inside(behind):
        answer = await host.link.answer_offer(re.sub(r"a=candidate.*\n", "", offer))
    await caller.link.take_answer(answer)
    return caller, host, re.findall(r"a=candidate:\S+ 1 udp \d+ (\S+) (\d+) typ (\w+)", answer)


def packets_to_private_address():
    listed = subprocess.check_output(["nft", "list", "counter", "router", "private"], text=True)
    return int(re.search(r"packets (\d+)", listed)[1])


async def main(config, outside, behind):
    config.write_text('[ice]\nports = "50000-50009"\n')
    unaided, *_ = await call(outside, behind, config)
    await until(packets_to_private_address)
    config.write_text(config.read_text() + 'public_address = "203.0.113.5"\n')
    caller, host, candidates = await call(outside, behind, config)
    await until(lambda: caller.opened and host.opened)
    caller.link.send("control", b"hello")
    host.link.send("poses", b"welcome")
    await until(lambda: caller.data and host.data)
    seen = {"route": caller.link.status().route, "opened_unaided": unaided.opened}
    heard = [end.data[0].decode() for end in (host, caller)]
    print(json.dumps(seen | {"candidates": candidates, "heard": heard}), flush=True)
    os._exit(0)


if __name__ == "__main__":
    bring_up_loopback()
    os.environ.pop("WORLDROOM_ICE_ADDRESSES", None)
    machines = add_machine("outside", "198.51.100"), add_machine("behind", "10.0.0")
    Path("/proc/sys/net/ipv4/ip_forward").write_text("1")
    subprocess.run(["nft", "-f", "-"], input=NAT, text=True, check=True)
    asyncio.run(main(Path(sys.argv[1]) / "host.toml", *machines))
