"""The SFUs that a config names."""

from worldroom.hosting.settings import Settings
from worldroom.webrtc.sfu.janus import Janus
from worldroom.webrtc.sfu.seam import Sfu


def named_sfus(settings: Settings, owner: str) -> list[Sfu]:
    """Each clears away what the same `owner` left on it before."""
    ice, janus = settings.ice.for_links, settings.janus
    return [Janus(url, janus.secret, owner, ice) for url in janus.urls]
