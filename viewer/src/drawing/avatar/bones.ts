/** Which of a model's nodes are a person's joints: by a VRM's own map, or else by their names. */

import { Bone, type Object3D } from "three";

export type Humanoid = "vrm0" | "vrm1" | "hubs" | "mixamo";
export const SIDES = ["left", "right"] as const;
export type Side = (typeof SIDES)[number];

/** Each node lies somewhere below the one before. */
export type Limb = [upper: Object3D, lower: Object3D, end: Object3D];

export interface Bones {
  /** Every other bone lies below it. */
  hips: Object3D;
  head: Object3D;
  eye: Object3D | null;
  jaw: Object3D | null;
  legs: Record<Side, Limb> | null;
  arms: Record<Side, Limb> | null;
  hands: Record<Side, Object3D> | null;
  fingers: Object3D[];
}

/** The nodes that may be the bone of this VRM name, best first. */
export type Candidates = (bone: string) => Object3D[];

const NAMES: Record<string, string[]> = {
  hips: ["hips", "hip", "pelvis"],
  head: ["head"],
  jaw: ["jaw", "jawroot"],
  Eye: ["eye"],
  UpperArm: ["arm", "upperarm"],
  LowerArm: ["forearm", "lowerarm", "elbow"],
  Hand: ["hand", "wrist"],
  UpperLeg: ["upleg", "upperleg", "thigh", "leg"],
  LowerLeg: ["leg", "lowerleg", "shin", "calf", "knee"],
  Foot: ["foot", "ankle"],
};
const SIDE_WORDS = new Map([
  ["left", "left"],
  ["l", "left"],
  ["right", "right"],
  ["r", "right"],
]);
const FILLERS = new Set(["armature", "bone", "jnt", "joint"]);
const FINGER = /index|middle|ring|pinky|little/i;

/** Reads `mixamorig:LeftForeArm_07`, `forearm.L` and `Bip01 L Forearm` alike. */
export function byName(root: Object3D): Candidates {
  const found = new Map<string, Object3D[]>();
  const note = (bone: string, node: Object3D) => {
    if (!found.get(bone)?.push(node)) found.set(bone, [node]);
  };
  root.traverse((node) => {
    // The loader strips dots and colons from `name`.
    const name = String(node.userData.name ?? node.name).slice(-100);
    const all = name
      .replace(/([a-z])([A-Z])/g, "$1 $2")
      .toLowerCase()
      .replace(/(left|right)(?=[a-z])/, " $1 ")
      .split(/[^a-z]+/);
    const side = all.map((word) => SIDE_WORDS.get(word)).findLast(Boolean) ?? "";
    const words = all.filter((word) => word && !SIDE_WORDS.has(word) && !FILLERS.has(word));
    const endings = [words.slice(-2).join(""), words.at(-1) ?? ""];
    const ending = endings.find((word) => Object.values(NAMES).flat().includes(word)) ?? "";
    for (const [bone, names] of Object.entries(NAMES)) {
      if (names.includes(ending)) note(side + bone, node);
    }
    if (FINGER.test(name)) note("finger", node);
  });
  const bonesFirst = (a: Object3D, b: Object3D) => +(b instanceof Bone) - +(a instanceof Bone);
  return (bone) => found.get(bone)?.toSorted(bonesFirst) ?? [];
}

/** `humanBones` is a list in VRM 0.x and an object in 1.0. */
export function byVrmMap(humanBones: unknown, nodes: Object3D[]): Candidates {
  const entries = Object.entries(humanBones ?? {}) as [string, { bone?: string; node?: number }][];
  return (bone) =>
    entries.flatMap(([key, entry]) => {
      const name = entry?.bone ?? key;
      const matches = bone === "finger" ? FINGER.test(name) : name === bone;
      return (matches && nodes[entry?.node ?? -1]) || [];
    });
}

/** Null unless there is at least a head above some hips. */
export function findBones(candidates: Candidates): Bones | null {
  const legs = pair((side) => limb(candidates, side, "Leg", "Foot"));
  const arms = pair((side) => limb(candidates, side, "Arm", "Hand"));
  const hands = pair((side) => arms?.[side][2] ?? candidates(`${side}Hand`)[0]);
  const head = candidates("head")[0];
  if (!head) return null;
  const ends = [head, ...SIDES.flatMap((side) => [legs?.[side][0] ?? head, hands?.[side] ?? head])];
  const fork = commonAncestor(ends);
  const named = candidates("hips").find((node) => isWithin(fork, node));
  const hips = named ?? (legs && fork);
  if (!hips || hips === head) return null;
  const isOnHand = (node: Object3D) => SIDES.some((side) => isWithin(node, hands?.[side]));
  const onHead = (bone: string) =>
    candidates(bone).find((node) => node !== head && isWithin(node, head)) ?? null;
  const [eye, jaw] = [onHead("leftEye"), onHead("jaw")];
  return {
    hips,
    head,
    eye,
    jaw,
    legs,
    arms,
    hands,
    fingers: candidates("finger").filter(isOnHand),
  };
}

/** The same bones in a copy of the model. */
export function copyBones(bones: Bones, twin: (node: Object3D) => Object3D): Bones {
  const limbs = (both: Bones["legs"]) => pair((side) => both?.[side].map(twin) as Limb | undefined);
  return {
    hips: twin(bones.hips),
    head: twin(bones.head),
    eye: bones.eye && twin(bones.eye),
    jaw: bones.jaw && twin(bones.jaw),
    legs: limbs(bones.legs),
    arms: limbs(bones.arms),
    hands: pair((side) => bones.hands && twin(bones.hands[side])),
    fingers: bones.fingers.map(twin),
  };
}

/** The node itself, then its parent, and so on. */
export function lineage(node: Object3D | null | undefined): Object3D[] {
  const nodes = [];
  for (let at = node; at; at = at.parent) nodes.push(at);
  return nodes;
}

export function commonAncestor(nodes: Object3D[]): Object3D | undefined {
  const [first = [], ...others] = nodes.map(lineage);
  return first.find((node) => others.every((line) => line.includes(node)));
}

function isWithin(node: Object3D | undefined, ancestor: Object3D | undefined): boolean {
  return ancestor !== undefined && lineage(node).includes(ancestor);
}

function limb(candidates: Candidates, side: Side, kind: string, tip: string): Limb | undefined {
  const [uppers, lowers] = [candidates(`${side}Upper${kind}`), candidates(`${side}Lower${kind}`)];
  // Exports of control rigs have a few spare hands and feet that hang from no limb.
  for (const end of candidates(side + tip).slice(0, 8)) {
    // The highest of each, since a twist bone may differ from its parent only by a number.
    const line = lineage(end.parent).reverse();
    const upper = line.find((node) => uppers.includes(node));
    const lower = upper && line.slice(line.indexOf(upper) + 1).find((n) => lowers.includes(n));
    if (upper && lower) return [upper, lower, end];
  }
  return undefined;
}

function pair<T>(find: (side: Side) => T | null | undefined): Record<Side, T> | null {
  const [left, right] = SIDES.map(find);
  return left && right && left !== right ? { left, right } : null;
}
