/** Triangles at a place in the world. Queries go to their frame, so moving them builds nothing. */

import { Box3, DoubleSide, Matrix3, Matrix4, type Ray, Sphere, Vector3 } from "three";
import type { ExtendedTriangle, MeshBVH } from "three-mesh-bvh";

export interface Contact {
  distance: number;
  /** Faces the ray's origin. */
  normal: Vector3;
}

export class Surface {
  /** From the tree's frame to the world. Any scale or shear will do. */
  readonly matrix = new Matrix4();
  /** Holds all of it, in the tree's frame. */
  readonly bounds = new Box3();
  /** Holds all of it, in the world. */
  readonly sphere = new Sphere();
  private readonly inverse = new Matrix4();
  private readonly box = new Box3();
  private placed = false;

  constructor(readonly tree: MeshBVH) {
    this.box.copy(tree.getBoundingBox(this.bounds)).getBoundingSphere(this.sphere);
  }

  place(matrix: Matrix4): this {
    if (matrix.equals(this.matrix)) return this;
    this.placed = true;
    this.inverse.copy(this.matrix.copy(matrix)).invert();
    this.box.copy(this.bounds).applyMatrix4(matrix).getBoundingSphere(this.sphere);
    return this;
  }

  /** From either side. The ray's direction has length 1. */
  cast(ray: Ray, far: number): Contact | null {
    if (this.sphere.distanceToPoint(ray.origin) > far || !ray.intersectsSphere(this.sphere)) {
      return null;
    }
    const local = ray.clone();
    local.origin.applyMatrix4(this.inverse);
    const linear = new Matrix3().setFromMatrix4(this.inverse);
    const unitsPerMetre = local.direction.applyMatrix3(linear).length();
    local.direction.divideScalar(unitsPerMetre);
    const hit = this.tree.raycastFirst(local, DoubleSide, 0, far * unitsPerMetre);
    if (!hit?.face) return null;
    const normal = new Vector3().copy(hit.face.normal).applyNormalMatrix(linear.transpose());
    if (normal.dot(ray.direction) > 0) normal.negate();
    return { distance: hit.distance / unitsPerMetre, normal };
  }

  /** Visits, in the world's frame, each triangle that may touch the box, until one gives true. */
  some(box: Box3, visit: (triangle: ExtendedTriangle) => boolean): boolean {
    if (!this.box.intersectsBox(box)) return false;
    const local = box.clone().applyMatrix4(this.inverse);
    return this.tree.shapecast({
      intersectsBounds: (bounds) => bounds.intersectsBox(local),
      intersectsTriangle: (triangle) => {
        if (this.placed) {
          for (const corner of [triangle.a, triangle.b, triangle.c]) {
            corner.applyMatrix4(this.matrix);
          }
          triangle.needsUpdate = true;
        }
        return visit(triangle);
      },
    });
  }
}
