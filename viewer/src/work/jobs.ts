/** The work that is done in a worker. None of it needs the page, or changes what it is given. */

import { MeshoptDecoder } from "three/addons/libs/meshopt_decoder.module.js";
import { HDRLoader } from "three/addons/loaders/HDRLoader.js";
import { packedTree } from "../world/triangles";
import { plainSha256 } from "./plain-sha256";

/** `answer` is moved to the page where `moved` lists its parts, and is otherwise copied. */
const done = <Answer>(answer: Answer, ...moved: Transferable[]) => ({ answer, moved });

export const JOBS = {
  async tree(...job: Parameters<typeof packedTree>) {
    const tree = packedTree(...job);
    return tree ? done(tree, tree.corners.buffer, tree.index.buffer, ...tree.roots) : done(null);
  },

  async meshopt(...job: Parameters<typeof MeshoptDecoder.decodeGltfBufferAsync>) {
    const bytes = await MeshoptDecoder.decodeGltfBufferAsync(...job);
    return done(bytes, bytes.buffer);
  },

  async radiance(bytes: ArrayBuffer) {
    const image = new HDRLoader().parse(bytes);
    const data = image.data as Uint16Array;
    return done({ ...image, data }, data.buffer);
  },

  /** The bitmap's longer side is at most `side`. `size` is that of the file's picture. */
  async picture(file: Blob, side: number) {
    const whole = await createImageBitmap(file);
    const size: [number, number] = [whole.width, whole.height];
    const factor = side / Math.max(...size);
    if (factor >= 1) return done({ bitmap: whole, size }, whole);
    const [width = 1, height = 1] = size.map((length) => Math.max(1, Math.round(length * factor)));
    try {
      const canvas = new OffscreenCanvas(width, height);
      const context = canvas.getContext("2d", { willReadFrequently: true });
      if (context) context.imageSmoothingQuality = "high";
      context?.drawImage(whole, 0, 0, width, height);
      const bitmap = canvas.transferToImageBitmap();
      return done({ bitmap, size }, bitmap);
    } finally {
      whole.close();
    }
  },

  async sha256(bytes: ArrayBuffer) {
    return done(await plainSha256(bytes));
  },
};

export type Jobs = typeof JOBS;

export interface Order {
  id: number;
  name: keyof Jobs;
  given: unknown[];
}

export type Reply = { id: number } & ({ answer: unknown } | { problem: string });

export function run({ name, given }: Omit<Order, "id">) {
  return (JOBS[name] as (...given: unknown[]) => Promise<ReturnType<typeof done>>)(...given);
}
