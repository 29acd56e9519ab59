"""A Synapse module that holds a claim up, once its place in the room's history is chosen."""

from pathlib import Path


class HeldClaims:
    """A claim waits while the file `hold` is in the folder, and says so by the file `held`."""

    def __init__(self, config, api):
        self._folder, self._api = Path(config["folder"]), api
        api.register_third_party_rules_callbacks(check_event_allowed=self._check)

    async def _check(self, event, _):
        while event.type == "dev.worldroom.host" and (self._folder / "hold").exists():
            (self._folder / "held").touch()
            await self._api.sleep(0.05)
        return True, None
