"""Several bots that are listed in the same worlds. See docs/scaling.md."""
