"""The asyncio shell that joins core and adapters, and the public API on top of it."""
