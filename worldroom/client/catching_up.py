"""Time for the network between the ticks of a world that is behind."""

import asyncio

_READS_PER_S = 200
"""Of each socket, at least. A speaker who walks sends 70 packets a second."""
_USUAL_READS, _MAX_READS = 3, 24


async def catch_up_on_input(since_last_tick_s: float) -> None:
    """A turn of the loop reads one packet from each socket. When ticks are far apart, voice and
    poses would so pile up unread: the world slows down instead."""
    for _ in range(min(int(since_last_tick_s * _READS_PER_S), _MAX_READS) - _USUAL_READS):
        await asyncio.sleep(0)
