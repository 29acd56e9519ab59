/** Fetches and decodes the sounds that are wanted, within a budget. */

import { reasonOf } from "../errors";
import { type Media, Unfit } from "../matrix/connection";
import { MAX_SOUND_BYTES, type Measure, measure, RATE } from "./files";
import type { SoundFile } from "./playback";

const MAX_DECODED_BYTES = 256 * 2 ** 20;
const MAX_KNOWN = 1024;
const MAX_LOADING = 4;
const RETRY_AFTER_MS = 30_000;

interface Entry {
  measured?: Measure;
  clip?: AudioBuffer;
  retryMs?: number;
}

function sizeOf({ measured }: Entry): number {
  return measured ? 4 * measured.samples * measured.channels : 0;
}

export class Clips {
  /** Those wanted longest ago first. */
  private readonly entries = new Map<SoundFile, Entry>();
  private readonly wanted = new Set<SoundFile>();
  private readonly loading = new Set<SoundFile>();
  private decoding: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly context: BaseAudioContext,
    private readonly media: Media,
    private readonly clock: () => number,
  ) {}

  /** Exactly as long as it measures. */
  get(file: SoundFile): AudioBuffer | undefined {
    return this.entries.get(file)?.clip;
  }

  lengthS(file: SoundFile): number | undefined {
    const measured = this.entries.get(file)?.measured;
    return measured && measured.samples / RATE;
  }

  hasFailed(file: SoundFile): boolean {
    return (this.entries.get(file)?.retryMs ?? 0) > this.clock();
  }

  /** The most wanted first. Others are kept only while there is room. */
  want(files: SoundFile[]): void {
    const { entries, wanted, loading } = this;
    let room = MAX_DECODED_BYTES;
    wanted.clear();
    for (const file of new Set(files)) {
      const entry = entries.get(file) ?? {};
      entries.delete(file);
      entries.set(file, entry);
      if (sizeOf(entry) > room) continue;
      wanted.add(file);
      room -= sizeOf(entry);
      if (!entry.clip && !loading.has(file) && loading.size < MAX_LOADING) this.load(file, entry);
    }
    for (const [age, [file, entry]] of [...entries].reverse().entries()) {
      if (age >= MAX_KNOWN) entries.delete(file);
      if (!entry.clip || wanted.has(file)) continue;
      room -= sizeOf(entry);
      if (room < 0) delete entry.clip;
    }
  }

  /** Lets go of the files that came in a scene. */
  forgetEmbedded(): void {
    for (const file of this.entries.keys()) if (typeof file !== "string") this.entries.delete(file);
  }

  /** Lets go of all that the last `want` left out. */
  forgetUnwanted(): void {
    for (const file of this.entries.keys()) if (!this.wanted.has(file)) this.entries.delete(file);
  }

  private async load(file: SoundFile, entry: Entry): Promise<void> {
    this.loading.add(file);
    try {
      const options = { maxBytes: MAX_SOUND_BYTES, abort: new AbortController().signal };
      const bytes = typeof file === "string" ? await this.media.download(file, options) : file;
      const turn = this.decoding.then(() => this.decode(file, bytes, entry));
      this.decoding = turn.catch(() => {});
      await turn;
    } catch (error) {
      const name = typeof file === "string" ? file : "embedded in the scene";
      if (!entry.retryMs) console.warn(`The sound ${name} is not played: ${reasonOf(error)}`);
      entry.retryMs = error instanceof Unfit ? Infinity : this.clock() + RETRY_AFTER_MS;
    }
    this.loading.delete(file);
  }

  private async decode(file: SoundFile, bytes: ArrayBuffer, entry: Entry): Promise<void> {
    entry.measured ??= measure(bytes);
    const { samples, channels, start, end } = entry.measured;
    // One that does not fit beside those held waits until `want` has made room.
    const held = [...this.entries.values()].reduce((sum, e) => sum + (e.clip ? sizeOf(e) : 0), 0);
    if (!this.wanted.has(file) || held + sizeOf(entry) > MAX_DECODED_BYTES) return;
    const decoded = await this.context.decodeAudioData(bytes.slice(start, end)).catch(() => {
      throw new Unfit("it cannot be decoded");
    });
    const clip = new AudioBuffer({ length: samples, numberOfChannels: channels, sampleRate: RATE });
    for (let channel = 0; channel < channels; channel++) {
      const from = decoded.getChannelData(Math.min(channel, decoded.numberOfChannels - 1));
      await copyClipped(from, clip.getChannelData(channel));
    }
    entry.clip = clip;
  }
}

/** One NaN in a file of floats would silence the whole mix. It yields every 20 s of sound. */
async function copyClipped(from: Float32Array, to: Float32Array): Promise<void> {
  const count = Math.min(from.length, to.length);
  for (let start = 0; start < count; start += 20 * RATE) {
    if (start) await new Promise((resume) => setTimeout(resume));
    for (let at = start; at < Math.min(start + 20 * RATE, count); at++) {
      to[at] = Math.min(Math.max(from[at] || 0, -1), 1);
    }
  }
}
