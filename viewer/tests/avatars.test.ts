import assert from "node:assert/strict";
import { test } from "node:test";
import { Euler, Matrix4, Quaternion, Vector3 } from "three";
import { Body } from "../src/drawing/avatar/body";
import type { Sighting } from "../src/drawing/avatar/gait";
import { pixelsOf } from "../src/drawing/avatar/images";
import { STILL } from "../src/drawing/avatar/motions";
import { AVATAR_LIMITS, readAvatar } from "../src/drawing/avatars";
import { Figure } from "../src/drawing/figure";
import { type Gltf, HEIGHT_M, type Marks, marksOf, mixamo, person, type Recipe } from "./rigs";

const FRAME_S = 1 / 60;
const scaled = (x: number, y = x) => new Matrix4().makeScale(x, y, y);
const turned = (x: number, y: number) => new Matrix4().makeRotationFromEuler(new Euler(x, y, 0));
const nameless = () => "joint";
const blender = (bone: string) =>
  bone
    .replace(/^(l|r)(?:eft|ight)(.*)/, (_, side, part) => `${part}.${side.toUpperCase()}`)
    .replace("UpperLeg", "thigh")
    .replace("LowerLeg", "shin")
    .replace("UpperArm", "upper_arm")
    .replace("LowerArm", "forearm");

const WHOLE: Record<string, Recipe> = {
  "a VRM 0.x": { vrm: 0, name: nameless, place: turned(0, Math.PI) },
  "a VRM 1.0": { vrm: 1, name: nameless, axes: 1 },
  "a plain skeleton": {},
  "Mixamo's centimetre armature": {
    name: (bone) => `mixamorig:${mixamo(bone)}`,
    armature: turned(Math.PI / 2, 0).multiply(scaled(0.01)),
    axes: 2,
  },
  "an A pose with numbered names": {
    name: (bone) => `mixamorig1${mixamo(bone)}_0${bone.length}`,
    armsDown: 0.8,
    axes: 3,
  },
  "a giant lying on its side": { place: turned(-Math.PI / 2, 2).multiply(scaled(100)), axes: 4 },
  "a tiny one off the origin": { place: scaled(0.01).setPosition(3, -2, 1), name: blender },
  "a mirrored one": { place: scaled(-1, 1), armature: scaled(-1, 1), axes: 5 },
  "one left in mid-animation": { twisted: true, axes: 6 },
};

/** Someone who starts on the origin, facing -Z, so that -X is on their left. */
async function wearing(recipe: Recipe) {
  const avatar = await readAvatar(person(recipe));
  const figure = new Figure(avatar, "@ada:test");
  const position = new Vector3();
  /** The marks in each frame of the second half of the time. */
  const go = (velocity: number[], how: Partial<Sighting> = {}, seconds = 3) => {
    const frames: Marks[] = [];
    for (let frame = 0; frame < seconds / FRAME_S; frame++) {
      position.addScaledVector(new Vector3(...velocity), FRAME_S);
      const rotation = new Quaternion();
      figure.move({ position, rotation, stance: "stand", airborne: false, ...how }, FRAME_S, 1);
      frames.push(marksOf(figure.root));
    }
    return frames.slice(frames.length / 2);
  };
  const hold = (how: Partial<Sighting> = {}) => {
    position.set(0, 0, 0);
    go([0, 0, 0], how, 1);
    return marksOf(figure.root);
  };
  // In a mirror, the marks called left are on the right.
  const left = (recipe.place?.determinant() ?? 1) > 0 ? -1 : 1;
  return { avatar, figure, go, hold, left };
}

function near(actual: number, expected: number, within: number): void {
  assert.ok(Math.abs(actual - expected) <= within, `${actual} is not ${expected} ± ${within}`);
}

function assertGazes(hold: (how: Partial<Sighting>) => Marks): void {
  const rotation = new Quaternion().setFromEuler(new Euler(0.5, 2, -0.9, "YXZ"));
  const { nose, skull } = hold({ rotation });
  const expected = new Vector3(0, 0, -1).applyEuler(new Euler(0.5, 2 - 0.9, 0, "YXZ"));
  near(nose.sub(skull).angleTo(expected), 0, 0.02);
}

for (const [kind, recipe] of Object.entries(WHOLE)) {
  test(`${kind} stands on the ground at a person's height, facing ahead, arms down`, async () => {
    const { avatar, figure, hold, left } = await wearing(recipe);
    const marks = hold();
    assert.equal(avatar.humanoid, recipe.vrm === undefined ? "mixamo" : `vrm${recipe.vrm}`);
    const inMetres = Math.abs((recipe.place?.getMaxScaleOnAxis() ?? 1) - 1) < 0.01;
    near(marks.crown.y, inMetres ? HEIGHT_M : 1.7, 0.015);
    near(figure.topM, marks.crown.y, 0.01);
    for (const sole of [marks.leftHeel, marks.leftToe, marks.rightToe]) near(sole.y, 0, 0.003);
    near(Math.hypot(marks.seat.x, marks.seat.z), 0, 0.01);
    near(marks.nose.z - marks.skull.z, -0.1, 0.01);
    assert.ok(marks.leftToe.z < marks.leftHeel.z - 0.2);
    near(marks.leftHand.x, left * 0.26, 0.05);
    near(marks.rightHand.x, -marks.leftHand.x, 0.005);
    near(marks.leftHand.y, 0.88, 0.06);
    near(marks.leftPalm.x - marks.leftHand.x, -left * 0.02, 0.003);
    assertGazes(hold);
  });

  test(`${kind} walks and runs with each arm against its leg, and knees forwards`, async () => {
    const { figure, go } = await wearing(recipe);
    for (const [motion, speed] of Object.entries({ walk: 3, run: 6 })) {
      const frames = go([0, 0, -speed]).sort(
        (a, b) => a.leftToe.z - a.rightToe.z - (b.leftToe.z - b.rightToe.z),
      );
      assert.equal(figure.report.motion, motion);
      for (const [marks, sign] of [[frames[0], 1] as const, [frames.at(-1), -1] as const]) {
        assert.ok(marks && sign * (marks.rightToe.z - marks.leftToe.z) > 0.7);
        assert.ok(sign * (marks.leftHand.z - marks.rightHand.z) > 0.3);
      }
      for (const { seat, leftKnee, leftHeel, leftToe } of frames) {
        assert.ok(Math.min(leftHeel.y, leftToe.y) > -0.015, "a foot is in the ground");
        assert.ok(leftKnee.z < (seat.z + leftHeel.z) / 2, "a knee bends backwards");
      }
    }
  });
}

test("a planted foot stays put at any speed, sideways, backwards and crouched too", async () => {
  const { go } = await wearing({ axes: 7 });
  const ways: [number[], Partial<Sighting>?][] = [
    ...[0.7, 1.4, 3, 4.5, 6].map((speed): [number[]] => [[0, 0, -speed]]),
    [[3, 0, 0]],
    [[-2, 0, 2]],
    [[0, 0, 3]],
    [[0, 0, -1.5], { stance: "crouch" }],
  ];
  for (const [velocity, how] of ways) {
    const toes = go(velocity, how, 4).map((marks) => marks.leftToe);
    const slips = toes.flatMap((toe, index) => {
      const next = toes[index + 1];
      return next && Math.max(toe.y, next.y) < 0.008 ? toe.distanceTo(next) / FRAME_S : [];
    });
    assert.ok(slips.length > toes.length / 10, `at ${velocity} the foot is hardly ever down`);
    const slip = slips.reduce((sum, speed) => sum + speed) / slips.length;
    near(slip / Math.hypot(...velocity), 0, 0.1);
  }
});

test("no joint leaps as someone sets off, speeds up, turns back and stops", async () => {
  const { figure, hold } = await wearing({});
  let before = hold();
  const position = new Vector3();
  for (let frame = 0; frame < 480; frame++) {
    const speed = [3, 6, -3, 0][Math.floor(frame / 120)] ?? 0;
    position.z -= speed * FRAME_S;
    const sighting = { position, rotation: new Quaternion(), airborne: false };
    figure.move({ ...sighting, stance: "stand" }, FRAME_S, 1);
    const marks = marksOf(figure.root);
    for (const mark of ["leftToe", "leftHand", "crown"] as const) {
      near(marks[mark].distanceTo(before[mark]), 0, 0.25);
    }
    before = marks;
  }
  assert.equal(figure.report.motion, "idle");
});

test("crouching, sitting, flying and jumping each have their pose", async () => {
  const { figure, go, hold } = await wearing({ vrm: 1, axes: 8 });
  const crouched = hold({ stance: "crouch" });
  near(crouched.crown.y, 1.2, 0.08);
  near(figure.topM, crouched.crown.y, 0.02);
  near(crouched.leftHeel.y, 0, 0.003);

  const seated = hold({ stance: "sit" });
  near(seated.seat.y, 0.13, 0.03);
  near(seated.leftKnee.z, -0.44, 0.03);
  near(seated.leftHeel.y, -0.43, 0.05);

  const [flying] = go([0, 0, -10], { stance: "fly", airborne: true });
  assert.ok(flying && flying.leftToe.z - flying.crown.z > 1.2);
  assert.equal(figure.report.motion, "fly");

  hold();
  const leaping = go([0, 3, 0], { airborne: true }, 0.4).at(-1);
  assert.ok(leaping && leaping.leftHeel.y - figure.root.position.y > 0.25);
  assert.equal(figure.report.motion, "jump");
  hold({ airborne: true });
  assert.equal(figure.report.motion, "idle", "nobody hangs in mid-jump");
});

test("being carried or teleported is no walk", async () => {
  const { figure, go } = await wearing({});
  const platform = { position: new Vector3(), rotation: new Quaternion() };
  for (let frame = 0; frame < 30; frame++) {
    platform.position.x += 0.05;
    platform.rotation.setFromEuler(new Euler(0, frame / 30, 0));
    const position = new Vector3(2, 0, 0).applyQuaternion(platform.rotation).add(platform.position);
    go([0, 0, 0], { platform, position }, FRAME_S);
  }
  assert.equal(figure.report.motion, "idle");
  go([0, 0, 0], { position: new Vector3(50, 0, 0) }, FRAME_S);
  assert.equal(figure.report.motion, "idle");
});

test("a half body floats at a person's height, with its hands before it", async () => {
  for (const place of [
    new Matrix4().setPosition(0, -1, 0),
    turned(0, Math.PI).scale(new Vector3(90, 90, 90)),
  ]) {
    const { avatar, go, hold } = await wearing({ half: true, place, axes: 9 });
    const { skull, nose, leftHand, rightHand } = hold();
    assert.equal(avatar.humanoid, "hubs");
    near(skull.y, 1.62, 0.03);
    near(nose.z, -0.1, 0.02);
    near(leftHand.distanceTo(new Vector3(-0.26, 1, -0.17)), 0, 0.08);
    near(rightHand.x, -leftHand.x, 0.005);
    assertGazes(hold);
    const apart = go([0, 0, -3]).map((marks) => marks.leftHand.z - marks.rightHand.z);
    assert.ok(Math.max(...apart) > 0.2 && Math.min(...apart) < -0.2);
  }
});

test("a model with no known bones, or on all fours, is only scaled and stood up", async () => {
  const onAllFours = (json: Gltf, node: (bone: string) => number) => {
    json.nodes[node("spine")].matrix = turned(1.5, 0).setPosition(0, 0.1, 0).toArray();
    json.skins[0].inverseBindMatrices = undefined;
  };
  assert.equal((await readAvatar(person({ edit: onAllFours }))).humanoid, null);

  const { avatar, go } = await wearing({ name: nameless, place: scaled(7) });
  assert.equal(avatar.humanoid, null);
  for (const { crown, leftToe, rightToe, nose, skull } of go([0, 0, -3])) {
    near(crown.y, 1.7, 1e-4);
    near(leftToe.y, 0, 1e-4);
    near(leftToe.z, rightToe.z, 1e-4);
    assert.ok(nose.z < skull.z);
  }
});

test("a model with no known bones sinks into its seat, and crouches under a low ceiling", async () => {
  const { figure, hold } = await wearing({ name: nameless });
  const seated = hold({ stance: "sit" });
  near(seated.crown.y, 0.9, 0.01);
  near(figure.topM, seated.crown.y, 0.01);
  const crouched = hold({ stance: "crouch" });
  near(crouched.crown.y, 1.2, 0.01);
  near(crouched.leftToe.y, 0, 0.001);
  near(figure.topM, crouched.crown.y, 0.01);
  near(hold().crown.y, 1.7, 0.001);
});

test("a VRM's sleeve follows its arm and its hair falls, for each wearer alone", async () => {
  const edit = (json: Gltf, node: (bone: string) => number) => {
    const specVersion = "1.0";
    const constraint = { aim: { source: node("leftLowerArm"), aimAxis: "PositiveX" } };
    json.nodes[node("sleeve")].extensions = { VRMC_node_constraint: { specVersion, constraint } };
    const joints = [
      { node: node("hair"), stiffness: 0, gravityPower: 1 },
      { node: node("hairEnd") },
    ];
    const shape = { sphere: { offset: [0, -0.05, -0.1], radius: 0.12 } };
    json.extensions.VRMC_springBone = {
      specVersion,
      colliders: [{ node: node("head"), shape }],
      colliderGroups: [{ colliders: [0] }],
      springs: [{ joints, colliderGroups: [0], center: node("hips") }],
    };
    json.extensionsUsed.push("VRMC_node_constraint", "VRMC_springBone");
  };
  const { avatar, go } = await wearing({ vrm: 1, edit });
  const other = new Body(avatar);
  other.pose(STILL);
  for (const { sleeve, leftElbow, hair, skull } of go([0, 0, -6])) {
    near(sleeve.distanceTo(leftElbow), 0, 0.06);
    assert.ok(hair.y < skull.y - 0.04, "the hair still sticks out");
    assert.ok(hair.distanceTo(skull) > 0.19, "the hair hangs through its collider");
  }
  const { hair, skull } = marksOf(other.root);
  near(hair.y - skull.y, 0.05, 0.01);
});

test("a file past a limit is refused by name, from what it declares", async () => {
  const header = Buffer.from("\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\x40\0\0\0\x40\0", "latin1");
  const many = (count: number, entry: object) => Array.from({ length: count }, () => entry);
  const cases: [RegExp, (json: Gltf) => unknown][] = [
    [
      /500,001 triangles, and an avatar may have 500,000/,
      (json) => (json.accessors[0].count = 1_500_003),
    ],
    [/513 mesh parts/, (json) => json.nodes.push(...many(AVATAR_LIMITS.parts, { mesh: 0 }))],
    [/bones and other nodes/, (json) => json.nodes.push(...many(AVATAR_LIMITS.nodes, {}))],
    [/numbers in its meshes/, (json) => (json.accessors[2].count = 2 ** 30)],
    [
      /numbers in its meshes/,
      (json) =>
        (json.bufferViews[0].extensions = {
          EXT_meshopt_compression: { count: 2 ** 28, byteStride: 4 },
        }),
    ],
    [
      /268,435,456 pixels of texture/,
      (json) => (json.images = [{ uri: `data:image/png;base64,${header.toString("base64")}` }]),
    ],
    [/do not form a tree/, (json) => json.nodes[1].children.push(0)],
    [/empty, flat or sprawling/, (json) => (json.scenes[0].nodes = [])],
  ];
  for (const [reason, edit] of cases) await assert.rejects(readAvatar(person({ edit })), reason);
  await assert.rejects(readAvatar(person().slice(0, 999)), /not a glTF file/);
});

test("a reason quotes only a little of the file", async () => {
  const edit = (json: Gltf) => {
    json.meshes[0].primitives[0].mode = "spam ".repeat(10_000);
  };
  await assert.rejects(readAvatar(person({ edit })), /^Error: .{9,120}(spam ){9}.{0,150}$/);
});

test("morph targets cost nothing unless the file sets them", async () => {
  const morphs = (weight: number) => (json: Gltf) => {
    json.meshes[0].primitives[0].targets = [{ POSITION: 0 }];
    json.meshes[0].weights = [weight];
  };
  const [plain, unset, set] = await Promise.all(
    [undefined, morphs(0), morphs(1)].map((edit) => readAvatar(person({ edit }))),
  );
  assert.ok(plain && unset && set);
  assert.equal(unset.memoryBytes, plain.memoryBytes);
  assert.ok(set.memoryBytes > plain.memoryBytes);
});

test("an image's size is read from its header, or not at all", () => {
  const headers = {
    jpeg: "ffd8 ffe00004abcd ffc40003ab ffc2001108 00c8 012c",
    lossy: "52494646 00000000 5745425056503820 00000000 000000 9d012a 2c01 c800",
    lossless: "52494646 00000000 574542505650384c 00000000 2f 2bc13100",
    extended: "52494646 00000000 5745425056503858 0a000000 10000000 2b0100 c70000",
    ktx2: "ab4b5458203230bb0d0a1a0a 00000000 01000000 2c010000 c8000000",
    avif: "0000001c 6674797061766966 00000014 69737065 00000000 0000012c 000000c8",
  };
  for (const [kind, hex] of Object.entries(headers)) {
    const { buffer } = new Uint8Array(Buffer.from(hex.replaceAll(" ", ""), "hex"));
    assert.equal(pixelsOf(buffer), 300 * 200, kind);
    assert.equal(pixelsOf(buffer.slice(0, -1)), null, kind);
  }
});
