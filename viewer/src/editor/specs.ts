/** Comparing, naming and copying specs. */

import { isObject, type Json } from "../wire/json";
import type { Card } from "../wire/messages";

const MAX_LABEL = 60;
/** Keys whose text is never a card's ID, whatever it looks like. */
const WORDS = new Set([
  ...["name", "text", "prompt", "label", "message", "prefab", "behaviorModules"],
  ...["type", "shape", "body", "color", "layers", "light", "voiceZone"],
]);
const KINDS: Json = { "3d": "model", "2d": "picture", text: "text", lighting: "light" };

export type Copy = Pick<Card, "id" | "spec">;

/** A key that is null counts as one that is left out, as it does for the host. */
export function isSame(one: unknown, other: unknown): boolean {
  if (Array.isArray(one) && Array.isArray(other)) {
    return one.length === other.length && one.every((each, at) => isSame(each, other[at]));
  }
  if (isObject(one) && isObject(other)) return Object.keys(changesFrom(one, other)).length === 0;
  return (one ?? null) === (other ?? null);
}

/** The edit that turns the one into the other. */
export function changesFrom(old: Json, next: Json): Json {
  const keys = Object.keys({ ...old, ...next });
  return pick(
    next,
    keys.filter((key) => !isSame(own(old, key), own(next, key))),
  );
}

/** Null for those that it lacks. */
export function pick(spec: Json, keys: string[]): Json {
  return Object.fromEntries(keys.map((key) => [key, own(spec, key)]));
}

export function without(spec: Json, keys: string[]): Json {
  const kept = Object.entries(spec).filter(([key, value]) => value !== null && !keys.includes(key));
  return Object.fromEntries(kept);
}

export function labelOf(spec: Json): string {
  const words = [spec.name, spec.text, spec.prefab].find(
    (each) => typeof each === "string" && each,
  );
  return String(words ?? kindOf(spec)).slice(0, MAX_LABEL);
}

export function kindOf({ type, shape, body }: Json): string {
  const plain = body === "trigger" ? body : body ? "box" : "group";
  return String(own(KINDS, String(type)) ?? shape ?? plain);
}

export function behaviorsOf({ behaviorModules }: Json): string[] {
  return Array.isArray(behaviorModules) ? behaviorModules.map(String) : [];
}

/** The card and all under it, parents first. Empty if it is not among `cards`. */
export function familyOf<Each extends Copy>(id: string, cards: Iterable<Each>): Each[] {
  const parts = new Map<unknown, Each[]>();
  const family: Each[] = [];
  for (const card of cards) {
    const { parent } = card.spec;
    if (card.id === id) family.push(card);
    else if (parent) parts.get(parent)?.push(card) ?? parts.set(parent, [card]);
  }
  for (const card of family) family.push(...(parts.get(card.id) ?? []));
  return family;
}

/** With `ids`' values wherever it names one of their keys, as a parent, a target or in its data. */
export function relinked(spec: Json, ids: Map<string, string>): Json {
  const swap = (value: unknown): unknown => {
    if (typeof value === "string") return ids.get(value) ?? value;
    if (Array.isArray(value)) return value.map(swap);
    return isObject(value) ? mapValues(value, swap) : value;
  };
  return mapValues(spec, (value, key) => (WORDS.has(key) ? value : swap(value)));
}

/** A family as a prefab. Its parts get new IDs each time, so a target among them goes by name. */
export function treeOf(family: Copy[]): Json {
  const names = new Map<string, string>();
  for (const { id, spec } of family) if (typeof spec.name === "string") names.set(id, spec.name);
  const grow = ({ id, spec }: Copy): Json => {
    const parts = family.slice(1).filter((part) => part.spec.parent === id);
    return {
      // With `prefab`, the parts that came from there would be made twice.
      ...without(spec, ["parent", "prefab", "parts", "behaviorTimers", "sitters"]),
      ...without(relinked(pick(spec, ["target"]), names), []),
      ...(parts.length > 0 && { parts: parts.map(grow) }),
    };
  };
  return family[0] ? without(grow(family[0]), ["translation"]) : {};
}

function own(spec: Json, key: string): unknown {
  return (Object.hasOwn(spec, key) ? spec[key] : null) ?? null;
}

function mapValues(object: Json, change: (value: unknown, key: string) => unknown): Json {
  return Object.fromEntries(
    Object.entries(object).map(([key, value]) => [key, change(value, key)]),
  );
}
