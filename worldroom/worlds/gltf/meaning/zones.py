"""Finds the boxes that keep voices in or out."""

import numpy as np

from worldroom.worlds.acoustics import MAX_ZONES, VoiceZone
from worldroom.worlds.gltf import limits
from worldroom.worlds.gltf.meaning.fields import Malformed, Notes, hubs_components, number, table
from worldroom.worlds.gltf.meaning.frames import as_vec3
from worldroom.worlds.gltf.tree import Placed
from worldroom.worlds.space import UPRIGHT


def find_zones(nodes: list[Placed], notes: Notes) -> tuple[VoiceZone, ...]:
    zones: list[VoiceZone] = []
    for placed in (placed for placed in nodes if placed.node.extensions):
        with notes.forgiving("An audio zone", placed):
            if zone := _zone(placed):
                if len(zones) == MAX_ZONES:
                    raise Malformed(f"the scene has over {MAX_ZONES}")
                zones.append(zone)
    return tuple(zones)


def _zone(placed: Placed) -> VoiceZone | None:
    components = hubs_components(placed)
    fields = table(components.get("audio-zone"))
    enabled, in_out, out_in = (
        fields.get(key) is not False for key in ("enabled", "inOut", "outIn")
    )
    if "audio-zone" not in components or not enabled:
        return None
    # As in Hubs, it is the bounding box in the world of the node's unit cube.
    centre, halves = placed.matrix[:3, 3], np.abs(placed.matrix[:3, :3]).sum(axis=1) / 2
    if not np.abs([centre, halves]).max() <= limits.MAX_COORDINATE_M:
        raise Malformed("it is outside the world")
    box = as_vec3(centre), UPRIGHT, as_vec3(halves)
    # Hubs applies these to what crosses the boundary. With no rolloff they carry it everywhere.
    params = table(components.get("audio-params"))
    if number(params, "rolloffFactor", 1) == 0 and number(params, "gain", 1) > 0:
        return VoiceZone(*box, keeps_in=False, keeps_out=False, is_stage=True) if in_out else None
    return VoiceZone(*box, keeps_in=in_out, keeps_out=out_in) if in_out or out_in else None
