/** Which texture a card's `textureLocation` gets in this frame. */

import type { Texture } from "three";
import type { Media } from "../../matrix/connection";
import type { CardFile } from "../../world/form";
import { Shelf } from "../shelf";
import { type CardImage, loadImage } from "./image";
import type { Player } from "./players";
import type { Sighted } from "./sight";

/** Every picture in view has a small texture, and those that look largest a large one too. */
const SMALL_SIDE = 512;
const LARGE_SIDE = 2048;
const MAX_LARGE = 8;
const LARGE_FROM_APPARENT = 0.3;
const MAX_PLAYING = 4;
/** Spares a player that is about level with another from being stopped and started. */
const PLAYS_ON_MS = 1000;
const LIMITS = { what: "pictures", count: 1024 };

export type Shown =
  | { phase: "loading" }
  | { phase: "failed"; problem: string }
  | { phase: "ready"; texture: Texture; aspect: number };

export class Pictures {
  private readonly small: Shelf<CardImage>;
  private readonly large: Shelf<CardImage>;
  private readonly players = new Map<CardImage, { player: Player; chosenMs: number }>();
  /** In this frame. */
  private readonly enlarged = new Set<CardImage>();
  private readonly moving = new Set<CardImage>();
  private readonly states = new Map<string, Shown>();

  constructor(media: Media) {
    const shelf = (side: number, mib: number) =>
      new Shelf(media, (bytes) => loadImage(bytes, side), undefined, {
        ...LIMITS,
        memoryBytes: mib * 2 ** 20,
      });
    this.small = shelf(SMALL_SIDE, 512);
    this.large = shelf(LARGE_SIDE, 320);
  }

  get report() {
    const held = [...this.small.models, ...this.large.models];
    const states = [...this.states];
    return {
      loaded: this.small.models.length,
      sharp: this.large.models.length,
      parsed: this.small.parses,
      memory_bytes: held.reduce((sum, image) => sum + image.memoryBytes, 0),
      playing: this.players.size,
      drawn: states.filter(([, { phase }]) => phase === "ready").length,
      loading: states.filter(([, { phase }]) => phase === "loading").map(([id]) => id),
      failed: Object.fromEntries(
        states.flatMap(([id, state]) => (state.phase === "failed" ? [[id, state.problem]] : [])),
      ),
    };
  }

  get isPlaying(): boolean {
    return this.players.size > 0;
  }

  nextFrame(): void {
    this.small.nextFrame();
    this.large.nextFrame();
    for (const [image, { player, chosenMs }] of this.players) {
      if (this.moving.has(image) || performance.now() - chosenMs < PLAYS_ON_MS) continue;
      player.stop();
      this.players.delete(image);
    }
    for (const all of [this.enlarged, this.moving, this.states]) all.clear();
  }

  dropUnused(): void {
    this.small.dropUnused();
    this.large.dropUnused();
  }

  /** The earlier a card asks in a frame, the better its claim. */
  want(file: CardFile, card: Sighted, timeS: number): Shown {
    const state = this.small.want(file, card.distance);
    const shown: Shown =
      state.phase === "ready"
        ? {
            phase: "ready",
            aspect: state.model.aspect,
            texture: this.best(state.model, file, card, timeS) ?? state.model.texture,
          }
        : state;
    this.states.set(card.thing.card.id, shown);
    return shown;
  }

  private best(image: CardImage, file: CardFile, card: Sighted, timeS: number): Texture | null {
    if (document.hidden && image.motion) return null;
    if (image.motion) return this.playerOf(image)?.frame(timeS) ?? null;
    if (!image.reduced || card.apparent < LARGE_FROM_APPARENT) return null;
    if (!admits(this.enlarged, image, MAX_LARGE)) return null;
    const state = this.large.want(file, card.distance);
    return state.phase === "ready" ? state.model.texture : null;
  }

  private playerOf(image: CardImage): Player | undefined {
    const { players } = this;
    let player = players.get(image)?.player;
    if (admits(this.moving, image, MAX_PLAYING)) {
      if (players.size < MAX_PLAYING) player ??= image.motion?.play();
      if (player) players.set(image, { player, chosenMs: performance.now() });
    }
    return player;
  }
}

function admits<Member>(chosen: Set<Member>, member: Member, most: number): boolean {
  if (chosen.size < most) chosen.add(member);
  return chosen.has(member);
}
