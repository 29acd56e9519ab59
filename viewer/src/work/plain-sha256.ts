/** SHA-256 by FIPS 180-4, for where there is no `crypto.subtle`. */

import { nextTurn } from "./turns";

const BLOCK_BYTES = 64;
/** About 30 ms of work, after which other work gets a turn. */
const SLICE_BYTES = 2 * 2 ** 20;

export async function plainSha256(bytes: ArrayBuffer): Promise<ArrayBuffer> {
  const state = Int32Array.from(PRIMES.slice(0, 8), (prime) => fractionBits(Math.sqrt(prime)));
  const left = bytes.byteLength % BLOCK_BYTES;
  const whole = bytes.byteLength - left;
  for (let start = 0; start < whole; start += SLICE_BYTES) {
    if (start > 0) await nextTurn();
    absorb(state, new DataView(bytes, start, Math.min(SLICE_BYTES, whole - start)));
  }
  const tail = new Uint8Array(left < BLOCK_BYTES - 8 ? BLOCK_BYTES : 2 * BLOCK_BYTES);
  tail.set(new Uint8Array(bytes, whole));
  tail[left] = 0x80;
  const padded = new DataView(tail.buffer);
  padded.setBigUint64(tail.length - 8, BigInt(bytes.byteLength) * 8n);
  absorb(state, padded);
  const digest = new DataView(new ArrayBuffer(32));
  for (const [index, word] of state.entries()) digest.setInt32(4 * index, word);
  return digest.buffer;
}

const PRIMES: number[] = [];
for (let number = 2; PRIMES.length < 64; number++) {
  if (PRIMES.every((prime) => number % prime !== 0)) PRIMES.push(number);
}
const fractionBits = (root: number) => ((root % 1) * 2 ** 32) | 0;
const ROUND_CONSTANTS = Int32Array.from(PRIMES, (prime) => fractionBits(Math.cbrt(prime)));
const rotated = (word: number, bits: number) => (word >>> bits) | (word << (32 - bits));
const at = (words: Int32Array, index: number) => words[index] as number;

function absorb(state: Int32Array, blocks: DataView): void {
  const words = new Int32Array(64);
  for (let start = 0; start < blocks.byteLength; start += BLOCK_BYTES) {
    for (let index = 0; index < 16; index++) words[index] = blocks.getInt32(start + 4 * index);
    for (let index = 16; index < 64; index++) {
      const early = at(words, index - 15);
      const late = at(words, index - 2);
      words[index] =
        at(words, index - 16) +
        (rotated(early, 7) ^ rotated(early, 18) ^ (early >>> 3)) +
        at(words, index - 7) +
        (rotated(late, 17) ^ rotated(late, 19) ^ (late >>> 10));
    }
    compress(state, words);
  }
}

function compress(state: Int32Array, words: Int32Array): void {
  let [a, b, c, d] = [at(state, 0), at(state, 1), at(state, 2), at(state, 3)];
  let [e, f, g, h] = [at(state, 4), at(state, 5), at(state, 6), at(state, 7)];
  for (let round = 0; round < 64; round++) {
    const choice = (rotated(e, 6) ^ rotated(e, 11) ^ rotated(e, 25)) + ((e & f) ^ (~e & g));
    const sum = (h + choice + at(ROUND_CONSTANTS, round) + at(words, round)) | 0;
    const majority = (rotated(a, 2) ^ rotated(a, 13) ^ rotated(a, 22)) + ((a & b) ^ (c & (a ^ b)));
    h = g;
    g = f;
    f = e;
    e = (d + sum) | 0;
    d = c;
    c = b;
    b = a;
    a = (sum + majority) | 0;
  }
  const sums = [a, b, c, d, e, f, g, h];
  for (let index = 0; index < 8; index++) state[index] = at(state, index) + (sums[index] as number);
}
