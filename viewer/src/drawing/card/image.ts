/** Turns a card's file into a texture. docs/assets.md has the limits. */

import type { Texture } from "three";
import { reasonOf } from "../../errors";
import { Unfit } from "../../matrix/connection";
import { DecoderUnavailable, inWorker } from "../../work/worker";
import { pixelsOf } from "../avatar/images";
import { freeTexture } from "../models";
import { blankCanvas, textureOf } from "./faces";
import { Flipbook, openVideo, type Player, Video } from "./players";
import { readSvg, type Size, type Svg } from "./svg";

const MAX_PIXELS = 2 ** 26;
const MAX_ANIMATED_PIXELS = 2 ** 21;
const MAX_VIDEO_PIXELS = 4096 * 2304;
const MAX_SVG_BYTES = 4 * 2 ** 20;
/** Once in its canvas, and once on the GPU with mipmaps. */
const BYTES_PER_PIXEL = 9.4;
/** How far the drawing of an SVG file that states no size is looked for. */
const UNSIZED_EXTENT = 2048;

export class CardImage {
  /** The whole of a still picture, and the first frame of a moving one. */
  readonly texture: Texture;
  readonly memoryBytes: number;

  constructor(
    private readonly still: CanvasRenderingContext2D,
    /** Width over height. */
    readonly aspect: number,
    /** Whether it would be sharper in a larger texture. */
    readonly reduced: boolean,
    readonly motion: { bytes: number; play(): Player } | null = null,
  ) {
    this.texture = textureOf(still);
    const { width, height } = still.canvas;
    this.memoryBytes = Math.ceil(BYTES_PER_PIXEL * width * height) + (motion?.bytes ?? 0);
  }

  free(): void {
    freeTexture(this.texture);
    this.still.canvas.width = 0;
  }
}

/** The texture's longer side is at most `side` pixels. Rejects with `Unfit` if the file is bad. */
export async function loadImage(bytes: ArrayBuffer, side: number): Promise<CardImage> {
  try {
    const start = String.fromCharCode(...new Uint8Array(bytes, 0, Math.min(bytes.byteLength, 32)));
    const pixels = start.startsWith("GIF8") ? gifPixels(bytes) : pixelsOf(bytes);
    if (pixels !== null) return await loadBitmap(bytes, start, pixels, side);
    if (start.startsWith("\x1aE\xdf\xa3") || start.startsWith("ftyp", 4)) {
      return await loadVideo(new Blob([bytes]), side);
    }
    const svg = readSvg(bytes);
    if (!svg) throw new Error("it is not a PNG, JPEG, WebP, GIF, SVG, WebM or MP4 file");
    if (bytes.byteLength > MAX_SVG_BYTES) throw new Error("it is an SVG file of over 4 MiB");
    return await loadSvg(svg, side);
  } catch (error) {
    throw error instanceof DecoderUnavailable ? error : new Unfit(reasonOf(error));
  }
}

function gifPixels(bytes: ArrayBuffer): number | null {
  const view = new DataView(bytes);
  return view.byteLength < 10 ? null : view.getUint16(6, true) * view.getUint16(8, true);
}

async function loadBitmap(bytes: ArrayBuffer, start: string, pixels: number, side: number) {
  if (pixels > MAX_PIXELS) throw new Error("it has over 67 million pixels");
  const { bitmap, size } = await inWorker("picture", new Blob([bytes]), side).catch(undecodable);
  try {
    const still = copyOf(bitmap, size, side);
    const type = start.startsWith("GIF") ? "gif" : start.startsWith("WEBPVP8X", 8) ? "webp" : null;
    const file = { data: bytes, type: `image/${type}` };
    const moves = type && pixels <= MAX_ANIMATED_PIXELS && (await Flipbook.hasFrames(file));
    const motion = moves ? { bytes: bytes.byteLength, play: () => new Flipbook(file, size) } : null;
    return new CardImage(still, size[0] / size[1], !motion && Math.max(...size) > side, motion);
  } finally {
    bitmap.close();
  }
}

async function loadVideo(file: Blob, side: number): Promise<CardImage> {
  const { element, ready, close } = openVideo(file);
  try {
    await ready;
    const size: Size = [element.videoWidth, element.videoHeight];
    if (size[0] * size[1] === 0) throw new Error("this browser finds no picture in the video");
    if (size[0] * size[1] > MAX_VIDEO_PIXELS) throw new Error("the video is larger than 4K");
    const motion = { bytes: file.size, play: () => new Video(file) };
    return new CardImage(copyOf(element, size, side), size[0] / size[1], false, motion);
  } finally {
    close();
  }
}

async function loadSvg(svg: Svg, side: number): Promise<CardImage> {
  const size = svg.size ?? (await extentOf(svg));
  const still = await rasterise(svg, scaled(size, side / Math.max(...size)), size);
  return new CardImage(still, size[0] / size[1], true);
}

async function rasterise(svg: Svg, pixels: Size, extent: Size) {
  const image = new Image();
  // From a blob URL, a file with a `foreignObject` could not be made a texture.
  image.src = `data:image/svg+xml;charset=utf-8,${encodeURIComponent(svg.at(pixels, extent))}`;
  await image.decode().catch(undecodable);
  const context = copyOf(image, pixels, Infinity);
  // If the browser keeps these pixels from the page, this throws instead of every later frame.
  context.getImageData(0, 0, 1, 1);
  return context;
}

/** From the origin to the far corner of what it draws, with the margin that it has before it. */
async function extentOf(svg: Svg): Promise<Size> {
  const side = UNSIZED_EXTENT / 2;
  const drawn = await rasterise(svg, [side, side], [UNSIZED_EXTENT, UNSIZED_EXTENT]);
  const { data } = drawn.getImageData(0, 0, side, side);
  let [left, top, right, bottom] = [side, side, 0, 0];
  for (let at = 0; at < side * side; at++) {
    if (!data[4 * at + 3]) continue;
    const [x, y] = [at % side, Math.floor(at / side)];
    [left, right] = [Math.min(left, x), Math.max(right, x + 1)];
    [top, bottom] = [Math.min(top, y), y + 1];
  }
  return [2 * (left + right), 2 * (top + bottom)];
}

function copyOf(source: CanvasImageSource, size: Size, side: number): CanvasRenderingContext2D {
  const pixels = scaled(size, Math.min(1, side / Math.max(...size)));
  const context = blankCanvas(...pixels);
  context.imageSmoothingQuality = "high";
  context.drawImage(source, 0, 0, ...pixels);
  return context;
}

function scaled([width, height]: Size, factor: number): Size {
  return [Math.max(1, Math.round(width * factor)), Math.max(1, Math.round(height * factor))];
}

function undecodable(error: unknown): never {
  if (error instanceof DecoderUnavailable) throw error;
  throw new Error("it is damaged, or this browser cannot decode it");
}
