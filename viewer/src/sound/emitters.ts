/** Finds what a scene plays. worldroom/worlds/gltf/meaning/sounds.py has the same rules. */

import { Vector3 } from "three";
import type { GLTFParser } from "three/addons/loaders/GLTFLoader.js";
import { type Json, objectOrEmpty } from "../wire/json";
import { forgiving, list, Malformed, number, positionIn } from "../world/meaning/fields";
import { frameOf, type Placed, placeNodes } from "../world/meaning/tree";
import { measure } from "./files";
import { DISTANCE_MODELS, type Emitter, type SoundFile, type Spread } from "./playback";

const AUDIO = ["KHR_audio_emitter", "KHR_audio", "OMI_audio_emitter"];
const AUDIO_FORMATS = ["OMI_audio_ogg_vorbis", "OMI_audio_opus"];
/** Those that are broken or never start count too. */
const MAX_SOUNDS = 256;
const MAX_EMBEDDED_BYTES = 64 * 2 ** 20;
const MAX_GAIN = 10;
const MAX_COORDINATE_M = 8000;
const MIN_REFERENCE_M = 0.01;
const FAR_M = 10_000;
const HUBS_DEFAULTS = { gain: 0.5, refDistance: 5, rolloffFactor: 5, coneOuterGain: 0.9 };

/** A sound whose file is still a buffer view's index, or a URI. */
interface Found {
  at: number | string;
  gain: number;
  loop: boolean;
  spread: Spread | null;
}

/** A sound that is broken is left out. */
export async function readEmitters(parser: GLTFParser): Promise<Emitter[]> {
  const files = new Map<number | string, SoundFile | null>();
  let room = MAX_EMBEDDED_BYTES;
  const embedded = async (at: number | string) => {
    const inline = typeof at === "string" ? bytesOf(at) : null;
    const { byteLength } = inline ?? parser.json.bufferViews[at];
    if (!(byteLength <= room)) return null;
    room -= byteLength;
    const file: ArrayBuffer = inline ?? (await parser.getDependency("bufferView", Number(at)));
    measure(file);
    return file;
  };
  const emitters: Emitter[] = [];
  for (const { at, gain, loop, spread } of new Finder(parser.json).found) {
    if (typeof at === "string" && at.startsWith("mxc://")) files.set(at, at);
    if (!files.has(at)) files.set(at, await embedded(at).catch(() => null));
    const file = files.get(at);
    if (file) emitters.push({ playback: { file, gain, loop, startS: null }, spread });
  }
  return emitters;
}

class Finder {
  readonly found: Found[] = [];
  private tried = 0;

  constructor(private readonly json: Json) {
    const scene = objectOrEmpty(list(json.scenes)[Number(json.scene ?? 0)]);
    this.attached(objectOrEmpty(scene.extensions));
    for (const placed of placeNodes(json)) {
      this.attached(placed.extensions, placed);
      if ("audio" in placed.hubs) forgiving(() => this.hubs(placed));
    }
  }

  private attached(extensions: Json, placed?: Placed): void {
    const name = AUDIO.find((name) => name in extensions);
    if (!name) return;
    const fields = objectOrEmpty(extensions[name]);
    const tables = objectOrEmpty(objectOrEmpty(this.json.extensions)[name]);
    const listed = fields.emitters ?? fields.audioEmitters;
    const single = fields.emitter ?? fields.audioEmitter ?? null;
    const alone = single === null ? [] : [single];
    const emitters = tables.emitters ?? tables.audioEmitters;
    for (const index of Array.isArray(listed) ? listed : alone) {
      if (this.tried >= MAX_SOUNDS) return;
      const before = this.tried;
      forgiving(() => this.emitter(entry(emitters, index), tables, placed));
      this.tried = Math.max(this.tried, before + 1);
    }
  }

  private emitter(emitter: Json, tables: Json, placed?: Placed): void {
    const fields = { ...emitter, ...objectOrEmpty(emitter.positional) };
    const spread = placed && emitter.type === "positional" ? spreadOf(fields, placed, -1, 1) : null;
    const [gain, sources] = [number(emitter, "gain", 1), tables.sources ?? tables.audioSources];
    // The first drafts: a source is a file, and the emitter plays it.
    if ("source" in emitter) {
      this.takeRoom();
      if (emitter.playing !== true && emitter.autoPlay !== true) return;
      this.add(entry(sources, emitter.source), gain, emitter.loop === true, spread);
      return;
    }
    for (const index of list(emitter.sources)) {
      this.takeRoom();
      forgiving(() => {
        const source = entry(sources, index);
        if ((source.autoplay ?? source.autoPlay) !== true) return;
        const formats = AUDIO_FORMATS.map((name) => objectOrEmpty(source.extensions)[name]);
        const named = [source, ...formats.map(objectOrEmpty)].find((each) => "audio" in each);
        const file = entry(tables.audio, named?.audio);
        this.add(file, gain * number(source, "gain", 1), source.loop === true, spread);
      });
    }
  }

  private hubs(placed: Placed): void {
    this.takeRoom();
    const audio = objectOrEmpty(placed.hubs.audio);
    const older = "volume" in audio ? { gain: audio.volume } : {};
    const params = objectOrEmpty(placed.hubs["audio-params"]);
    const fields: Json = { ...HUBS_DEFAULTS, ...older, ...audio, ...params };
    if (audio.autoPlay === false) return;
    const spread =
      fields.audioType === "stereo" ? null : spreadOf(fields, placed, 1, Math.PI / 180);
    this.add({ uri: audio.src }, number(fields, "gain", 1), audio.loop !== false, spread);
  }

  private add({ bufferView, uri }: Json, gain: number, loop: boolean, spread: Spread | null): void {
    const usable = typeof uri === "string" && (uri.startsWith("mxc://") || /^data:/i.test(uri));
    const inView = (bufferView ?? null) !== null;
    const at = inView ? positionIn(this.json.bufferViews, bufferView) : usable && uri;
    if (at !== false) this.found.push({ at, gain: Math.min(gain, MAX_GAIN), loop, spread });
  }

  private takeRoom(): void {
    if (this.tried >= MAX_SOUNDS) throw new Malformed();
    this.tried++;
  }
}

/** `radians` is the unit of its angles. */
function spreadOf(fields: Json, { matrix }: Placed, alongZ: number, radians: number): Spread {
  const position = new Vector3().setFromMatrixPosition(matrix);
  const model = DISTANCE_MODELS.find((name) => name === (fields.distanceModel ?? "inverse"));
  if (!model || ![...position].every((part) => Math.abs(part) <= MAX_COORDINATE_M)) {
    throw new Malformed();
  }
  const referenceM = Math.max(number(fields, "refDistance", 1), MIN_REFERENCE_M);
  return {
    position,
    ahead: new Vector3().setFromMatrixColumn(frameOf(matrix), 2).multiplyScalar(alongZ),
    model,
    referenceM,
    rolloff: number(fields, "rolloffFactor", 1),
    maxM: Math.max(number(fields, "maxDistance", 0) || FAR_M, referenceM + MIN_REFERENCE_M),
    inner: number(fields, "coneInnerAngle", (2 * Math.PI) / radians) * radians,
    outer: number(fields, "coneOuterAngle", (2 * Math.PI) / radians) * radians,
    outerGain: Math.min(number(fields, "coneOuterGain", 0), 1),
  };
}

function entry(entries: unknown, index: unknown): Json {
  return objectOrEmpty(list(entries)[positionIn(entries, index)]);
}

function bytesOf(dataUri: string): ArrayBuffer {
  const comma = dataUri.indexOf(",");
  const payload = dataUri
    .slice(comma + 1)
    .replace(/%([0-9a-f]{2})/gi, (_, hex) => String.fromCharCode(Number.parseInt(hex, 16)));
  const text = /;base64$/i.test(dataUri.slice(0, comma)) ? atob(payload) : payload;
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return bytes.buffer;
}
