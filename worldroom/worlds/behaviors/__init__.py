"""Behaviours: what makes cards act. See docs/behaviors.md."""
