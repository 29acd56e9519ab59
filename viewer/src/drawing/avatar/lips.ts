/** Which of a file's morph targets open its mouth. They alone are kept of a face's many. */

import { isObject, type Json, objectOrEmpty } from "../../wire/json";
import { numberOr } from "../marks";

/** Counted as `Weight.numbers` is. Past this, the face keeps still. */
export const MAX_LIP_NUMBERS = 8 * 2 ** 20;
const MAX_LIPS_OF_MESH = 8;
/** A larger weight would throw the vertices about. */
const MAX_WEIGHT = 2;
/** Best first: Ready Player Me's own, Oculus', ARKit's and VRChat's. */
const NAMES = [/mouth.?open/i, /viseme.?aa$/i, /jaw.?open/i, /^vrc.v.aa$/i];

/** A morph target, with its weights in silence and at full voice. */
export interface Lip {
  index: number;
  closed: number;
  open: number;
}

/**
 * To be called while the file still has all its targets. The result puts those of the mouth
 * back, after any others, notes them in each mesh's extras, and gives the numbers they hold.
 */
export function setLipsAside(json: Json): () => number {
  const meshes = objects(json.meshes);
  const found = [ofVrm1, ofVrm0, ofHubs, ofNames]
    .map((find) => find(json).filter(([mesh, { index }]) => targetsOf(meshes[mesh], index).length))
    .find((lips) => lips.length > 0);
  const kept = new Map<Json, { lip: Lip; targets: Json[] }[]>();
  for (const [at, lip] of found ?? []) {
    const mesh = meshes[at] ?? {};
    const own = kept.get(mesh) ?? [];
    if (own.length >= MAX_LIPS_OF_MESH || own.some((one) => one.lip.index === lip.index)) continue;
    kept.set(mesh, [...own, { lip, targets: targetsOf(mesh, lip.index) }]);
  }
  return () => {
    const accessors = objects(json.accessors);
    const numbers = [...kept.values()]
      .flat()
      .flatMap(({ targets }) => targets.flatMap(Object.values))
      .reduce((sum, at) => sum + 4 * Math.max(0, Number(accessors[at]?.count) || 0), 0);
    if (numbers > MAX_LIP_NUMBERS) return 0;
    for (const [mesh, own] of kept) {
      mesh.extras = {
        lips: own.map(({ lip, targets }) => ({ ...lip, index: add(mesh, targets) })),
      };
    }
    return numbers;
  };
}

/** From a loaded mesh's `userData`, where the file may have put anything. */
export function lipsIn({ lips }: Json): Lip[] {
  const weight = (value: unknown) => Math.max(-1, Math.min(MAX_WEIGHT, numberOr(value, 0)));
  return objects(lips)
    .slice(0, MAX_LIPS_OF_MESH)
    .map((lip) => ({
      index: indexIn(lip.index),
      closed: weight(lip.closed),
      open: weight(lip.open),
    }));
}

/** One of Hubs' components, from a node's extensions. */
export function hubsComponent(extensions: unknown, name: string): Json | null {
  const { MOZ_hubs_components, HUBS_components } = objectOrEmpty(extensions);
  const component = objectOrEmpty(MOZ_hubs_components ?? HUBS_components)[name];
  return isObject(component) ? component : null;
}

type Found = [mesh: number, lip: Lip][];

function ofVrm1(json: Json): Found {
  const nodes = objects(json.nodes);
  const binds = dig(json, "extensions", "VRMC_vrm", "expressions", "preset", "aa");
  return objects(binds.morphTargetBinds).map(({ node, index, weight }) => [
    indexIn(nodes[indexIn(node)]?.mesh),
    { index: indexIn(index), closed: 0, open: numberOr(weight, 1) },
  ]);
}

/** Its weights are in percent. */
function ofVrm0(json: Json): Found {
  const groups = objects(dig(json, "extensions", "VRM", "blendShapeMaster").blendShapeGroups);
  const binds = groups.find(({ presetName }) => presetName === "a")?.binds;
  return objects(binds).map(({ mesh, index, weight }) => [
    indexIn(mesh),
    { index: indexIn(index), closed: 0, open: numberOr(weight, 100) / 100 },
  ]);
}

function ofHubs(json: Json): Found {
  const meshes = objects(json.meshes);
  return objects(json.nodes).flatMap((node): Found => {
    const feedback = hubsComponent(node.extensions, "morph-audio-feedback");
    if (!feedback) return [];
    const mesh = indexIn(node.mesh);
    const index = namesOf(meshes[mesh]).indexOf(feedback.name);
    const [closed, open] = [numberOr(feedback.minValue, 0), numberOr(feedback.maxValue, 2)];
    return [[mesh, { index, closed, open }]];
  });
}

/** A head, its teeth and its beard are separate meshes, each with a target of the same name. */
function ofNames(json: Json): Found {
  const all = objects(json.meshes).map(namesOf);
  const named = (pattern: RegExp) =>
    all.flatMap((names, mesh): Found => {
      const index = names.findIndex((name) => typeof name === "string" && pattern.test(name));
      return index < 0 ? [] : [[mesh, { index, closed: 0, open: 1 }]];
    });
  return NAMES.map(named).find((lips) => lips.length > 0) ?? [];
}

/** Unity's exporter leaves them with the primitives. */
function namesOf(mesh: Json = {}): unknown[] {
  const owners = [mesh, ...objects(mesh.primitives)];
  return owners.map((owner) => dig(owner, "extras").targetNames).find(Array.isArray) ?? [];
}

/** One for each primitive, or none at all. */
function targetsOf(mesh: Json | undefined, index: number): Json[] {
  const targets = objects(mesh?.primitives).map(({ targets }) =>
    Array.isArray(targets) ? targets[index] : null,
  );
  return targets.every(isObject) ? targets : [];
}

/** Gives the new target's index. */
function add(mesh: Json, targets: Json[]): number {
  const counts = objects(mesh.primitives).map((primitive, at) => {
    const others = objects(primitive.targets);
    primitive.targets = [...others, targets[at]];
    return others.length;
  });
  return counts[0] ?? 0;
}

/** With every item in its place. */
function objects(list: unknown): Json[] {
  return Array.isArray(list) ? list.map(objectOrEmpty) : [];
}

function dig(json: Json, ...keys: string[]): Json {
  return keys.reduce((at, key) => objectOrEmpty(at[key]), json);
}

function indexIn(value: unknown): number {
  return Number.isInteger(value) ? (value as number) : -1;
}
