/** What cannot be walked through: the scene's triangles from both sides, and solid cards. */

import { Box3, BufferGeometry, DoubleSide, type Line3, Matrix4, Ray, Sphere, Vector3 } from "three";
import { MeshBVH } from "three-mesh-bvh";
import { SHAPES } from "./form";
import type { Meaning } from "./meaning/meaning";
import type { Thing } from "./replica";

/** Covers the camera, the hand, and a second of sprinting. */
const NEAR_M = 12;
const MIN_COLLIDER_M = 0.01;

export interface Hit {
  distance: number;
  /** Faces the ray's origin. */
  normal: Vector3;
  /** Null for the scene. */
  thing: Thing | null;
}

export class Solids {
  scene: Meaning | null = null;
  /** False while the model of a solid card nearby is loading. As of the last `gather`. */
  ready = true;
  private all: { tree: MeshBVH; thing: Thing | null }[] = [];
  private readonly ofThing = new WeakMap<Thing, { key: string; tree: MeshBVH }>();

  setScene(scene: Meaning): void {
    this.scene = scene;
    this.all = [{ tree: scene.tree, thing: null }];
  }

  /** Chooses the cards that the queries consider, until the next call. */
  gather(things: Iterable<Thing>, centre: Vector3): void {
    this.all = this.scene ? [{ tree: this.scene.tree, thing: null }] : [];
    for (const thing of things) {
      if (
        thing.form.solid &&
        thing.track.position.distanceTo(centre) < thing.form.radius + NEAR_M
      ) {
        this.all.push({ tree: this.treeOf(thing), thing });
      }
    }
  }

  cast(origin: Vector3, direction: Vector3, far: number): Hit | null {
    const ray = new Ray(origin, direction);
    let nearest: Hit | null = null;
    for (const { tree, thing } of this.all) {
      const hit = tree.raycastFirst(ray, DoubleSide, 0, nearest?.distance ?? far);
      if (!hit?.face) continue;
      const normal = hit.face.normal.clone();
      if (normal.dot(direction) > 0) normal.negate();
      nearest = { distance: hit.distance, normal, thing };
    }
    return nearest;
  }

  /** How far a ball can travel before it touches something, to within a centimetre. */
  sweep(origin: Vector3, direction: Vector3, far: number, radius: number): number {
    const ball = new Sphere(new Vector3(), radius);
    const touchesAt = (distance: number) => {
      ball.center.copy(origin).addScaledVector(direction, distance);
      return this.all.some(({ tree }) => tree.intersectsSphere(ball));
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
    for (const { tree } of this.all) {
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
