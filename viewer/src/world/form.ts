/** What a card's spec means for drawing and walking. docs/cards.md has the keys. */

import {
  BoxGeometry,
  type BufferGeometry,
  CapsuleGeometry,
  CylinderGeometry,
  Euler,
  Matrix4,
  Quaternion,
  SphereGeometry,
  Vector3,
} from "three";
import { type Playback, playbackOf } from "../sound/playback";
import type { Json } from "../wire/json";
import type { Card } from "../wire/messages";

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
const PLACEHOLDER_SIZE = new Vector3(0.5, 0.5, 0.5);

/** The file that a `3d` card shows. */
export interface ModelFile {
  url: string;
  /** In lower-case hex. */
  sha256: string | null;
  /** Equal for equal `url` and `sha256`. */
  key: string;
  /** The model's place in the card. */
  matrix: Matrix4;
}

export interface Form {
  /** Beside a `model`, it is the collider and is not drawn. */
  shape: Shape | null;
  model: ModelFile | null;
  /** In the world. */
  scale: Vector3;
  /** Of a sphere about the card's position that holds its shape. */
  radius: number;
  color: string | number | null;
  solid: boolean;
  /** It falls, and can be grabbed. A part only moves with its carrier. */
  dynamic: boolean;
  hidden: boolean;
  sound: Playback | null;
}

/** A value of the wrong type means its default. */
export function formOf(card: Card): Form {
  const { spec } = card;
  const { body, color } = spec;
  const hasBody = body === "static" || body === "kinematic" || body === "dynamic";
  const model = card.node === null ? modelOf(spec) : null;
  const named = typeof spec.shape === "string" && Object.hasOwn(SHAPES, spec.shape);
  const fallback = (hasBody || card.solid) && !model ? "box" : null;
  const shape = card.node !== null ? null : named ? (spec.shape as Shape) : fallback;
  const scale = scaleOf(card.scale ?? spec.scale);
  return {
    shape,
    model,
    scale,
    radius: Math.hypot(scale.x, scale.y * (shape === "capsule" ? 2 : 1), scale.z) / 2,
    color: typeof color === "string" || typeof color === "number" ? color : null,
    solid: card.solid,
    dynamic: body === "dynamic" && !card.carrier,
    hidden: spec.hidden === true,
    sound: playbackOf(spec.sound),
  };
}

/** Of the box that stands in for a model. A dynamic card tumbles as that box on the host. */
export function placeholderSize(form: Form): Vector3 {
  return form.dynamic ? form.scale : PLACEHOLDER_SIZE;
}

function modelOf(spec: Json): ModelFile | null {
  const { type, dataLocation: url, dataSha256 } = spec;
  if (type !== "3d" || typeof url !== "string") return null;
  const sha256 = typeof dataSha256 === "string" ? dataSha256.toLowerCase() : null;
  const matrix = new Matrix4().compose(
    new Vector3().fromArray(numbers(spec.dataTranslation, 3) ?? [0, 0, 0]),
    rotationOf(spec.dataRotation),
    scaleOf(spec.dataScale),
  );
  return { url, sha256, key: JSON.stringify([url, sha256]), matrix };
}

function rotationOf(value: unknown): Quaternion {
  const angles = numbers(value, 3);
  if (!angles) return new Quaternion().fromArray(numbers(value, 4) ?? [0, 0, 0, 1]).normalize();
  // About the world's X, then Y, then Z.
  return new Quaternion().setFromEuler(new Euler(angles[0], angles[1], angles[2], "ZYX"));
}

function scaleOf(value: unknown): Vector3 {
  const sizes = numbers(Array.isArray(value) ? value : [value, value, value], 3);
  if (!sizes?.every((size) => size > 0)) return new Vector3(1, 1, 1);
  return new Vector3().fromArray(sizes).clampScalar(MIN_SCALE, MAX_SCALE);
}

function numbers(value: unknown, count: number): number[] | null {
  const fits = Array.isArray(value) && value.length === count && value.every(Number.isFinite);
  return fits ? value : null;
}
