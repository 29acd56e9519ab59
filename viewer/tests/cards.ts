import type { Json } from "../src/wire/json";
import type { Card } from "../src/wire/messages";

export function cardOf(spec: Json, more: Partial<Card> = {}): Card {
  return {
    id: "c",
    spec,
    owner: "@me:x",
    holder: null,
    lease: 0,
    temporary: false,
    solid: false,
    scale: null,
    carrier: null,
    node: null,
    look: "",
    ...more,
  };
}
