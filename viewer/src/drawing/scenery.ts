/** The scene: downloading it, and putting it in place of the last one. */

import { Box3, type Vector3 } from "three";
import { reasonOf } from "../errors";
import type { Media } from "../matrix/connection";
import { readEmitters } from "../sound/emitters";
import type { Emitter } from "../sound/playback";
import { DecoderUnavailable } from "../work/worker";
import type { Hand } from "../world/hand";
import { type Meaning, readScene } from "../world/meaning/meaning";
import type { Thing } from "../world/replica";
import type { Solids } from "../world/solids";
import { type Model, withModel } from "./models";
import { Bodies } from "./scene/bodies";
import { Motion } from "./scene/motion";
import { instanceRepeats } from "./scene/repeats";
import { freeSetting, type Setting, settingOf } from "./scene/setting";
import { textureLimit } from "./scene/textures";
import type { Stage } from "./stage";

const MAX_SCENE_BYTES = 256 * 2 ** 20;
const FIRST_RETRY_MS = 3000;
const LAST_RETRY_MS = 60_000;

export interface Progress {
  done: number;
  total: number | null;
}

interface Staged {
  meaning: Meaning;
  setting: Setting;
  bodies: Bodies;
  motion: Motion;
  emitters: Emitter[];
}

export class Scenery {
  /** The scene that is drawn and solid. */
  url: string | null = null;
  readonly bounds = new Box3();
  emitters: readonly Emitter[] = [];
  /** Set while loading. */
  progress: Progress | null = null;
  /** Why the wanted scene is not the one shown. */
  failure: string | null = null;
  private shown: Staged | null = null;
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
    if (!this.shown) return null;
    const { setting, bodies, motion } = this.shown;
    return {
      background: setting.background,
      sun: setting.sun?.intensity ?? null,
      lamps: setting.lamps.all.length,
      lamps_lit: setting.lamps.lit,
      lightmapped: setting.lightmapped,
      probes: setting.probes.count,
      clips: motion.clips,
      bodies: bodies.report,
    };
  }

  /** Before each frame. `seenFrom` is the player's place, once `things` are all that is in view. */
  update(
    things: Iterable<Thing>,
    hand: Pick<Hand, "drawnPosition">,
    seenFrom: Vector3 | null,
  ): void {
    this.shown?.motion.seek(Date.now() / 1000);
    this.shown?.bodies.place(things, hand);
    if (seenFrom) this.shown?.bodies.hideMissingNear(seenFrom);
  }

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
      await this.show(url, await withModel(bytes, [textureLimit], staged), abort);
      if (!abort.aborted) this.progress = this.failure = null;
    } catch (error) {
      if (abort.aborted) return;
      this.progress = null;
      this.failure = reasonOf(error);
      // A download may work next time. A bad file stays bad.
      if (bytes && !(error instanceof DecoderUnavailable)) return;
      setTimeout(() => {
        if (!abort.aborted) this.load(url, abort, Math.min(2 * retryMs, LAST_RETRY_MS));
      }, retryMs);
    }
  }

  private async show(url: string, next: Staged, abort: AbortSignal): Promise<void> {
    try {
      abort.throwIfAborted();
      await this.stage.prepare(next.setting);
      abort.throwIfAborted();
      this.stage.change(next.setting);
    } catch (error) {
      freeSetting(next.setting);
      throw error;
    }
    this.solids.setScene(next.meaning);
    next.meaning.tree.getBoundingBox(this.bounds);
    this.shown = next;
    this.emitters = next.emitters;
    this.url = url;
  }
}

/** Puts nothing on the GPU, and keeps nothing of the parser, which holds the whole file. */
async function staged(model: Model): Promise<Staged> {
  const meaning = await readScene(model.gltf);
  const emitters = await readEmitters(model.gltf.parser);
  const setting = await settingOf(model);
  const bodies = new Bodies(model, meaning.bodies);
  const motion = new Motion(model, bodies.nodes);
  instanceRepeats(model.root, new Set([...bodies.nodes, ...motion.nodes]));
  return { meaning, setting, bodies, emitters, motion };
}
