import assert from "node:assert/strict";
import { test } from "node:test";
import { Matrix4, Quaternion, Vector3 } from "three";
import { Body } from "../src/drawing/avatar/body";
import { MAX_LIP_NUMBERS } from "../src/drawing/avatar/lips";
import { readAvatar } from "../src/drawing/avatars";
import { Figure } from "../src/drawing/figure";
import { type Gltf, marksOf, mixamo, person, type Recipe } from "./rigs";

/** Of three targets only the second does anything: it adds each vertex's place to itself. */
function faced(json: Gltf, names: string[] = []): void {
  const nothing = json.accessors.push({ ...json.accessors[0], bufferView: undefined }) - 1;
  json.meshes[0].primitives[0].targets = [nothing, 0, nothing].map((at) => ({ POSITION: at }));
  json.meshes[0].extras = { targetNames: names };
}

const hubs = (name: string, settings: object) => ({ MOZ_hubs_components: { [name]: settings } });

const named = (...names: string[]): Recipe => ({ edit: (json) => faced(json, names) });

const vrm1 = (binds: (node: number) => unknown): Recipe => ({
  vrm: 1,
  edit(json) {
    faced(json);
    const morphTargetBinds = binds(json.nodes.length - 1);
    json.extensions.VRMC_vrm.expressions = { preset: { aa: { morphTargetBinds } } };
  },
});

/** With the weight of the second target at full voice. */
const MORPHS: Record<string, [Recipe, number]> = {
  "a VRM 1.0": [vrm1((node) => [{ node, index: 1, weight: 0.8 }]), 0.8],
  "a VRM with a wild weight": [vrm1((node) => [{ node, index: 1, weight: 1e9 }]), 2],
  "a VRM 0.x": [
    {
      vrm: 0,
      edit(json) {
        faced(json, ["mouthOpen"]);
        const group = (presetName: string, index: number) => ({
          presetName,
          binds: [{ mesh: 0, index, weight: 60 }],
        });
        json.extensions.VRM.blendShapeMaster = { blendShapeGroups: [group("i", 0), group("a", 1)] };
      },
    },
    0.6,
  ],
  "a Hubs avatar": [
    {
      edit(json) {
        faced(json, ["Blink", "Talk", "mouthOpen"]);
        json.nodes.at(-1).extensions = hubs("morph-audio-feedback", {
          name: "Talk",
          maxValue: 1.5,
        });
      },
    },
    1.5,
  ],
  "Ready Player Me": [named("viseme_aa", "mouthOpen", "jawOpen"), 1],
  "a face with visemes": [named("jawOpen", "viseme_aa", "viseme_E"), 1],
  "an ARKit face": [named("jawLeft", "jawOpen", "mouthClose"), 1],
  "a face that the file has shaped": [
    {
      edit(json) {
        faced(json, ["smile", "mouthOpen", "frown"]);
        json.meshes[0].weights = [1, 0, 0];
      },
    },
    1,
  ],
};

async function shutAndOpen(recipe: Recipe) {
  const avatar = await readAvatar(person(recipe));
  const [quiet, loud] = [new Body(avatar), new Body(avatar)];
  quiet.mouth.open(0);
  loud.mouth.open(1);
  return { kind: loud.mouth.kind, shut: marksOf(quiet.root), open: marksOf(loud.root) };
}

for (const [name, [recipe, weight]] of Object.entries(MORPHS)) {
  test(`the mouth of ${name} opens on the speaker alone`, async () => {
    const { kind, shut, open } = await shutAndOpen(recipe);
    assert.equal(kind, "morph");
    assert.ok(Math.abs(shut.nose.y - 1.65) < 1e-3);
    assert.ok(Math.abs(open.nose.y / shut.nose.y - 1 - weight) < 1e-3);
  });
}

test("a Hubs head swells", async () => {
  const { kind, shut, open } = await shutAndOpen({
    edit(json, node) {
      json.nodes[node("neck")].extensions = hubs("scale-audio-feedback", { maxScale: 1.25 });
    },
  });
  assert.equal(kind, "scale");
  const swell = open.nose.distanceTo(open.skull) / shut.nose.distanceTo(shut.skull);
  assert.ok(Math.abs(swell - 1.25) < 1e-3);
  assert.deepEqual(open.leftHand, shut.leftHand);
});

test("a jaw turns about the body's own side, whatever its axes", async () => {
  const name = (bone: string) => (bone === "hair" ? "CC_Base_JawRoot" : mixamo(bone));
  for (const place of [new Matrix4(), new Matrix4().makeRotationY(2)]) {
    const { kind, shut, open } = await shutAndOpen({ name, axes: 7, place });
    assert.equal(kind, "jaw");
    // This mark is behind the hinge, so it rises as a chin would drop.
    assert.ok(open.hair.y - shut.hair.y > 0.03 && Math.abs(open.hair.x - shut.hair.x) < 1e-3);
    assert.deepEqual(open.nose, shut.nose);
  }
});

test("an avatar whose mouth is broken or too heavy is worn with a still face", async () => {
  const broken = [null, 7, [null], [{ node: 0, index: 1 }], [{ node: "length", index: -1 }]];
  const heavy: Recipe = {
    edit(json) {
      faced(json, ["mouthOpen"]);
      json.accessors.at(-1).count = MAX_LIP_NUMBERS;
    },
  };
  const lost = vrm1((node) => [{ node, index: 3 }]);
  for (const recipe of [...broken.map((binds) => vrm1(() => binds)), lost, heavy, {}]) {
    const { kind, shut, open } = await shutAndOpen(recipe);
    assert.equal(kind, null);
    assert.deepEqual(open, shut);
  }
});

test("a mouth follows a syllable, and shuts after it", async () => {
  const figure = new Figure(await readAvatar(person(named("a", "jawOpen", "b"))), "@ada:test");
  const standing = { position: new Vector3(), rotation: new Quaternion(), airborne: false };
  figure.move({ ...standing, stance: "stand" }, 0, 1);
  const after = (frames: number, loudness: number) => {
    for (let frame = 0; frame < frames; frame++) figure.speak(loudness, 1 / 60);
    return figure.report.mouth?.open ?? Number.NaN;
  };
  assert.ok(after(5, 1) > 0.9);
  assert.ok(after(1, 0) > 0.5);
  assert.equal(after(30, 0), 0);
});
