/** The scene: downloading it, and putting it in place of the last one. */

import { Box3 } from "three";
import { reasonOf } from "../errors";
import type { Media } from "../matrix/connection";
import type { Hand } from "../world/hand";
import { readScene } from "../world/meaning/meaning";
import type { Thing } from "../world/replica";
import type { Solids } from "../world/solids";
import { free, type Model, parseModel } from "./models";
import type { Stage } from "./stage";

const MAX_SCENE_BYTES = 256 * 2 ** 20;
const FIRST_RETRY_MS = 3000;
const LAST_RETRY_MS = 60_000;

export interface Progress {
  done: number;
  total: number | null;
}

export class Scenery {
  /** The scene that is drawn and solid. */
  url: string | null = null;
  readonly bounds = new Box3();
  /** Set while loading. */
  progress: Progress | null = null;
  /** Why the wanted scene is not the one shown. */
  failure: string | null = null;
  private model: Model | null = null;
  private wanted: string | null = null;
  private attempt = new AbortController();

  constructor(
    private readonly matrix: Media,
    private readonly stage: Stage,
    private readonly solids: Solids,
  ) {}

  /** The old scene stays until the new one is ready. May be called again and again. */
  want(url: string | null): void {
    if (url === this.wanted) return;
    this.wanted = url;
    this.attempt.abort();
    this.attempt = new AbortController();
    this.progress = this.failure = null;
    if (url !== null && url !== this.url) this.load(url, this.attempt.signal, FIRST_RETRY_MS);
  }

  /** For the snapshot. */
  get report() {
    return {};
  }

  /** Before each frame. */
  update(_things: Iterable<Thing>, _hand: Hand): void {}

  private async load(url: string, abort: AbortSignal, retryMs: number): Promise<void> {
    const progress: Progress = { done: 0, total: null };
    this.progress = progress;
    let bytes: ArrayBuffer | null = null;
    try {
      bytes = await this.matrix.download(url, {
        maxBytes: MAX_SCENE_BYTES,
        abort,
        progress: (done, total) => Object.assign(progress, { done, total }),
      });
      await this.show(url, await parseModel(bytes), abort);
      if (!abort.aborted) this.progress = this.failure = null;
    } catch (error) {
      if (abort.aborted) return;
      this.progress = null;
      this.failure = reasonOf(error);
      // A download may work next time. A bad file stays bad.
      if (bytes) return;
      setTimeout(() => {
        if (!abort.aborted) this.load(url, abort, Math.min(2 * retryMs, LAST_RETRY_MS));
      }, retryMs);
    }
  }

  private async show(url: string, model: Model, abort: AbortSignal): Promise<void> {
    try {
      const meaning = await readScene(model.gltf);
      await this.stage.compile(model.root);
      abort.throwIfAborted();
      this.stage.rehearse(model.root);
      this.solids.setScene(meaning);
      meaning.tree.getBoundingBox(this.bounds);
    } catch (error) {
      free(model.root);
      throw error;
    }
    if (this.model) free(this.model.root);
    this.stage.scene.add(model.root);
    this.stage.daylight.copySun(model.sun);
    this.model = model;
    this.url = url;
  }
}
