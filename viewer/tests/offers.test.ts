import assert from "node:assert/strict";
import { test } from "node:test";
import { type Mesh, Vector3 } from "three";
import { packPose, type Vec3 } from "../src/wire/poses";
import { offerAt, openable } from "../src/world/offers";
import type { Person } from "../src/world/replica";
import { Track } from "../src/world/track";
import { box, floor, standingAmong } from "./grounds";

/** The name of what is offered at the origin, among seats by name. */
function offered(
  places: Record<string, Vec3>,
  yaw: number,
  walls: Mesh[] = [],
  people: Person[] = [],
) {
  const { solids, feet } = standingAmong([floor(), ...walls]);
  for (const [name, at] of Object.entries(places)) {
    solids.scene?.seats.push({ name, position: new Vector3(...at), yaw: 0 });
  }
  const offer = offerAt(feet, new Vector3(0, 1.6, 0), yaw, solids, people);
  return offer?.kind === "seat" ? offer.seat.name : null;
}

test("the seat on offer is near, free, in sight, and rather ahead than behind", () => {
  const both: Record<string, Vec3> = { north: [0, 0.45, -1.4], south: [0, 0.45, 1] };
  assert.equal(offered({ far: [0, 0.45, -2] }, 0), null);
  assert.deepEqual([offered(both, 0), offered(both, Math.PI)], ["north", "south"]);
  assert.equal(offered(both, 0, [box([-5, 0, -0.6], [5, 3, -0.5])]), "south");
  assert.equal(offered(both, 0, [box([-1, 0, -1.8], [1, 0.8, -1.1])]), "north");
  const track = new Track(0, packPose([0, 0.45, -1.4], [0, 0, 0, 1]));
  assert.equal(
    offered(both, 0, [], [{ visit: "v", userId: "@a:x", track, stance: "sit" }]),
    "south",
  );
});

test("only http, https and matrix links open, and none passes for another", () => {
  for (const uri of [
    "javascript:alert(1)",
    " JavaScript:alert(1)",
    "java\nscript:alert(1)",
    "data:text/html,x",
    "blob:https://example.org/1",
    "file:///notes.txt",
    "//example.org",
    "#room:example.org",
    "",
    `https://${"a.".repeat(200)}example.org`,
  ]) {
    assert.equal(openable(uri), null, uri);
  }
  for (const [uri, href] of [
    [" HTTPS://Example.org/a b", "https://example.org/a%20b"],
    ["https://example.com:x@example.org/", "https://example.org/"],
    ["http://ex\u0430mple.org/\u202e", "http://xn--exmple-4nf.org/%E2%80%AE"],
    ["matrix:r/plaza:example.org", "matrix:r/plaza:example.org"],
  ] as const) {
    assert.equal(openable(uri)?.href, href);
  }
});
