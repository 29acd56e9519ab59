/**
 * Poses and pose frames, little-endian:
 *
 *     header   u8 format, u8 warp, u32 epoch, u32 tick
 *     record   u24 entity, 3 × i24 millimetres, u32 smallest-three rotation
 */

import { integer, ProtocolError } from "./json";

export const FRAME_FORMAT = 1;
export const MAX_ENTITY = 0xffffff;
export const MAX_U32 = 0xffffffff;
const MAX_MM = 8_000_000;
const HEADER_BYTES = 10;
const RECORD_BYTES = 16;
const MAX_RECORDS = 68;

export type Vec3 = [x: number, y: number, z: number];
export type Quat = [x: number, y: number, z: number, w: number];
/** As on the wire: millimetres, and a packed rotation. */
export type Pose = [x: number, y: number, z: number, rotation: number];

export interface PoseRecord {
  entity: number;
  pose: Pose;
}

/** May be lost, repeated or late. The highest tick wins. */
export interface PoseFrame {
  warp: number;
  epoch: number;
  tick: number;
  records: PoseRecord[];
}

export function packRotation(rotation: Quat): number {
  const magnitudes = rotation.map(Math.abs);
  const largest = magnitudes.indexOf(Math.max(...magnitudes));
  const sign = (rotation[largest] ?? 0) < 0 ? -1 : 1;
  return rotation
    .filter((_, index) => index !== largest)
    .map((component) => Math.floor(sign * component * Math.SQRT2 * 511 + 0.5) + 511)
    .reduce((packed, field) => packed * 1024 + field, largest);
}

export function unpackRotation(packed: number): Quat {
  const fields = [20, 10, 0].map((shift) => (packed >>> shift) & 1023);
  const components = fields.map((field) => (field - 511) / (511 * Math.SQRT2));
  // In integers, so that every client agrees on a sum of exactly 1.
  const rest = 2 * 511 ** 2 - fields.reduce((sum, field) => sum + (field - 511) ** 2, 0);
  if (fields.includes(1023) || rest < 0) throw new ProtocolError("a rotation is malformed");
  components.splice(packed >>> 30, 0, Math.sqrt(rest / (2 * 511 ** 2)));
  return components as Quat;
}

/** A position beyond the world's edge is moved onto it. */
export function packPose([x, y, z]: Vec3, rotation: Quat): Pose {
  const mm = (metres: number) =>
    Math.max(-MAX_MM, Math.min(MAX_MM, Math.floor(metres * 1000 + 0.5)));
  return [mm(x), mm(y), mm(z), packRotation(rotation)];
}

export function positionOf([x, y, z]: Pose): Vec3 {
  return [x / 1000, y / 1000, z / 1000];
}

export function parsePose(value: unknown): Pose {
  if (!Array.isArray(value) || value.length !== 4) {
    throw new ProtocolError("a pose is not four integers");
  }
  const mm = (axis: number) => integer(value[axis], "a position", -MAX_MM, MAX_MM);
  const rotation = integer(value[3], "a rotation", 0, MAX_U32);
  unpackRotation(rotation);
  return [mm(0), mm(1), mm(2), rotation];
}

export function encodeFrame(frame: PoseFrame): Uint8Array<ArrayBuffer> {
  const bytes = new Uint8Array(HEADER_BYTES + frame.records.length * RECORD_BYTES);
  const view = new DataView(bytes.buffer);
  view.setUint8(0, FRAME_FORMAT);
  view.setUint8(1, frame.warp);
  view.setUint32(2, frame.epoch, true);
  view.setUint32(6, frame.tick, true);
  frame.records.forEach(({ entity, pose: [x, y, z, rotation] }, index) => {
    const start = HEADER_BYTES + index * RECORD_BYTES;
    [entity, x, y, z].forEach((value, field) => {
      view.setUint16(start + field * 3, value & 0xffff, true);
      view.setUint8(start + field * 3 + 2, (value >> 16) & 0xff);
    });
    view.setUint32(start + 12, rotation, true);
  });
  return bytes;
}

/** Throws only `ProtocolError`, whatever the bytes. */
export function decodeFrame(bytes: Uint8Array): PoseFrame {
  const count = (bytes.length - HEADER_BYTES) / RECORD_BYTES;
  if (!Number.isInteger(count) || count < 1 || count > MAX_RECORDS) {
    throw new ProtocolError(`a pose frame cannot be ${bytes.length} bytes long`);
  }
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  if (view.getUint8(0) !== FRAME_FORMAT) {
    throw new ProtocolError("a pose frame has an unknown format");
  }
  const i24 = (at: number) => view.getUint16(at, true) | (view.getInt8(at + 2) << 16);
  const records: PoseRecord[] = [];
  for (let at = HEADER_BYTES; at < bytes.length; at += RECORD_BYTES) {
    records.push({
      entity: i24(at) & MAX_ENTITY,
      pose: parsePose([i24(at + 3), i24(at + 6), i24(at + 9), view.getUint32(at + 12, true)]),
    });
  }
  return {
    warp: view.getUint8(1),
    epoch: view.getUint32(2, true),
    tick: view.getUint32(6, true),
    records,
  };
}
