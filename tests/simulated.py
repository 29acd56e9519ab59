"""One script that moves several bots, in simulated time."""

import asyncio
import contextlib

from worldroom.testing import Simulator


class Play:
    def __init__(self, sim):
        self.sim = sim
        self._hosts = [sim.join("host", listed=True, avatar=False)]
        self._peers = {}

    def __call__(self, script, *names):
        """Runs `script` with the world of each name, once they all see each other."""
        worlds, finished = {}, []

        def bot_for(name):
            async def bot(world):
                worlds[name] = world
                if name == names[0]:
                    while len(worlds) < len(names) or len(world.people) < len(names):
                        await asyncio.sleep(0.1)
                    await script(*(worlds[each] for each in names))
                    finished.append(name)
                await asyncio.Event().wait()

            return bot

        for name in names:
            peer = self.sim.join(name, bot=bot_for(name), can_host=False, power=50)
            self._peers[peer.user_id] = peer
        self.sim.run_until(lambda: finished, 120)

    def add_standby(self):
        self._hosts.append(self.sim.join("standby", listed=True, avatar=False))

    def crash_host(self):
        self.sim.crash(host := next(each for each in self._hosts if each.is_host))
        self._hosts.remove(host)

    def leave(self, world):
        self.sim.leave(self._peers[world.people[world.me.visit].user_id])


@contextlib.contextmanager
def acting(scene=None):
    with Simulator(seed=1) as sim:
        if scene is not None:
            sim.set_scene(scene)
        yield Play(sim)
