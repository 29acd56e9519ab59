/**
 * The wrapping of a glTF file, little-endian. Errors read on from the file's name.
 *
 *     GLB    "glTF", u32 version, u32 length, chunks
 *     chunk  u32 length, 4 bytes of type, data
 */

import { isObject, type Json, objectOrEmpty } from "../wire/json";

export type Bytes = Uint8Array<ArrayBuffer>;

const [GLB, JSON_CHUNK, BINARY_CHUNK] = [0x46546c67, 0x4e4f534a, 0x004e4942];
const [HEADER_BYTES, CHUNK_HEADER_BYTES] = [12, 8];
const MAX_CHUNKS = 16;
export const CHOOSE = "Choose a .glb, .gltf or .vrm file, or a .zip that holds one.";
const CUT_SHORT = "the file is cut short or damaged. Download or export it again.";
const CONVERT = "Open it in a 3D editor such as Blender and export it as a .glb.";
const LOOKALIKES: [RegExp, string][] = [
  [/^(.PNG|.{6}JFIF|.{6}Exif|GIF8)/s, `a picture. ${CHOOSE}`],
  [/^BLENDER/, `a Blender project. ${CONVERT}`],
  [/^(Kaydara FBX|; FBX)/, `an FBX model. ${CONVERT}`],
  [/^version https:\/\/git-lfs/, "a Git LFS pointer. Run `git lfs pull` to get the real file."],
  [/^\s*<(!doctype html|html)/i, "a web page. Download the model itself, not its page."],
];

export function isGlb(data: Bytes): boolean {
  return data.length >= 4 && viewOf(data).getUint32(0, true) === GLB;
}

export function unwrap(data: Bytes): { json: Json; binary: Bytes | null } {
  if (data.length === 0) throw new Error("the file is empty. Download or export it again.");
  const { text, binary } = isGlb(data) ? split(data) : { text: checkedText(data), binary: null };
  let json: unknown;
  try {
    json = JSON.parse(new TextDecoder().decode(text).replaceAll("\0", ""));
  } catch {
    throw new Error(CUT_SHORT);
  }
  const { version } = objectOrEmpty(objectOrEmpty(json).asset);
  if (!isObject(json) || !version) throw new Error(`this is JSON, but not glTF. ${CHOOSE}`);
  if (!/^2(\.|$)/.test(String(version))) throw otherVersion();
  return { json, binary };
}

/** `parts` make up the binary chunk, and are padded to whole words already. */
export function wrap(json: Json, parts: Bytes[]): Promise<ArrayBuffer> {
  const text = new TextEncoder().encode(JSON.stringify(json));
  const padding = " ".repeat(-text.length & 3);
  const textBytes = text.length + padding.length;
  const binaryBytes = parts.reduce((sum, part) => sum + part.length, 0);
  const length = HEADER_BYTES + 2 * CHUNK_HEADER_BYTES + textBytes + binaryBytes;
  const first = Uint32Array.of(GLB, 2, length, textBytes, JSON_CHUNK);
  const second = Uint32Array.of(binaryBytes, BINARY_CHUNK);
  return new Blob([first, text, padding, second, ...parts]).arrayBuffer();
}

export function viewOf(data: Bytes): DataView {
  return new DataView(data.buffer, data.byteOffset, data.length);
}

function checkedText(data: Bytes): Bytes {
  const start = new TextDecoder().decode(data.subarray(0, 256));
  if (/^\s*\{/.test(start)) return data;
  const kind = LOOKALIKES.find(([pattern]) => pattern.test(start))?.[1];
  throw new Error(`this is not a glTF file${kind ? `: it looks like ${kind}` : `. ${CHOOSE}`}`);
}

function split(data: Bytes): { text: Bytes; binary: Bytes | null } {
  const view = viewOf(data);
  if (data.length < HEADER_BYTES) throw new Error(CUT_SHORT);
  if (view.getUint32(4, true) !== 2) throw otherVersion();
  const length = view.getUint32(8, true);
  if (length > data.length) throw new Error(CUT_SHORT);
  const chunks = new Map<number, Bytes>();
  for (let at = HEADER_BYTES, count = 1; at + CHUNK_HEADER_BYTES <= length; count++) {
    const [start, type] = [at + CHUNK_HEADER_BYTES, view.getUint32(at + 4, true)];
    at = start + view.getUint32(at, true);
    const isSecond = chunks.has(type) && (type === JSON_CHUNK || type === BINARY_CHUNK);
    if (at > data.length || isSecond || count > MAX_CHUNKS) throw new Error(CUT_SHORT);
    chunks.set(type, data.subarray(start, at));
  }
  const text = chunks.get(JSON_CHUNK);
  if (!text) throw new Error(CUT_SHORT);
  return { text, binary: chunks.get(BINARY_CHUNK) ?? null };
}

function otherVersion(): Error {
  return new Error("this is not glTF version 2, and only that works. Convert it first.");
}
