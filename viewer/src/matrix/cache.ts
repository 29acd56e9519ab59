/** Every download of the page goes through here. docs/assets.md has the rules. */

import { type Download, type Media, tooLarge, Unfit } from "./connection";
import { sha256 } from "./sha256";
import type { Store, Stored } from "./store";

/** One URL on its way, for all who wait for it. */
interface Flight {
  waiting: Set<Download>;
  stop: AbortController;
  file: Promise<Stored>;
}

export class AssetCache implements Media {
  private readonly flights = new Map<string, Flight>();

  /** A store that fails only costs downloads. */
  constructor(
    private readonly source: Media,
    private readonly store: Store,
  ) {}

  /** The bytes are the caller's own, to change or to transfer. */
  async download(url: string, options: Download): Promise<ArrayBuffer> {
    const wanted = options.sha256;
    const stored = wanted ? await this.lookUp("sha256", wanted) : null;
    options.abort.throwIfAborted();
    const file = stored ?? (await this.join(url, { ...options }));
    if (file.bytes.byteLength > options.maxBytes) throw tooLarge(options.maxBytes);
    if (wanted && file.sha256 !== wanted) throw new Unfit("it does not match its SHA-256");
    return file.bytes;
  }

  private async join(url: string, options: Download): Promise<Stored> {
    const flight = this.flights.get(url) ?? this.start(url);
    const { waiting } = flight;
    waiting.add(options);
    const left = new AbortController();
    const aborted = new Promise<never>((_, reject) => {
      options.abort.addEventListener("abort", () => reject(options.abort.reason), {
        signal: left.signal,
      });
    });
    try {
      const file = await Promise.race([flight.file, aborted]);
      return waiting.size > 1 ? { ...file, bytes: file.bytes.slice(0) } : file;
    } finally {
      left.abort();
      waiting.delete(options);
      if (waiting.size === 0) {
        flight.stop.abort();
        this.flights.delete(url);
      }
    }
  }

  private start(url: string): Flight {
    const [waiting, stop] = [new Set<Download>(), new AbortController()];
    const file = this.obtain(url, {
      abort: stop.signal,
      get maxBytes() {
        return Math.max(...Array.from(waiting, ({ maxBytes }) => maxBytes));
      },
      progress: (done, total) => {
        for (const { progress } of waiting) progress?.(done, total);
      },
    });
    this.flights.set(url, { waiting, stop, file });
    return { waiting, stop, file };
  }

  private async obtain(url: string, options: Download): Promise<Stored> {
    const stored = await this.lookUp("url", url);
    if (stored) return stored;
    options.abort.throwIfAborted();
    const bytes = await this.source.download(url, options);
    const file = { bytes, sha256: await sha256(bytes) };
    this.store.put(url, file).catch(() => {});
    return file;
  }

  /** A damaged file counts as missing, and its download replaces it. */
  private async lookUp(by: "url" | "sha256", key: string): Promise<Stored | null> {
    const file = await this.store.get(by, key).catch(() => null);
    return file && (await sha256(file.bytes)) === file.sha256 ? file : null;
  }
}
