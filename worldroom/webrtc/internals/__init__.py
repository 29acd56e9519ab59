"""Every private call into aiortc and aioice. Both are pinned, and tests/webrtc guards each use."""
