/**
 * Gives an SVG file the size at which it is to be drawn. It is only ever shown as an image, for
 * which a browser runs no script and fetches nothing.
 */

const MAX_PROLOGUE = 65_536;
const ROOT = /<!--[\s\S]*?(?:-->|$)|<((?:\w+:)?svg)(?=[\s/>])((?:"[^"<]*"|'[^'<]*'|[^"'<>])*)>/g;
const ATTRIBUTE = /(?<=\s)([\w:.-]+)\s*=\s*("[^"]*"|'[^']*')/g;
const PIXELS: Record<string, number> = {
  ...{ "": 1, px: 1, pt: 96 / 72, pc: 16, in: 96 },
  ...{ cm: 96 / 2.54, mm: 96 / 25.4, em: 16, ex: 8 },
};
/** A drawing copied out of a web page has neither. */
const NAMESPACES = {
  xmlns: '"http://www.w3.org/2000/svg"',
  "xmlns:xlink": '"http://www.w3.org/1999/xlink"',
};

export type Size = [width: number, height: number];

export interface Svg {
  /** In any unit. Null if the file states none. */
  size: Size | null;
  /** The file at that many pixels. `extent` is what is shown of one that states no size. */
  at(pixels: Size, extent: Size): string;
}

/** Null for anything else. */
export function readSvg(bytes: ArrayBuffer): Svg | null {
  const label = encodingOf(new Uint8Array(bytes));
  const head = decode(bytes.slice(0, MAX_PROLOGUE), label);
  const root = /^\s*</.test(head) ? [...head.matchAll(ROOT)].find((found) => found[1]) : null;
  if (!root) return null;
  const [tag, name, rest = ""] = root;
  const given = Object.fromEntries(Array.from(rest.matchAll(ATTRIBUTE), (at) => [at[1], at[2]]));
  const stated = sizeOf([lengthOf(given.width), lengthOf(given.height)]);
  const box = (given.viewBox ?? "").slice(1, -1).trim();
  const boxed = sizeOf(
    box
      .split(/[\s,]+/)
      .slice(2)
      .map(Number),
  );
  return {
    size: stated ?? boxed,
    at([width, height], extent) {
      const viewBox = boxed ? given.viewBox : `"0 0 ${(stated ?? extent).join(" ")}"`;
      const all = { ...NAMESPACES, ...given, width: `"${width}"`, height: `"${height}"`, viewBox };
      const attributes = Object.entries(all).map((pair) => pair.join("="));
      const opening = `<${name} ${attributes.join(" ")}${tag.endsWith("/>") ? "/" : ""}>`;
      const text = decode(bytes, label);
      // The declaration may name an encoding that it is no longer in.
      const prologue = text.slice(0, root.index).replace(/^\s*(<\?xml\s[^>]*>)?/, "");
      return prologue + opening + text.slice(root.index + tag.length);
    },
  };
}

function encodingOf(bytes: Uint8Array): string {
  if (bytes[0] === 0xff && bytes[1] === 0xfe) return "utf-16le";
  if (bytes[0] === 0xfe && bytes[1] === 0xff) return "utf-16be";
  const start = String.fromCharCode(...bytes.subarray(0, 200));
  return /^<\?xml[^>]*encoding=["'](?!utf)([\w-]+)/i.exec(start)?.[1] ?? "utf-8";
}

function decode(bytes: ArrayBuffer, label: string): string {
  try {
    return new TextDecoder(label).decode(bytes);
  } catch {
    return new TextDecoder().decode(bytes);
  }
}

function lengthOf(quoted = ""): number {
  const [, number, unit = "?"] = /^.\s*([\d.eE+-]{0,30}\d)([a-z]*)\s*.$/.exec(quoted) ?? [];
  return Number(number) * (PIXELS[unit] ?? Number.NaN);
}

function sizeOf([width = 0, height = 0]: number[]): Size | null {
  return width > 0 && height > 0 && Number.isFinite(width + height) ? [width, height] : null;
}
