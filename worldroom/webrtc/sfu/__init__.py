"""Voice through an SFU: the host's orders to it, and a follower's links. See docs/scaling.md."""
