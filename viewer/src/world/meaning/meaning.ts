/** What a glTF file means for walking, by the same rules as in Python. See docs/meaning.md. */

import { type Matrix4, type Object3D, Quaternion, Vector3 } from "three";
import type { GLTF } from "three/addons/loaders/GLTFLoader.js";
import type { MeshBVH } from "three-mesh-bvh";
import { buildTree } from "../trees";
import { type Copies, checkTriangleCount, copiesIn, stamp, treeOf } from "../triangles";
import { Colliders } from "./colliders";
import { standingStill } from "./looks";
import { findPlaces, type SceneLink, type Seat } from "./places";
import type { Part } from "./shapes";
import { Source } from "./source";
import { frameOf, type Placed, placeNodes, under } from "./tree";

export type { SceneLink, Seat };

const MAX_BODIES = 2000;
/** Of all bodies. */
const MAX_PIECES = 10_000;
/** A card's model with more is solid as its bounding box. */
const MAX_MODEL_TRIANGLES = 200_000;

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
  const file = await Interpreter.of(gltf);
  const { bodies, stopped } = await file.bodies();
  let tree = await file.fixed(file.colliders.fixed, stopped, bodies);
  if (!tree && bodies.size) {
    tree = await file.tree(file.colliders.moving);
    bodies.clear();
  }
  if (!tree) throw new Error("it has nothing to stand on");
  return { tree, bodies, ...findPlaces(file.nodes) };
}

/** All that is solid in a card's model, as one rigid thing. */
export async function readModel(gltf: GLTF): Promise<MeshBVH | null> {
  const file = await Interpreter.of(gltf, MAX_MODEL_TRIANGLES);
  const { fixed, moving } = file.colliders;
  return file.fixed([...fixed, ...moving], [], new Map());
}

/** Solid as it looks, and nothing more. */
export function plainMeaning(root: Object3D): Meaning {
  return { tree: treeOf(stamp(copiesIn(root))), bodies: new Map(), seats: [], links: [] };
}

class Interpreter {
  readonly colliders: Colliders;
  private copied = 0;

  /** A tree of over `most` triangles is their bounding box. */
  static async of({ parser }: GLTF, most = Infinity): Promise<Interpreter> {
    const source = new Source(parser);
    const nodes = placeNodes(source.json);
    return new Interpreter(source, nodes, await source.drawn(nodes), most);
  }

  private constructor(
    private readonly source: Source,
    readonly nodes: Placed[],
    private readonly drawn: Part[],
    private readonly most: number,
  ) {
    this.colliders = new Colliders(source.json, nodes, drawn);
  }

  /** The bodies, and the colliders of those past the limits, which stay where they are. */
  async bodies() {
    const bodies = new Map<number, SceneBody>();
    const stopped: Part[][] = [];
    let count = 0;
    for (const [placed, parts] of this.colliders.motions) {
      if (bodies.size === MAX_BODIES || count + parts.length > MAX_PIECES) {
        stopped.push(parts);
        continue;
      }
      count += parts.length;
      const frame = frameOf(placed.matrix);
      const tree = await this.tree(parts, frame.clone().invert());
      if (!tree) continue;
      const position = new Vector3().setFromMatrixPosition(frame);
      const rotation = new Quaternion().setFromRotationMatrix(frame);
      bodies.set(placed.index, { position, rotation, tree });
    }
    return { bodies, stopped: stopped.flat() };
  }

  /** The first choice that has any triangles. */
  async fixed(declared: Part[], stopped: Part[], bodies: Map<number, unknown>) {
    const { nav, sensors, heightfield } = this.colliders;
    const given = [...declared, ...stopped, ...nav];
    // Spoke's heightfield is a coarse picture of the meshes, so those serve in its place.
    if (!heightfield && (await this.hasTriangles(declared))) {
      const tree = await this.tree(given);
      if (tree) return tree;
    }
    const held = new Set(stopped.map(({ placed }) => placed));
    const taken = under(
      this.nodes,
      (at) => bodies.has(at.index) || sensors.has(at) || held.has(at),
    );
    const counted = new Set(given);
    const meshes = this.drawn.filter((part) => !taken.has(part.placed) && !counted.has(part));
    const still = await standingStill(meshes, this.nodes, this.source);
    return (await this.tree([...given, ...still])) ?? this.tree(meshes);
  }

  async tree(parts: Part[], into?: Matrix4): Promise<MeshBVH | null> {
    const copies: Copies[] = [];
    for (const { shape, matrices } of parts) {
      const soup = await this.source.soup(shape);
      this.copied += (soup.corners.length / 3) * matrices.length;
      checkTriangleCount(this.copied);
      copies.push({
        soup,
        matrices: into ? matrices.map((m) => into.clone().multiply(m)) : matrices,
      });
    }
    return buildTree(copies, this.most);
  }

  private async hasTriangles(parts: Part[]): Promise<boolean> {
    for (const { shape } of parts) if ((await this.source.soup(shape)).corners.length) return true;
    return false;
  }
}
