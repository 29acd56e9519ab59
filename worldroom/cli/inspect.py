from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from worldroom.cli import output
from worldroom.cli.running import Json
from worldroom.storage.models import read_model_file
from worldroom.worlds.errors import BadModel
from worldroom.worlds.gltf.inspection import Inspection, inspect_model
from worldroom.worlds.space import Vec3

_SKELETONS = {
    "vrm0": "VRM 0.x",
    "vrm1": "VRM 1.0",
    "hubs": "Hubs half body",
    "mixamo": "Mixamo-style",
    None: "not a person's, so as an avatar it would not move its limbs",
}


def command(
    file: Annotated[Path, Parameter(help="A .glb, .gltf or .vrm file, or a .zip of one.")],
    /,
    *,
    json: Json = False,
) -> None:
    try:
        found = inspect_model(read_model_file(file))
    except BadModel as error:
        raise BadModel(f"{file}: {error}") from None
    rows = [*_rows(found), *(("Warning", warning) for warning in found.warnings)]
    lines = [f"  {label:<10}{text}" for label, text in rows if text]
    output.report(json, _fields(found), f"{file.name}, {_size(found.size)}", *lines)


def _fields(found: Inspection) -> dict[str, object]:
    bounds, meaning = found.bounds, found.meaning
    return {
        "triangles": found.triangles,
        "bbox": bounds and {"min": _rounded(bounds[0], 5), "max": _rounded(bounds[1], 5)},
        "spawn_positions": [_rounded(spawn.position, 5) for spawn in meaning.spawns],
        "colliders": meaning.colliders,
        "solid_triangles": len(meaning.scene.triangles) if meaning.scene else 0,
        "start_positions": [_rounded(start, 5) for start in found.starts],
        "sounds": len(meaning.scene.sounds) if meaning.scene else 0,
        "voice_zones": len(meaning.scene.voice_zones) if meaning.scene else 0,
        "humanoid": found.humanoid,
        "warnings": found.warnings,
    }


def _rows(found: Inspection) -> list[tuple[str, str]]:
    meaning, scene = found.meaning, found.meaning.scene
    drawn = {"triangle": found.triangles, "mesh part": found.parts, "image": found.images}
    rows = [("Holds", _counted(drawn | {"animation": found.animations}) or "nothing to draw")]
    if found.humanoid or found.skinned:
        rows.append(("Skeleton", _SKELETONS[found.humanoid]))
    if found.humanoid and not (meaning.spawns or meaning.colliders):
        return rows  # an avatar, which viewers size by its bones
    if found.bounds:
        width, height, depth = (high - low for low, high in zip(*found.bounds, strict=True))
        rows.append(("Size", f"{width:,.2f} m wide, {height:,.2f} m high, {depth:,.2f} m deep"))
    if scene:
        solid = _counted({"triangle": len(scene.triangles), "collider": meaning.colliders})
        things = {"moving part": scene.bodies, "trigger": scene.triggers}
        counts = {name: len(each) for name, each in things.items()}
        heard = {"sound": len(scene.sounds), "voice zone": len(scene.voice_zones)}
        rows += [
            ("Solid", f"{meaning.reason} ({solid})"),
            ("Features", _counted(counts | {"seat": len(scene.seats), "link": len(scene.links)})),
            ("Audio", _counted(heard)),
            ("Start", _start(found) + "; everyone may fly" * scene.flying),
        ]
    return rows


def _start(found: Inspection) -> str:
    place = "({:g}, {:g}, {:g})".format(*_rounded(found.starts[0], 2))
    if not found.marked:
        usable = "usable " * bool(found.meaning.spawns)
        return f"at {place}, chosen because it has no {usable}spawn point"
    if len(found.starts) == 1:
        return f"at its spawn point, {place}"
    return f"at one of {len(found.starts):,} spawn points, such as {place}"


def _counted(counts: dict[str, int]) -> str:
    return ", ".join(f"{n:,} {noun}{'s' * (n != 1)}" for noun, n in counts.items() if n)


def _rounded(point: Vec3, digits: int) -> list[float]:
    return [round(value, digits) + 0.0 for value in point]  # adding turns -0.0 into 0.0


def _size(count: int) -> str:
    return f"{count / 2**20:.1f} MiB" if count >= 2**20 else f"{count / 2**10:.1f} KiB"
