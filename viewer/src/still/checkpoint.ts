/** Reads and merges checkpoints. docs/persistence.md has the format. Works in slices. */

import { inflated } from "../files/zip";
import { Unfit } from "../matrix/connection";
import { isObject, type Json } from "../wire/json";
import type { Pacer } from "./pacer";

export const FORMAT_VERSION = 1;
export const NEWER = "it is from a newer worldroom, so this site needs an update";
export const TOO_LARGE = "it is too large to show in a browser";
/** Of all of a world's checkpoints together. A host takes more, but a tab has less memory. */
export const MAX_UNPACKED_BYTES = 256 * 2 ** 20;
const MAX_VERSIONS = 2_000_000;
const MAX_LINE_LENGTH = 256 * 1024;
const MIN_PLAUSIBLE_TERM = 2 ** 24;
const CARD_ID = /^[\w-]{1,64}$/;
const MARK = /^[0-9a-f]{36}$/;

export interface Version {
  card: string;
  owner: string;
  /** Null in a tombstone. */
  spec: Json | null;
  /** Both marks. They have one length, so stamps compare as text. */
  stamp: string;
}

/** Each card's highest version, by its ID. */
export type Ledger = Map<string, Version>;

export function merge(ledger: Ledger, version: Version): void {
  if (version.stamp > (ledger.get(version.card)?.stamp ?? "")) ledger.set(version.card, version);
}

/** Whole and valid, or it rejects with `Unfit`. What it unpacks is taken from `allowance`. */
export async function readCheckpoint(
  bytes: ArrayBuffer,
  allowance: { bytes: number },
  pacer: Pacer,
): Promise<Ledger> {
  const ledger: Ledger = new Map();
  let count = 0;
  for await (const lines of linesOf(bytes, allowance)) {
    for (const line of lines) {
      if (count++ === 0) checkHeader(parse(line));
      else merge(ledger, versionOf(parse(line)));
      if (count > MAX_VERSIONS + 1) throw new Unfit("it holds more than any world");
      if (pacer.isDue) await pacer.pause();
    }
  }
  if (count === 0) throw new Unfit("it is empty");
  return ledger;
}

async function* linesOf(bytes: ArrayBuffer, allowance: { bytes: number }) {
  const decoder = new TextDecoder();
  let rest = "";
  try {
    for await (const piece of inflated(new Uint8Array(bytes), "gzip")) {
      allowance.bytes -= piece.length;
      if (allowance.bytes < 0) throw new Unfit(TOO_LARGE);
      const lines = (rest + decoder.decode(piece, { stream: true })).split("\n");
      rest = lines.pop() ?? "";
      if (rest.length > MAX_LINE_LENGTH) throw new Unfit("it holds more than any world");
      yield lines;
    }
  } catch (error) {
    throw error instanceof Unfit ? error : new Unfit("it is not a whole gzip file");
  }
  if (rest) throw new Unfit("it is cut short");
}

function parse(line: string): Json {
  try {
    const value: unknown = JSON.parse(line);
    if (isObject(value)) return value;
  } catch {}
  throw new Unfit("it is not valid");
}

function checkHeader({ version }: Json): void {
  if (typeof version !== "number") throw new Unfit("it is not valid");
  if (version > FORMAT_VERSION) throw new Unfit(NEWER);
}

function versionOf({ card, owner, edit, save = null, spec = null }: Json): Version {
  const named = typeof card === "string" && CARD_ID.test(card) && typeof owner === "string";
  if (!named || !isMark(edit) || !(save === null || isMark(save))) {
    throw new Unfit("it is not valid");
  }
  if (spec !== null && !isObject(spec)) throw new Unfit("it is not valid");
  return { card, owner, spec, stamp: edit + (save ?? "") };
}

/** An absurd term would outrank every honest one. */
function isMark(mark: unknown): mark is string {
  if (typeof mark !== "string" || !MARK.test(mark)) return false;
  return Number.parseInt(mark.slice(0, 10), 16) <= Math.max(MIN_PLAUSIBLE_TERM, Date.now() / 1000);
}
