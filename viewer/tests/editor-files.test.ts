import assert from "node:assert/strict";
import { test } from "node:test";
import { bundlesOf, checkSize, MAX_FILE_BYTES, sniff } from "../src/editor/files/sniff";

const bytesOf = (text: string, encoding: BufferEncoding = "latin1") =>
  new Uint8Array(Buffer.from(text, encoding)).buffer;
const u32 = (value: number, order: "BE" | "LE") => {
  const bytes = Buffer.alloc(4);
  bytes[`writeUInt32${order}`](value);
  return bytes.toString("latin1");
};
const box = (type: string, content: string) => u32(8 + content.length, "BE") + type + content;

function mp4(brand: string, coding: string): string {
  const description = box("stsd", `${"\0".repeat(8)}${box(coding, "\0".repeat(8))}`);
  const movie = ["stbl", "minf", "mdia", "trak", "moov"].reduce(
    (inner, type) => box(type, inner),
    description,
  );
  return box("ftyp", `${brand}\0\0\0\0`) + box("mdat", "hvc1".repeat(9)) + movie;
}

function wav(channels: string): string {
  const format = `\x01\0${channels}\0${u32(8000, "LE")}${u32(8000, "LE")}\x01\0\x08\0`;
  return `RIFF\0\0\0\0WAVEfmt ${u32(16, "LE")}${format}data${u32(4000, "LE")}${"x".repeat(4000)}`;
}

test("a file's kind is told by its content", () => {
  const files = {
    "model model/gltf-binary": ["glTF\x02\0\0\0", '\xef\xbb\xbf\r\n {"asset": {}}', "PK\x03\x04"],
    "picture image/png": ["\x89PNG\r\n"],
    "picture image/jpeg": ["\xff\xd8\xff\xe1"],
    "picture image/gif": ["GIF89a"],
    "picture image/webp": ["RIFF\n\0\0\0WEBPVP8 "],
    "picture image/svg+xml": ['\xef\xbb\xbf<?xml version="1.0"?>\r\n<!-- a --><svg width="1"/>'],
    "video video/webm": ["\x1aE\xdf\xa3"],
    "video video/mp4": [mp4("isom", "avc1")],
    "sound audio/wav": [wav("\x01")],
    "sound audio/mpeg": [`\xff\xfb\x90\0${"\0".repeat(413)}`.repeat(3)],
  };
  for (const [expected, texts] of Object.entries(files)) {
    for (const text of texts) assert.equal(Object.values(sniff(bytesOf(text))).join(" "), expected);
  }
  assert.equal(sniff(bytesOf("\ufeff<svg/>", "utf16le")).kind, "picture");
});

test("what others could not see or hear is refused, with what to do", () => {
  const refusals: [string, RegExp][] = [
    ["", /empty/],
    ["%PDF-1.7", /not a glTF model.*Convert/],
    ["<!DOCTYPE html><body><svg/>", /not a glTF model/],
    [mp4("qt  ", "hvc1"), /not H\.264/],
    [mp4("heic", "hvc1"), /HEIC.*JPEG/],
    [mp4("M4A ", "mp4a"), /M4A.*MP3/],
    [wav("\x06"), /neither mono nor stereo/],
    ["OggS\0", /damaged/],
  ];
  for (const [text, words] of refusals) assert.throws(() => sniff(bytesOf(text)), words);
  checkSize(MAX_FILE_BYTES);
  assert.throws(() => checkSize(MAX_FILE_BYTES + 1), /over 64 MiB/);
});

test("a model's side files go with it, and the other files stay apart", async () => {
  const json = { buffers: [{ uri: "Tree.bin" }], images: [{ uri: "maps/b%C3%A4rk%201.png" }, {}] };
  const contents = {
    "tree.BIN": "",
    "tree.GLTF": JSON.stringify(json),
    "ba\u0308rk 1.png": "",
    "poster.png": "",
    "cut.gltf": "{",
  };
  const files = Object.entries(contents).map(([name, text]) => new File([text], name));
  assert.deepEqual(
    (await bundlesOf(files)).map((bundle) => bundle.map(({ name }) => name)),
    [["tree.GLTF", "tree.BIN", "ba\u0308rk 1.png"], ["poster.png"], ["cut.gltf"]],
  );
});
