"""Voice as the core sees it: undecoded packets, and who gets whose. See docs/voice.md."""
