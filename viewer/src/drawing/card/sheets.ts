/** Textures of text: one for all cards that read the same, and as sharp as their size calls for. */

import { MathUtils, type Texture } from "three";
import type { Thing } from "../../world/replica";
import { blankCanvas, textureOf } from "./faces";
import { type Layout, paint } from "./lettering";

/** Once a frame's sheets have this many, the rest are tiny. */
const PIXEL_BUDGET = 16 * 2 ** 20;
const [MIN_SIDE, MAX_SIDE] = [128, 2048];
/** Across something whose size is its distance. */
const PIXELS_PER_APPARENT = 1200;
const MAX_PIXELS_PER_EM = 256;
/** After this much painting in a frame, the rest keep their old text until the next. */
const PAINT_MS = 4;
const MIN_PAINTS = 4;
const MAX_SPARES = 4;
const SPARE_MS = 1500;

interface Page {
  context: CanvasRenderingContext2D;
  texture: Texture;
}

export interface Sheet extends Page {
  key: string;
  layout: Layout;
  /** Its longer side, in pixels. */
  side: number;
  /** When it was last drawn. */
  frame: number;
}

/** What a card last asked for, and the key of the sheet that it got. */
interface Asked {
  content: string;
  key: string;
  shown: string;
}

export class Sheets {
  /** How often one has been painted. */
  paints = 0;
  private readonly sheets = new Map<string, Sheet>();
  private readonly asked = new WeakMap<Thing, Record<string, Asked>>();
  /** A text that changes often goes back and forth between two pages. */
  private readonly spares: Page[] = [];
  private retiredMs = 0;
  private frame = 0;
  private spent = { pixels: 0, paints: 0, ms: 0 };

  get count(): number {
    return this.sheets.size;
  }

  /** Whether this frame painted any, so that more may be waiting. */
  get isPainting(): boolean {
    return this.spent.paints > 0;
  }

  nextFrame(): void {
    for (const sheet of this.sheets.values()) if (sheet.frame < this.frame) this.retire(sheet);
    if (performance.now() - this.retiredMs > SPARE_MS) this.keepSpares(0);
    this.frame++;
    this.spent = { pixels: 0, paints: 0, ms: 0 };
  }

  /**
   * `content` holds all that `layOut` goes by. `apparent` gives its longer side over its distance.
   * The earlier a card asks in a frame, the better its claim.
   */
  want(
    thing: Thing,
    role: "panel" | "label",
    content: string,
    layOut: () => Layout,
    apparent: (layout: Layout) => number,
  ): Sheet | undefined {
    const { spent } = this;
    const asked = this.asked.get(thing) ?? {};
    const last = asked[role];
    const key = last?.content === content ? last.key : `${role} ${content}`;
    let sheet = this.sheets.get(key);
    if (sheet?.frame !== this.frame && (spent.paints < MIN_PAINTS || spent.ms < PAINT_MS)) {
      const beganMs = sheet ? null : performance.now();
      const layout = sheet?.layout ?? layOut();
      const side = this.sideFor(layout, apparent(layout));
      if (!sheet || sheet.side < side || sheet.side > 2 * side) {
        const sinceMs = beganMs ?? performance.now();
        if (sheet) this.retire(sheet);
        sheet = this.make(key, layout, side);
        spent.paints++;
        spent.ms += performance.now() - sinceMs;
      }
    }
    sheet ??= this.sheets.get(last?.shown ?? "");
    if (!sheet) return undefined;
    const { width, height } = sheet.context.canvas;
    if (sheet.frame !== this.frame) spent.pixels += width * height;
    sheet.frame = this.frame;
    if (last?.key !== key || last.shown !== sheet.key) {
      this.asked.set(thing, { ...asked, [role]: { content, key, shown: sheet.key } });
    }
    return sheet;
  }

  private sideFor({ width, height }: Layout, apparent: number): number {
    if (this.spent.pixels > PIXEL_BUDGET) return MIN_SIDE / 2;
    const enough = MAX_PIXELS_PER_EM * Math.max(width, height);
    const wanted = Math.min(apparent * PIXELS_PER_APPARENT, enough);
    return MathUtils.ceilPowerOfTwo(MathUtils.clamp(wanted, MIN_SIDE, MAX_SIDE));
  }

  private make(key: string, layout: Layout, side: number): Sheet {
    const perEm = side / Math.max(layout.width, layout.height);
    const page = this.pageOf(Math.ceil(layout.width * perEm), Math.ceil(layout.height * perEm));
    paint(page.context, layout);
    page.texture.needsUpdate = true;
    this.paints++;
    const sheet = { ...page, key, layout, side, frame: 0 };
    this.sheets.set(key, sheet);
    return sheet;
  }

  private pageOf(width: number, height: number): Page {
    const fits = ({ context: { canvas } }: Page) =>
      Math.abs(canvas.width - width) <= 1 && Math.abs(canvas.height - height) <= 1;
    const at = this.spares.findIndex(fits);
    const [spare] = at < 0 ? [] : this.spares.splice(at, 1);
    if (spare) return spare;
    const context = blankCanvas(width, height);
    return { context, texture: textureOf(context) };
  }

  private retire({ key, context, texture }: Sheet): void {
    this.sheets.delete(key);
    this.spares.push({ context, texture });
    this.retiredMs = performance.now();
    this.keepSpares(this.sheets.size > 0 ? MAX_SPARES : 0);
  }

  private keepSpares(most: number): void {
    while (this.spares.length > most) this.spares.shift()?.texture.dispose();
  }
}
