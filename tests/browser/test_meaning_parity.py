"""The viewer and the host agree on what is solid. The viewer's code runs in Node."""

import base64
import json
import os
import random
import subprocess
from dataclasses import asdict
from pathlib import Path

import meanings
import numpy as np
import pytest
import sounding
from browser.conftest import VIEWER
from meanings import Stage, alone, staged
from numpy.testing import assert_allclose

from worldroom.storage.models import read_model_file
from worldroom.worlds import builtin, sound_files
from worldroom.worlds.gltf import read_meaning, read_model

DIRECTIONS = np.array([(0.8, 0.36, 0.48), (-0.6, 0.48, 0.64), (0, -0.8, 0.6)]).T


@pytest.fixture(scope="module")
def compare(npm, tmp_path_factory):
    program = tmp_path_factory.mktemp("program")
    npm("exec", "--no", "--", "vite", "build", "-c", "tests/vite.config.ts", "--outDir", program)

    def run(files):
        folder = tmp_path_factory.mktemp("files")
        for number, data in enumerate(files.values()):
            (folder / f"{number}.glb").write_bytes(data)
        command = ["node", program / "meanings.mjs", folder]
        done = subprocess.run(command, cwd=VIEWER, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        for number, (name, data) in enumerate(files.items()):
            try:
                assert_agreement(data, json.loads((folder / f"{number}.glb.json").read_bytes()))
            except AssertionError as error:
                error.add_note(f"The file: {name}")
                raise

    return run


def assert_agreement(data, viewer):
    scene, model = read_meaning(data).scene, read_model(data)
    exact = b'"hull"' not in data and b'"convex"' not in data
    assert (model is None) == (viewer["model"] is None)
    if model:
        assert_same_surface([model], viewer["model"], exact)
    if scene is None:
        assert viewer["scene"] == "it has nothing to stand on"
        return
    theirs = viewer["scene"]
    assert_same_surface([scene], theirs["corners"], exact)
    for ours, body in zip(scene.bodies, theirs["bodies"], strict=True):
        assert ours.node == body["node"]
        assert ours.position == pytest.approx(body["position"])
        assert abs(np.dot(ours.rotation, body["rotation"])) == pytest.approx(1)
        assert_same_surface(ours.pieces, body["corners"], exact)
    for kind in ("seats", "links"):
        for ours, place in zip(getattr(scene, kind), theirs[kind], strict=True):
            assert all(getattr(ours, key) == pytest.approx(place[key]) for key in place)
    for ours, sound in zip(scene.sounds, viewer["sounds"], strict=True):
        assert_same_sound(ours.playback, ours.spread, sound)


def assert_same_sound(playback, spread, theirs):
    if isinstance(playback.file, str):
        assert playback.file == theirs["file"]
    else:
        assert asdict(sound_files.measure(playback.file)).items() >= theirs["file"].items()
    assert (playback.gain, playback.loop) == (theirs["gain"], theirs["loop"])
    gains = spread and [spread.gain((1, 2, along)) for along in (-40, -7, -2, 0, 1, 3, 12)]
    assert gains == pytest.approx(theirs["gains"])


def assert_same_surface(pieces, encoded, exact):
    ours = np.concatenate([piece.vertices[piece.triangles] for piece in pieces])
    theirs = np.frombuffer(base64.b64decode(encoded), "<f4").reshape(-1, 3, 3)
    size = float(np.abs(ours).max())
    ours, theirs = (corners.astype(float) @ DIRECTIONS / size for corners in (ours, theirs))
    if exact:
        # The same triangles in any order: sorted, their corners and middles fall together.
        for measure in (lambda c: c.reshape(-1, 3), lambda c: c.mean(axis=1)):
            assert_allclose(np.sort(measure(theirs), 0), np.sort(measure(ours), 0), atol=1e-6)
    assert_allclose(moments(theirs), moments(ours), rtol=1e-4, atol=1e-6)


def moments(corners):
    """Area, and its first and second moments, however a surface is cut into triangles."""
    a, b, c = corners.transpose(1, 0, 2)
    areas = np.linalg.norm(np.cross(b - a, c - a), axis=1) / 2
    middles = np.array([a + b, b + c, c + a]) / 2
    return np.concatenate([areas @ (middles**power).mean(axis=0) for power in range(3)])


def crowded(stage):
    extensions = stage.collider(type="dynamic")
    for number in range(2001):
        stage.node(translation=[number, 1, 0], extensions=extensions)


def instanced(stage, count):
    places = stage.accessor([(number, number % 7, 0) for number in range(count)])
    attributes = {"TRANSLATION": places, "SCALE": stage.accessor([(1, 2, -1)] * count)}
    stage.block(
        scale=(0.1, 1, 1), extensions={"EXT_mesh_gpu_instancing": {"attributes": attributes}}
    )


def strip_and_lines(stage):
    for mode in (1, 5, 6):
        stage.node(mesh=stage.mesh(meanings.CORNERS, mode=mode), translation=[mode, 0, 0])


def test_they_agree_on_generated_files(compare):
    spoiled, edits = meanings.spoiled_playgrounds()
    sheared = [1, 0, 0, 0, 0.5, 2, 0, 0, 0, 0, -1, 0, 3, 4, 5, 1]
    files = {name: alone(build, matrix=sheared) for name, (build, *_) in meanings.SHAPES.items()}
    for name, build in (meanings.SOLID | meanings.NOT_SOLID).items():
        files |= {name: staged(build), f"only {name}": staged(build, floor=False)}
    # Alone it is solid, and so too far away for the host to take.
    del files["only a sky sphere beyond the world"]
    files |= {f"jumble {seed}": meanings.jumble(seed) for seed in range(36)}
    files |= {str(edit): spoiled(*edit) for edit in random.Random(0).sample(edits, 100)}
    files |= {
        "plaza": builtin.plaza(),
        "empty": Stage(floor=False).glb(),
        "playground": meanings.playground().glb(),
        "Spoke": meanings.spoke_export(),
        "too many bodies": staged(crowded),
        "instances": staged(lambda stage: instanced(stage, 5)),
        "a heavy model": staged(lambda stage: instanced(stage, 17_000)),
        "strips and fans": staged(strip_and_lines),
    }
    compare(files)


def test_they_agree_on_what_sounds_and_on_each_files_length_to_the_sample(compare):
    files = {name: sounding.scene_in(name) for name in sounding.DIALECTS}
    files["odd"], files["crowded"] = sounding.odd_scene(), sounding.crowded_scene()
    files["formats"] = sounding.scene_of(map(sounding.sample_file, sounding.FORMATS))
    files["refused"] = sounding.scene_of(data for data, _ in sounding.refused_files().values())
    files["spoiled"] = sounding.scene_of(sounding.spoiled_files(250))
    compare(files)


@pytest.mark.skipif("WORLDROOM_CORPUS" not in os.environ, reason="needs WORLDROOM_CORPUS")
def test_they_agree_on_the_corpus(compare):
    corpus = Path(os.environ["WORLDROOM_CORPUS"])
    entries = json.loads((corpus / "manifest.json").read_bytes())["files"]
    # Draco's decoder needs a browser's workers.
    draco = "KHR_draco_mesh_compression"
    names = [
        entry["file"] for entry in entries if draco not in entry["expected"]["extensions_used"]
    ]
    assert names
    compare({name: read_model_file(corpus / name) for name in names})
