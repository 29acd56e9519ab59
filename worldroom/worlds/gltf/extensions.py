"""Which glTF extensions a file may depend on: those that both we and the viewer can honour."""

from worldroom.worlds.errors import BadModel
from worldroom.worlds.gltf.refusals import quoted
from worldroom.worlds.gltf.schema import Root

DRACO = "KHR_draco_mesh_compression"
MESHOPT = ("EXT_meshopt_compression", "KHR_meshopt_compression")
TEXTURE_FORMATS = ("EXT_texture_avif", "EXT_texture_webp", "KHR_texture_basisu")
AUDIO = ("KHR_audio_emitter", "KHR_audio", "OMI_audio_emitter")
AUDIO_FORMATS = ("OMI_audio_ogg_vorbis", "OMI_audio_opus")

SUPPORTED = frozenset(
    {
        # Geometry.
        DRACO,
        *MESHOPT,
        "EXT_mesh_gpu_instancing",
        "KHR_mesh_quantization",
        # What a scene means.
        "HUBS_components",
        "MOZ_hubs_components",
        "MX_character_controller",
        "MX_portal",
        "MX_spawn_point",
        "OMI_collider",
        "OMI_link",
        "OMI_physics_body",
        "OMI_physics_shape",
        "OMI_seat",
        "OMI_spawn_point",
        # Sound.
        *AUDIO,
        *AUDIO_FORMATS,
        # Avatars.
        "VRM",
        "VRMC_materials_hdr_emissiveMultiplier",
        "VRMC_materials_mtoon",
        "VRMC_node_constraint",
        "VRMC_springBone",
        "VRMC_vrm",
        # The look.
        *TEXTURE_FORMATS,
        "EXT_materials_bump",
        "KHR_lights_punctual",
        "KHR_materials_anisotropy",
        "KHR_materials_clearcoat",
        "KHR_materials_diffuse_roughness",
        "KHR_materials_dispersion",
        "KHR_materials_emissive_strength",
        "KHR_materials_ior",
        "KHR_materials_iridescence",
        "KHR_materials_pbrSpecularGlossiness",
        "KHR_materials_sheen",
        "KHR_materials_specular",
        "KHR_materials_transmission",
        "KHR_materials_unlit",
        "KHR_materials_volume",
        "KHR_node_visibility",
        "KHR_texture_transform",
        "MOZ_lightmap",
        "MOZ_texture_rgbe",
        "MX_background",
        "MX_lightmap",
        "MX_lights_shadows",
        "MX_reflection_probes",
        "MX_static",
        "MX_texture_rgbm",
    }
)

MAX_NAMED = 4


def check_extensions(root: Root) -> None:
    missing = sorted(set(root.extensions_required) - SUPPORTED)
    if not missing:
        return
    names = [f"the extension {quoted(name)}" for name in missing[:MAX_NAMED]]
    if len(missing) > MAX_NAMED:
        names.append(f"{len(missing) - MAX_NAMED} more")
    raise BadModel(
        f"it needs {' and '.join(names)}, which worldroom cannot read. "
        f"Export it again without {'that' if len(missing) == 1 else 'those'}."
    )
