/** Loading avatars. Any member can choose any file, so none may spoil the view for others. */

import { CapsuleGeometry, Mesh, MeshStandardMaterial, type Object3D } from "three";
import type { GLTF, GLTFParser } from "three/addons/loaders/GLTFLoader.js";
import { triangleCount } from "../world/triangles";
import { HEIGHT_M, WALK_M_S } from "../world/walker";
import { type Avatar, Body } from "./avatar/body";
import { byName, byVrmMap, findBones } from "./avatar/bones";
import { fit, restoreBindPose } from "./avatar/fit";
import { setLipsAside } from "./avatar/lips";
import { type Motion, STILL } from "./avatar/motions";
import { lighten, type Weight, weigh } from "./avatar/weight";
import { free, parseModel } from "./models";

export const AVATAR_LIMITS = {
  bytes: 64 * 2 ** 20,
  triangles: 500_000,
  parts: 512,
  nodes: 4096,
  pixels: 128 * 2 ** 20,
  numbers: 64 * 2 ** 20,
};
const MEASURES: Record<keyof Weight, string> = {
  triangles: "triangles",
  parts: "mesh parts",
  nodes: "bones and other nodes",
  pixels: "pixels of texture",
  numbers: "numbers in its meshes",
};

export interface LoadedAvatar extends Avatar {
  /** Roughly, once decoded. */
  memoryBytes: number;
  free(): void;
}

/** A plain capsule stands in if the file cannot be had. */
export async function loadDefaultAvatar(): Promise<Object3D> {
  try {
    const response = await fetch("default-avatar.glb");
    return (await parseModel(await response.arrayBuffer())).root;
  } catch {
    const capsule = new CapsuleGeometry(0.3, HEIGHT_M - 0.6).translate(0, HEIGHT_M / 2, 0);
    return new Mesh(capsule, new MeshStandardMaterial({ name: "tint" }));
  }
}

/** Rejects, with the reason, if the file is not fit to be worn. */
export async function readAvatar(bytes: ArrayBuffer): Promise<LoadedAvatar> {
  let checked!: ReturnType<typeof check>;
  const { root, gltf } = await parseModel(bytes, [
    (parser) => ({
      name: "avatar",
      async beforeRoot() {
        checked = check(parser);
        await checked;
      },
    }),
  ]).catch(async (error) => {
    await checked; // the check's own reason says more than the loader's
    throw error;
  });
  const { weight, lipNumbers, vrm } = await checked;
  try {
    // Draco decodes to whatever it holds, not to what the file declares.
    checkLimits({ ...weight, triangles: triangleCount(root) });
    const trim = vrm?.trimOf(gltf);
    const avatar = vrm ? await vrmAvatar(gltf) : avatarOf(root);
    const memoryBytes = 5.4 * weight.pixels + 8 * (weight.numbers + lipNumbers);
    return { ...avatar, trim, memoryBytes, free: () => free(root) };
  } catch (error) {
    free(root);
    throw error;
  }
}

/** Takes `model` over, and finds its bones by their names. */
export function avatarOf(model: Object3D): Avatar {
  const bones = findBones(byName(model));
  if (bones) restoreBindPose(model);
  const fitted = fit(model, bones);
  return { ...fitted, humanoid: fitted.bones && (fitted.bones.legs ? "mixamo" : "hubs") };
}

/** For pictures: the file as it would be worn, in mid-stride unless `motion` says otherwise. */
export async function posedAvatar(bytes: ArrayBuffer, motion: Partial<Motion> = {}) {
  const avatar = await readAvatar(bytes);
  const body = new Body(avatar);
  body.pose({ ...STILL, speed: WALK_M_S, ...motion });
  const freeBoth = () => {
    body.free();
    avatar.free();
  };
  return { root: body.root, humanoid: avatar.humanoid, heightM: avatar.heightM, free: freeBoth };
}

function checkLimits(weight: Weight): void {
  for (const [key, measure] of Object.entries(MEASURES) as [keyof Weight, string][]) {
    if (weight[key] <= AVATAR_LIMITS[key]) continue;
    const [has, most] = [weight, AVATAR_LIMITS].map((of) => of[key].toLocaleString("en"));
    throw new Error(`it has ${has} ${measure}, and an avatar may have ${most}`);
  }
}

/** Runs before the loader decodes anything, and fetches the VRM library if the file needs it. */
async function check(parser: GLTFParser) {
  const restoreLips = setLipsAside(parser.json);
  lighten(parser.json);
  const weight = await weigh(parser);
  checkLimits(weight);
  const lipNumbers = restoreLips();
  const { VRM, VRMC_vrm } = parser.json.extensions ?? {};
  if (!VRM && !VRMC_vrm) return { weight, lipNumbers, vrm: null };
  const vrm = await import("./avatar/vrm");
  const plugin = vrm.vrmPlugin(parser);
  parser.plugins[plugin.name] = plugin;
  await plugin.beforeRoot?.();
  return { weight, lipNumbers, vrm };
}

async function vrmAvatar({ scene, parser }: GLTF): Promise<Avatar> {
  const { VRM, VRMC_vrm } = parser.json.extensions;
  const nodes = await parser.getDependencies("node");
  const bones = findBones(byVrmMap((VRMC_vrm ?? VRM).humanoid?.humanBones, nodes));
  // Only VRM 0.x faces -Z.
  const fitted = fit(scene, bones ?? findBones(byName(scene)), VRMC_vrm ? 0 : Math.PI);
  return { ...fitted, humanoid: VRMC_vrm ? "vrm1" : "vrm0" };
}
