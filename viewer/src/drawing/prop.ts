/** A card's model. However many cards show it, it is in memory once and costs the same draw calls. */

import {
  Box3,
  type BufferGeometry,
  DynamicDrawUsage,
  Group,
  InstancedMesh,
  Matrix4,
  Mesh,
  SkinnedMesh,
  Sphere,
} from "three";
import type { GLTFParser } from "three/addons/loaders/GLTFLoader.js";
import type { MeshBVH } from "three-mesh-bvh";
import { reasonOf } from "../errors";
import { Unfit } from "../matrix/connection";
import { DecoderUnavailable } from "../work/worker";
import { readModel } from "../world/meaning/meaning";
import { weigh } from "./avatar/weight";
import { free, type Model, parseModel } from "./models";
import { Motion } from "./scene/motion";
import type { Stage } from "./stage";

const MAX_TRIANGLES = 1_000_000;
const MAX_MESHES = 20_000;
const MAX_DRAW_CALLS = 2000;
const MAX_NODES = 50_000;
const MAX_MEMORY_MIB = 512;
/** With mipmaps. */
const BYTES_PER_PIXEL = 5.4;
/** Once in the page, and once on the GPU. */
const BYTES_PER_NUMBER = 8;
const MIRROR = new Matrix4().makeScale(-1, 1, 1);

/** Meshes of the model that one call draws, for all its cards. */
interface Batch {
  sources: [Mesh, ...Mesh[]];
  /** The renderer turns faces over for a mirrored mesh, but not for a mirrored instance. */
  mirrored: boolean;
  /** In the model, of each source and each instance of one. */
  places: Matrix4[];
  drawn: InstancedMesh | null;
}

interface Weight {
  triangles: number;
  bytes: number;
}

/** Rejects with `Unfit` unless another try could help. */
export async function loadProp(bytes: ArrayBuffer, stage: Stage): Promise<Prop> {
  let model: Model | null = null;
  let prop: Prop | null = null;
  let weight = Promise.resolve({ triangles: 0, bytes: 0 });
  try {
    const checking = (parser: GLTFParser) => ({
      name: "card",
      beforeRoot: async () => {
        weight = check(parser);
        await weight;
      },
    });
    // The check's own reason says more than the loader's.
    model = await parseModel(bytes, [checking]).finally(() => weight);
    prop = new Prop(model, await weight);
    prop.tree = await readModel(model.gltf);
    if (prop.bounds.isEmpty()) prop.tree?.getBoundingBox(prop.bounds);
    if (prop.bounds.isEmpty()) throw new Error("it is empty");
    prop.show([new Matrix4().makeScale(0, 0, 0)], 0);
    await stage.compile(prop.root);
    stage.rehearse(prop.root);
    prop.show([], 0);
    stage.scene.add(prop.root);
    return prop;
  } catch (error) {
    if (prop) prop.free();
    else if (model) free(model.root);
    throw error instanceof DecoderUnavailable ? error : new Unfit(reasonOf(error));
  }
}

/** Before anything is decoded, since a small file can decode into gigabytes. */
async function check(parser: GLTFParser): Promise<Weight> {
  const { triangles, parts, nodes, pixels, numbers } = await weigh(parser);
  const { animations = [], accessors = [] } = parser.json;
  let keys = 0;
  for (const { samplers = [] } of animations) {
    for (const { input, output } of samplers) {
      keys += Math.max(0, ...[input, output].map((at) => Number(accessors[at]?.count) || 0));
    }
  }
  const bytes = Math.ceil(BYTES_PER_PIXEL * pixels + BYTES_PER_NUMBER * (numbers + 4 * keys));
  refuseOver(triangles, MAX_TRIANGLES, "triangles");
  refuseOver(parts, MAX_MESHES, "meshes");
  refuseOver(nodes, MAX_NODES, "nodes");
  refuseOver(bytes / 2 ** 20, MAX_MEMORY_MIB, "MiB of meshes and textures, once decoded");
  return { triangles, bytes };
}

export class Prop {
  readonly root = new Group();
  readonly bounds = new Box3();
  /** In one copy, each instance counted. */
  readonly meshes: number;
  tree: MeshBVH | null = null;
  private readonly batches: Batch[];
  private readonly motion: Motion;
  private readonly moves: boolean;
  private copies: Matrix4[] = [];
  private readonly sphere = new Sphere();

  /** Throws if the model is too heavy. */
  constructor(
    private readonly model: Model,
    readonly weight: Weight,
  ) {
    const meshes: Mesh[] = [];
    model.root.updateMatrixWorld(true);
    model.root.traverseVisible((node) => {
      if (node instanceof Mesh && node.geometry.hasAttribute("position")) meshes.push(node);
    });
    this.meshes = meshes.reduce((sum, mesh) => sum + mesh.count, 0);
    refuseOver(this.meshes, MAX_MESHES, "meshes");
    this.batches = batchesOf(meshes);
    refuseOver(this.drawCalls, MAX_DRAW_CALLS, "different meshes");
    for (const { sources, places } of this.batches) {
      const box = boundsOf(sources[0]);
      for (const place of places) this.bounds.union(box.clone().applyMatrix4(place));
    }
    const { min, max } = this.bounds;
    if (meshes.length > 0 && !Number.isFinite(min.distanceTo(max))) {
      throw new Error("its size is not finite");
    }
    this.motion = new Motion(model, new Set());
    this.moves = this.motion.clips.length > 0;
  }

  get memoryBytes(): number {
    // A tree's nodes take about as much as its corners.
    const corners = this.tree?.geometry.getAttribute("position").array.byteLength ?? 0;
    return this.weight.bytes + 2 * corners;
  }

  get drawCalls(): number {
    return this.batches.length;
  }

  get copyCount(): number {
    return this.copies.length;
  }

  /** Draws one copy at each matrix, which it keeps. All move in step, by `seconds`. */
  show(copies: Matrix4[], seconds: number): void {
    const same =
      copies === this.copies ||
      (copies.length === this.copies.length &&
        copies.every((copy, index) => this.copies[index]?.equals(copy)));
    this.copies = copies;
    this.root.visible = copies.length > 0;
    if (copies.length === 0) return;
    this.motion.seek(seconds);
    if (same && !this.moves) return;
    if (this.moves) {
      this.model.root.updateMatrixWorld(true);
      for (const batch of this.batches) batch.places = placesOf(batch.sources);
    }
    const [all, one] = [new Box3(), new Box3()];
    for (const copy of copies) all.union(one.copy(this.bounds).applyMatrix4(copy));
    all.getBoundingSphere(this.sphere);
    for (const batch of this.batches) this.fill(batch);
  }

  animate(seconds: number): void {
    this.show(this.copies, seconds);
  }

  free(): void {
    free(this.root);
    free(this.model.root);
  }

  private fill(batch: Batch): void {
    const count = this.copies.length * batch.places.length;
    const capacity = batch.drawn?.instanceMatrix.count ?? 0;
    if (!batch.drawn || capacity < count || capacity > 8 * count) {
      batch.drawn?.removeFromParent().dispose();
      batch.drawn = instancesOf(batch, 2 * count);
      // An animation may go anywhere.
      batch.drawn.frustumCulled = !this.moves;
      this.root.add(batch.drawn);
    }
    const { drawn, mirrored, places } = batch;
    const matrix = new Matrix4();
    drawn.count = 0;
    for (const copy of this.copies) {
      for (const place of places) {
        matrix.multiplyMatrices(copy, place);
        drawn.setMatrixAt(drawn.count++, mirrored ? matrix.premultiply(MIRROR) : matrix);
      }
    }
    drawn.instanceMatrix.needsUpdate = true;
    drawn.boundingSphere = mirrored ? this.sphere.clone().applyMatrix4(MIRROR) : this.sphere;
  }
}

function refuseOver(amount: number, limit: number, unit: string): void {
  if (amount > limit) throw new Error(`it has over ${limit.toLocaleString("en")} ${unit}`);
}

function batchesOf(meshes: Mesh[]): Batch[] {
  const batches = new Map<string, Batch>();
  for (const mesh of meshes) {
    const mirrored = mesh.matrixWorld.determinant() < 0;
    const bends = mesh instanceof SkinnedMesh || mesh.morphTargetInfluences;
    const materials = [mesh.material].flat().map(({ uuid }) => uuid);
    const key = bends ? mesh.uuid : `${mesh.geometry.uuid} ${materials} ${mirrored}`;
    const batch = batches.get(key);
    if (batch) batch.sources.push(mesh);
    else batches.set(key, { sources: [mesh], mirrored, places: [], drawn: null });
  }
  for (const batch of batches.values()) batch.places = placesOf(batch.sources);
  return [...batches.values()];
}

function placesOf(sources: Mesh[]): Matrix4[] {
  return sources.flatMap((mesh) =>
    mesh instanceof InstancedMesh
      ? Array.from({ length: mesh.count }, (_, index) =>
          mesh.getMatrixAt(index, new Matrix4()).premultiply(mesh.matrixWorld),
        )
      : mesh.matrixWorld,
  );
}

/** Not from the accessors' `min` and `max`, which may be wrong. */
function boundsOf(mesh: Mesh<BufferGeometry>): Box3 {
  const owner = mesh instanceof SkinnedMesh ? mesh : mesh.geometry;
  owner.computeBoundingBox();
  return owner.boundingBox ?? new Box3();
}

function instancesOf({ sources: [source], mirrored }: Batch, capacity: number): InstancedMesh {
  const drawn = new InstancedMesh(source.geometry, source.material, capacity);
  drawn.instanceMatrix.setUsage(DynamicDrawUsage);
  if (mirrored) drawn.scale.x = -1;
  const { castShadow, receiveShadow, renderOrder, morphTargetInfluences } = source;
  Object.assign(drawn, { castShadow, receiveShadow, renderOrder, morphTargetInfluences });
  if (source instanceof SkinnedMesh) {
    // The renderer goes by these, and its shaders skin a vertex before they instance it.
    const { skeleton, bindMatrix, bindMatrixInverse } = source;
    Object.assign(drawn, { isSkinnedMesh: true, skeleton, bindMatrix, bindMatrixInverse });
  }
  return drawn;
}
