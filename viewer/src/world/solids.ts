/** What cannot be walked through: the scene's triangles from both sides, and solid cards. */

import {
  Box3,
  BufferAttribute,
  BufferGeometry,
  DoubleSide,
  InstancedMesh,
  type Line3,
  Matrix4,
  Mesh,
  type Object3D,
  Ray,
  Sphere,
  Vector3,
} from "three";
import { MeshBVH } from "three-mesh-bvh";
import { SHAPES } from "./form";
import type { Thing } from "./replica";

const MAX_TRIANGLES = 5_000_000;
/** Covers the camera, the hand, and a second of sprinting. */
const NEAR_M = 12;
const MIN_COLLIDER_M = 0.01;

export interface Hit {
  distance: number;
  /** Faces the ray's origin. */
  normal: Vector3;
}

export class Solids {
  private scene: MeshBVH | null = null;
  private all: MeshBVH[] = [];
  private readonly ofThing = new WeakMap<Thing, { key: string; tree: MeshBVH }>();

  setScene(scene: MeshBVH): void {
    this.scene = scene;
    this.all = [scene];
  }

  /** Chooses the cards that the queries consider, until the next call. */
  gather(things: Iterable<Thing>, centre: Vector3): void {
    this.all = this.scene ? [this.scene] : [];
    for (const thing of things) {
      if (
        thing.form.solid &&
        thing.track.position.distanceTo(centre) < thing.form.radius + NEAR_M
      ) {
        this.all.push(this.treeOf(thing));
      }
    }
  }

  cast(origin: Vector3, direction: Vector3, far: number): Hit | null {
    const ray = new Ray(origin, direction);
    let nearest: Hit | null = null;
    for (const tree of this.all) {
      const hit = tree.raycastFirst(ray, DoubleSide, 0, nearest?.distance ?? far);
      if (!hit?.face) continue;
      const normal = hit.face.normal.clone();
      if (normal.dot(direction) > 0) normal.negate();
      nearest = { distance: hit.distance, normal };
    }
    return nearest;
  }

  /** How far a ball can travel before it touches something, to within a centimetre. */
  sweep(origin: Vector3, direction: Vector3, far: number, radius: number): number {
    const ball = new Sphere(new Vector3(), radius);
    const touchesAt = (distance: number) => {
      ball.center.copy(origin).addScaledVector(direction, distance);
      return this.all.some((tree) => tree.intersectsSphere(ball));
    };
    let free = 0;
    for (let stride = radius; stride > 0.005 && free < far; ) {
      if (touchesAt(Math.min(far, free + stride))) stride /= 2;
      else free += stride;
    }
    return Math.min(free, far);
  }

  /** From the nearest solid point to the capsule's axis, or null if nothing is inside it. */
  nearestInside(axis: Line3, radius: number): Vector3 | null {
    const bounds = new Box3().setFromPoints([axis.start, axis.end]).expandByScalar(radius);
    const [onTriangle, onAxis, offset] = [new Vector3(), new Vector3(), new Vector3()];
    let nearest = radius;
    for (const tree of this.all) {
      tree.shapecast({
        intersectsBounds: (box) => box.intersectsBox(bounds),
        intersectsTriangle: (triangle) => {
          const distance = triangle.closestPointToSegment(axis, onTriangle, onAxis);
          if (!(distance < nearest)) return;
          nearest = distance;
          offset.subVectors(onAxis, onTriangle);
        },
      });
    }
    return nearest < radius ? offset : null;
  }

  private treeOf(thing: Thing): MeshBVH {
    const { form, track } = thing;
    const scale = form.scale.clone().clampScalar(MIN_COLLIDER_M, Infinity);
    const matrix = new Matrix4().compose(track.position, track.rotation, scale);
    const key = `${form.shape} ${matrix.elements}`;
    const known = this.ofThing.get(thing);
    if (known?.key === key) return known.tree;
    const tree = new MeshBVH(
      new BufferGeometry().copy(SHAPES[form.shape ?? "box"]).applyMatrix4(matrix),
    );
    this.ofThing.set(thing, { key, tree });
    return tree;
  }
}

/** Every finite triangle under `root` and each instance of it. As for the host, skins do not count. */
export function collisionTree(root: Object3D): MeshBVH {
  const total = triangleCount(root);
  if (total > MAX_TRIANGLES) throw new Error("it has over 5 million triangles");

  root.updateMatrixWorld(true);
  const positions = new Float32Array(total * 9);
  let filled = 0;
  for (const mesh of meshesOf(root)) {
    for (let copy = 0; copy < copyCount(mesh); copy++) {
      const matrix = new Matrix4();
      if (mesh instanceof InstancedMesh) mesh.getMatrixAt(copy, matrix);
      filled = writeTriangles(mesh, matrix.premultiply(mesh.matrixWorld), positions, filled);
    }
  }
  if (filled === 0) throw new Error("it has nothing to stand on");
  const corners = new BufferAttribute(positions.subarray(0, filled), 3);
  return new MeshBVH(new BufferGeometry().setAttribute("position", corners));
}

export function triangleCount(root: Object3D): number {
  return meshesOf(root).reduce((sum, mesh) => sum + (cornerCount(mesh) / 3) * copyCount(mesh), 0);
}

function meshesOf(root: Object3D): Mesh[] {
  const meshes: Mesh[] = [];
  root.traverse((node) => {
    if (node instanceof Mesh && node.geometry.hasAttribute("position")) meshes.push(node);
  });
  return meshes;
}

function cornerCount({ geometry }: Mesh): number {
  const count = (geometry.index ?? geometry.getAttribute("position")).count;
  return count - (count % 3);
}

function copyCount(mesh: Mesh): number {
  return mesh instanceof InstancedMesh ? mesh.count : 1;
}

/** Returns where the next triangle goes. */
function writeTriangles(mesh: Mesh, matrix: Matrix4, output: Float32Array, start: number): number {
  const { index } = mesh.geometry;
  const positions = mesh.geometry.getAttribute("position");
  const corner = new Vector3();
  let at = start;
  for (let first = 0, count = cornerCount(mesh); first < count; first += 3) {
    let size = 0;
    for (let side = 0; side < 3; side++) {
      corner.fromBufferAttribute(positions, index ? index.getX(first + side) : first + side);
      size += corner.applyMatrix4(matrix).manhattanLength();
      corner.toArray(output, at + side * 3);
    }
    if (Number.isFinite(Math.fround(size))) at += 9;
  }
  return at;
}
