"""The scene and the avatar that need no download. Code draws both, the same on every call."""

from worldroom.worlds.builtin.avatar import default_avatar
from worldroom.worlds.builtin.plaza import RAMP_FOOT, RAMP_TOP, STAIRS_FOOT, STAIRS_TOP, plaza

__all__ = ["RAMP_FOOT", "RAMP_TOP", "STAIRS_FOOT", "STAIRS_TOP", "default_avatar", "plaza"]
