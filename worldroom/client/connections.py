"""How a visit's links are doing: what WebRTC measures, and what the core knows is wrong."""

import time
from dataclasses import replace

from worldroom.replication.peer import Peer
from worldroom.webrtc.status import Connection, poor_quality
from worldroom.webrtc.streams import Streams
from worldroom.webrtc.switchboard import Switchboard

_NO_HOST = "There is no host just now."


def to_host(peer: Peer, switchboard: Switchboard, to_sfu: list[Streams]) -> Connection:
    link, dead_stream = peer.follower.link, peer.follower.ears.problem
    if link is None or peer.follower.host is None:
        return Connection(problem=dead_stream or peer.problem or _NO_HOST)
    if link.twin is not None:
        arrives = any(each.audio_arrives for each in to_followers(peer, switchboard).values())
        return Connection("local", round_trip_s=0.0, audio_arrives=arrives)
    measured = switchboard.status(link.id)
    if to_sfu:
        measured = _with_sfu(measured, to_sfu, time.monotonic())
    return replace(measured, problem=dead_stream or measured.problem)


def to_followers(peer: Peer, switchboard: Switchboard) -> dict[str, Connection]:
    links = peer.links.incoming() if peer.host else []
    on_sfu = peer.host.voice.sfu.links_up if peer.host else set()
    return {
        link.far_end.visit: replace(switchboard.status(link.id), sfu=link.id in on_sfu)
        for link in links
        if link.is_open
    }


def _with_sfu(measured: Connection, to_sfu: list[Streams], now: float) -> Connection:
    losses = (measured.loss, *(each.loss(now) for each in to_sfu))
    loss = max((each for each in losses if each is not None), default=None)
    arrives = measured.audio_arrives or any(each.audio_arrives(now) for each in to_sfu)
    problem = poor_quality(measured.round_trip_s, loss)
    return replace(measured, loss=loss, audio_arrives=arrives, problem=problem, sfu=True)
