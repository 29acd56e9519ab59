"""Which glTF extensions a file may depend on: those that both we and the viewer can honour."""

from worldroom.worlds.errors import BadModel
from worldroom.worlds.gltf.refusals import quoted
from worldroom.worlds.gltf.schema import Root

DRACO = "KHR_draco_mesh_compression"

NEEDS_DECODER = {
    DRACO: "Draco compression",
    "EXT_meshopt_compression": "meshopt compression",
    "KHR_meshopt_compression": "meshopt compression",
}

SUPPORTED = frozenset(
    {
        # These change what is solid or where people start.
        "EXT_mesh_gpu_instancing",
        "KHR_mesh_quantization",
        "MX_spawn_point",
        "OMI_spawn_point",
        # These change only the look, and three.js draws them unaided.
        "EXT_materials_bump",
        "EXT_texture_avif",
        "EXT_texture_webp",
        "KHR_lights_punctual",
        "KHR_materials_anisotropy",
        "KHR_materials_clearcoat",
        "KHR_materials_diffuse_roughness",
        "KHR_materials_dispersion",
        "KHR_materials_emissive_strength",
        "KHR_materials_ior",
        "KHR_materials_iridescence",
        "KHR_materials_sheen",
        "KHR_materials_specular",
        "KHR_materials_transmission",
        "KHR_materials_unlit",
        "KHR_materials_volume",
        "KHR_texture_basisu",
        "KHR_texture_transform",
    }
)

MAX_NAMED = 4


def check_extensions(root: Root) -> None:
    needed = set(root.extensions_required)
    if DRACO in root.extensions_used:
        # three.js gives up on Draco even where the file has an uncompressed fallback.
        needed.add(DRACO)
    missing = sorted(needed - SUPPORTED)
    if not missing:
        return
    names = [
        f"{NEEDS_DECODER[name]} ({name})"
        if name in NEEDS_DECODER
        else f"the extension {quoted(name)}"
        for name in missing[:MAX_NAMED]
    ]
    if len(missing) > MAX_NAMED:
        names.append(f"{len(missing) - MAX_NAMED} more")
    raise BadModel(
        f"it needs {' and '.join(names)}, which worldroom cannot read yet. "
        f"Export it again without {'that' if len(missing) == 1 else 'those'}."
    )
