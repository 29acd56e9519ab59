/** One wearer's copy of an avatar. It shares the meshes and textures, and has its own skeleton. */

import { MathUtils, Mesh, type Object3D, Skeleton, SkinnedMesh } from "three";
import { CROUCH_HEIGHT_M, HEIGHT_M } from "../../world/walking/figures";
import { copyBones, type Humanoid } from "./bones";
import type { Fitted } from "./fit";
import { placeOf } from "./joint";
import { type Legs, type Motion, USUAL_LEG_M } from "./motions";
import { Mouth } from "./mouth";
import { Rig } from "./rig";

const NO_LEGS: Legs = { legM: USUAL_LEG_M, ankleM: 0 };
/** Above the seat. */
const SEATED_HEIGHT_M = 0.9;

export type Twin = (node: Object3D) => Object3D;
/** Moves what follows the skeleton by itself. With no time elapsed, hair and cloth keep still. */
export type Trimmings = (elapsedS: number) => void;

export interface Avatar extends Fitted {
  humanoid: Humanoid | null;
  /** Called for each copy, while it is at rest. */
  trim?(twin: Twin, root: Object3D): Trimmings;
}

export class Body {
  /** At the feet, facing +Z. */
  readonly root: Object3D;
  readonly bones: Fitted["bones"];
  readonly mouth: Mouth;
  readonly cost = { triangles: 0, meshes: 0 };
  private readonly rig: Rig | null;
  private readonly trimmings: Trimmings | null;
  private readonly skeletons = new Map<Skeleton, Skeleton>();
  private readonly crownM: number;

  constructor(readonly avatar: Avatar) {
    this.root = avatar.root.clone();
    const copies = nodesOf(this.root);
    const twins = new Map(nodesOf(avatar.root).map((node, index) => [node, copies[index]]));
    const twin: Twin = (node) => twins.get(node) ?? node;
    for (const node of copies) {
      if (node instanceof SkinnedMesh) node.skeleton = this.skeletonLike(node.skeleton, twin);
      if (node instanceof Mesh) this.count(node);
      // Most bones never move, and a joint updates its own matrix.
      node.updateMatrix();
      node.matrixAutoUpdate = node === this.root;
    }
    hideBareBones(this.root);
    this.root.updateMatrixWorld(true);
    this.bones = avatar.bones && copyBones(avatar.bones, twin);
    this.crownM = avatar.heightM - (this.bones ? placeOf(this.bones.head).y : 0);
    this.mouth = new Mouth(copies, this.bones?.jaw ?? null);
    this.trimmings = avatar.trim?.(twin, this.root) ?? null;
    this.rig = this.bones && new Rig(this.bones, avatar.girthM);
  }

  get legs(): Legs {
    return this.rig?.size ?? NO_LEGS;
  }

  /** How high the top of the head was when it was last drawn. */
  get topM(): number {
    const { bones, root } = this;
    if (!bones) return this.crownM * root.scale.y + root.position.y;
    return this.crownM + placeOf(bones.head).y - placeOf(root).y;
  }

  pose(motion: Motion, elapsedS = 0): void {
    if (this.rig) this.rig.pose(motion);
    else this.lower(motion);
    this.trimmings?.(elapsedS);
  }

  free(): void {
    this.root.removeFromParent();
    for (const skeleton of this.skeletons.values()) skeleton.dispose();
  }

  /** With no knees to bend, it sinks into a seat and is squashed by a crouch. */
  private lower({ sit, crouch }: Motion): void {
    this.root.position.y = sit * (SEATED_HEIGHT_M - HEIGHT_M);
    this.root.scale.y = MathUtils.lerp(1, CROUCH_HEIGHT_M / HEIGHT_M, crouch);
  }

  private skeletonLike(theirs: Skeleton, twin: Twin): Skeleton {
    const bones = () => theirs.bones.map(twin) as Skeleton["bones"];
    const mine = this.skeletons.get(theirs) ?? new Skeleton(bones(), theirs.boneInverses);
    this.skeletons.set(theirs, mine);
    return mine;
  }

  private count({ geometry, material }: Mesh): void {
    const passes = [material].flat().length;
    this.cost.meshes += passes;
    this.cost.triangles +=
      (passes * ((geometry.index ?? geometry.attributes.position)?.count ?? 0)) / 3;
  }
}

/** Spares the renderer two walks over them in each frame. Returns whether `node` draws anything. */
function hideBareBones(node: Object3D): boolean {
  const draws = node.children.filter(hideBareBones).length > 0 || "geometry" in node;
  if (!draws) node.visible = false;
  return draws;
}

function nodesOf(root: Object3D): Object3D[] {
  const nodes: Object3D[] = [];
  root.traverse((node) => nodes.push(node));
  return nodes;
}
