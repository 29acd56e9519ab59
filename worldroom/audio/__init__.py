"""Opus, jitter buffers, and OpenAL output and capture."""
