/** The shapes of colliders, and their triangles. Python makes the same ones. */

import { Box3, type Matrix4, Triangle, Vector3 } from "three";
import { ConvexHull } from "three/addons/math/ConvexHull.js";
import type { Soup } from "../triangles";
import type { Placed } from "./tree";

const SIDES = 24;
const RINGS_PER_CAP = 6;
/** As a share of its length. */
const MAX_THICKNESS_OF_FLAT = 1e-3;
const BOX_FACES = [
  [0, 4, 6, 2],
  [1, 3, 7, 5],
  [0, 1, 5, 4],
  [2, 6, 7, 3],
  [0, 2, 3, 1],
  [4, 5, 7, 6],
] as const;

/** About the Y axis. `length` is without a capsule's caps, and a sphere has none. */
export interface Round {
  kind: "capsule" | "cylinder";
  bottom: number;
  top: number;
  length: number;
}

/** A box is one metre across. Its size is in the matrix of its part. */
export type Shape = { kind: "box" } | Round | { kind: "mesh" | "hull"; mesh: number };

/** Copies of a shape on a node. */
export interface Part {
  shape: Shape;
  placed: Placed;
  /** To world space. */
  matrices: Matrix4[];
}

export function boxSoup(): Soup {
  const points = Float32Array.from({ length: 24 }, (_, n) => (((n / 3) >> (n % 3)) & 1) - 0.5);
  return { points, corners: BOX_FACES.flatMap(([a, b, c, d]) => [a, b, c, a, c, d]) };
}

/** Rings from the bottom up. Those at the poles make some triangles with no area. */
export function roundSoup(shape: Round): Soup {
  const points: number[] = [];
  const corners: number[] = [];
  profile(shape).forEach(([radius, height], ring) => {
    for (let side = 0; side < SIDES; side++) {
      const angle = side * ((2 * Math.PI) / SIDES);
      points.push(radius * Math.cos(angle), height, radius * Math.sin(angle));
      const [here, beside] = [ring * SIDES + side, ring * SIDES + ((side + 1) % SIDES)];
      if (ring) corners.push(here - SIDES, here, beside, here - SIDES, beside, beside - SIDES);
    }
  });
  return { points: new Float32Array(points), corners };
}

/** A flat mesh is left as it is, since libraries differ on its hull. */
export function hullSoup(soup: Soup): Soup {
  const points = pointsOf(soup);
  const [triangle, normal] = [new Triangle(), new Vector3()];
  let largest = 0;
  for (let at = 0; at < soup.corners.length; at += 3) {
    const [a = 0, b = 0, c = 0] = [soup.corners[at], soup.corners[at + 1], soup.corners[at + 2]];
    triangle.a.fromArray(soup.points, 3 * a);
    triangle.b.fromArray(soup.points, 3 * b);
    triangle.c.fromArray(soup.points, 3 * c);
    if (triangle.getArea() <= largest) continue;
    largest = triangle.getArea();
    triangle.getNormal(normal);
  }
  const heights = points.map((point) => point.dot(normal));
  const length = Math.max(...new Box3().setFromPoints(points).getSize(new Vector3()));
  if (!(Math.max(...heights) - Math.min(...heights) > MAX_THICKNESS_OF_FLAT * length)) return soup;
  const flat = new ConvexHull()
    .setFromPoints(points)
    .faces.flatMap((face) => [0, 1, 2].flatMap((n) => face.getEdge(n).head().point.toArray()));
  const corners = Uint32Array.from({ length: flat.length / 3 }, (_, n) => n);
  return { points: new Float32Array(flat), corners };
}

/** Those that a triangle uses. */
export function pointsOf({ points, corners }: Soup): Vector3[] {
  return [...new Set(Array.from(corners))].map((at) => new Vector3().fromArray(points, 3 * at));
}

/** The radius and height of each ring. */
function profile({ kind, bottom, top, length }: Round): [number, number][] {
  const half = length / 2;
  if (kind === "cylinder") {
    return [
      [0, -half],
      [bottom, -half],
      [top, half],
      [0, half],
    ];
  }
  const cap = (radius: number, sign: number) =>
    Array.from({ length: RINGS_PER_CAP + 1 }, (_, ring): [number, number] => {
      const angle = (ring * Math.PI) / 2 / RINGS_PER_CAP;
      return [radius * Math.sin(angle), sign * (half + radius * Math.cos(angle))];
    });
  return [...cap(bottom, -1), ...cap(top, 1).reverse()];
}
