"""What scenes look like, pixel by pixel, on one page that is served under a sub-path."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
import pytest_asyncio
from browser import tiles
from browser.tiles import BLUE, FRONT, GREEN, HUBS, RED, Tiles, at, hubs, hues, picture

from compressed import draco_mesh, meshopt_mesh, require
from studio import open_studio
from waiting import until
from worldroom.storage.models import read_model_file
from worldroom.worlds.builtin.plaza import SPAWN, plaza
from worldroom.worlds.gltf import read_scene

pytestmark = pytest.mark.asyncio(loop_scope="module")

ORIGIN = (0, 0, 0)
HALF_TURN = [0, 1, 0, 0]
SQUARE = np.array(tiles.CORNERS, "f4"), np.array(tiles.TRIANGLES, "u4")
NIGHT = hubs(ambient_light={"intensity": 0}, background={"color": "#000000"})
RGBM_ONE = 51
"""The alpha at which RGBM's multiplier is 1."""


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def opened(npm):
    async with open_studio(tiles.WIDTH, tiles.HEIGHT) as studio:
        yield studio


@pytest.fixture
def studio(opened):
    opened.complaints.clear()
    yield opened
    assert opened.complaints == []


def excuse(studio, *words):
    studio.complaints[:] = [line for line in studio.complaints if not any(w in line for w in words)]


async def look(studio, scene, **options):
    assert await studio.show(scene.glb()) is None
    return await studio.shoot(FRONT, ORIGIN, **options)


def compressed_scene():
    scene = Tiles()
    scene.node(
        mesh=scene.paint(draco_mesh(scene, *SQUARE), scene.unlit(RED)), translation=[-3, 0, 0]
    )
    basis = scene.texture(tiles.ktx2(GREEN), "ktx2", "KHR_texture_basisu")
    webp = scene.texture(picture([[BLUE]], "WEBP"), "webp", "EXT_texture_webp")
    scene.tile(-1, 0, scene.unlit(texture=basis))
    scene.tile(1, 0, scene.unlit(texture=webp))
    material = scene.unlit(RED)
    scene.node(mesh=scene.paint(meshopt_mesh(scene, *SQUARE), material), translation=[3, 0, 0])
    require(scene, "KHR_texture_basisu")
    return scene


async def test_the_plaza_has_a_blue_sky_over_warm_sunlit_paving(studio):
    assert await studio.show(plaza()) is None
    eye = np.add(SPAWN, (0, 1.6, 0))
    sky, paving = [
        np.median(np.asarray(await studio.shoot(eye, eye + way)), axis=(0, 1))
        for way in [(0, 1, -0.1), (0, -1, -1)]
    ]
    assert sky[2] > sky[0] + 40 and paving[0] > max(paving[2] + 20, 150)


async def test_a_specular_glossiness_material_keeps_its_colours(studio):
    scene, old = Tiles(), "KHR_materials_pbrSpecularGlossiness"
    texture = {"index": scene.texture(picture([[BLUE]]))}
    for x, paint in [(-1, {"diffuseFactor": [1, 0, 0, 1]}), (1, {"diffuseTexture": texture})]:
        scene.tile(x, 0, scene.add("materials", {"extensions": {old: paint}}))
    require(scene, old)
    read_scene(scene.glb())
    assert hues(await look(studio, scene), -1, 1) == "rb"


async def test_morph_targets_as_older_univrm_wrote_them_are_forgiven(studio):
    scene = Tiles()
    scene.tile(0, 0, scene.unlit(RED))
    (part,) = scene.json["meshes"][-1]["primitives"]
    still = scene.accessor(np.zeros((4, 3)))
    part["targets"] = [{"POSITION": still, "NORMAL": -1, "extra": {"name": "Blink"}}]
    assert hues(await look(studio, scene), 0) == "r"


async def test_a_decoder_is_fetched_when_needed_and_tried_again_if_that_fails(studio):
    fetched = []
    studio.page.on("request", lambda request: fetched.append(request.url))
    await look(studio, Tiles())
    assert [url for url in fetched if "/files/" not in url] == []

    await studio.page.route("**/basis.wasm", lambda route: route.fulfill(status=503), times=1)
    assert "KTX2 decoder could not be fetched" in await studio.show(compressed_scene().glb())

    async def drawn():
        return hues(await studio.shoot(FRONT, ORIGIN), -3, -1, 1, 3) == "rgbr"

    await until(drawn)
    await until(lambda: studio.page.workers == [])
    excuse(studio, "503", "load texture")


async def test_only_the_decoders_may_evaluate_text_and_they_may_fetch_nothing(studio):
    page = await studio.page.request.get(studio.page.url)
    assert "'unsafe-eval'" not in page.headers["content-security-policy"]
    async with studio.page.expect_worker(lambda worker: "/decoders/" in worker.url) as started:
        await look(studio, compressed_scene())
    script = await studio.page.request.get((await started.value).url)
    assert (
        script.headers["content-security-policy"] == "default-src 'none'; script-src 'unsafe-eval'"
    )


async def test_a_file_fetches_nothing_and_is_drawn_without_the_images_that_it_lacks(studio):
    scene = Tiles()
    for x, through in enumerate([None, "KHR_texture_basisu", "MOZ_texture_rgbe"]):
        texture = scene.texture(b"none", through=through)
        scene.json["images"][-1] = {"uri": "/files/bait"}
        scene.tile(x, 0, scene.unlit(RED, texture))
    scene.tile(3, 0, scene.unlit(RED, scene.texture(b"none", through="MOZ_HUBS_texture_basis")))
    fetched = []
    studio.page.on("request", lambda request: fetched.append(request.url))
    assert hues(await look(studio, scene), 0, 1, 2, 3) == "rrrr"
    assert fetched and not any("bait" in url for url in fetched)
    excuse(studio, "load texture")


async def test_what_is_hidden_or_only_to_be_walked_on_is_not_drawn(studio):
    scene = Tiles()
    red = scene.unlit(RED)
    scene.tile(-4, 0, red, extensions=hubs(nav_mesh={}))
    scene.tile(-3, 0, red, extensions=hubs(trimesh={}))
    hidden = {"HUBS_components": {"visible": {"visible": False}}}
    scene.node(children=[scene.tile(-2, 0, red, root=False)], extensions=hidden)
    scene.tile(-1, 0, red, extensions={"KHR_node_visibility": {"visible": False}})
    scene.tile(0, 0, red, extensions=hubs(nav_mesh={}, visible={"visible": True}))
    lamp = scene.light("directional", ORIGIN)
    scene.json["nodes"][lamp]["children"] = [scene.tile(1, 0, red, root=False)]
    # The default scene comes second and shares its nodes, and one view ends in mid-stride.
    scene.json |= {"scene": 1, "scenes": [scene.json["scenes"][0]] * 2}
    strided = scene.view(np.c_[SQUARE[0], np.zeros(4, "f4")].tobytes()[:-4], byteStride=16)
    mesh = scene.mesh(scene.accessor(SQUARE[0], bufferView=strided), SQUARE[1], material=red)
    scene.node(mesh=mesh, translation=[2, 0, 0])
    assert hues(await look(studio, scene), -4, -3, -2, -1, 0, 1, 2) == "....rrr"


async def test_equal_meshes_are_drawn_together_unless_they_move_or_are_mirrored(studio):
    scene = Tiles()
    scene.tile(-4, 0, scene.unlit(RED))
    mesh = len(scene.json["meshes"]) - 1
    await look(studio, scene)
    alone = (await studio.report())["draw_calls"]
    copies = [scene.node(root=False, mesh=mesh, translation=[0, 0, -n / 1000]) for n in range(1000)]
    scene.node(children=copies, translation=[-2, 0, 0])
    scene.node(mesh=mesh, scale=[-1, 1, 1])
    scene.slide("own", scene.node(children=[scene.node(root=False, mesh=mesh)]), (2, 0), (2, 0))
    hidden = {"KHR_node_visibility": {"visible": False}}
    scene.node(mesh=mesh, translation=[4, 0, 0], extensions=hidden)
    assert hues(await look(studio, scene), -4, -3, -2, 0, 2, 4) == "r.rrr."
    assert (await studio.report())["draw_calls"] <= alone + 4


async def test_daylight_shows_in_metals_and_leaves_painted_light_as_it_is(studio):
    scene = Tiles()
    scene.tile(-4, 0, scene.lit(metal=1, rough=0.2))
    scene.tile(4, 0, scene.unlit(texture=scene.texture(picture([[(40, 30, 20)]]))))
    image = await look(studio, scene)
    assert min(at(image, -4)) > 100 and at(image, 4) == pytest.approx((40, 30, 20), abs=1)


async def test_shadows_fall_where_the_flags_allow(studio):
    def shadows(casts, receives, neither):
        """The sun is behind the eye, and so is each tile's caster."""
        scene = Tiles(**NIGHT)
        scene.light("directional", ORIGIN, RED, intensity=3)
        matte = scene.lit()
        for x, of_caster, of_tile in [
            (-2, casts, receives),
            (0, neither, receives),
            (2, casts, neither),
        ]:
            scene.tile(x, 0, matte, z=8, rotation=HALF_TURN, extensions=of_caster)
            scene.tile(x, 0, matte, extensions=of_tile)
        return scene

    on = {"MX_lights_shadows": {"castShadow": True, "receiveShadow": True}}
    for scene in (
        shadows(on, on, {}),
        shadows({}, {}, hubs(shadow={"cast": False, "receive": False})),
    ):
        assert hues(await look(studio, scene), -2, 0, 2) == "krr"


async def test_lamps_light_what_is_near_them_in_either_convention(studio):
    def lamps(candela):
        scene = Tiles(**NIGHT)
        scene.tile(0, 0, scene.lit(), scale=[10, 5, 1])
        scene.light("point", (-4, 0, 0.5), RED, intensity=candela, range=1)
        scene.light("spot", (-2, 0, 1), GREEN, intensity=2 * candela, spot={"outerConeAngle": 0.4})
        scene.node(translation=[0, 0, 0.5], extensions=hubs(point_light={"color": 255, "range": 1}))
        spot = hubs(spot_light={"color": "#ff0000", "outerConeAngle": 0.4})
        scene.node(translation=[2, 0, 1], rotation=HALF_TURN, extensions=spot)
        scene.node(translation=[4, 0, 1], extensions=spot)
        return scene

    image = await look(studio, lamps(0.5))
    assert hues(image, -4, -3, -2, -1, 0, 1, 2, 3, 4) == "rkgkbkrkk"
    in_blenders_units = await look(studio, lamps(0.5 * 683))
    assert at(in_blenders_units, -4) == pytest.approx(at(image, -4), abs=2)


async def test_of_many_lamps_those_nearest_the_player_are_lit(studio):
    scene = Tiles(**NIGHT)
    scene.tile(0, 0, scene.lit(), scale=[200, 5, 1])
    for x in range(-40, 41, 2):
        scene.light("point", (x, 0, 0.5), RED, range=1)
    assert hues(await look(studio, scene), -2, -1, 0, 2) == "rkrr"
    assert hues(await studio.shoot(np.add(FRONT, (40, 0, 0)), (40, 0, 0)), -2, 0, 2) == "rrk"
    assert (await studio.report()).items() >= {"lamps": 41, "lamps_lit": 8}.items()


async def test_hubs_sun_sky_light_fog_and_exposure(studio):
    def scene_with(exposure):
        settings = {"toneMappingExposure": exposure, "backgroundColor": "#0000ff"}
        fog = {"type": "linear", "color": "#0000ff", "near": 20, "far": 30}
        scene = Tiles(**hubs(environment_settings=settings, fog=fog))
        scene.node(rotation=HALF_TURN, extensions=hubs(directional_light={"color": "#ff0000"}))
        scene.node(extensions=hubs(hemisphere_light={"skyColor": "#00ff00", "groundColor": 0}))
        scene.tile(0, 0, scene.lit())
        scene.tile(-2, -1.5, scene.lit(), rotation=[-(0.5**0.5), 0, 0, 0.5**0.5], scale=[2, 2, 2])
        scene.tile(20, 0, scene.unlit(RED), z=-40, scale=[10, 10, 1])
        return scene

    image = await look(studio, scene_with(1))
    red, green, blue = at(image, 0)
    assert red > green > blue and hues(image, -2, y=-1.5) + hues(image, 2, 4) == "gbb"
    assert at(await look(studio, scene_with(0.3)), 0)[0] < 0.7 * red


async def test_lightmaps_of_nodes_instances_and_materials(studio):
    scene = Tiles()
    rgbm = [[(*RED, RGBM_ONE), (*GREEN, RGBM_ONE)], [(*BLUE, RGBM_ONE), (*RED, RGBM_ONE // 2)]]
    baked = {"lightMapTexture": {"index": scene.texture(picture(rgbm))}}
    matte = scene.lit()
    for x, offset in (-4, [0, 0]), (-3, [0.5, 0]), (-2, [0.5, 0.5]):
        part = baked | {"offset": offset, "scale": [0.5, 0.5]}
        scene.tile(x, 0, matte, extensions={"MX_lightmap": part})
    instances = {
        "TRANSLATION": scene.accessor([(-1, 0, 0), (0, 0, 0)]),
        "_LIGHTMAP_OFFSET": scene.accessor([(0, 0.5), (0.5, 0)]),
        "_LIGHTMAP_SCALE": scene.accessor([(0.5, 0.5)] * 2),
    }
    instancing = {"EXT_mesh_gpu_instancing": {"attributes": instances}}
    scene.tile(0, 0, matte, extensions={"MX_lightmap": baked} | instancing)
    # The second set of coordinates runs from right to left.
    of_hubs = {"index": scene.texture(picture([[GREEN, BLUE]])), "texCoord": 1}
    scene.tile(2, 0, scene.unlit(MOZ_lightmap=of_hubs), scale=[2, 1, 1])
    hdr = scene.texture(tiles.radiance([[RED]]), "vnd.radiance", "MOZ_texture_rgbe")
    scene.tile(4, 0, scene.lit(extensions={"MOZ_lightmap": {"index": hdr, "intensity": 3}}))

    image = await look(studio, scene)
    assert hues(image, -4, -3, -2, -1, 0, 1.5, 2.5, 4) == "rgrbgbgr"
    # Half the alpha is 0.21 of the light, which is 127 in sRGB.
    assert at(image, -4)[0] > 235 and at(image, -2)[0] == pytest.approx(127, abs=12)
    assert at(image, 2.5)[1] > 235


def panorama_scene(kind):
    """Red above and blue below, but green towards +Z. A mirror stands at the origin."""
    rows = [[RED] * 8, *[[RED] * 5 + [GREEN, GREEN, RED]] * 2, [BLUE] * 8]
    scene = Tiles()
    if kind == "hubs":
        texture = {"index": scene.texture(tiles.radiance(rows), "vnd.radiance", "MOZ_texture_rgbe")}
        of_scene = hubs(
            environment_settings={"backgroundTexture": texture, "envMapTexture": texture}
        )
        local = hubs(
            reflection_probe={"envMapTexture": {"index": scene.texture(picture([[BLUE]]))}}
        )
    else:
        pixels = picture([[(*color, RGBM_ONE // 2) for color in row] for row in rows])
        texture = {"index": scene.texture(pixels, MX_texture_rgbm={})}
        blue = {"reflectionProbeTexture": {"index": scene.texture(picture([[BLUE]]))}}
        probes = [{"reflectionProbeTexture": texture}, blue | {"size": [2, 2, 2]}]
        scene.json["extensions"] = {"MX_reflection_probes": {"reflectionProbes": probes}}
        of_scene = {
            "MX_background": {"backgroundTexture": texture},
            "MX_reflection_probes": {"reflectionProbe": 0},
        }
        local = {"MX_reflection_probes": {"reflectionProbe": 1}}
    scene.json["scenes"][0]["extensions"] = of_scene
    mirror = scene.lit(metal=1, rough=0)
    scene.tile(0, 0, mirror)
    scene.tile(2, 0, mirror)
    scene.node(translation=[2, 0, 0], extensions=local)
    return scene


@pytest.mark.parametrize(("kind", "brightness"), [("third room", 127), ("hubs", 245)])
async def test_a_panorama_is_the_sky_and_shows_in_mirrors(studio, kind, brightness):
    image = await look(studio, panorama_scene(kind))
    assert hues(image, -2, 0, 2) == "rgb"
    assert at(image, -2)[0] == pytest.approx(brightness, abs=12)
    views = [
        await studio.shoot(FRONT, np.add(FRONT, way)) for way in [(0, 9, 1), (0, 0, 1), (0, -9, 1)]
    ]
    assert [hues(view, 0) for view in views] == ["r", "g", "b"]


async def test_reflections_come_back_with_a_lost_context(studio):
    await look(studio, panorama_scene("third room"))
    await studio.page.evaluate("""async () => {
      const canvas = document.querySelector("canvas");
      const next = (type) => new Promise((done) => canvas.addEventListener(type, done));
      const switcher = canvas.getContext("webgl2").getExtension("WEBGL_lose_context");
      switcher.loseContext();
      await next("webglcontextlost");
      setTimeout(() => switcher.restoreContext());
      await next("webglcontextrestored");
    }""")
    assert hues(await studio.shoot(FRONT, ORIGIN), -2, 0, 2) == "rgb"


async def test_clips_loop_by_the_wall_clock_and_the_first_for_a_node_wins(studio):
    scene = Tiles()
    red, green = (scene.tile(0, 2, scene.unlit(color)) for color in (RED, GREEN))
    scene.slide("right", red, (-4, 0), (4, 0))
    scene.slide("rival", red, (0, 2), (0, -2))
    scene.slide("left", green, (4, 1), (-4, 1))
    for seconds, expected in (1_800_000_000.5, "r..g"), (1_800_000_003.5, ".rg."):
        image = await look(studio, scene, seconds=seconds)
        assert hues(image, -2, 2) + hues(image, -2, 2, y=1) == expected
    assert (await studio.report())["clips"] == ["right", "left"]


async def test_hubs_components_choose_the_clips_and_scroll_textures(studio):
    scene = Tiles()
    red = scene.unlit(RED)
    named = scene.tile(0, 0, red, extensions=hubs(loop_animation={"clip": "lost,chosen"}))
    scene.tile(0, 0, red, extensions=hubs(loop_animation={"clip": "chosen", "paused": True}))
    fast = {"activeClipIndices": [2], "timeScale": 3}
    listed = scene.tile(0, 1, red, extensions=hubs(loop_animation=fast))
    scene.slide("passed over", named, (0, 2), (0, 2))
    scene.slide("chosen", named, (-4, 0), (4, 0))
    scene.slide("listed", listed, (-4, 1), (4, 1))
    scene.slide("unclaimed", scene.tile(0, -1, red), (4, -1), (4, -1))
    halves = scene.unlit(texture=scene.texture(picture([[GREEN, BLUE]])))
    scene.tile(3, -2, halves, scale=[2, 1, 1], extensions=hubs(uv_scroll={"speed": {"x": 1}}))
    image = await look(studio, scene, seconds=0.5)
    assert [hues(image, -4, -2, 0, 2, y=y) for y in (1, 0, -1)] == ["...r", "rr..", "..r."]
    assert hues(image, 2.5, 3.5, y=-2) == "bg"


async def test_a_body_is_drawn_at_its_card_and_not_by_its_clip(studio):
    scene = Tiles()
    scene.json["extensionsUsed"] += ["OMI_physics_body", "OMI_physics_shape"]
    shapes = [{"type": "box", "box": {"size": [1, 1, 1]}}]
    scene.json["extensions"] = {"OMI_physics_shape": {"shapes": shapes}}
    physics = {"OMI_physics_body": {"motion": {"type": "kinematic"}, "collider": {"shape": 0}}}
    arm = scene.tile(1, 0, scene.unlit(GREEN), root=False)
    body = scene.tile(-1, 0, scene.unlit(RED), root=False, children=[arm], extensions=physics)
    scene.node(children=[body], translation=[-1, 0, 0], scale=[2, 2, 2])
    scene.slide("own", body, (0, 9), (0, 19))
    assert hues(await look(studio, scene), -3.8, -2.2, -1, 1) == "rrg."

    card = {"node": body, "position": [3, -1, 0], "rotation": [0, 0, 0.5**0.5, 0.5**0.5]}
    image = await studio.shoot(FRONT, ORIGIN, seconds=1, cards=[card])
    assert hues(image, -3, 2.2, 3.8, y=-0.5) + hues(image, 3, y=1) == ".rrg"
    assert hues(await studio.shoot(FRONT, ORIGIN, cards=[]), 3, y=-1) == "."


async def test_values_of_the_wrong_kind_are_passed_over(studio):
    names = [f"{kind}-light" for kind in ("ambient", "hemisphere", "directional", "point", "spot")]
    names += ["shadow", "fog", "background", "environment-settings", "loop-animation"]
    names += ["reflection-probe", "uv-scroll"]
    keys = ["color", "intensity", "range", "clip", "activeClipIndices", "size", "speed", "near"]
    keys += ["backgroundTexture", "envMapTexture", "toneMapping", "toneMappingExposure"]
    keys += ["offset", "lightMapTexture", "reflectionProbe"]
    scene = Tiles()
    for x, junk in enumerate([None, "junk", [{}], {"index": 99}]):
        for fields in dict.fromkeys(keys, junk), junk:
            of_third_room = dict.fromkeys(["MX_lightmap", "MX_reflection_probes"], fields)
            scene.tile(
                x,
                0,
                scene.unlit(RED),
                extensions={HUBS: dict.fromkeys(names, fields)} | of_third_room,
            )
    assert hues(await look(studio, scene), 0, 1, 2, 3) == "rrrr"


async def test_a_scene_that_fails_leaves_the_last_and_one_that_is_replaced_is_freed(studio):
    async def in_use(scene):
        await look(studio, scene)
        report = await studio.report()
        return report["geometries"], report["textures"]

    # What three.js keeps for itself is made by the first lit scene.
    lit = Tiles()
    lit.tile(0, 0, lit.lit())
    await look(studio, lit)
    before = await in_use(Tiles())
    assert await in_use(panorama_scene("hubs")) > before
    torn = Tiles()
    torn.node(mesh=draco_mesh(torn, *SQUARE, stream=b"DRACO, but torn"))
    empty = panorama_scene("third room")
    empty.json["scenes"][0]["nodes"] = []
    vast = Tiles()
    small = picture([[RED]])
    vast.tile(0, 0, vast.unlit(texture=vast.texture(small[:16] + b"\0\0\x80\0" * 2 + small[24:])))
    for broken, cause in [
        (b"no model", "not a glTF file"),
        (torn.glb(), "DRACOLoader"),
        (empty.glb(), "nothing to stand on"),
        (vast.glb(), "1024 megapixels"),
    ]:
        assert cause in await studio.show(broken)
        assert hues(await studio.shoot(FRONT, ORIGIN), -2, 0, 2) == "rgb"
    excuse(studio, "DRACOLoader")
    await look(studio, compressed_scene())
    assert await in_use(Tiles()) == before


def corpus():
    if not (folder := os.environ.get("WORLDROOM_CORPUS")):
        return []
    entries = json.loads(Path(folder, "manifest.json").read_text(encoding="utf-8"))["files"]
    return [pytest.param(Path(folder, e["file"]), e["expected"], id=e["file"]) for e in entries]


@pytest.mark.parametrize(("path", "expected"), corpus())
async def test_every_file_of_the_corpus_is_drawn(studio, path, expected):
    assert await studio.show(read_model_file(path)) is None
    bounds = (await studio.report())["bounds"]
    assert (bounds is None) == (expected["triangles"] == 0)
    if bounds:
        middle, across = np.mean(bounds, axis=0), np.linalg.norm(np.subtract(*bounds))
        eye = middle + min(across, 100) * np.array([0.45, 0.35, 0.65])
        seen, sky = await studio.shoot(eye, middle), await studio.shoot(eye + 1e6, middle + 1e6)
        assert (np.abs(np.asarray(seen, int) - np.asarray(sky, int)).max(axis=2) > 8).sum() > 20
