/** Lays out and paints the text of panels and labels. */

import { isLight, type Paint } from "./colors";
import { blankCanvas } from "./faces";
import { fit, LINE_HEIGHT, type Line, paragraphsOf, wrap } from "./wrap";

const FONT_PX = 64;
const FONT = `600 ${FONT_PX}px system-ui, sans-serif`;
/** Of a panel's shorter side. */
const MARGIN = 0.07;
/** More wrapped lines than this are prose, which is not centred. */
const MAX_CENTRED = 6;
const LABEL = { width: 16, lines: 6, margin: 0.5, characters: 600 };
const [DARK, LIGHT] = ["#000000", "#ffffff"];

/** In ems. */
export interface Layout {
  width: number;
  height: number;
  lines: Line[];
  /** Where lines start, from the edge. Null centres them. */
  indent: number | null;
  background: string;
  rounding: number;
  ink: string;
  /** Around the letters, where the background is too clear to set them off. */
  halo: boolean;
}

let ruler: CanvasRenderingContext2D | null = null;

function measure(text: string): number {
  ruler ??= Object.assign(blankCanvas(1, 1), { font: FONT });
  return ruler.measureText(text).width / FONT_PX;
}

/** `aspect` is its width over its height. */
export function layOutPanel(text: string, aspect: number, { color, alpha }: Paint): Layout {
  const margin = MARGIN * Math.min(aspect, 1);
  const side = Math.max(margin, (MARGIN / 2) * aspect);
  const paragraphs = paragraphsOf(text, measure);
  const { em, lines } = fit(paragraphs, aspect - 2 * side, 1 - 2 * margin);
  const halo = alpha < 0.7;
  return {
    width: aspect / em,
    height: 1 / em,
    lines,
    indent: lines.length > Math.max(MAX_CENTRED, paragraphs.length) ? side / em : null,
    background: color.getStyle().replace(")", `,${alpha})`),
    rounding: 0,
    ink: isLight(color) && !halo ? DARK : LIGHT,
    halo,
  };
}

export function layOutLabel(text: string): Layout {
  const all = wrap(paragraphsOf(text.slice(0, LABEL.characters), measure), LABEL.width);
  const lines = all.slice(0, LABEL.lines);
  const last = lines.at(-1);
  if (last && (all.length > lines.length || text.length > LABEL.characters)) {
    last.text += "…";
    last.width = measure(last.text);
  }
  return {
    // In whole ems, so that a counter's label keeps its size and its texture.
    width: Math.ceil(Math.max(...lines.map(({ width }) => width)) + 2 * LABEL.margin),
    height: lines.length * LINE_HEIGHT + LABEL.margin,
    lines,
    indent: null,
    background: "rgba(16,20,28,0.8)",
    rounding: 0.45,
    ink: LIGHT,
    halo: false,
  };
}

/** Over the whole canvas, whatever its size. */
export function paint(context: CanvasRenderingContext2D, layout: Layout): void {
  const { lines, indent } = layout;
  const [width, height] = [layout.width * FONT_PX, layout.height * FONT_PX];
  context.reset();
  context.scale(context.canvas.width / width, context.canvas.height / height);
  context.fillStyle = layout.background;
  context.roundRect(0, 0, width, height, layout.rounding * FONT_PX);
  context.fill();
  Object.assign(context, { font: FONT, fillStyle: layout.ink, strokeStyle: DARK });
  Object.assign(context, { lineWidth: FONT_PX / 8, lineJoin: "round" });
  context.textAlign = indent === null ? "center" : "start";
  lines.forEach(({ text, rightToLeft }, index) => {
    const start = indent === null ? width / 2 : indent * FONT_PX;
    const x = rightToLeft ? width - start : start;
    // A baseline 0.35 em below a line's middle centres its capitals.
    const y = height / 2 + ((index + 0.5 - lines.length / 2) * LINE_HEIGHT + 0.35) * FONT_PX;
    context.direction = rightToLeft ? "rtl" : "ltr";
    if (layout.halo) context.strokeText(text, x, y);
    context.fillText(text, x, y);
  });
}
