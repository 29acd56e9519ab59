/** Small things kept in the browser. Where storage is forbidden or full, they are forgotten. */

import { type Json, objectOrEmpty } from "../wire/json";

type Shelf = "localStorage" | "sessionStorage";

export function recall(shelf: Shelf, key: string): Json {
  try {
    const kept = objectOrEmpty(JSON.parse(globalThis[shelf].getItem(`worldroom.${key}`) ?? "{}"));
    return kept.version === 1 ? kept : {};
  } catch {
    return {};
  }
}

export function keep(shelf: Shelf, key: string, value: Json): void {
  try {
    globalThis[shelf].setItem(`worldroom.${key}`, JSON.stringify({ version: 1, ...value }));
  } catch {}
}
