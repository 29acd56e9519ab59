/** Lists a ZIP archive by its central directory, and unpacks only the members that are read. */

import { type Bytes, viewOf } from "./container";

const [END, ENTRY] = [0x06054b50, 0x02014b50];
const [END_BYTES, ENTRY_BYTES, LOCAL_HEADER_BYTES] = [22, 46, 30];
const MAX_COMMENT_BYTES = 0xffff;
const MAX_ENTRIES = 20_000;
const [STORED, DEFLATED] = [0, 8];
const PIECE_BYTES = 16 * 1024;
const UNPACK = "Unpack it, and choose the model together with its files.";
const DAMAGED = `the archive is cut short, damaged or in the ZIP64 format. ${UNPACK}`;

/** A file that was chosen, or is in an archive. */
export interface Member {
  path: string;
  size: number;
  read(): Promise<Bytes>;
}

export function isZip(data: Bytes): boolean {
  return data[0] === 0x50 && data[1] === 0x4b && (data[2] === 3 || data[2] === 5);
}

export function membersOf(data: Bytes): Member[] {
  try {
    return list(data).filter(({ path }) => !/\/$|(^|\/)(__MACOSX\/|\._)/.test(path));
  } catch (error) {
    throw error instanceof RangeError ? new Error(DAMAGED) : error;
  }
}

function list(data: Bytes): Member[] {
  const view = viewOf(data);
  const [u16, u32] = [
    (at: number) => view.getUint16(at, true),
    (at: number) => view.getUint32(at, true),
  ];
  let end = data.length - END_BYTES;
  while (u32(end) !== END) {
    if (--end < data.length - END_BYTES - MAX_COMMENT_BYTES) throw new Error(DAMAGED);
  }
  const count = u16(end + 10);
  if (count > MAX_ENTRIES) throw new Error(`the archive holds too many files. ${UNPACK}`);
  const members: Member[] = [];
  for (let at = u32(end + 16); members.length < count; ) {
    if (u32(at) !== ENTRY) throw new Error(DAMAGED);
    const [isEncrypted, method] = [(u16(at + 8) & 1) === 1, u16(at + 10)];
    const [packedSize, size, local] = [u32(at + 20), u32(at + 24), u32(at + 42)];
    const name = data.subarray(at + ENTRY_BYTES, at + ENTRY_BYTES + u16(at + 28));
    const start = local + LOCAL_HEADER_BYTES + u16(local + 26) + u16(local + 28);
    const read = async () => {
      if (isEncrypted) throw new Error(`the archive is encrypted. ${UNPACK}`);
      return unpack(data.subarray(start, start + packedSize), method, size);
    };
    members.push({ path: new TextDecoder().decode(name).replaceAll("\\", "/"), size, read });
    at += ENTRY_BYTES + name.length + u16(at + 30) + u16(at + 32);
  }
  return members;
}

/** It takes no more memory than `size`, whatever the stream holds. */
async function unpack(packed: Bytes, method: number, size: number): Promise<Bytes> {
  if (method === STORED && packed.length === size) return packed;
  if (method !== DEFLATED) throw new Error(`the archive is not compressed by Deflate. ${UNPACK}`);
  const whole = new Uint8Array(size);
  let done = 0;
  try {
    for await (const piece of inflated(packed, "deflate-raw")) {
      whole.set(piece, done);
      done += piece.length;
    }
  } catch {
    throw new Error(DAMAGED);
  }
  if (done !== size) throw new Error(DAMAGED);
  return whole;
}

/** It is fed in small pieces, since a browser unpacks all of one at once, to 1,000 times its size. */
export async function* inflated(packed: Bytes, format: CompressionFormat): AsyncIterable<Bytes> {
  let start = 0;
  const pieces = new ReadableStream<BufferSource>({
    pull(stream) {
      if (start >= packed.length) return stream.close();
      stream.enqueue(packed.slice(start, start + PIECE_BYTES));
      start += PIECE_BYTES;
    },
  });
  const reader = pieces.pipeThrough(new DecompressionStream(format)).getReader();
  try {
    for (let next = await reader.read(); !next.done; next = await reader.read()) yield next.value;
  } finally {
    reader.cancel().catch(() => {});
  }
}
