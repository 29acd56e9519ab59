/** All that a room has saved: every account's checkpoint, merged as a host would. */

import { reasonOf } from "../errors";
import { type Media, type StateEvent, Unfit } from "../matrix/connection";
import { sha256 } from "../matrix/sha256";
import { objectOrEmpty } from "../wire/json";
import {
  FORMAT_VERSION,
  type Ledger,
  MAX_UNPACKED_BYTES,
  merge,
  NEWER,
  readCheckpoint,
  TOO_LARGE,
} from "./checkpoint";
import type { Pacer } from "./pacer";

const MAX_BYTES = 200 * 2 ** 20;
/** Of all of them together, good or bad. */
const MAX_DOWNLOADED_BYTES = 256 * 2 ** 20;
const MAX_SET_ASIDE = 8;
const MAX_ACCOUNTS = 64;

export interface Saves {
  ledger: Ledger;
  /** When the newest checkpoint that could be read was written. Null if there is none. */
  savedMs: number | null;
  /** Why the newest one that could not be read could not, and whose it is. */
  failure: { sender: string; reason: string } | null;
  worthRetrying: boolean;
}

interface Pointer {
  url: string;
  sha256: string;
  size: number;
}

export async function readSaves(events: StateEvent[], media: Media, pacer: Pacer): Promise<Saves> {
  const saves: Saves = { ledger: new Map(), savedMs: null, failure: null, worthRetrying: false };
  const [allowance, taken] = [{ bytes: MAX_UNPACKED_BYTES }, new Set<string>()];
  let downloadedBytes = 0;
  const take = async (content: unknown) => {
    const pointer = pointerOf(content);
    if (taken.has(pointer.sha256)) return;
    if (allowance.bytes < 0 || downloadedBytes + pointer.size > MAX_DOWNLOADED_BYTES) {
      throw new Unfit(TOO_LARGE);
    }
    downloadedBytes += pointer.size;
    const bytes = await download(pointer, media, pacer.abort);
    for (const version of (await readCheckpoint(bytes, allowance, pacer)).values()) {
      merge(saves.ledger, version);
      if (pacer.isDue) await pacer.pause();
    }
    taken.add(pointer.sha256);
  };
  const newestFirst = events.toSorted((a, b) => b.origin_server_ts - a.origin_server_ts);
  for (const [index, { sender, content, origin_server_ts }] of newestFirst.entries()) {
    try {
      if (index >= MAX_ACCOUNTS) throw new Unfit(`only the newest ${MAX_ACCOUNTS} are read`);
      await take(content);
      saves.savedMs ??= origin_server_ts;
    } catch (error) {
      pacer.abort.throwIfAborted();
      saves.failure ??= { sender, reason: reasonOf(error) };
      saves.worthRetrying ||= !(error instanceof Unfit);
    }
    // Their writer could not read these, so a failure is no news.
    const aside = index < MAX_ACCOUNTS && Array.isArray(content.set_aside) ? content.set_aside : [];
    for (const each of aside.slice(0, MAX_SET_ASIDE)) await take(each).catch(() => {});
  }
  return saves;
}

function pointerOf(content: unknown): Pointer {
  const { version, url, sha256, size } = objectOrEmpty(content);
  if (version === undefined && url === undefined) throw new Unfit("its pointer was redacted");
  if (typeof version === "number" && version > FORMAT_VERSION) throw new Unfit(NEWER);
  const fits = typeof size === "number" && size > 0 && size <= MAX_BYTES;
  if (fits && typeof url === "string" && typeof sha256 === "string") return { url, sha256, size };
  throw new Unfit("its pointer is not valid");
}

async function download(pointer: Pointer, media: Media, abort: AbortSignal): Promise<ArrayBuffer> {
  const damaged = new Unfit("its file is damaged");
  const bytes = await media
    .download(pointer.url, { maxBytes: pointer.size, abort })
    .catch((error) => {
      throw error instanceof Unfit ? damaged : error;
    });
  if ((await sha256(bytes)) !== pointer.sha256) throw damaged;
  return bytes;
}
