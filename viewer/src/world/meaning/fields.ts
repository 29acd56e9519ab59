/** Reads optional extensions, in which a mistake costs one feature and not the file. */

import { Vector3 } from "three";
import { isObject, type Json } from "../../wire/json";

const MAX_NUMBER = 1e9;

export class Malformed extends Error {}

export function forgiving(read: () => void): void {
  try {
    read();
  } catch (error) {
    if (!(error instanceof Malformed)) throw error;
  }
}

export function list(value: unknown): unknown[] {
  return Array.isArray(value) ? value : [];
}

/** Not negative. */
export function number(fields: Json, key: string, fallback: number): number {
  const value = fields[key] ?? fallback;
  if (!(isNumber(value) && value >= 0)) throw new Malformed();
  return value;
}

/** From glTF's [x, y, z] or Hubs' {x, y, z}. With `fallback`, that is each part of a missing one. */
export function vector(fields: Json, key: string, fallback?: number): Vector3 {
  const value = fields[key] ?? [fallback, fallback, fallback];
  const parts = isObject(value) ? [value.x, value.y, value.z] : list(value);
  if (parts.length !== 3 || !parts.every(isNumber)) throw new Malformed();
  return new Vector3().fromArray(parts);
}

/** `value` as an index into `entries`. */
export function positionIn(entries: unknown, value: unknown): number {
  if (!(isNumber(value) && value in list(entries))) throw new Malformed();
  return value;
}

function isNumber(value: unknown): value is number {
  return typeof value === "number" && Math.abs(value) <= MAX_NUMBER;
}
