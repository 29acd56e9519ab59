/** Packs a model and its side files into one GLB, as worldroom/worlds/gltf/packing.py does. */

import { isObject, type Json, objectOrEmpty } from "../wire/json";
import { type Bytes, wrap } from "./container";

const MAX_SIDE_FILES = 10_000;
/** Lists in root extensions whose entries, like images, have a `uri` or else a `bufferView`. */
const MEDIA_TABLES = Object.entries({
  EXT_lights_ies: "lights",
  KHR_audio: "audio",
  KHR_audio_emitter: "audio",
  MSFT_audio_emitter: "clips",
  OMI_audio_emitter: "audioSources",
});
const MEDIA_TYPES: Record<string, string> = {
  ...{ png: "image/png", jpg: "image/jpeg", jpeg: "image/jpeg", webp: "image/webp" },
  ...{ avif: "image/avif", ktx2: "image/ktx2", hdr: "image/vnd.radiance" },
  ...{ mp3: "audio/mpeg", ogg: "audio/ogg", wav: "audio/wav" },
};

type Read = (uri: string) => Promise<Bytes>;

/** Null if it needs no other file. It changes `json`. */
export async function pack(json: Json, binary: Bytes | null, read: Read) {
  const media = mediaOf(json).filter(isOutside);
  const count = media.length + entries(json.buffers).filter(isOutside).length;
  if (count === 0) return null;
  if (count > MAX_SIDE_FILES) throw new Error("it has too many side files. Export it as a .glb.");
  const chunk = new Chunk(read);
  const buffer: Json = {};
  await mergeBuffers(json, binary, chunk, buffer);
  const views = entries(json.bufferViews);
  for (const entry of media) {
    const uri = String(entry.uri);
    entry.bufferView = views.push({ buffer: 0, ...(await chunk.place(uri)) }) - 1;
    entry.mimeType ??= MEDIA_TYPES[uri.split(".").pop()?.toLowerCase() ?? ""];
    entry.mimeType ??= "application/octet-stream";
    delete entry.uri;
  }
  buffer.byteLength = chunk.size;
  return wrap({ ...json, bufferViews: views }, chunk.parts);
}

/** The binary chunk. A file is stored once, however often it is named. */
class Chunk {
  readonly parts: Bytes[] = [];
  size = 0;
  private readonly placed = new Map<string, { byteOffset: number; byteLength: number }>();

  constructor(private readonly read: Read) {}

  async place(uri: string) {
    const place = this.placed.get(uri) ?? this.append(await this.read(uri));
    this.placed.set(uri, place);
    return place;
  }

  append(data: Bytes) {
    const [byteOffset, padding] = [this.size, new Uint8Array(-data.length & 3)];
    this.parts.push(data, padding);
    this.size += data.length + padding.length;
    return { byteOffset, byteLength: data.length };
  }
}

/** `merged` takes all the data. Other buffers, embedded or meshopt's placeholders, follow it. */
async function mergeBuffers(json: Json, binary: Bytes | null, chunk: Chunk, merged: Json) {
  const buffers = [merged];
  const moves: { buffer: number; byteOffset: number; byteLength: number }[] = [];
  for (const entry of entries(json.buffers)) {
    if (isOutside(entry)) moves.push({ buffer: 0, ...(await chunk.place(String(entry.uri))) });
    else if (binary && !entry.uri && !moves.length)
      moves.push({ buffer: 0, ...chunk.append(binary) });
    else moves.push({ buffer: buffers.push(entry) - 1, byteOffset: 0, byteLength: Infinity });
  }
  json.buffers = buffers;
  for (const view of entries(json.bufferViews)) {
    const { EXT_meshopt_compression: ext, KHR_meshopt_compression: khr } = objectOrEmpty(
      view.extensions,
    );
    for (const range of entries([view, ext, khr])) {
      const [move, offset] = [moves[Number(range.buffer)], Number(range.byteOffset ?? 0)];
      // Once merged, a view that overran its own buffer would read the next one unnoticed.
      if (!move || !(offset + Number(range.byteLength) <= move.byteLength)) {
        throw new Error("a side file is cut short, or belongs to another model. Export it again.");
      }
      Object.assign(range, { buffer: move.buffer, byteOffset: move.byteOffset + offset });
    }
  }
}

function mediaOf(json: Json): Json[] {
  const extensions = objectOrEmpty(json.extensions);
  const tables = MEDIA_TABLES.flatMap(([name, key]) =>
    entries(objectOrEmpty(extensions[name])[key]),
  );
  // A radio stream cannot be packed, and the scene does not depend on it.
  return [...entries(json.images), ...tables.filter(({ uri }) => !isRemote(String(uri)))];
}

export function isRemote(uri: string): boolean {
  return /^([a-z][a-z0-9+.-]+:)?\/\//i.test(uri) && !/^file:/i.test(uri);
}

function isOutside({ uri }: Json): boolean {
  return typeof uri === "string" && uri !== "" && !/^data:/i.test(uri);
}

function entries(table: unknown): Json[] {
  return Array.isArray(table) ? table.filter(isObject) : [];
}
