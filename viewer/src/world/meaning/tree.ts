/**
 * The default scene's nodes where the file puts them. They come from its JSON, since drawing
 * animates, hides and regroups the objects that the loader made.
 */

import { Matrix4, Quaternion, Vector3 } from "three";
import { type Json, objectOrEmpty } from "../../wire/json";

const MAX_NAME_CHARS = 100;

export interface NodeJson {
  name?: unknown;
  children?: number[];
  mesh?: number;
  skin?: number;
  matrix?: number[];
  translation?: number[];
  rotation?: number[];
  scale?: number[];
  extensions?: unknown;
}

export interface FileJson {
  scene?: number;
  scenes?: { nodes?: number[] }[];
  nodes?: NodeJson[];
  meshes?: { primitives: { mode?: number }[] }[];
  accessors?: { count: number; type: string }[];
  animations?: {
    channels?: { sampler: number; target: { node?: number; path: string } }[];
    samplers?: { output: number; interpolation?: string }[];
  }[];
  extensions?: unknown;
}

export interface Placed {
  node: NodeJson;
  index: number;
  parent: Placed | null;
  name: string;
  /** From the node's space to the world's. */
  matrix: Matrix4;
  extensions: Json;
  /** Its Hubs components. */
  hubs: Json;
}

/** Depth first. */
export function placeNodes(json: FileJson): Placed[] {
  const placed = new Map<number, Placed>();
  const place = (index: number, parent: Placed | null) => {
    const node = json.nodes?.[index];
    if (!node || placed.has(index)) throw new Error("its nodes do not form a tree");
    const matrix = localMatrix(node);
    if (parent) matrix.premultiply(parent.matrix);
    const extensions = objectOrEmpty(node.extensions);
    const hubs = {
      ...objectOrEmpty(extensions.HUBS_components),
      ...objectOrEmpty(extensions.MOZ_hubs_components),
    };
    const name = typeof node.name === "string" ? node.name : "";
    const entry = { node, index, parent, name, matrix, extensions, hubs };
    placed.set(index, entry);
    for (const child of node.children ?? []) place(child, entry);
  };
  for (const index of json.scenes?.[json.scene ?? 0]?.nodes ?? []) place(index, null);
  return [...placed.values()];
}

export function localMatrix(node: NodeJson): Matrix4 {
  if (!node.matrix) {
    return new Matrix4().compose(
      new Vector3().fromArray(restOf(node, "translation")),
      new Quaternion().fromArray(restOf(node, "rotation")),
      new Vector3().fromArray(restOf(node, "scale")),
    );
  }
  return new Matrix4().fromArray(node.matrix.map((value, at) => (at % 4 < 3 ? value : +(at > 14))));
}

export function restOf(node: NodeJson, path: "translation" | "rotation" | "scale"): number[] {
  return node[path] ?? { translation: [0, 0, 0], rotation: [0, 0, 0, 1], scale: [1, 1, 1] }[path];
}

export function shortName({ name }: Placed): string {
  return [...name.slice(0, 2 * MAX_NAME_CHARS)].slice(0, MAX_NAME_CHARS).join("");
}

/** The nodes that pass the test, and all that they hold. */
export function under(nodes: Placed[], isTop: (placed: Placed) => boolean): Set<Placed> {
  const found = new Set<Placed>();
  for (const placed of nodes) {
    if ((placed.parent && found.has(placed.parent)) || isTop(placed)) found.add(placed);
  }
  return found;
}

/** The rigid part of a transform. A mirror is taken to be along X. */
export function frameOf(matrix: Matrix4): Matrix4 {
  const [x, y] = [new Vector3(), new Vector3()];
  x.setFromMatrixColumn(matrix, 0).normalize();
  if (matrix.determinant() < 0) x.negate();
  y.setFromMatrixColumn(matrix, 1);
  y.addScaledVector(x, -x.dot(y)).normalize();
  const frame = new Matrix4().makeBasis(x, y, x.clone().cross(y));
  // What is squashed flat has no rotation of its own.
  if (!(Math.abs(frame.determinant() - 1) < 1e-6)) frame.identity();
  return frame.copyPosition(matrix);
}
