/** What a card's spec means for drawing and walking. docs/cards.md has the keys. */

import {
  BoxGeometry,
  type BufferGeometry,
  CapsuleGeometry,
  CylinderGeometry,
  SphereGeometry,
  Vector3,
} from "three";
import type { Json } from "../wire/json";

/** One metre across. Shared, so never changed or freed. */
export const SHAPES = {
  box: new BoxGeometry(),
  sphere: new SphereGeometry(0.5, 24, 16),
  cylinder: new CylinderGeometry(0.5, 0.5, 1, 24),
  capsule: new CapsuleGeometry(0.5, 1, 8, 24),
} satisfies Record<string, BufferGeometry>;

export type Shape = keyof typeof SHAPES;

/** Any positive scale is valid, but a GPU's floats are not up to all of them. */
const MIN_SCALE = 1e-4;
const MAX_SCALE = 8000;

export interface Form {
  shape: Shape | null;
  scale: Vector3;
  /** Of a sphere about the card's position that holds all of it. */
  radius: number;
  color: string | number | null;
  solid: boolean;
  dynamic: boolean;
  hidden: boolean;
}

/** A value of the wrong type means its default. */
export function formOf(spec: Json): Form {
  const { body, color } = spec;
  const solid = body === "static" || body === "kinematic";
  const dynamic = body === "dynamic";
  const named = typeof spec.shape === "string" && Object.hasOwn(SHAPES, spec.shape);
  const fallback = solid || dynamic ? "box" : null;
  const shape = named ? (spec.shape as Shape) : fallback;
  const scale = scaleOf(spec.scale);
  return {
    shape,
    scale,
    radius: Math.hypot(scale.x, scale.y * (shape === "capsule" ? 2 : 1), scale.z) / 2,
    color: typeof color === "string" || typeof color === "number" ? color : null,
    solid,
    dynamic,
    hidden: spec.hidden === true,
  };
}

function scaleOf(value: unknown): Vector3 {
  const sizes = Array.isArray(value) ? value : [value, value, value];
  if (sizes.length !== 3 || !sizes.every((size) => typeof size === "number" && size > 0)) {
    return new Vector3(1, 1, 1);
  }
  return new Vector3().fromArray(sizes).clampScalar(MIN_SCALE, MAX_SCALE);
}
