/** What only a VRM needs: toon materials, bones that follow others, and hair that swings. */

import {
  VRMAimConstraint,
  VRMLoaderPlugin,
  type VRMNodeConstraint,
  VRMNodeConstraintManager,
  VRMRollConstraint,
  VRMRotationConstraint,
  VRMSpringBoneCollider,
  VRMSpringBoneJoint,
  VRMSpringBoneManager,
} from "@pixiv/three-vrm";
import { type Object3D, Vector3 } from "three";
import type { GLTF, GLTFLoaderPlugin, GLTFParser } from "three/addons/loaders/GLTFLoader.js";
import type { Avatar, Twin } from "./body";
import { lineage } from "./bones";

/** Pairs of a swinging bone and something it must keep out of. Past this, hair is stiff. */
const MAX_SPRING_CHECKS = 20_000;
const MAX_STEP_S = 1 / 30;

/** Leaves out the library's own humanoid and licence readers, which refuse many a usable file. */
export function vrmPlugin(parser: GLTFParser): GLTFLoaderPlugin {
  const plugin = new VRMLoaderPlugin(parser);
  plugin.afterRoot = async (gltf) => {
    const { VRM, VRMC_springBone } = parser.json.extensions;
    const springs = [VRM?.secondaryAnimation?.boneGroups, VRMC_springBone?.springs].flat();
    for (const spring of springs) delete spring?.center; // see `inOwnFrame`
    const extras = [plugin.springBonePlugin, plugin.nodeConstraintPlugin];
    await Promise.allSettled(extras.map((extra) => extra.afterRoot(gltf)));
  };
  return plugin;
}

/** Takes the library's own objects out of the model, since they cannot be copied with it. */
export function trimOf({ scene, userData }: GLTF): Avatar["trim"] {
  const constraints: VRMNodeConstraint[] = [
    ...(userData.vrmNodeConstraintManager?.constraints ?? []),
  ];
  const all: VRMSpringBoneJoint[] = [...(userData.vrmSpringBoneManager?.joints ?? [])];
  const holders = new Map<VRMSpringBoneCollider, Object3D>();
  scene.traverse((node) => {
    if (node instanceof VRMSpringBoneCollider && node.parent) holders.set(node, node.parent);
  });
  for (const collider of holders.keys()) collider.removeFromParent();
  const groups = all.flatMap((joint) => joint.colliderGroups);
  const checks = groups.reduce((sum, group) => sum + group.colliders.length, all.length);
  const joints = checks > MAX_SPRING_CHECKS ? [] : all;
  if (constraints.length + joints.length === 0) return undefined;

  return (twin, root) => {
    const followers = new VRMNodeConstraintManager();
    for (const constraint of constraints) followers.addConstraint(constraintLike(constraint, twin));
    followers.setInitState();
    const scale = twin(scene).getWorldScale(new Vector3()).y;
    const springs = springsLike(joints, collidersLike(holders, twin, scale), twin, scale);
    springs.setInitState();
    // The library counts on these to work out their own matrices.
    for (const { destination } of followers.constraints) destination.matrixAutoUpdate = true;
    const swinging = new Set([...springs.joints].map(({ bone }) => bone));
    root.traverse((node) => {
      const hangs = lineage(node).some((above) => swinging.has(above));
      node.matrixAutoUpdate ||= hangs && !swinging.has(node);
    });
    return (elapsedS) => {
      followers.update();
      if (elapsedS > 0) inOwnFrame(root, () => springs.update(Math.min(elapsedS, MAX_STEP_S)));
    };
  };
}

/**
 * So that a sprint or a teleport flings no hair. The library's `center` does the same, but wraps
 * a matrix in a proxy, which slows every other matrix in the page.
 */
function inOwnFrame(root: Object3D, work: () => void): void {
  const { parent } = root;
  root.parent = null;
  root.updateMatrixWorld(true);
  work();
  root.parent = parent;
}

function constraintLike(theirs: VRMNodeConstraint, twin: Twin): VRMNodeConstraint {
  const ends = [twin(theirs.destination), twin(theirs.source)] as const;
  const { weight } = theirs;
  if (theirs instanceof VRMAimConstraint) {
    return Object.assign(new VRMAimConstraint(...ends), { weight, aimAxis: theirs.aimAxis });
  }
  if (theirs instanceof VRMRollConstraint) {
    return Object.assign(new VRMRollConstraint(...ends), { weight, rollAxis: theirs.rollAxis });
  }
  return Object.assign(new VRMRotationConstraint(...ends), { weight });
}

/** The library takes radii in metres of the world, whatever the model's scale. */
function collidersLike(holders: Map<VRMSpringBoneCollider, Object3D>, twin: Twin, scale: number) {
  const copies = new Map<VRMSpringBoneCollider, VRMSpringBoneCollider>();
  for (const [theirs, holder] of holders) {
    const shape = Object.create(theirs.shape);
    shape.radius *= scale;
    const mine = new VRMSpringBoneCollider(shape);
    twin(holder).add(mine as unknown as Object3D); // its types are for an older three.js
    copies.set(theirs, mine);
  }
  return copies;
}

function springsLike(
  joints: VRMSpringBoneJoint[],
  copies: Map<VRMSpringBoneCollider, VRMSpringBoneCollider>,
  twin: Twin,
  scale: number,
): VRMSpringBoneManager {
  const springs = new VRMSpringBoneManager();
  for (const { bone, child, settings, colliderGroups } of joints) {
    const colliders = colliderGroups
      .flatMap((group) => group.colliders)
      .flatMap((collider) => copies.get(collider) ?? []);
    const scaled = { ...settings };
    for (const key of ["hitRadius", "stiffness", "gravityPower"] as const) scaled[key] *= scale;
    springs.addJoint(
      new VRMSpringBoneJoint(twin(bone), child && twin(child), scaled, [{ colliders }]),
    );
  }
  return springs;
}
