/** The models or pictures that cards show: each loaded once, the nearest first, and kept within limits. */

import { reasonOf } from "../errors";
import { type Media, Unfit } from "../matrix/connection";
import type { CardFile } from "../world/form";

const MAX_FILE_BYTES = 64 * 2 ** 20;
export const MAX_MEMORY_BYTES = 2 ** 30;
export const MAX_MODELS = 512;
/** Leaves two of a browser's six connections for the scene and avatars. */
const MAX_LOADING = 4;
const FIRST_RETRY_MS = 2000;
const LAST_RETRY_MS = 60_000;
const TEND_EVERY_MS = 250;
/** After its last card has gone, in case that is undone or comes back into view. */
export const KEEP_MS = 15_000;
const FOR_MODELS = {
  what: "models",
  memoryBytes: MAX_MEMORY_BYTES,
  count: MAX_MODELS,
};

export interface Shelved {
  memoryBytes: number;
  free(): void;
}

type State<Model> =
  { phase: "loading" } | { phase: "failed"; problem: string } | { phase: "ready"; model: Model };

/** When a card last asked. */
interface Use {
  frame: number;
  wantedMs: number;
}

/** What is known of one `CardFile.key`. */
interface Request extends Use {
  file: CardFile;
  /** Of the nearest card that has asked since the last `tend`. */
  distance: number;
  problem: string | null;
  failures: number;
  dueMs: number;
  /** Known once it has been parsed, so that one with no room is not parsed again in vain. */
  memoryBytes: number;
}

const names = new WeakMap<CardFile, string>();

/** By content, so that one file under two URLs is one model. Every card asks in every frame. */
function nameOf(file: CardFile): string {
  let name = names.get(file);
  if (name === undefined) {
    name = file.sha256 ? `sha256 ${file.sha256}` : `url ${file.url}`;
    names.set(file, name);
  }
  return name;
}

export class Shelf<Model extends Shelved> {
  /** How many files have been parsed. */
  parses = 0;
  private readonly requests = new Map<string, Request>();
  private readonly held = new Map<string, Use & { model: Model }>();
  private readonly loading = new Map<string, { request: Request; stop: AbortController }>();
  private frame = 0;
  private nowMs = 0;
  private tendedMs = -Infinity;
  private parsing: Promise<unknown> = Promise.resolve();

  /** `parse` rejects with `Unfit` if another try would not help. */
  constructor(
    private readonly media: Media,
    private readonly parse: (bytes: ArrayBuffer) => Promise<Model>,
    private readonly clock = () => performance.now(),
    private readonly limits = FOR_MODELS,
  ) {}

  get models(): Model[] {
    return Array.from(this.held.values(), ({ model }) => model);
  }

  want(file: CardFile, distance: number): State<Model> {
    const held = this.held.get(nameOf(file));
    if (held) {
      this.use(held);
      return { phase: "ready", model: held.model };
    }
    this.touch();
    let request = this.requests.get(file.key);
    if (!request) {
      request = {
        file,
        frame: 0,
        wantedMs: 0,
        distance,
        problem: null,
        failures: 0,
        dueMs: 0,
        memoryBytes: 0,
      };
      this.requests.set(file.key, request);
    }
    request.distance =
      request.wantedMs >= this.tendedMs ? Math.min(request.distance, distance) : distance;
    this.use(request);
    const { problem } = request;
    return problem === null ? { phase: "loading" } : { phase: "failed", problem };
  }

  /** A model is in use if it was wanted for this frame or the last, however long they take. */
  nextFrame(): void {
    this.frame++;
    this.touch();
  }

  /** Frees all that no card wants in the next frames, without waiting for `KEEP_MS`. */
  dropUnused(): void {
    for (const use of [...this.held.values(), ...this.requests.values()]) use.wantedMs = -Infinity;
  }

  private use(use: Use): void {
    use.frame = this.frame;
    use.wantedMs = this.nowMs;
  }

  private touch(): void {
    this.nowMs = this.clock();
    if (this.nowMs - this.tendedMs < TEND_EVERY_MS) return;
    this.tendedMs = this.nowMs;
    // By then every card has asked.
    queueMicrotask(() => this.tend());
  }

  private tend(): void {
    const { what } = this.limits;
    const expired = (use: Use) => !this.inUse(use) && this.nowMs - use.wantedMs > KEEP_MS;
    for (const [name, held] of this.held) if (expired(held)) this.evict(name);
    for (const [key, request] of this.requests) if (expired(request)) this.requests.delete(key);
    for (const { request, stop } of this.loading.values()) {
      if (!this.inUse(request)) stop.abort();
    }
    const due = [...this.requests.values()].filter(
      (request) => this.inUse(request) && request.dueMs <= this.nowMs,
    );
    const room = this.room();
    for (const request of due.sort((one, other) => one.distance - other.distance)) {
      const name = nameOf(request.file);
      if (this.held.has(name) || this.loading.has(name)) continue;
      if (request.memoryBytes > room)
        request.problem = `the ${what} in view are too many or too large`;
      else if (this.loading.size < MAX_LOADING) this.load(name, request);
    }
  }

  private async load(name: string, request: Request): Promise<void> {
    const { url, sha256, key } = request.file;
    const stop = new AbortController();
    const abort = stop.signal;
    this.loading.set(name, { request, stop });
    try {
      const bytes = await this.media.download(url, { maxBytes: MAX_FILE_BYTES, sha256, abort });
      const model = await this.parseInTurn(bytes);
      request.memoryBytes = model.memoryBytes;
      if (this.shelve(name, model)) this.requests.delete(key);
    } catch (error) {
      if (abort.aborted) return;
      const waitMs = Math.min(FIRST_RETRY_MS * 2 ** request.failures++, LAST_RETRY_MS);
      request.dueMs = error instanceof Unfit ? Infinity : this.clock() + waitMs;
      request.problem = reasonOf(error);
    } finally {
      this.loading.delete(name);
      this.tend();
    }
  }

  /** One at a time, since a model's size is known only once it is in memory. */
  private parseInTurn(bytes: ArrayBuffer): Promise<Model> {
    const model = this.parsing.then(() => this.parse(bytes));
    this.parsing = model.catch(() => {});
    this.parses++;
    return model;
  }

  /** Evicts unused models to make room, the longest unused first. */
  private shelve(name: string, model: Model): boolean {
    if (model.memoryBytes > this.room()) {
      model.free();
      return false;
    }
    let over = this.models.reduce((sum, one) => sum + one.memoryBytes, model.memoryBytes);
    over -= this.limits.memoryBytes;
    for (const [old, held] of [...this.held].sort(([, a], [, b]) => a.frame - b.frame)) {
      if (over <= 0 && this.held.size < this.limits.count) break;
      over -= held.model.memoryBytes;
      this.evict(old);
    }
    this.held.set(name, { model, frame: this.frame, wantedMs: this.nowMs });
    return true;
  }

  /** In bytes, beside the models in use. Negative if there may be no more of them. */
  private room(): number {
    const used = [...this.held.values()].filter((held) => this.inUse(held));
    if (used.length >= this.limits.count) return -1;
    return used.reduce((left, { model }) => left - model.memoryBytes, this.limits.memoryBytes);
  }

  private inUse({ frame }: Use): boolean {
    return this.frame - frame <= 1;
  }

  private evict(name: string): void {
    this.held.get(name)?.model.free();
    this.held.delete(name);
  }
}
