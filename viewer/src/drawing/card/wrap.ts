/** Breaks text into lines. All lengths are in ems. */

export const LINE_HEIGHT = 1.25;
/** A word longer than this, such as a URL, may be broken anywhere. A shorter one never is. */
const LONGEST_WORD = 14;
/** Scripts that put no spaces between words. */
const UNSPACED =
  /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}\p{sc=Tibetan}\p{Extended_Pictographic}]/u;
const CLOSES = /^[\s\p{Pe}\p{Pf}\p{Po}ー]/u;
const OPENS = /[\p{Ps}\p{Pi}]$/u;
const FIRST_LETTER_IS_RIGHT_TO_LEFT =
  /^\P{L}*[\p{sc=Arabic}\p{sc=Hebrew}\p{sc=Syriac}\p{sc=Thaana}\p{sc=Nko}]/u;
const WORDS = new Intl.Segmenter(undefined, { granularity: "word" });
const LETTERS = new Intl.Segmenter(undefined, { granularity: "grapheme" });

export type Measure = (text: string) => number;

/** What stays together on a line, with the spaces after it. */
interface Piece {
  text: string;
  width: number;
  /** Without those spaces. */
  ink: number;
}

export interface Paragraph {
  pieces: Piece[];
  rightToLeft: boolean;
}

export interface Line {
  text: string;
  width: number;
  rightToLeft: boolean;
}

export function paragraphsOf(text: string, measure: Measure): Paragraph[] {
  const pieceOf = (part: string): Piece => {
    const [width, bare] = [measure(part), part.trimEnd()];
    return { text: part, width, ink: bare === part ? width : measure(bare) };
  };
  const split = (piece: Piece) =>
    piece.ink > LONGEST_WORD ? segments(LETTERS, piece.text).map(pieceOf) : piece;
  return text
    .trimEnd()
    .split(/\r\n|[\n\r\u2028\u2029]/)
    .map((paragraph) => ({
      pieces: wordsOf(paragraph.replaceAll("\t", "    ")).map(pieceOf).flatMap(split),
      rightToLeft: FIRST_LETTER_IS_RIGHT_TO_LEFT.test(paragraph),
    }));
}

export function wrap(paragraphs: Paragraph[], width: number): Line[] {
  const lines: Line[] = [];
  for (const { pieces, rightToLeft } of paragraphs) {
    let [line, used] = [{ text: "", width: 0, rightToLeft }, 0];
    for (const piece of pieces) {
      if (line.width > 0 && used + piece.ink > width) {
        lines.push(line);
        [line, used] = [{ text: "", width: 0, rightToLeft }, 0];
      }
      line.text += piece.text;
      line.width = used + piece.ink;
      used += piece.width;
    }
    lines.push(line);
  }
  return lines.map((line) => ({ ...line, text: line.text.trimEnd() }));
}

/** The largest em at which it all fits in a box, in the box's unit, and the lines at that size. */
export function fit(paragraphs: Paragraph[], width: number, height: number) {
  let [em, tooLarge] = [0, height / LINE_HEIGHT];
  for (let round = 0; round < 20; round++) {
    const tried = (em + tooLarge) / 2;
    const lines = wrap(paragraphs, width / tried);
    const isLow = lines.length * LINE_HEIGHT * tried <= height;
    if (isLow && lines.every((line) => line.width * tried <= width)) em = tried;
    else tooLarge = tried;
  }
  return { em, lines: wrap(paragraphs, width / em) };
}

function wordsOf(paragraph: string): string[] {
  const words: string[] = [];
  let last = "";
  for (const next of segments(WORDS, paragraph)) {
    const unspaced = UNSPACED.test(next) && !CLOSES.test(next) && !OPENS.test(last);
    const spaced = /[ \u3000\u200b]$/.test(last) && next.trim() !== "";
    words.push(spaced || unspaced ? next : (words.pop() ?? "") + next);
    last = next;
  }
  return words;
}

function segments(segmenter: Intl.Segmenter, text: string): string[] {
  return Array.from(segmenter.segment(text), ({ segment }) => segment);
}
