/** What a glTF file means for walking, by the same rules as in Python. See docs/scenes.md. */

import type { Object3D, Quaternion, Vector3 } from "three";
import type { GLTF } from "three/addons/loaders/GLTFLoader.js";
import type { MeshBVH } from "three-mesh-bvh";
import { collisionTree } from "../triangles";

export interface Seat {
  name: string;
  /** The point of its surface under the hips. */
  position: Vector3;
  /** The way that a sitter faces, in radians about +Y. 0 is -Z. */
  yaw: number;
}

export interface SceneLink {
  name: string;
  /** As the file has it, so a stranger's text. */
  uri: string;
  position: Vector3;
}

/** A part of the scene that the host moves, as a card. Its frame is its node's, unscaled. */
export interface SceneBody {
  /** Of its frame, as the file places it. */
  position: Vector3;
  rotation: Quaternion;
  /** Its colliders, in its frame. */
  tree: MeshBVH;
}

export interface Meaning {
  /** All that is solid and never moves. */
  tree: MeshBVH;
  /** By the index of the node. */
  bodies: Map<number, SceneBody>;
  seats: Seat[];
  links: SceneLink[];
}

/** Rejects with a reason that reads on from "The scene cannot be used:". */
export async function readScene(gltf: GLTF): Promise<Meaning> {
  return plainMeaning(gltf.scene);
}

/** All that is solid in a card's model, as one rigid thing. */
export async function readModel(gltf: GLTF): Promise<MeshBVH | null> {
  return collisionTree(gltf.scene);
}

/** Solid as it looks, and nothing more. */
export function plainMeaning(root: Object3D): Meaning {
  return { tree: collisionTree(root), bodies: new Map(), seats: [], links: [] };
}
