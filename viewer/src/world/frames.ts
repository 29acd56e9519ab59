/** Places in the world and in a parent, by the rules of worldroom/worlds/groups.py. */

import { Euler, MathUtils, Quaternion, Vector3 } from "three";
import type { Json } from "../wire/json";
import { numbers, rotationOf, scaleOf } from "./form";

const MIN_SCALE = 1e-4;
const AXES = [new Vector3(1, 0, 0), new Vector3(0, 1, 0), new Vector3(0, 0, 1)];

/** Never changed once it is made. */
export interface Frame {
  position: Vector3;
  rotation: Quaternion;
  scale: Vector3;
}

export type FrameKey = "translation" | "rotation" | "scale";

export const WORLD = localOf({});

/** In its parent's frame. */
export function localOf({ translation, rotation, scale }: Json): Frame {
  return {
    position: new Vector3().fromArray(numbers(translation, 3) ?? [0, 0, 0]),
    rotation: rotationOf(rotation),
    scale: scaleOf(scale),
  };
}

/** A part that is turned in a stretched parent keeps its right angles. */
export function place(parent: Frame, local: Frame): Frame {
  const offset = local.position.clone().multiply(parent.scale).applyQuaternion(parent.rotation);
  return {
    position: offset.add(parent.position),
    rotation: parent.rotation.clone().multiply(local.rotation),
    scale: stretchOf(parent, local.rotation).multiply(local.scale),
  };
}

/** The inverse of `place`. */
export function locate(parent: Frame, world: Frame): Frame {
  const back = parent.rotation.clone().invert();
  const rotation = back.clone().multiply(world.rotation);
  const offset = world.position.clone().sub(parent.position).applyQuaternion(back);
  return {
    position: offset.divide(parent.scale),
    rotation,
    scale: world.scale.clone().divide(stretchOf(parent, rotation)),
  };
}

/** `way` is in the world. */
export function moved(parent: Frame, local: Frame, way: Vector3): Frame {
  const own = way.clone().applyQuaternion(parent.rotation.clone().invert()).divide(parent.scale);
  return { ...local, position: own.add(local.position) };
}

/** `turn` is about the world's axes. */
export function turned(parent: Frame, local: Frame, turn: Quaternion): Frame {
  const own = parent.rotation.clone().invert().multiply(turn).multiply(parent.rotation);
  return { ...local, rotation: own.multiply(local.rotation).normalize() };
}

/** Along its own axes. Dragged through zero, it stays small and is not turned inside out. */
export function stretched(local: Frame, factors: Vector3): Frame {
  return { ...local, scale: factors.clone().clampScalar(0.01, 100).multiply(local.scale) };
}

/** As a spec has them, without the noise in the last digits. */
export function keysOf({ position, rotation, scale }: Frame): Record<FrameKey, number[] | number> {
  const sizes = scale.toArray().map((size) => Number(size.toPrecision(6)) || MIN_SCALE);
  const [x = 1] = sizes;
  return {
    translation: position.toArray().map((metres) => rounded(metres, 4)),
    rotation: rotation.toArray().map((part) => rounded(part, 6)),
    scale: sizes.every((size) => size === x) ? x : sizes,
  };
}

/** Heading first, so that a card that only stands turned has a Y and nothing else. */
export function degreesOf(rotation: Quaternion): number[] {
  const { x, y, z } = new Euler().setFromQuaternion(rotation, "YXZ");
  return [x, y, z].map((angle) => rounded(MathUtils.radToDeg(angle), 2));
}

export function fromDegrees(degrees: number[]): Quaternion {
  const [x, y, z] = degrees.map(MathUtils.degToRad);
  return new Quaternion().setFromEuler(new Euler(x, y, z, "YXZ"));
}

export function rounded(value: number, decimals: number): number {
  return Number(value.toFixed(decimals)) + 0;
}

function stretchOf(parent: Frame, rotation: Quaternion): Vector3 {
  const along = (axis: Vector3) => axis.clone().applyQuaternion(rotation).multiply(parent.scale);
  return new Vector3().fromArray(AXES.map((axis) => along(axis).length()));
}
