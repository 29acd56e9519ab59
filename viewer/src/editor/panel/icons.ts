/** An icon for each of `kindOf`'s words. */

import {
  Box,
  Circle,
  Cylinder,
  Group,
  Image,
  Lightbulb,
  type LucideIcon,
  Package,
  Pill,
  SquareDashed,
  Type,
} from "lucide-preact";
import type { Json } from "../../wire/json";
import { kindOf } from "../specs";

const ICONS = new Map<string, LucideIcon>([
  ["box", Box],
  ["sphere", Circle],
  ["cylinder", Cylinder],
  ["capsule", Pill],
  ["model", Package],
  ["picture", Image],
  ["text", Type],
  ["light", Lightbulb],
  ["trigger", SquareDashed],
]);

export function iconOf(spec: Json): LucideIcon {
  return ICONS.get(kindOf(spec)) ?? Group;
}
