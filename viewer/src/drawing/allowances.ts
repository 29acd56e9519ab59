/** Where real files need more of the glTF loader than it does by itself. */

import { DataTexture, FileLoader, LinearSRGBColorSpace, type Loader, type Texture } from "three";
import type { GLTFLoaderPlugin, GLTFParser } from "three/addons/loaders/GLTFLoader.js";
import { isObject, type Json, objectOrEmpty } from "../wire/json";
import { inWorker } from "../work/worker";

const GLB_MAGIC = 0x46546c67;
const GLB_JSON_START = 20;
const RADIANCE = "image/vnd.radiance";

/** Some exporters pad a GLB's JSON with NULs. The host accepts that, and the loader does not. */
export function repairPadding(bytes: ArrayBuffer): void {
  if (bytes.byteLength < GLB_JSON_START) return;
  const header = new DataView(bytes);
  if (header.getUint32(0, true) !== GLB_MAGIC) return;
  const json = new Uint8Array(bytes, GLB_JSON_START).subarray(0, header.getUint32(12, true));
  json.fill(0x20, json.findLastIndex((byte) => byte !== 0) + 1);
}

export function allowances(parser: GLTFParser): GLTFLoaderPlugin {
  const { json } = parser;
  // With several scenes, the loader copies shared nodes and forgets which object is which node.
  const scene = json.scenes?.[json.scene ?? 0];
  Object.assign(json, { scene: 0, scenes: scene ? [scene] : [] });
  if (Array.isArray(json.materials)) json.materials.filter(isObject).forEach(fromGlossiness);
  if (Array.isArray(json.meshes)) json.meshes.filter(isObject).forEach(dropMissingMorphs);
  return {
    name: "allowances",
    loadBufferView: (index) => paddedView(parser, index),
    loadTexture: (index) => unusualTexture(parser, index),
  };
}

/** Older UniVRM writes -1 for an attribute that a morph target lacks. */
function dropMissingMorphs({ primitives }: Json): void {
  const targets = [primitives].flat().flatMap((part) => objectOrEmpty(part).targets);
  for (const target of targets.filter(isObject)) {
    for (const key of Object.keys(target)) if (target[key] === -1) delete target[key];
  }
}

/** The loader no longer knows the materials of older Sketchfab files. Their colours carry over. */
function fromGlossiness(material: Json): void {
  const old = objectOrEmpty(material.extensions).KHR_materials_pbrSpecularGlossiness;
  if (!isObject(old) || objectOrEmpty(material.pbrMetallicRoughness).baseColorTexture) return;
  const glossiness = typeof old.glossinessFactor === "number" ? old.glossinessFactor : 1;
  material.pbrMetallicRoughness = {
    baseColorFactor: old.diffuseFactor,
    baseColorTexture: old.diffuseTexture,
    metallicFactor: 0,
    // A texture would lower the glossiness, by a channel that the loader cannot read.
    roughnessFactor: 1 - glossiness * (old.specularGlossinessTexture ? 0.3 : 0.8),
  };
}

/** A view may end with its last element, but the loader reads a whole last stride. */
function paddedView(parser: GLTFParser, index: number): Promise<ArrayBuffer> | null {
  const { byteStride, byteLength } = parser.json.bufferViews[index];
  if (!(byteLength % byteStride)) return null;
  return parser.loadBufferView(index).then((view) => {
    const padded = new Uint8Array(view.byteLength + Math.min(byteStride, 256));
    padded.set(new Uint8Array(view));
    return padded.buffer;
  });
}

/** Radiance images, as Hubs and Third Room use them. A texture with no image is left out. */
function unusualTexture(parser: GLTFParser, index: number): Promise<Texture> | null {
  const { textures, images } = parser.json;
  const rgbe = textures[index].extensions?.MOZ_texture_rgbe;
  const source = rgbe?.source ?? textures[index].source;
  if (!images?.[source]) return Promise.resolve(null as never);
  if (!rgbe && images[source].mimeType !== RADIANCE) return null;
  const load = (url: string, done: (texture: Texture) => void, _: unknown, fail: () => void) =>
    new FileLoader(parser.options.manager)
      .setResponseType("arraybuffer")
      .loadAsync(url)
      .then((bytes) => radianceTexture(bytes as ArrayBuffer))
      .then(done, fail);
  return parser.loadTextureImage(index, source, { load } as unknown as Loader);
}

async function radianceTexture(bytes: ArrayBuffer): Promise<Texture> {
  const { data, width, height, type } = await inWorker("radiance", bytes);
  const settings = { type, colorSpace: LinearSRGBColorSpace, flipY: true, needsUpdate: true };
  return Object.assign(new DataTexture(data, width, height), settings);
}
