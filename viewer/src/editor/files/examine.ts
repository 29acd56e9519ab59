/** Reads a file as every viewer will, so that one that they would refuse is never uploaded. */

import { Vector3 } from "three";
import { loadImage } from "../../drawing/card/image";
import { loadProp } from "../../drawing/prop";
import type { Stage } from "../../drawing/stage";
import { reasonOf } from "../../errors";
import { readModelFile } from "../../files/model";
import { sha256 } from "../../matrix/sha256";
import type { Json } from "../../wire/json";
import { type Fitted, fitModel, fitPicture } from "./fitting";
import { checkSize, MAX_FILE_BYTES, type Sniffed, sniff } from "./sniff";

const TRIAL_PIXELS = 64;
const SPEAKER_M = 0.4;
const SPEAKER_COLOR = "#8a74d6";

export interface Examined {
  kind: Sniffed["kind"];
  /** What was examined, whatever becomes of the file on the disk. */
  blob: Blob;
  /** A new card for it, but for its file. */
  fitted: Fitted;
  /** The keys that give a card this file. */
  naming(url: string): Json;
}

/** `sides` are the files that a model names. */
export async function examine(file: File, sides: File[], stage: Stage): Promise<Examined> {
  checkSize(file.size);
  const bytes = await file.arrayBuffer().catch(() => {
    throw new Error("it cannot be read. If it is a folder, choose the files in it");
  });
  const { kind, mediaType } = sniff(bytes);
  if (kind === "model") return examineModel(file, sides, stage);
  const found = { kind, blob: new Blob([bytes], { type: mediaType }) };
  if (kind === "sound") {
    const keys = { shape: "sphere", scale: SPEAKER_M, color: SPEAKER_COLOR };
    const fitted = { keys, size: new Vector3().setScalar(SPEAKER_M), stands: false };
    return { ...found, fitted, naming: (url) => ({ sound: url }) };
  }
  const hash = await sha256(bytes);
  const image = await loadImage(bytes, TRIAL_PIXELS);
  const fitted = fitPicture(image.aspect);
  image.free();
  return { ...found, fitted, naming: (url) => ({ textureLocation: url, textureSha256: hash }) };
}

async function examineModel(file: File, sides: File[], stage: Stage): Promise<Examined> {
  const { bytes, mediaType } = await readModelFile([file, ...sides], MAX_FILE_BYTES).catch(
    (error) => {
      // The file's name is shown already.
      throw new Error(reasonOf(error).replace(/^.*? cannot be used: /s, ""));
    },
  );
  checkSize(bytes.byteLength);
  // Before it is loaded, which may mend its bytes.
  const [blob, hash] = [new Blob([bytes], { type: mediaType }), await sha256(bytes)];
  const prop = await loadProp(bytes, stage);
  const fitted = fitModel(prop.bounds);
  prop.free();
  return {
    kind: "model",
    blob,
    fitted,
    naming: (url) => ({ dataLocation: url, dataSha256: hash }),
  };
}
