/** What a file will cost, found before anything in it is decoded. */

import type { GLTFParser } from "three/addons/loaders/GLTFLoader.js";
import { pixelsOf } from "./images";

export interface Weight {
  triangles: number;
  /** Each is a draw call. */
  parts: number;
  /** Bones among them. */
  nodes: number;
  pixels: number;
  /** In all vertex attributes, indices, skins and morph targets that are kept. */
  numbers: number;
}

interface Primitive {
  attributes?: Record<string, number>;
  indices?: number;
  mode?: number;
  targets?: Record<string, number>[];
}

/** As far as it is read here. The file is a stranger's, so any of it may be missing or wrong. */
interface Document {
  scene?: number;
  scenes?: { nodes?: number[] }[];
  nodes?: {
    children?: number[];
    mesh?: number;
    weights?: number[];
    extensions?: { EXT_mesh_gpu_instancing?: Primitive };
  }[];
  meshes?: { primitives?: Primitive[]; weights?: number[]; extras?: unknown }[];
  skins?: { inverseBindMatrices?: number }[];
  accessors?: { count?: number; type?: string }[];
  bufferViews?: { extensions?: Record<string, { count?: number; byteStride?: number }> }[];
  images?: { uri?: string; bufferView?: number }[];
  animations?: unknown;
}

const WIDTHS: Record<string, number> = { SCALAR: 1, VEC2: 2, VEC3: 3, VEC4: 4 };
const TRIANGLES = 4;

/** Clips are never played, and a face's many unused morph targets outweigh all the rest. */
export function lighten(json: Document): void {
  delete json.animations;
  const isSet = (weights?: number[]) => weights?.some((weight) => weight !== 0);
  const shaped = new Set(json.nodes?.filter((node) => isSet(node.weights)).map(({ mesh }) => mesh));
  for (const node of json.nodes ?? []) if (!shaped.has(node.mesh)) delete node.weights;
  json.meshes?.forEach((mesh, index) => {
    if (shaped.has(index) || isSet(mesh.weights)) return;
    delete mesh.weights;
    delete mesh.extras;
    for (const primitive of mesh.primitives ?? []) delete primitive.targets;
  });
}

/** Throws if the nodes form no tree, on which the loader would wait for ever. */
export async function weigh(parser: GLTFParser): Promise<Weight> {
  const json: Document = parser.json;
  const { nodes = [], meshes = [], accessors = [] } = json;
  checkTree(nodes);
  const countOf = (accessor = -1) => Math.max(0, Number(accessors[accessor]?.count) || 0);
  const weight = { triangles: 0, parts: 0, nodes: nodes.length, pixels: 0, numbers: 0 };
  const used = new Set(json.skins?.map((skin) => skin.inverseBindMatrices));
  const costs = meshes.map(({ primitives = [] }) => {
    let triangles = 0;
    for (const { attributes = {}, indices, mode = TRIANGLES, targets = [] } of primitives) {
      triangles += Math.floor(
        countOf(indices ?? attributes.POSITION) / (mode === TRIANGLES ? 3 : 1),
      );
      for (const accessor of [indices, ...Object.values(attributes)]) used.add(accessor);
      // Each part gets a texture of its own for these, with four numbers to a texel.
      for (const accessor of targets.flatMap(Object.values))
        weight.numbers += 4 * countOf(accessor);
    }
    return { triangles, parts: primitives.length };
  });
  for (const { mesh = -1, extensions } of nodes) {
    const instances = Object.values(extensions?.EXT_mesh_gpu_instancing?.attributes ?? {});
    for (const accessor of instances) used.add(accessor);
    weight.triangles += (costs[mesh]?.triangles ?? 0) * Math.max(1, countOf(instances[0]));
    weight.parts += costs[mesh]?.parts ?? 0;
  }
  for (const index of used) {
    weight.numbers += countOf(index) * (WIDTHS[accessors[index ?? -1]?.type ?? ""] ?? 16);
  }
  weight.numbers = Math.max(weight.numbers, unpackedBytes(json) / 4);
  for (const image of json.images ?? []) weight.pixels += await pixelsIn(image, parser);
  return weight;
}

/** Meshopt unpacks a whole view, however little of it the accessors use. */
function unpackedBytes({ bufferViews = [] }: Document): number {
  const packed = bufferViews.flatMap((view) => Object.values(view.extensions ?? {}));
  return packed.reduce((sum, { count = 0, byteStride = 0 }) => sum + (count * byteStride || 0), 0);
}

function checkTree(nodes: NonNullable<Document["nodes"]>): void {
  const children = nodes.flatMap((node) => node.children ?? []);
  const placed = new Set(children);
  const reached = new Set([...nodes.keys()].filter((index) => !placed.has(index)));
  for (const index of reached) for (const child of nodes[index]?.children ?? []) reached.add(child);
  if (placed.size < children.length || reached.size !== nodes.length) {
    throw new Error("its nodes do not form a tree");
  }
}

/** An image whose size cannot be told is left out, and what it would have covered is plain. */
async function pixelsIn(image: { uri?: string; bufferView?: number }, parser: GLTFParser) {
  const read = async (): Promise<ArrayBuffer> => {
    if (image.bufferView !== undefined) return parser.getDependency("bufferView", image.bufferView);
    if (!/^data:/i.test(image.uri ?? "")) return new ArrayBuffer(0);
    return (await fetch(image.uri ?? "")).arrayBuffer();
  };
  const pixels = await read().then(pixelsOf, () => null);
  if (pixels === null) Object.assign(image, { uri: "data:,", bufferView: undefined });
  return pixels ?? 0;
}
