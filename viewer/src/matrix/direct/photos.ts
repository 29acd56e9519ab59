/** The message that posts a photo. */

import { type Json, objectOrEmpty } from "../../wire/json";
import { Room } from "../room";
import type { State } from "./state";

interface Poster {
  userId: string;
  isEncrypted: boolean;
  upload(file: Blob, name: string): Promise<string>;
}

/** Uploads the file. What can be refused is refused before that, which nobody can take back. */
export async function photoMessage(poster: Poster, state: State, jpeg: Blob, w: number, h: number) {
  const levels = state.content("m.room.power_levels");
  const type = poster.isEncrypted ? "m.room.encrypted" : "m.room.message";
  const needed = Number(objectOrEmpty(levels.events)[type] ?? levels.events_default ?? 0);
  if (new Room(state.all).power(poster.userId) < needed) {
    throw new Error(`posting in this room takes power ${needed}. Ask a room admin`);
  }
  const time = new Date().toISOString().slice(0, 19).replace(/[-:]/g, "").replace("T", "-");
  const filename = `photo-${time}.jpg`;
  return {
    msgtype: "m.image",
    // Beside a filename, the body is a caption. It is also the line that those inside see.
    body: "Took a photo",
    filename,
    info: { mimetype: "image/jpeg", size: jpeg.size, w, h },
    ...(poster.isEncrypted
      ? { file: await uploadEncrypted(poster, jpeg) }
      : { url: await poster.upload(jpeg, filename) }),
  };
}

/** Gives the specification's `EncryptedFile`, of version 2. */
async function uploadEncrypted(poster: Poster, file: Blob): Promise<Json> {
  const { subtle } = crypto;
  const key = await subtle.generateKey({ name: "AES-CTR", length: 256 }, true, [
    "encrypt",
    "decrypt",
  ]);
  const counter = new Uint8Array(16);
  crypto.getRandomValues(counter.subarray(0, 8)); // the lower half counts blocks, from 0
  const cipher = { name: "AES-CTR", counter, length: 64 };
  const sealed = await subtle.encrypt(cipher, key, await file.arrayBuffer());
  return {
    v: "v2",
    url: await poster.upload(new Blob([sealed]), "photo"),
    key: await subtle.exportKey("jwk", key),
    iv: unpaddedBase64(counter),
    hashes: { sha256: unpaddedBase64(new Uint8Array(await subtle.digest("SHA-256", sealed))) },
  };
}

function unpaddedBase64(bytes: Uint8Array): string {
  return btoa(String.fromCharCode(...bytes)).replace(/=+$/, "");
}
