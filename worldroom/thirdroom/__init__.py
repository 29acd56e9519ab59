"""The bridge to a room's MSC3401 group call, and to Third Room's clients in it. Nothing imports it.

See docs/bridge.md.
"""
