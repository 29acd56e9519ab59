"""aiortc as it comes, kept to loopback. The floor and the mesh are made of it."""

import asyncio
from collections.abc import Callable

from aiortc import RTCBundlePolicy, RTCConfiguration, RTCPeerConnection

from worldroom.webrtc.ice import LOOPBACK, IceSettings
from worldroom.webrtc.internals.path import Path


def new_connection() -> RTCPeerConnection:
    """The empty list keeps it from its default STUN server."""
    return RTCPeerConnection(RTCConfiguration([], bundlePolicy=RTCBundlePolicy.MAX_BUNDLE))


def confine(connection: RTCPeerConnection, on_media: Callable[[bytes], None] | None = None) -> Path:
    return Path(connection, IceSettings(LOOPBACK), [], on_media)


async def until(deadline: float) -> None:
    """It yields even if that has passed, so that a late loop still hears its sockets."""
    await asyncio.sleep(deadline - asyncio.get_running_loop().time())
