import assert from "node:assert/strict";
import { test } from "node:test";
import { packPose } from "../src/wire/poses";
import { HostClock, Track } from "../src/world/track";

const at = (x: number) => packPose([x, 0, 0], [0, 0, 0, 1]);

function xAt(track: Track, tick: number): number {
  track.seek(tick);
  return Number(track.position.x.toFixed(3));
}

test("drawing runs 100 ms behind the host, and never goes back", () => {
  const clock = new HostClock(600, 5000);
  assert.equal(clock.shownTick(6000), 654);
  clock.observe(500, 6000);
  assert.equal(clock.shownTick(6010), 654);
});

test("what moves after a long rest sets off at its true speed", () => {
  const track = new Track(0, at(0));
  track.add(6000, at(3), "frame", 5994);
  track.add(6003, at(6), "frame", 5997);
  const ticks = [5994, 5997, 5998, 6000, 6002, 6003, 7000];
  assert.deepEqual(
    ticks.map((tick) => xAt(track, tick)),
    [0, 0, 1, 3, 5, 6, 6],
  );
});

test("after lost frames, movement goes on from where it is drawn", () => {
  const track = new Track(0, at(0));
  track.add(3, at(3), "frame", -3);
  assert.equal(xAt(track, 24), 3);
  track.add(30, at(9), "frame", 24);
  assert.deepEqual(
    [24, 27, 30].map((tick) => xAt(track, tick)),
    [3, 6, 9],
  );
});

test("the highest tick wins, and a view wins a tie", () => {
  const track = new Track(0, at(0));
  track.add(9, at(1), "frame", 3);
  track.add(6, at(2), "view", 3);
  track.add(9, at(3), "view", 3);
  track.add(9, at(4), "frame", 3);
  assert.equal(xAt(track, 99), 3);
});

/** How far it is drawn to move in each tick, if it goes 0.05 m a tick and is told so at those. */
function strides(isSent: (tick: number) => boolean): number[] {
  const track = new Track(0, at(0));
  let before = 0;
  return Array.from({ length: 600 }, (_, tick) => {
    if (tick > 0 && isSent(tick)) track.add(tick, at(tick / 20), "frame", tick - 6);
    const stride = xAt(track, tick - 6) - before;
    before += stride;
    return Number(stride.toFixed(3));
  });
}

test("what is sent seldom moves evenly, and catches up when it is sent often again", () => {
  const moved = strides((tick) => tick % (tick < 400 ? 30 : 3) === 0);
  assert.deepEqual(new Set(moved.slice(180, 400)), new Set([0.05]));
  assert.ok(Math.min(...moved) >= 0);
  assert.ok(Math.abs(moved.reduce((sum, each) => sum + each) - (599 - 6) / 20) < 0.01);
});

test("one spell of lost frames adds no delay", () => {
  const moved = strides((tick) => tick % 3 === 0 && (tick < 100 || tick > 120));
  // The next frame is that of tick 123, which is drawn at 129.
  assert.ok(Math.abs(moved.slice(0, 130).reduce((sum, each) => sum + each) - 123 / 20) < 0.01);
  assert.deepEqual(new Set(moved.slice(130)), new Set([0.05]));
});
