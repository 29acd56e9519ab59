/** A card's `color`. */

import { Color, SRGBColorSpace } from "three";
import type { Form } from "../../world/form";

export interface Paint {
  color: Color;
  /** From 0 to 1. Only a panel of text heeds it. */
  alpha: number;
}

const known = new Map<string | number, Paint | null>();
const MAX_KNOWN = 4096;
let swatch: CanvasRenderingContext2D | null = null;

/** Null if it has none, or one that the browser does not know. Shared, so never changed. */
export function paintOf({ color }: Form): Paint | null {
  if (color === null) return null;
  let paint = known.get(color);
  if (paint === undefined) {
    paint = typeof color === "number" ? { color: new Color(color), alpha: 1 } : readCss(color);
    if (known.size >= MAX_KNOWN) known.clear();
    known.set(color, paint);
  }
  return paint;
}

/** Whether dark ink has more contrast on it than light ink, as WCAG reckons contrast. */
export function isLight({ r, g, b }: Color): boolean {
  const luminance = 0.2126 * r + 0.7152 * g + 0.0722 * b;
  return (luminance + 0.05) / 0.05 > 1.05 / (luminance + 0.05);
}

/** Painted and read back, since only the browser knows all of CSS's colours. */
function readCss(css: string): Paint | null {
  swatch ??= document.createElement("canvas").getContext("2d", { willReadFrequently: true });
  if (!swatch || !CSS.supports("color", css)) return null;
  swatch.clearRect(0, 0, 1, 1);
  // A canvas ignores a colour that it cannot read, and keeps the one before.
  for (const style of ["#cccccc", css]) swatch.fillStyle = style;
  swatch.fillRect(0, 0, 1, 1);
  const [red = 0, green = 0, blue = 0, alpha = 0] = swatch.getImageData(0, 0, 1, 1).data;
  const color = new Color().setRGB(red / 255, green / 255, blue / 255, SRGBColorSpace);
  return { color, alpha: alpha / 255 };
}
