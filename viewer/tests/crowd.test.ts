import assert from "node:assert/strict";
import { test } from "node:test";
import { setImmediate } from "node:timers/promises";
import {
  BoxGeometry,
  type InstancedMesh,
  Matrix4,
  Mesh,
  PerspectiveCamera,
  Quaternion,
  Scene,
  Vector3,
} from "three";
import { MAX_MEMORY_BYTES, Wardrobe } from "../src/drawing/avatar/wardrobe";
import { readAvatar } from "../src/drawing/avatars";
import { type Appearance, CROWD_BUDGET, Crowd } from "../src/drawing/crowd";
import type { Figure } from "../src/drawing/figure";
import { BODIES, Headroom } from "../src/drawing/headroom";
import { Unfit } from "../src/matrix/connection";
import { type Gltf, marksOf, person } from "./rigs";

const FRAME_S = 1 / 60;

function crowdOf(download: (url: string) => Promise<ArrayBuffer>) {
  const downloads: string[] = [];
  const media = {
    download(url: string) {
      downloads.push(url);
      return download(url);
    },
  };
  const stage = {
    ...{ scene: new Scene(), camera: new PerspectiveCamera() },
    ...{ compile: async () => {}, rehearse() {} },
  };
  stage.camera.lookAt(1, 0, 0);
  stage.camera.updateMatrixWorld();
  const crowd = new Crowd(media, stage, new Mesh(new BoxGeometry()));
  const figure = ({ visit }: Appearance) => crowd.figures.get(visit) as Figure;
  /** Draws frames, each a second long, until everyone's avatar is in the state given. */
  const until = async (people: Appearance[], states: string[]) => {
    const seen = () => people.map((one) => figure(one).state);
    const deadlineMs = Date.now() + 20_000;
    do {
      await setImmediate();
      crowd.update(people, 1);
    } while (`${seen()}` !== `${states}` && Date.now() < deadlineMs);
    assert.deepEqual(seen(), states);
  };
  return { crowd, downloads, figure, until, scene: stage.scene };
}

function standing(metres: number, avatarUrl: string | null) {
  const pose = { position: new Vector3(metres, 0, 0), rotation: new Quaternion() };
  const who = { visit: `visit${metres}`, userId: "@ada:test", avatarUrl };
  return { ...who, pose, stance: "stand", airborne: false } satisfies Appearance;
}

test("100 people share one avatar, which is freed when the last takes it off", async () => {
  const { crowd, downloads, figure, until } = crowdOf(async () => person());
  const people = Array.from({ length: 100 }, (_, index) => standing(index, "mxc://a/same"));
  await until(people, Array(100).fill("custom"));
  assert.deepEqual(downloads, ["mxc://a/same"]);
  const nearest = people.slice(0, BODIES.usual);
  const meshes = nearest.map((one) => figure(one).root.getObjectByName("marks") as Mesh);
  assert.equal(new Set(meshes.map((mesh) => mesh.geometry)).size, 1);
  for (const one of nearest) {
    assert.ok(Math.abs(marksOf(figure(one).root).crown.x - one.pose.position.x) < 0.01);
  }

  let freed = 0;
  meshes[0]?.geometry.addEventListener("dispose", () => freed++);
  crowd.update([standing(0, "mxc://a/same")], FRAME_S);
  assert.equal(freed, 0);
  await until([standing(0, null)], ["default"]);
  assert.equal(freed, 1);
});

test("of a crowd only the nearest have bodies, and the rest in sight are one mesh", async () => {
  const { crowd, figure, until, scene } = crowdOf(async () => person());
  const ahead = Array.from({ length: 100 }, (_, index) => standing(1 + index / 2, null));
  const [behind, last] = [standing(-30, null), standing(70, null)];
  const people = [...ahead, behind, last];
  while (!scene.getObjectByProperty("isInstancedMesh", true)) {
    await until(people, Array(102).fill("default"));
  }
  crowd.update(people, FRAME_S);
  const standIns = scene.getObjectByProperty("isInstancedMesh", true) as InstancedMesh;
  assert.equal(scene.getObjectsByProperty("isMesh", true).length, BODIES.least + 1);
  assert.equal(standIns.count, 101 - BODIES.least);
  assert.equal(standIns.getMatrixAt(standIns.count - 1, new Matrix4()).elements[12], 70);
  crowd.update(people, FRAME_S, true);
  assert.equal(standIns.count, 102 - BODIES.least);

  const dressed = people.map((one) => ({ ...one, avatarUrl: "mxc://a/own" }));
  await until(dressed, Array(102).fill("custom"));
  assert.equal(scene.getObjectsByProperty("name", "marks").length, BODIES.usual);
  assert.ok(figure(last).report.stand_in);
  last.pose.position.setX(2);
  crowd.update(dressed, FRAME_S);
  assert.ok(figure(last).root.getObjectByName("marks") && !figure(last).report.stand_in);
  crowd.update(ahead.slice(-BODIES.usual), FRAME_S);
  assert.equal(standIns.visible, false);
});

test("far and unseen figures are posed less often, but never lag behind their place", async () => {
  const { crowd, figure, until } = crowdOf(async () => person());
  const people = [
    standing(3, "mxc://a/same"),
    standing(55, "mxc://a/same"),
    standing(-9, "mxc://a/same"),
  ];
  await until(people, ["custom", "custom", "custom"]);
  const poses = people.map(() => new Set<string>());
  for (let frame = 0; frame < 60; frame++) {
    for (const { pose } of people) pose.position.z -= 2 * FRAME_S;
    crowd.update(people, FRAME_S);
    people.forEach((one, index) => {
      const { root } = figure(one);
      assert.deepEqual(root.position, one.pose.position);
      poses[index]?.add((marksOf(root).leftToe.z - root.position.z).toFixed(6));
    });
  }
  const [near = 0, far = 0, unseen = 0] = poses.map((seen) => seen.size);
  assert.ok(near === 60 && far >= 6 && far <= 10, `${near} and ${far} poses in a second`);
  assert.ok(unseen >= 6 && unseen <= 10, `${unseen} poses in a second`);
});

test("past the crowd's budget, the farthest are drawn as the default avatar", async () => {
  const parts = CROWD_BUDGET.meshes / 3;
  const edit = (json: Gltf) => {
    json.meshes[0].primitives = Array(parts).fill(json.meshes[0].primitives[0]);
  };
  const { crowd, figure, until } = crowdOf(async () => person({ edit }));
  const people = [30, 10, 40, 20].map((metres) => standing(metres, "mxc://a/heavy"));
  await until(people, Array(4).fill("custom"));
  const drawn = () => people.map((one) => !!figure(one).root.getObjectByName("marks"));
  assert.deepEqual(drawn(), [true, true, false, true]);
  people[2]?.pose.position.setX(5);
  crowd.update(people, FRAME_S);
  assert.deepEqual(drawn(), [false, true, true, true]);
});

test("a download is tried again, a bad file is not, and stalled ones block nobody", async () => {
  let outages = 2;
  const { downloads, figure, until } = crowdOf(async (url) => {
    if (url.includes("stalled")) await new Promise(() => {});
    if (url.includes("flaky") && outages-- > 0) throw new Error("the homeserver is down");
    if (url.includes("huge")) throw new Unfit("it is too large");
    return url.includes("bad") ? new ArrayBuffer(9) : person();
  });
  const [bad, flaky] = [standing(8, "mxc://a/bad"), standing(9, "mxc://a/flaky")];
  const huge = standing(7, "mxc://a/huge");
  const stalled = [1, 2, 3, 4].map((metres) => standing(metres, `mxc://a/stalled${metres}`));
  await until(
    [...stalled, huge, bad, flaky],
    [...Array(4).fill("loading"), "failed", "failed", "custom"],
  );
  assert.deepEqual(
    downloads.slice(4),
    [huge, bad, flaky, flaky, flaky].map((one) => one.avatarUrl),
  );
  assert.match(figure(bad).takeProblem() ?? "", /not a glTF file/);
  assert.equal(figure(bad).takeProblem(), null);
  assert.equal(figure(flaky).report.problem, null);
});

test("an avatar that memory has no room for waits until another is taken off", async () => {
  const avatar = await readAvatar(person());
  let live = 0;
  const wardrobe = new Wardrobe({ download: async () => new ArrayBuffer(0) }, async () => {
    live++;
    return { ...avatar, memoryBytes: 0.4 * MAX_MEMORY_BYTES, free: () => live-- };
  });
  const wear = async (...urls: string[]) => {
    wardrobe.keep(new Set(urls), FRAME_S);
    const outfits = urls.map((url) => wardrobe.outfit(url));
    await setImmediate();
    return outfits.map((outfit) => (outfit.avatar ? "worn" : outfit.problem));
  };
  assert.match(`${await wear("a", "b", "c")}`, /^worn,worn,other people's avatars/);
  assert.deepEqual(await wear("b", "c"), ["worn", "worn"]);
  assert.equal(live, 2);
  await wear();
  assert.equal(live, 0);
});

test("a slow machine gets fewer bodies and a fast one more, and one stall changes nothing", () => {
  const headroom = new Headroom();
  const after = (frames: number, ms: (frame: number) => number) => {
    for (let frame = 0; frame < frames; frame++) headroom.count(ms(frame));
    return headroom.bodies;
  };
  assert.equal(
    after(200, (frame) => (frame % 10 ? 4 : 500)),
    BODIES.usual,
  );
  assert.deepEqual([after(200, () => 9), after(2000, () => 1)], [BODIES.least, BODIES.most]);
  assert.equal(
    after(2000, () => 2 + 0.1 * headroom.bodies),
    24,
  );
});
