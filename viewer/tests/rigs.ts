/** Skinned people as exporters write them, with marked vertices by which to judge a pose. */

import { Matrix4, type Object3D, Quaternion, SkinnedMesh, Vector3 } from "three";
import { seeded } from "./random";

type Point = [number, number, number];
/** By VRM name: the bone above, and the place in a T pose that faces +Z. */
type Frame = Map<string, [parent: string | null, place: Vector3]>;

export interface Recipe {
  /** From the bone's VRM name. */
  name?(bone: string): string;
  vrm?: 0 | 1;
  /** No legs, and hands with no arms. */
  half?: boolean;
  /** Below a T pose, in radians. */
  armsDown?: number;
  /** The seed of random axes for the bones. */
  axes?: number;
  /** Of the whole person. */
  place?: Matrix4;
  /** The transform of the node above the hips, which changes nothing that is seen. */
  armature?: Matrix4;
  /** Whether the nodes are left twisted out of the pose that the skin was bound in. */
  twisted?: boolean;
  edit?(json: Gltf, node: (bone: string) => number): void;
}

// biome-ignore lint/suspicious/noExplicitAny: tests reach anywhere into it
export type Gltf = any;

export const HEIGHT_M = 1.8;
const MIXAMO = { UpperArm: "Arm", LowerArm: "ForeArm", UpperLeg: "UpLeg", LowerLeg: "Leg" };

export function mixamo(bone: string): string {
  const name = Object.entries(MIXAMO).reduce((text, [vrm, own]) => text.replace(vrm, own), bone);
  return name.replace("chest", "spine1").replace(/^./, (first) => first.toUpperCase());
}

/** Each mark's bone, and its offset from that bone in a T pose. */
const MARKS = {
  seat: ["hips", [0, 0, 0]],
  skull: ["head", [0, 0.1, 0]],
  nose: ["head", [0, 0.1, 0.1]],
  crown: ["head", [0, 0.25, 0]],
  hair: ["hair", [0, 0, -0.2]],
  sleeve: ["sleeve", [0.28, 0, 0]],
  leftElbow: ["leftLowerArm", [0, 0, 0]],
  leftHand: ["leftHand", [0, 0, 0]],
  leftPalm: ["leftHand", [0, -0.02, 0]],
  rightHand: ["rightHand", [0, 0, 0]],
  leftKnee: ["leftLowerLeg", [0, 0, 0]],
  leftHeel: ["leftFoot", [0, -0.08, -0.06]],
  leftToe: ["leftFoot", [0, -0.08, 0.18]],
  rightToe: ["rightFoot", [0, -0.08, 0.18]],
} satisfies Record<string, [string, Point]>;
export type Marks = Record<keyof typeof MARKS, Vector3>;

/** Where the marks are in the world, as skinned. */
export function marksOf(root: Object3D): Marks {
  root.updateMatrixWorld(true);
  const mesh = root.getObjectByName("marks");
  if (!(mesh instanceof SkinnedMesh)) throw new Error("no marked person is drawn here");
  const at = (index: number) => mesh.localToWorld(mesh.getVertexPosition(3 * index, new Vector3()));
  return Object.fromEntries(Object.keys(MARKS).map((mark, index) => [mark, at(index)])) as Marks;
}

function frameOf({ half }: Recipe): Frame {
  const frame: Frame = new Map();
  const chain = (above: string | null, bones: Record<string, Point>) => {
    let parent = above;
    for (const [bone, place] of Object.entries(bones)) {
      if (half && /Arm|Leg|Foot|Shoulder/.test(bone)) continue;
      frame.set(bone, [parent, new Vector3(...place)]);
      parent = bone;
    }
  };
  chain(null, { hips: [0, 1, 0], spine: [0, 1.1, 0], chest: [0, 1.3, 0], neck: [0, 1.48, 0] });
  chain("neck", { head: [0, 1.55, 0], hair: [0, 1.7, -0.1], hairEnd: [0, 1.7, -0.3] });
  chain("chest", { sleeve: [0.18, 1.45, 0] });
  for (const [side, x] of Object.entries({ left: 1, right: -1 })) {
    chain("chest", {
      [`${side}Shoulder`]: [0.04 * x, 1.45, 0],
      [`${side}UpperArm`]: [0.18 * x, 1.45, 0],
      [`${side}LowerArm`]: [0.46 * x, 1.45, 0],
      [`${side}Hand`]: [0.72 * x, 1.45, 0],
      [`${side}HandMiddle1`]: [0.8 * x, 1.45, 0],
    });
    chain("hips", {
      [`${side}UpperLeg`]: [0.1 * x, 0.94, 0],
      [`${side}LowerLeg`]: [0.1 * x, 0.5, 0.01],
      [`${side}Foot`]: [0.1 * x, 0.08, 0],
    });
  }
  return frame;
}

export function person(recipe: Recipe = {}): ArrayBuffer {
  const { name = mixamo, armature = new Matrix4(), place = new Matrix4(), armsDown = 0 } = recipe;
  const frame = frameOf(recipe);
  const bones = [...frame.keys()];
  const placed = (wanted: string, offset: Point = [0, 0, 0]) => {
    const bone = frame.has(wanted) ? wanted : "hips";
    const point = new Vector3(...offset).multiplyScalar(+(bone === wanted));
    point.add(frame.get(bone)?.[1] ?? point);
    if (/Arm|Hand/.test(bone)) {
      const shoulder = new Vector3(Math.sign(point.x) * 0.18, 1.45, 0);
      const angle = -Math.sign(point.x) * armsDown;
      point
        .sub(shoulder)
        .applyAxisAngle(new Vector3(0, 0, 1), angle)
        .add(shoulder);
    }
    return { joint: bones.indexOf(bone), point: point.applyMatrix4(place) };
  };
  const random = seeded(recipe.axes ?? 0);
  const anyTurn = () => new Quaternion(...[0, 0, 0, 0].map(() => random() - 0.5)).normalize();
  const worlds = bones.map((bone) => {
    const axes = recipe.axes ? anyTurn() : new Quaternion();
    const world = new Matrix4().makeRotationFromQuaternion(axes).premultiply(armature);
    return world.setPosition(placed(bone).point);
  });
  const nodes: Gltf[] = bones.map((bone, index) => {
    const above = worlds[bones.indexOf(frame.get(bone)?.[0] ?? "")] ?? armature;
    const local = above
      .clone()
      .invert()
      .multiply(worlds[index] ?? above);
    if (recipe.twisted && index > 0) local.multiply(new Matrix4().makeRotationX(0.5));
    const children = bones.flatMap((child, at) => (frame.get(child)?.[0] === bone ? at : []));
    return { name: name(bone), matrix: local.toArray(), children };
  });
  nodes.push({ matrix: armature.toArray(), children: [0] }, { name: "marks", mesh: 0, skin: 0 });

  const marks = Object.values(MARKS).map(([bone, offset]) => placed(bone, offset));
  const corners = marks.flatMap((mark) => [mark, mark, mark]);
  const { json, binary } = skinned(corners, worlds);
  Object.assign(json, { nodes, scenes: [{ nodes: [bones.length, bones.length + 1] }] });
  const list = bones.map((bone, node) => ({ bone, node }));
  const humanBones = Object.fromEntries(list.map(({ bone, node }) => [bone, { node }]));
  if (recipe.vrm === 0) json.extensions = { VRM: { humanoid: { humanBones: list } } };
  if (recipe.vrm === 1) json.extensions = { VRMC_vrm: { humanoid: { humanBones } } };
  json.extensionsUsed = Object.keys(json.extensions ?? {});
  recipe.edit?.(json, (bone) => bones.indexOf(bone));
  return glb(json, binary);
}

function skinned(corners: { joint: number; point: Vector3 }[], worlds: Matrix4[]) {
  const arrays = [
    ["VEC3", 3, new Float32Array(corners.flatMap(({ point }) => point.toArray()))],
    ["VEC4", 4, new Uint8Array(corners.flatMap(({ joint }) => [joint, 0, 0, 0]))],
    ["VEC4", 4, new Float32Array(corners.flatMap(() => [1, 0, 0, 0]))],
    ["MAT4", 16, new Float32Array(worlds.flatMap((world) => world.clone().invert().toArray()))],
  ] as const;
  const binary = Buffer.concat(arrays.map(([, , array]) => new Uint8Array(array.buffer)));
  let end = 0;
  const json: Gltf = {
    asset: { version: "2.0" },
    buffers: [{ byteLength: binary.length }],
    bufferViews: arrays.map(([, , { byteLength }]) => {
      end += byteLength;
      return { buffer: 0, byteOffset: end - byteLength, byteLength };
    }),
    accessors: arrays.map(([type, width, array], bufferView) => {
      const componentType = array instanceof Uint8Array ? 5121 : 5126;
      return { bufferView, type, componentType, count: array.length / width };
    }),
    meshes: [{ primitives: [{ attributes: { POSITION: 0, JOINTS_0: 1, WEIGHTS_0: 2 } }] }],
    skins: [{ joints: [...worlds.keys()], inverseBindMatrices: 3 }],
  };
  Object.assign(json.accessors[0], { min: [-1e3, -1e3, -1e3], max: [1e3, 1e3, 1e3] });
  return { json, binary };
}

function glb(json: Gltf, binary: Uint8Array): ArrayBuffer {
  const text = JSON.stringify(json);
  const first = Buffer.from(text.padEnd(4 * Math.ceil(text.length / 4)));
  const words = (...values: number[]) => new Uint8Array(new Uint32Array(values).buffer);
  const header = words(0x46546c67, 2, 28 + first.length + binary.length, first.length, 0x4e4f534a);
  const parts = [header, first, words(binary.length, 0x004e4942), binary];
  return new Uint8Array(Buffer.concat(parts)).buffer;
}
