/** A model as people have it, made into one self-contained file. docs/scenes.md has the forms. */

import { reasonOf } from "../errors";
import type { Json } from "../wire/json";
import { type Bytes, CHOOSE, isGlb, unwrap } from "./container";
import { isRemote, pack } from "./packing";
import { isZip, type Member, membersOf } from "./zip";

export const MAX_MODEL_BYTES = 200 * 2 ** 20;
const MODEL_NAME = /\.(glb|gltf|vrm)$/i;
const GATHER = "Choose it together with its files, or export it as a single .glb.";
/** What a file may require. worldroom/worlds/gltf/extensions.py has the same, and refuses the rest. */
const SUPPORTED = Object.entries({
  "": "VRM HUBS_components",
  EXT_: "materials_bump mesh_gpu_instancing meshopt_compression texture_avif texture_webp",
  KHR_: `audio audio_emitter draco_mesh_compression lights_punctual mesh_quantization
    meshopt_compression node_visibility texture_basisu texture_transform`,
  KHR_materials_: `anisotropy clearcoat diffuse_roughness dispersion emissive_strength ior
    iridescence pbrSpecularGlossiness sheen specular transmission unlit volume`,
  MOZ_: "hubs_components lightmap texture_rgbe",
  MX_: `background character_controller lightmap lights_shadows portal reflection_probes
    spawn_point static texture_rgbm`,
  OMI_: `audio_emitter audio_ogg_vorbis audio_opus collider link physics_body physics_shape seat
    spawn_point`,
  VRMC_: "materials_hdr_emissiveMultiplier materials_mtoon node_constraint springBone vrm",
}).flatMap(([prefix, names]) => names.split(/\s+/).map((name) => prefix + name));

export interface ModelFile {
  /** The very bytes, if it needed no other file. */
  bytes: ArrayBuffer;
  name: string;
  mediaType: string;
}

/** `files` are one model with any side files, or one archive. Errors name the file. */
export async function readModelFile(files: File[], maxBytes = MAX_MODEL_BYTES): Promise<ModelFile> {
  const chosen = files.map((file) => ({
    path: file.name,
    size: file.size,
    read: async () => new Uint8Array(await file.arrayBuffer().catch(unreadable)),
  }));
  const first = chosen.length === 1 ? (chosen[0] as Member) : onlyModel(chosen, "the choice");
  try {
    const data = await metered(maxBytes)(first);
    if (!isZip(data)) return await packed(first, data, chosen, maxBytes);
    const members = membersOf(data);
    const model = onlyModel(members, "the archive");
    return await packed(model, await metered(maxBytes)(model), members, maxBytes);
  } catch (error) {
    throw new Error(`“${first.path.slice(0, 80)}” cannot be used: ${reasonOf(error)}`);
  }
}

async function packed(model: Member, data: Bytes, members: Member[], maxBytes: number) {
  const { json, binary } = unwrap(data);
  checkExtensions(json);
  const [read, find] = [metered(maxBytes, data.length), finder(model, members)];
  const glb = await pack(json, binary, (uri) => read(find(uri)));
  const isBinary = glb !== null || isGlb(data);
  const name = baseName(model.path);
  const fits = (isBinary ? /\.(glb|vrm)$/i : /\.gltf$/i).test(name);
  return {
    bytes: glb ?? (data.length === data.buffer.byteLength ? data : data.slice()).buffer,
    name: fits ? name : `${name.replace(MODEL_NAME, "")}.${isBinary ? "glb" : "gltf"}`,
    mediaType: isBinary ? "model/gltf-binary" : "model/gltf+json",
  };
}

/** Reads members until they come to too much, which it knows before it reads. */
function metered(maxBytes: number, spent = 0): (member: Member) => Promise<Bytes> {
  return async (member) => {
    spent += member.size;
    if (spent <= maxBytes) return member.read();
    throw new Error(`it is over ${maxBytes / 2 ** 20} MiB. Simplify it and export it again.`);
  };
}

/** Chosen files come without their folders, so a name alone will do where only one file has it. */
function finder(model: Member, members: Member[]): (uri: string) => Member {
  const folded = (path: string) => path.normalize("NFD").toLowerCase();
  const byPath = new Map(members.map((member) => [folded(member.path), member]));
  const byName = new Map<string, Member | null>();
  for (const [path, member] of byPath) {
    byName.set(baseName(path), byName.has(baseName(path)) ? null : member);
  }
  return (uri) => {
    const quoted = `“${uri.slice(0, 80)}”`;
    if (isRemote(uri)) throw new Error(`it refers to ${quoted}, which is not fetched. ${GATHER}`);
    for (const spelling of [decoded(uri), uri]) {
      const path = folded(beside(model.path, spelling));
      const member = byPath.get(path) ?? byName.get(baseName(path));
      if (member) return member;
    }
    throw new Error(`its side file ${quoted} is missing. ${GATHER}`);
  };
}

function beside(model: string, relative: string): string {
  const parts = model.split("/").slice(0, -1);
  for (const part of relative.split(/[/\\]/)) {
    if (part === "..") parts.pop();
    else if (part && part !== ".") parts.push(part);
  }
  return parts.join("/");
}

function onlyModel(members: Member[], what: string): Member {
  const [model, ...more] = members.filter(({ path }) => MODEL_NAME.test(path));
  if (!model) throw new Error(`${what} holds no model. ${CHOOSE}`);
  if (more.length) throw new Error(`${what} holds ${more.length + 1} models. Choose one of them.`);
  return model;
}

function checkExtensions({ extensionsRequired: required }: Json): void {
  const missing = Array.isArray(required) && required.find((name) => !SUPPORTED.includes(name));
  if (!missing) return;
  const name = String(missing).slice(0, 60);
  throw new Error(
    `it needs the extension ${name}, which worldroom cannot read. Export it without.`,
  );
}

function baseName(path: string): string {
  return path.slice(path.lastIndexOf("/") + 1);
}

function decoded(uri: string): string {
  try {
    return decodeURIComponent(uri);
  } catch {
    return uri;
  }
}

function unreadable(): never {
  throw new Error("it cannot be read. If it is a folder, choose the files in it.");
}
