/**
 * How long a sound file is, without decoding it. worldroom/worlds/sound_files.py has the same
 * rules, and the reasons.
 */

import { Unfit } from "../matrix/connection";

export const RATE = 48_000;
export const MAX_SOUND_BYTES = 32 * 2 ** 20;
export const MAX_SOUND_S = 600;
const MIN_SOUND_S = 0.02;
const MIN_RATE = 8000;
const MAX_RATE = 96_000;
const MAX_CHUNKS = 64;
const MAX_OGG_SEGMENTS = 1_000_000;
const MP3_SEARCH_BYTES = 16 * 1024;
const MPEG1_KBPS = [0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320];
const MPEG2_KBPS = [0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160];
const MP3_RATES = [44_100, 48_000, 32_000];
const PAGE = "OggS\0";
const UNKNOWN = "it is not MP3, Ogg Vorbis, Ogg Opus or uncompressed WAV";
const TOO_LONG = `it is over ${MAX_SOUND_S / 60} minutes long`;
const DAMAGED = "it is damaged";

export interface Measure {
  /** At 48 kHz. */
  samples: number;
  channels: number;
  /** Only the bytes between these were counted, so a decoder gets no others. */
  start: number;
  end: number;
}

class Bytes extends DataView<ArrayBuffer> {
  /** 0 past the end. */
  at(offset: number): number {
    return offset < this.byteLength ? this.getUint8(offset) : 0;
  }

  has(offset: number, ...texts: string[]): boolean {
    return texts.some((text) => {
      if (offset + text.length > this.byteLength) return false;
      for (let n = 0; n < text.length; n++) {
        if (this.getUint8(offset + n) !== text.charCodeAt(n)) return false;
      }
      return true;
    });
  }
}

/** Throws `Unfit`. */
export function measure(file: ArrayBuffer): Measure {
  if (file.byteLength > MAX_SOUND_BYTES) {
    throw new Unfit(`it is over ${MAX_SOUND_BYTES / 2 ** 20} MiB`);
  }
  const data = new Bytes(file);
  try {
    if (data.has(0, "RIFF") && data.has(8, "WAVE")) return wav(data);
    return data.has(0, PAGE) ? ogg(data) : mp3(data);
  } catch (error) {
    throw error instanceof RangeError ? new Unfit(DAMAGED) : error;
  }
}

function checked(count: number, rate: number, channels: number, start: number, end: number) {
  if (channels !== 1 && channels !== 2) throw new Unfit("it is neither mono nor stereo");
  if (rate < MIN_RATE || rate > MAX_RATE) {
    throw new Unfit(`its sample rate is not from ${MIN_RATE / 1000} to ${MAX_RATE / 1000} kHz`);
  }
  if (count > MAX_SOUND_S * rate) throw new Unfit(TOO_LONG);
  if (count < MIN_SOUND_S * rate) throw new Unfit(`it is under ${MIN_SOUND_S * 1000} ms long`);
  return { samples: Math.floor((count * RATE) / rate), channels, start, end };
}

function wav(data: Bytes): Measure {
  let [at, channels, rate, bits] = [12, 0, 0, 0];
  for (let chunk = 0; chunk < MAX_CHUNKS; chunk++) {
    const size = data.getUint32(at + 4, true);
    at += 8;
    if (data.has(at - 8, "fmt ") && !bits) {
      const coding = data.getUint16(data.getUint16(at, true) === 0xfffe ? at + 24 : at, true);
      channels = data.getUint16(at + 2, true);
      rate = data.getUint32(at + 4, true);
      bits = data.getUint16(at + 14, true);
      if (![1, 3].includes(coding) || ![8, 16, 24, 32, 64].includes(bits)) throw new Unfit(UNKNOWN);
    } else if (data.has(at - 8, "data") && bits && channels) {
      const end = Math.min(at + size, data.byteLength);
      return checked(Math.floor(((end - at) * 8) / (bits * channels)), rate, channels, 0, end);
    }
    at += size + (size % 2);
  }
  throw new Unfit(DAMAGED);
}

function mp3(data: Bytes): Measure {
  const { start, rate } = firstMp3Frame(data);
  const each = rate >= 32_000 ? 1152 : 576;
  let [count, end, channels] = [0, start, 1];
  while (count <= (MAX_SOUND_S + 1) * rate) {
    const frame = mp3Frame(data, end);
    if (frame?.rate !== rate || end + frame.size > data.byteLength) break;
    count += each;
    end += frame.size;
    channels = Math.max(channels, frame.channels);
  }
  return checked(count - mp3Padding(data, start, each), rate, channels, start, end);
}

function firstMp3Frame(data: Bytes) {
  const tagSize = [6, 7, 8, 9].reduce((size, at) => (size << 7) | (data.at(at) & 0x7f), 0);
  const from = data.has(0, "ID3") ? 10 + tagSize : 0;
  for (let start = from; start < from + MP3_SEARCH_BYTES - 1; start++) {
    const frame = mp3Frame(data, start);
    if (frame && mp3Frame(data, start + frame.size)?.rate === frame.rate) {
      return { start, rate: frame.rate };
    }
  }
  throw new Unfit(UNKNOWN);
}

/** Null if no frame of layer III starts here. */
function mp3Frame(data: Bytes, at: number) {
  if (at + 4 > data.byteLength || (data.getUint16(at) & 0xffe6) !== 0xffe2) return null;
  const [version, fields] = [(data.at(at + 1) >> 3) & 3, data.at(at + 2)];
  const kbps = (version === 3 ? MPEG1_KBPS : MPEG2_KBPS)[fields >> 4];
  const rate = (MP3_RATES[(fields >> 2) & 3] ?? 0) >> (version ? 3 - version : 2);
  if (version === 1 || !kbps || !rate) return null;
  const size = Math.floor(((version === 3 ? 144_000 : 72_000) * kbps) / rate) + ((fields >> 1) & 1);
  return { size, rate, channels: data.at(at + 3) >> 6 === 3 ? 1 : 2 };
}

/** The samples that an encoder's note in the first frame disowns, that frame's included. */
function mp3Padding(data: Bytes, start: number, each: number): number {
  const [mono, stereo] = each === 1152 ? [17, 32] : [9, 17];
  let at = start + 4 + (data.at(start + 3) >> 6 === 3 ? mono : stereo);
  if (!data.has(at, "Xing", "Info")) return 0;
  const flags = data.getUint8(at + 7);
  at += [4, 4, 100, 4].reduce((sum, size, bit) => sum + size * ((flags >> bit) & 1), 8);
  if (!data.has(at, "LAME", "Lavf", "Lavc")) return each;
  const both = data.getUint32(at + 20);
  return each + ((both >> 12) & 0xfff) + (both & 0xfff);
}

function ogg(data: Bytes): Measure {
  const { packets, granule, end } = oggPackets(data);
  const [head] = packets;
  if (head === undefined) throw new Unfit(DAMAGED);
  let [channels, rate, count, most] = [0, RATE, granule, 0];
  if (data.has(head, "OpusHead")) {
    channels = data.at(head + 9);
    count -= data.getUint16(head + 10, true);
    most = packets.slice(2).reduce((sum, at) => sum + opusSamples(data, at), 0);
  } else if (data.has(head, "\x01vorbis")) {
    channels = data.at(head + 11);
    rate = data.getUint32(head + 12, true);
    most = Math.floor(((packets.length - 3) * 2 ** (data.getUint8(head + 28) >> 4)) / 2);
  } else throw new Unfit(UNKNOWN);
  const found = checked(Math.min(count, most), rate, channels, 0, end);
  if (most > 2 * MAX_SOUND_S * rate) throw new Unfit(TOO_LONG);
  return found;
}

/** Of the first stream, up to any other: where its packets start, its length, and its end. */
function oggPackets(data: Bytes) {
  const [all, packets] = [new Uint8Array(data.buffer), [] as number[]];
  let [at, granule, segments, isNew] = [0, 0, 0, true];
  while (data.has(at, PAGE) && at + 27 <= all.length) {
    const count = data.at(at + 26);
    let body = at + 27 + count;
    const sizes = all.subarray(at + 27, body);
    const end = sizes.reduce((sum, size) => sum + size, body);
    const isOther = data.at(at + 5) & 2 || data.getUint32(at + 14) !== data.getUint32(14);
    if (end > all.length || (at && isOther)) break;
    segments += 1 + count;
    if (segments > MAX_OGG_SEGMENTS) throw new Unfit(DAMAGED);
    for (let inside = at + 1; inside < end; inside++) {
      if (all[inside] === 0x4f && data.has(inside, PAGE)) throw new Unfit(DAMAGED);
    }
    for (const size of sizes) {
      if (isNew) packets.push(body);
      body += size;
      isNew = size < 255;
    }
    granule = Math.max(granule, Number(data.getBigInt64(at + 6, true)));
    at = end;
  }
  return { packets, granule, end: at };
}

/** RFC 6716, section 3.1. */
function opusSamples(data: Bytes, at: number): number {
  const [config, code] = [data.at(at) >> 3, data.at(at) & 3];
  const silk = Math.min(480 << (config % 4), 2880);
  const each = config < 12 ? silk : config < 16 ? 480 << (config % 2) : 120 << (config % 4);
  return each * (code === 3 ? data.at(at + 1) & 0x3f : Math.min(code + 1, 2));
}
