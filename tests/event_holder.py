"""A module for Synapse. It holds an event back once its place in the room's graph is chosen."""

from pathlib import Path

HELD_AT = "test.held_at"
"""A key of the event's content. The file that it names is made, and holds it until it is gone."""


class EventHolder:
    def __init__(self, config, api):
        self._api = api
        api.register_spam_checker_callbacks(check_event_for_spam=self._hold)

    async def _hold(self, event):
        if (place := event.content.get(HELD_AT)) is not None:
            Path(place).touch()
            while Path(place).exists():
                await self._api.sleep(0.02)
        return "NOT_SPAM"
