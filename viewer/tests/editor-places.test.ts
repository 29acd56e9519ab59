import assert from "node:assert/strict";
import { test } from "node:test";
import { Box3, Quaternion, Vector3 } from "three";
import { fitModel, fitPicture, Row } from "../src/editor/files/fitting";
import { Outline } from "../src/editor/outline";
import type { Json } from "../src/wire/json";
import {
  degreesOf,
  type Frame,
  fromDegrees,
  keysOf,
  localOf,
  locate,
  moved,
  place,
  stretched,
  turned,
} from "../src/world/frames";
import { cardOf } from "./cards";

const PARENT = localOf({ translation: [1, 2, 3], rotation: [0.3, 1.1, -0.4], scale: [2, 0.5, 3] });
const PART = localOf({ translation: [1, -1, 2], rotation: [0.7, 0.2, 0.9], scale: [1, 2, 3] });
const UP = new Vector3(0, 1, 0);

function assertAlike(one: Frame, other: Frame): void {
  assert.ok(one.position.distanceTo(other.position) < 1e-9, "position");
  assert.ok(one.rotation.angleTo(other.rotation) < 1e-6, "rotation");
  assert.ok(one.scale.distanceTo(other.scale) < 1e-9, "scale");
}

test("a part that is turned in a stretched parent keeps its right angles", () => {
  const parent = localOf({
    translation: [0, 1, 0],
    rotation: [0, Math.PI / 2, 0],
    scale: [2, 1, 3],
  });
  const part = localOf({ translation: [1, 0, 0], rotation: [0, -Math.PI / 2, 0] });
  assert.deepEqual(keysOf(place(parent, part)), {
    translation: [0, 1, -2],
    rotation: [0, 0, 0, 1],
    scale: [3, 1, 2],
  });
  assertAlike(locate(PARENT, place(PARENT, PART)), PART);
});

test("a part moves and turns by the world's axes, whatever its parent's", () => {
  const before = place(PARENT, PART);
  const way = new Vector3(1, 0, -2);
  const position = before.position.clone().add(way);
  assertAlike(place(PARENT, moved(PARENT, PART, way)), { ...before, position });
  const turn = new Quaternion().setFromAxisAngle(UP, 0.5);
  const after = place(PARENT, turned(PARENT, PART, turn));
  assertAlike(after, { ...before, scale: after.scale, rotation: turn.multiply(before.rotation) });
});

test("a size that is dragged through zero stays valid", () => {
  assert.deepEqual(keysOf(stretched(PART, new Vector3(-3, 0, 2))).scale, [0.01, 0.02, 6]);
});

test("a heading of over a quarter turn reads as it was typed", () => {
  for (const degrees of [
    [0, 170, 0],
    [10, -120, 45],
    [-89, 0, 0],
  ]) {
    assert.deepEqual(
      degreesOf(localOf(keysOf({ ...PART, rotation: fromDegrees(degrees) })).rotation),
      degrees,
    );
  }
});

test("a model keeps a size that could be true, and gets its origin under its middle", () => {
  const fit = (max: number) =>
    fitModel(new Box3(new Vector3(0, -max, 0), new Vector3(max, max, max))).keys;
  assert.deepEqual(
    [0.001, 0.5, 6, 500].map((max) => fit(max).dataScale),
    [1000, 1, 1, 0.002],
  );
  assert.deepEqual(fit(500).dataTranslation, [-0.5, 1, -0.5]);
});

test("pictures hang flat on a wall and stand on a floor, side by side", () => {
  const [point, back] = [new Vector3(0, 2, 0), new Vector3(0, 0, 1)];
  const wall = new Row({ point, back, normal: new Vector3(1, 0, 0) });
  const hung = [2, 0.5, 2].map((aspect) => wall.place(fitPicture(aspect)));
  assert.deepEqual(
    hung.map(({ translation }) => translation),
    [
      [0.03, 2, 0],
      [0.03, 2, -1.45],
      [0.03, 2, 1.85],
    ],
  );
  assert.deepEqual(degreesOf(localOf(hung[0] ?? {}).rotation), [0, 90, 0]);
  assert.deepEqual(new Row({ point, back, normal: UP }).place(fitPicture(2)), {
    translation: [0, 2.43, 0],
    rotation: [0, 0, 0, 1],
  });
});

test("the tree lists rings and orphans too, and is sorted anew only when it must be", () => {
  const specs: Record<string, Json> = {
    a: { name: "Tür 10", parent: "b" },
    b: { name: "Tür 9", parent: "a" },
    c: { shape: "sphere", parent: "gone", behaviorModules: ["Spin"] },
  };
  const outline = new Outline();
  const refresh = () =>
    outline.refresh(Object.entries(specs).map(([id, spec]) => cardOf(spec, { id })));
  const found = (query: string) => outline.search(query).map(({ branch }) => branch.card.id);
  refresh();
  const lines = outline.lines(new Set(["a", "b"]));
  assert.deepEqual(
    lines.map(({ branch, level }) => `${level} ${branch.label}`),
    ["1 sphere", "1 Tür 10", "2 Tür 9"],
  );
  assert.deepEqual([found("TUR"), found("spin sph"), found("door")], [["b", "a"], ["c"], []]);
  const { roots } = outline;
  specs.c = { ...specs.c, count: 1 };
  refresh();
  assert.equal(outline.roots, roots);
  specs.c = { ...specs.c, parent: "b" };
  refresh();
  assert.deepEqual(
    outline.family("a").map(({ card }) => card.id),
    ["a", "b", "c"],
  );
});
