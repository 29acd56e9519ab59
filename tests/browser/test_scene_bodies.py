"""A scene's body, from the host's physics to the page."""

from browser.tiles import RED, Tiles

from waiting import near


async def test_the_page_draws_a_scenes_body_where_the_host_let_it_fall(hosted, visit, tmp_path):
    room_id, owner, _ = hosted
    scene = Tiles()
    scene.json["extensionsUsed"] += ["OMI_physics_body", "OMI_physics_shape", "OMI_spawn_point"]
    shapes = [{"type": "box", "box": {"size": size}} for size in ([20, 1, 20], [1, 1, 1])]
    scene.json["extensions"] = {"OMI_physics_shape": {"shapes": shapes}}
    floor = {"OMI_physics_body": {"collider": {"shape": 0}}}
    falling = {"OMI_physics_body": {"motion": {"type": "dynamic"}, "collider": {"shape": 1}}}
    scene.node(translation=[0, -0.5, 0], extensions=floor)
    scene.node(extensions={"OMI_spawn_point": {}})
    node = scene.tile(3, 4, scene.unlit(RED), extensions=falling)
    (tmp_path / "drop.glb").write_bytes(scene.glb())
    url = await owner.set_scene(room_id, tmp_path / "drop.glb")

    _, tab = await visit(room_id)
    await tab.until(lambda seen: seen["scene"] == url)
    seen = await tab.until(
        lambda seen: near(seen["scenery"]["bodies"][0]["position"], (3, 0.5, 0), 0.05)
    )
    [body] = seen["scenery"]["bodies"]
    assert (body["node"], body["visible"]) == (node, True)
