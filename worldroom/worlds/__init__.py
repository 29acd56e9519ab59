"""Entities, cards, scenes, physics and walking. Part of the core: no I/O and no clock."""
