"""Synthetic people, since 100 real peers would leave no core for the page.

Each says hello to a real host and sends it real pose frames, 20 a second, by a call in place of
WebRTC. The host checks their moves and tells the page of them as it would of anyone. It is told
that their links are backed up, so it builds no views for them. They are silent.
"""

import asyncio
import math
import random
import secrets
import time
from dataclasses import dataclass
from unittest import mock

import numpy as np

import worldroom
from worldroom.client.visit import Visit
from worldroom.replication import messages, poses
from worldroom.replication.effects import Channel

SEND_S = 0.05
WALK_M_S = 3.0
MAX_RADIUS_M = 6


@dataclass
class Walker:
    """Goes round a circle."""

    centre: tuple[float, float]
    radius_m: float
    welcome: messages.Welcome | None = None
    warp: int | None = None

    def pose(self, seconds: float) -> poses.Pose:
        angle = WALK_M_S * seconds / self.radius_m
        x = self.centre[0] + self.radius_m * math.cos(angle)
        z = self.centre[1] - self.radius_m * math.sin(angle)
        return poses.to_pose((x, 0, z), (0, math.sin(angle / 2), 0, math.cos(angle / 2)))


async def walk(host: worldroom.World, user_ids: list[str], reach_m: float) -> None:
    """One for each entry, all within `reach_m` of the origin along X and Z, until cancelled."""
    visit, rng = host._stay.visit, random.Random(0)
    assert isinstance(visit, Visit)
    walkers: dict[int, Walker] = {}
    board = visit._switchboard
    send, is_backed_up = board.queue, board.is_backed_up

    def deliver(link: int, channel: Channel, data: bytes) -> None:
        if link not in walkers:
            send(link, channel, data)
        elif isinstance(message := messages.pull_from_host(data), messages.Welcome):
            walkers[link].welcome = message
        elif isinstance(message, messages.Place):
            walkers[link].warp = message.warp

    with (
        mock.patch.object(board, "queue", deliver),
        mock.patch.object(board, "is_backed_up", lambda n: n in walkers or is_backed_up(n)),
    ):
        while not set(user_ids) <= visit.peer.room.members.keys():
            await asyncio.sleep(0.1)
        for user_id in user_ids:
            x, z = (rng.uniform(-1, 1) * (reach_m - MAX_RADIUS_M) for _ in range(2))
            link = _call(visit, user_id)
            walkers[link] = Walker((x, z), rng.uniform(2, MAX_RADIUS_M))
            pose, scene = walkers[link].pose(time.monotonic()), visit.peer.room.scene_url
            hello = messages.Hello(messages.PROTOCOL_VERSION, pose=pose, scene=scene)
            visit.link_data(link, "control", messages.push_message(hello))
        await _keep_walking(visit, walkers)


def _call(visit: Visit, user_id: str) -> int:
    caller = messages.Address(user_id, "WALKER", messages.new_visit(user_id, secrets.token_hex(4)))
    link = visit.admit(caller, messages.PROTOCOL_VERSION)
    assert isinstance(link, int), link
    return link


async def _keep_walking(visit: Visit, walkers: dict[int, Walker]) -> None:
    for tick in range(1, 2**32):
        now = time.monotonic()
        for link, walker in walkers.items():
            if (welcome := walker.welcome) and walker.warp is not None:
                records = poses.push_records(
                    np.array([welcome.entity]), np.array([walker.pose(now)])
                )
                frame = poses.push_frame(welcome.epoch, tick, records, walker.warp)
                visit.peer.receive(link, "poses", frame, now)
        await asyncio.sleep(now + SEND_S - time.monotonic())
