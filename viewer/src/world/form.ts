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
import { isObject, type Json } from "../wire/json";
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
/** How thick a picture or a panel of text is to the touch, as in worldroom/worlds/cards.py. */
export const SLAB_M = 0.03;
const MAX_TEXT = 8000;
const MAX_PROMPT = 160;
const TYPES = ["object", "3d", "2d", "text", "lighting"] as const;

export interface CardFile {
  url: string;
  /** In lower-case hex. */
  sha256: string | null;
  /** Equal for equal `url` and `sha256`. */
  key: string;
}

/** The file that a `3d` card shows. */
export interface ModelFile extends CardFile {
  /** The model's place in the card. */
  matrix: Matrix4;
}

export interface Light {
  kind: "point" | "spot";
  /** In candela. */
  intensity: number;
  rangeM: number;
  /** From a spot's axis to its edge, in radians. */
  angle: number;
}

export interface Form {
  type: (typeof TYPES)[number];
  /** A `2d` or `text` card: a quad in its XY plane. */
  flat: boolean;
  /** Beside a `model`, or if `flat`, it is what is touched and is not drawn. */
  shape: Shape | null;
  model: ModelFile | null;
  /** In the world. A flat card that names no shape is `SLAB_M` thick. */
  scale: Vector3;
  /** Of a sphere about the card's position that holds its shape. */
  radius: number;
  color: string | number | null;
  solid: boolean;
  /** It falls, and can be grabbed. A part only moves with its carrier. */
  dynamic: boolean;
  hidden: boolean;
  sound: Playback | null;
  /** A picture or a video. */
  texture: CardFile | null;
  /** Empty for none. */
  text: string;
  light: Light | null;
  /** What using it does. */
  prompt: string | null;
  /** Using it asks for text first. */
  editable: boolean;
  /** An http, https or matrix URL. */
  link: string | null;
  /** `at` is in seconds by the world's clock. */
  camera: { visit: string | null; at: number | null } | null;
  pinned: boolean;
  /** It takes pointer events. */
  pointable: boolean;
  hasBehaviors: boolean;
}

/** A value of the wrong type means its default. */
export function formOf(card: Card): Form {
  const { spec } = card;
  const { body, color, layers, behaviorModules } = spec;
  const type = (card.node === null && TYPES.find((each) => each === spec.type)) || "object";
  const flat = type === "2d" || type === "text";
  const hasBody = body === "static" || body === "kinematic" || body === "dynamic";
  const model = card.node === null ? modelOf(spec) : null;
  const named = typeof spec.shape === "string" && Object.hasOwn(SHAPES, spec.shape);
  const fallback = (hasBody || card.solid || flat) && !model ? "box" : null;
  const shape = card.node !== null ? null : named ? (spec.shape as Shape) : fallback;
  const scale = scaleOf(card.scale ?? spec.scale);
  if (flat && !named) scale.z = SLAB_M;
  return {
    type,
    flat,
    shape,
    model,
    scale,
    radius: Math.hypot(scale.x, scale.y * (shape === "capsule" ? 2 : 1), scale.z) / 2,
    color: typeof color === "string" || typeof color === "number" ? color : null,
    solid: card.solid,
    dynamic: body === "dynamic" && !card.carrier,
    hidden: spec.hidden === true,
    sound: playbackOf(spec.sound),
    texture: fileOf(spec.textureLocation, spec.textureSha256),
    text: typeof spec.text === "string" ? spec.text.slice(0, MAX_TEXT) : "",
    light: type === "lighting" ? lightOf(spec.light) : null,
    prompt: (typeof spec.prompt === "string" && spec.prompt.slice(0, MAX_PROMPT)) || null,
    editable: spec.editable === true,
    link: linkOf(spec.link),
    camera: cameraOf(spec.camera),
    pinned: spec.pinned === true,
    pointable: !Array.isArray(layers) || layers.includes("pointer"),
    hasBehaviors: Array.isArray(behaviorModules) && behaviorModules.length > 0,
  };
}

/** Of the box that stands in for a model. A dynamic card tumbles as that box on the host. */
export function placeholderSize(form: Form): Vector3 {
  return form.dynamic ? form.scale : PLACEHOLDER_SIZE;
}

function fileOf(url: unknown, hash: unknown): CardFile | null {
  if (typeof url !== "string") return null;
  const sha256 = typeof hash === "string" ? hash.toLowerCase() : null;
  return { url, sha256, key: JSON.stringify([url, sha256]) };
}

function modelOf(spec: Json): ModelFile | null {
  const file = spec.type === "3d" ? fileOf(spec.dataLocation, spec.dataSha256) : null;
  if (!file) return null;
  const matrix = new Matrix4().compose(
    new Vector3().fromArray(numbers(spec.dataTranslation, 3) ?? [0, 0, 0]),
    rotationOf(spec.dataRotation),
    scaleOf(spec.dataScale),
  );
  return { ...file, matrix };
}

function lightOf(value: unknown): Light {
  const { kind, intensity, range, angle }: Json = isObject(value) ? value : {};
  return {
    kind: kind === "spot" ? "spot" : "point",
    intensity: within(intensity, 0, 10_000) ?? 10,
    rangeM: within(range, 0.1, 1000) ?? 15,
    angle: within(angle, 0.01, 1.57) ?? 0.6,
  };
}

/** Checked here too, since a `javascript:` URL from a bad host would be code. */
function linkOf(value: unknown): string | null {
  const allowed = typeof value === "string" && /^(https?:\/\/|matrix:)\S+$/i.test(value);
  return allowed && URL.canParse(value) ? value : null;
}

function cameraOf(value: unknown): Form["camera"] {
  if (!isObject(value)) return value === true ? { visit: null, at: null } : null;
  const { visit, at } = value;
  return { visit: typeof visit === "string" ? visit : null, at: within(at, 0, Number.MAX_VALUE) };
}

function within(value: unknown, low: number, high: number): number | null {
  return typeof value === "number" && value >= low && value <= high ? value : null;
}

export function rotationOf(value: unknown): Quaternion {
  const angles = numbers(value, 3);
  if (!angles) return new Quaternion().fromArray(numbers(value, 4) ?? [0, 0, 0, 1]).normalize();
  // About the world's X, then Y, then Z.
  return new Quaternion().setFromEuler(new Euler(angles[0], angles[1], angles[2], "ZYX"));
}

export function scaleOf(value: unknown): Vector3 {
  const sizes = numbers(Array.isArray(value) ? value : [value, value, value], 3);
  if (!sizes?.every((size) => size > 0)) return new Vector3(1, 1, 1);
  return new Vector3().fromArray(sizes).clampScalar(MIN_SCALE, MAX_SCALE);
}

export function numbers(value: unknown, count: number): number[] | null {
  const fits = Array.isArray(value) && value.length === count && value.every(Number.isFinite);
  return fits ? value : null;
}
