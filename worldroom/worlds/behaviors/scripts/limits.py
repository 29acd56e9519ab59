"""What scripts may use. docs/scripts.md tells their authors.

Work is counted in fuel, of which a WebAssembly instruction burns about one, and a core about five
million a millisecond. What the host does for a script is charged in fuel too.
"""

CALL_FUEL = 100_000_000
"""For one call on one card, and for a script's top level."""
GRACE_FUEL = 25_000_000
"""Past its fuel, a call is interrupted, which keeps the script's globals. Past this, it traps."""
ROUND_FUEL = 75_000_000
"""For all the scripts of a world, on average."""
LIGHT_FUEL = 2_000_000
"""A script whose last call took less need not wait for heavier ones."""
LOADING_FUEL = 500_000_000
"""After this much in one round, saved scripts wait for the next to be loaded."""

MEMORY_BYTES = 16 * 2**20
WORLD_MEMORY_BYTES = 512 * 2**20
"""Above this, the largest script of a world starts afresh."""
STACK_BYTES = 512 * 1024
"""Of the calling thread's own stack."""
MAX_OUT_BYTES = 64 * 1024
"""Of one message from a script: a call's changes, or what it passes to one method of `world`."""
MAX_ANSWER_BYTES = 128 * 1024
MAX_MESSAGE = 300
"""Characters of a script's error."""
MAX_EARLY_LINES = 20
"""Logged at the top level. Further ones are dropped."""
RANDOMS = 16
"""How many random numbers a script draws from the world at a time."""

CROSSING_FUEL = 100_000
"""The host's part of a call, or of a question to the world."""
BYTE_IN_FUEL = 20
BYTE_OUT_FUEL = 500
"""What comes out is parsed, checked and copied."""
INSTANCE_FUEL = 5_000_000
