/** What a file is, by its content. Its name and the type that the system gives it do not count. */

import { readSvg } from "../../drawing/card/svg";
import { reasonOf } from "../../errors";
import { measure } from "../../sound/files";

export const MAX_FILE_BYTES = 64 * 2 ** 20;
const HEAD_BYTES = 64;
const UNKNOWN =
  "it is not a glTF model, PNG, JPEG, WebP, GIF or SVG picture, WebM or MP4 video, " +
  "or MP3, Ogg or WAV sound. Convert it to one of those";

export interface Sniffed {
  kind: "model" | "picture" | "video" | "sound";
  mediaType: string;
}

const SIGNS: [RegExp, Sniffed["kind"], string][] = [
  // Which form of glTF it is, if any, comes out when it is read.
  [/^(glTF|PK|(\xef\xbb\xbf)?\s*\{)/, "model", "model/gltf-binary"],
  [/^\x89PNG/, "picture", "image/png"],
  [/^\xff\xd8\xff/, "picture", "image/jpeg"],
  [/^GIF8/, "picture", "image/gif"],
  [/^RIFF.{4}WEBP/s, "picture", "image/webp"],
  [/^.E\xdf\xa3/s, "video", "video/webm"],
  [/^RIFF.{4}WAVE/s, "sound", "audio/wav"],
  [/^OggS/, "sound", "audio/ogg"],
  [/^(ID3|\xff[\xe2\xe3\xf2\xf3\xfa\xfb])/, "sound", "audio/mpeg"],
];

/** Before the file is read. Throws, as `sniff` does, with the reason and what to do. */
export function checkSize(bytes: number): void {
  if (bytes === 0) throw new Error("it is empty");
  if (bytes > MAX_FILE_BYTES) {
    throw new Error(`it is over ${MAX_FILE_BYTES / 2 ** 20} MiB. Make it smaller`);
  }
}

export function sniff(bytes: ArrayBuffer): Sniffed {
  checkSize(bytes.byteLength);
  const head = latin1(bytes, 0, HEAD_BYTES);
  if (head.startsWith("ftyp", 4)) return mp4(bytes, head.slice(8, 12));
  const [, kind, mediaType] = SIGNS.find(([sign]) => sign.test(head)) ?? [];
  if (kind === "sound") checkSound(bytes);
  if (kind && mediaType) return { kind, mediaType };
  const isPage = /<(!doctype )?html/i.test(head);
  if (!isPage && readSvg(bytes)) return { kind: "picture", mediaType: "image/svg+xml" };
  throw new Error(UNKNOWN);
}

function checkSound(bytes: ArrayBuffer): void {
  try {
    measure(bytes);
  } catch (error) {
    throw new Error(`${reasonOf(error)}. Use up to 10 minutes of MP3, Ogg or WAV`);
  }
}

/** These may play here, and would not for others. */
function mp4(bytes: ArrayBuffer, brand: string): Sniffed {
  if (/^(hei|mif1|msf1|avi[fs])/.test(brand)) {
    throw new Error("it is a HEIC or AVIF picture. Convert it to JPEG or PNG");
  }
  if (/^M4[AB]/.test(brand)) throw new Error("it is an M4A sound. Convert it to MP3 or Ogg");
  if (codingsIn(bytes).some((coding) => /^(hvc1|hev1|dvh|ap(c|4)|mp4v)/.test(coding))) {
    throw new Error("it is not H.264, VP8, VP9 or AV1 video. Convert it to one of those");
  }
  return { kind: "video", mediaType: "video/mp4" };
}

/** Of each track, from its first sample description. */
function codingsIn(bytes: ArrayBuffer, from = 0, end = bytes.byteLength, depth = 0): string[] {
  const [view, found] = [new DataView(bytes), [] as string[]];
  const wanted = ["moov", "trak", "mdia", "minf", "stbl", "stsd"][depth];
  for (let at = from, size = 8; at + 16 <= end && size >= 8; at += size) {
    size = view.getUint32(at);
    if (size === 1) size = Number(view.getBigUint64(at + 8));
    if (latin1(bytes, at + 4, 4) !== wanted) continue;
    if (wanted === "stsd") found.push(latin1(bytes, at + 20, 4));
    else found.push(...codingsIn(bytes, at + 8, Math.min(end, at + size), depth + 1));
  }
  return found;
}

function latin1(bytes: ArrayBuffer, from: number, length: number): string {
  return String.fromCharCode(...new Uint8Array(bytes).subarray(from, from + length));
}

/**
 * Each model with the side files that it names, and every other file alone. Only a `.gltf` is
 * looked into: it is the form that comes in pieces.
 */
export async function bundlesOf(files: File[]): Promise<[File, ...File[]][]> {
  const folded = (path: string) => path.split(/[/\\]/).at(-1)?.normalize().toLowerCase();
  const sides = new Map<File, File[]>();
  for (const file of files.length > 1 ? files : []) {
    const uris =
      file.size <= MAX_FILE_BYTES && /\.gltf$/i.test(file.name) ? await urisIn(file) : [];
    const names = new Set(uris.map(folded));
    sides.set(
      file,
      files.filter((other) => other !== file && names.has(folded(other.name))),
    );
  }
  const taken = new Set([...sides.values()].flat());
  return files.filter((file) => !taken.has(file)).map((file) => [file, ...(sides.get(file) ?? [])]);
}

async function urisIn(file: File): Promise<string[]> {
  try {
    const { buffers, images } = JSON.parse(await file.text());
    const uris: string[] = [buffers, images].flat().map((entry) => String(entry?.uri ?? "data:"));
    const named = uris.filter((uri) => !uri.startsWith("data:"));
    return named.flatMap((uri) => [uri, uri.replace(/(%[\da-f]{2})+/gi, decodeURIComponent)]);
  } catch {
    return []; // reading it as a model will say what is wrong
  }
}
