import assert from "node:assert/strict";
import { test } from "node:test";
import { QualityGovernor } from "../src/drawing/quality";

function ratioAfter(governor: QualityGovernor, frameMs: number, seconds: number): number {
  for (let ms = 0; ms < seconds * 1000; ms += frameMs) governor.count(frameMs);
  return governor.quality.pixelRatio;
}

test("slow frames lower the resolution, and fast ones bring it back", () => {
  const governor = new QualityGovernor(null);
  assert.equal(ratioAfter(governor, 300, 3), 0.5);
  assert.equal(ratioAfter(governor, 16, 100), 2);
});

test("neither one stall nor a 30 Hz display lowers the resolution", () => {
  const governor = new QualityGovernor(null);
  const before = governor.quality.pixelRatio;
  governor.count(60_000);
  assert.equal(ratioAfter(governor, 33.4, 10), before);
});
