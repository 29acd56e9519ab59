/** Checks for JSON that came from the network. */

export type Json = Record<string, unknown>;

/** The other side broke the protocol. The link that carried the message must close. */
export class ProtocolError extends Error {}

export function isObject(value: unknown): value is Json {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

export function objectOrEmpty(value: unknown): Json {
  return isObject(value) ? value : {};
}

export function object(value: unknown, name: string): Json {
  if (!isObject(value)) throw new ProtocolError(`${name} is not an object`);
  return value;
}

export function text(value: unknown, name: string): string {
  if (typeof value !== "string") throw new ProtocolError(`${name} is not text`);
  return value;
}

/** A missing flag is false. */
export function flag(value: unknown, name: string): boolean {
  if (typeof (value ?? false) !== "boolean") {
    throw new ProtocolError(`${name} is not true or false`);
  }
  return value === true;
}

export function integer(value: unknown, name: string, min: number, max: number): number {
  if (typeof value !== "number" || !Number.isInteger(value) || value < min || value > max) {
    throw new ProtocolError(`${name} is not an integer from ${min} to ${max}`);
  }
  return value;
}

/** A missing list is an empty one. */
export function list<T>(value: unknown, name: string, parse: (item: unknown) => T): T[] {
  if (value === undefined) return [];
  if (!Array.isArray(value)) throw new ProtocolError(`${name} is not a list`);
  return value.map((item) => parse(item));
}

export function optional<T>(value: unknown, parse: (value: unknown) => T): T | null {
  return value === undefined || value === null ? null : parse(value);
}
