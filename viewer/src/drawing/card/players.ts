/** Videos and animated pictures while they play. */

import { type Texture, VideoTexture } from "three";
import { freeTexture } from "../models";
import { blankCanvas, textureOf } from "./faces";
import type { Size } from "./svg";

const OPEN_WITHIN_MS = 30_000;
/** A video that is further than this from its place jumps there. One nearer catches up. */
const MAX_SLIP_S = 1;
const IN_STEP_S = 0.05;
const CATCH_UP = 0.1;
/** A jump takes time, and on a slow machine would land late again and again. */
const JUMP_EVERY_S = 5;
/** As in browsers, a frame that asks for 10 ms or less gets this. */
const USUAL_FRAME_S = 0.1;

export interface Player {
  /** For this time by the world's clock. Null until there is a frame. */
  frame(timeS: number): Texture | null;
  stop(): void;
}

/** `ready` is when the first frame can be drawn. */
export function openVideo(file: Blob) {
  const element = document.createElement("video");
  const url = URL.createObjectURL(file);
  let timer = 0;
  const ready = new Promise<void>((resolve, reject) => {
    const fail = () => reject(new Error("this browser cannot play the video"));
    timer = window.setTimeout(fail, OPEN_WITHIN_MS);
    element.onerror = fail;
    // Until a seek, a paused video may have loaded its frame and still draw as nothing.
    element.onloadedmetadata = () => {
      element.currentTime = 0;
    };
    element.onseeked = () => resolve();
  });
  Object.assign(element, { muted: true, loop: true, playsInline: true, preload: "auto", src: url });
  const close = () => {
    clearTimeout(timer);
    element.removeAttribute("src");
    element.load();
    URL.revokeObjectURL(url);
  };
  return { element, ready, close };
}

/** How far ahead a loop should be of where it is, the shorter way round. */
export function lagOf(timeS: number, atS: number, lengthS: number): number {
  const lagS = (timeS - atS) % lengthS;
  return lagS - lengthS * Math.round(lagS / lengthS);
}

export class Video implements Player {
  private readonly video: ReturnType<typeof openVideo>;
  private texture: VideoTexture | null = null;
  private opened = false;
  private jumpedS = -Infinity;

  constructor(file: Blob) {
    this.video = openVideo(file);
    // One that fails goes on showing its first frame.
    this.video.ready.then(
      () => {
        this.opened = true;
      },
      () => {},
    );
  }

  frame(timeS: number): Texture | null {
    const { element } = this.video;
    if (!this.opened || element.seeking) return this.texture;
    if (element.paused) element.play().catch(() => {});
    // A browser's own recording does not say how long it is, until it has played through.
    if (element.duration > 0 && Number.isFinite(element.duration)) this.keepInStep(timeS);
    if (!this.texture && !element.seeking && element.readyState >= element.HAVE_CURRENT_DATA) {
      this.texture = Object.assign(new VideoTexture(element), { premultiplyAlpha: true });
      this.texture.needsUpdate = true;
    }
    return this.texture;
  }

  stop(): void {
    if (this.texture) freeTexture(this.texture);
    this.video.close();
  }

  private keepInStep(timeS: number): void {
    const { element } = this.video;
    const lagS = lagOf(timeS, element.currentTime, element.duration);
    const isLost = Math.abs(lagS) > MAX_SLIP_S || !this.texture;
    if (isLost && Math.abs(timeS - this.jumpedS) > JUMP_EVERY_S) {
      this.jumpedS = timeS;
      element.currentTime = timeS % element.duration;
    }
    const rate = Math.abs(lagS) < IN_STEP_S ? 1 : 1 + Math.sign(lagS) * CATCH_UP;
    if (element.playbackRate !== rate) element.playbackRate = rate;
  }
}

interface Animated {
  data: ArrayBuffer;
  type: string;
}

/** A GIF or WebP file. Its frames build on each other, so it starts from the first. */
export class Flipbook implements Player {
  private readonly decoder: ImageDecoder;
  private readonly context: CanvasRenderingContext2D;
  private readonly texture: Texture;
  private shown = 0;
  private dueS = 0;

  /** False too in a browser that has no decoder to offer, as on plain HTTP. */
  static async hasFrames(file: Animated): Promise<boolean> {
    if (typeof ImageDecoder === "undefined") return false;
    const decoder = new ImageDecoder(file);
    try {
      await Promise.all([decoder.tracks.ready, decoder.completed]);
      return (decoder.tracks.selectedTrack?.frameCount ?? 0) > 1;
    } catch {
      return false;
    } finally {
      decoder.close();
    }
  }

  constructor(file: Animated, size: Size) {
    this.decoder = new ImageDecoder(file);
    this.context = blankCanvas(...size);
    this.texture = textureOf(this.context);
  }

  frame(): Texture | null {
    const nowS = performance.now() / 1000;
    // After a damaged frame, or `stop`, none is ever due.
    if (nowS >= this.dueS) this.turn(nowS).catch(() => {});
    return this.shown > 0 ? this.texture : null;
  }

  stop(): void {
    this.decoder.close();
    freeTexture(this.texture);
  }

  private async turn(nowS: number): Promise<void> {
    const { context, decoder } = this;
    const beganS = Math.max(this.dueS, nowS - USUAL_FRAME_S);
    this.dueS = Infinity;
    const frameIndex = this.shown % (decoder.tracks.selectedTrack?.frameCount || 1);
    const { image } = await decoder.decode({ frameIndex });
    const lengthS = (image.duration ?? 0) / 1e6;
    context.globalCompositeOperation = "copy";
    context.drawImage(image, 0, 0, context.canvas.width, context.canvas.height);
    image.close();
    this.texture.needsUpdate = true;
    this.shown++;
    this.dueS = beganS + (lengthS > 0.01 ? lengthS : USUAL_FRAME_S);
  }
}
