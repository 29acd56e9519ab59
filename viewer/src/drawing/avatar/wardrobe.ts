/** The avatars that people are wearing: one copy of each, however many wear it. */

import { reasonOf } from "../../errors";
import { type Media, Unfit } from "../../matrix/connection";
import { AVATAR_LIMITS, type LoadedAvatar } from "../avatars";

/** For all avatars together, by `LoadedAvatar.memoryBytes`. */
export const MAX_MEMORY_BYTES = 1536 * 2 ** 20;
const MAX_LOADING = 3;
/** A load that takes longer goes on, but holds up no other. */
const MAX_HOLD_UP_S = 20;
/** The waits after each download that fails. */
const RETRIES_S = [5, 15, 60, 300];

export interface Outfit {
  readonly avatar: LoadedAvatar | null;
  /** Why there is no avatar. Null while there may yet be one. */
  readonly problem: string | null;
}

interface Entry {
  avatar: LoadedAvatar | null;
  problem: string | null;
  attempt: AbortController;
  /** Whether to load it now. */
  isDue(): boolean;
  failures: number;
}

const NEVER = () => false;

export class Wardrobe {
  private readonly entries = new Map<string, Entry>();
  /** When each load under way began. */
  private readonly loading = new Map<Entry, number>();
  private nowS = 0;

  constructor(
    private readonly matrix: Media,
    private readonly prepare: (bytes: ArrayBuffer) => Promise<LoadedAvatar>,
  ) {}

  /** Asking for an avatar is what gets it loaded, so ask for the most wanted first. */
  outfit(url: string): Outfit {
    const entry = this.entries.get(url) ?? {
      ...{ avatar: null, problem: null, attempt: new AbortController() },
      ...{ isDue: () => true, failures: 0 },
    };
    this.entries.set(url, entry);
    if (this.loading.size < MAX_LOADING && entry.isDue()) this.load(url, entry);
    return entry;
  }

  /** Frees all other avatars, so nobody may still have one on. */
  keep(urls: Set<string | null>, elapsedS: number): void {
    this.nowS += elapsedS;
    for (const [entry, sinceS] of this.loading) {
      if (this.nowS - sinceS > MAX_HOLD_UP_S) this.loading.delete(entry);
    }
    for (const [url, { avatar, attempt }] of this.entries) {
      if (urls.has(url)) continue;
      attempt.abort();
      avatar?.free();
      this.entries.delete(url);
    }
  }

  private get spareBytes(): number {
    const all = [...this.entries.values()];
    return all.reduce((left, { avatar }) => left - (avatar?.memoryBytes ?? 0), MAX_MEMORY_BYTES);
  }

  private async load(url: string, entry: Entry): Promise<void> {
    entry.isDue = NEVER;
    this.loading.set(entry, this.nowS);
    try {
      const bytes = await this.download(url, entry);
      entry.attempt.signal.throwIfAborted();
      this.admit(await this.prepare(bytes), entry);
    } catch (error) {
      entry.problem = reasonOf(error);
    } finally {
      this.loading.delete(entry);
    }
  }

  private async download(url: string, entry: Entry): Promise<ArrayBuffer> {
    try {
      const abort = entry.attempt.signal;
      return await this.matrix.download(url, { maxBytes: AVATAR_LIMITS.bytes, abort });
    } catch (error) {
      if (error instanceof Unfit) throw error;
      const dueS = this.nowS + (RETRIES_S[entry.failures++] ?? Infinity);
      entry.isDue = () => this.nowS >= dueS;
      throw error;
    }
  }

  private admit(avatar: LoadedAvatar, entry: Entry): void {
    const { memoryBytes } = avatar;
    if (!entry.attempt.signal.aborted && memoryBytes <= this.spareBytes) {
      Object.assign(entry, { avatar, problem: null });
      return;
    }
    avatar.free();
    entry.isDue = () => memoryBytes <= this.spareBytes;
    entry.problem = "other people's avatars have used up the memory set aside for them";
  }
}
