"""How a visit's links are doing: what WebRTC measures, and what the core knows is wrong."""

from dataclasses import replace

from worldroom.replication.peer import Peer
from worldroom.webrtc.status import Connection
from worldroom.webrtc.switchboard import Switchboard

_NO_HOST = "There is no host just now."


def to_host(peer: Peer, switchboard: Switchboard) -> Connection:
    link, dead_stream = peer.follower.link, peer.follower.ears.problem
    if link is None or peer.follower.host is None:
        return Connection(problem=dead_stream or peer.problem or _NO_HOST)
    if link.twin is not None:
        arrives = any(each.audio_arrives for each in to_followers(peer, switchboard).values())
        return Connection("local", round_trip_s=0.0, audio_arrives=arrives)
    measured = switchboard.status(link.id)
    return replace(measured, problem=dead_stream or measured.problem)


def to_followers(peer: Peer, switchboard: Switchboard) -> dict[str, Connection]:
    links = peer.links.incoming() if peer.host else []
    return {link.far_end.visit: switchboard.status(link.id) for link in links if link.is_open}
