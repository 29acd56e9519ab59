"""Login, sync, room state, media and the embedded Synapse."""
