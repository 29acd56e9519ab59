/** Triangles to collide with: out of three.js objects, into place, and into a tree. */

import {
  Box3,
  BufferAttribute,
  BufferGeometry,
  InstancedMesh,
  Matrix4,
  Mesh,
  type Object3D,
  Triangle,
  Vector3,
} from "three";
import { MeshBVH } from "three-mesh-bvh";
import { boxSoup } from "./meaning/shapes";

const MAX_TRIANGLES = 5_000_000;
const MIN_AREA_M2 = 1e-12;
const MIN_BOX_M = 0.01;

export interface Soup {
  /** Three numbers each, and every one is used. */
  points: Float32Array;
  /** Three to a triangle. */
  corners: ArrayLike<number>;
}

export interface Copies {
  soup: Soup;
  matrices: Matrix4[];
}

export function checkTriangleCount(count: number): void {
  if (count > MAX_TRIANGLES) throw new Error("it has over 5 million triangles");
}

/** Copies only the points that are used, since many meshes may share one huge attribute. */
export function soupOf(geometries: BufferGeometry[]): Soup {
  const shaped = geometries.filter((geometry) => geometry.hasAttribute("position"));
  const total = shaped.reduce((sum, geometry) => sum + cornerCount(geometry), 0);
  checkTriangleCount(total / 3);
  const [corners, points] = [new Uint32Array(total), new Float32Array(3 * total)];
  const point = new Vector3();
  let [filled, used] = [0, 0];
  for (const geometry of shaped) {
    const [positions, count] = [geometry.getAttribute("position"), cornerCount(geometry)];
    // Each point's new number plus one, or 0 before it has one.
    const numbers: Record<number, number> =
      positions.count > count ? {} : new Uint32Array(positions.count);
    for (let corner = 0; corner < count; corner++) {
      const row = geometry.index?.getX(corner) ?? corner;
      let number = numbers[row];
      if (!number) {
        point.fromBufferAttribute(positions, row).toArray(points, 3 * used);
        number = numbers[row] = ++used;
      }
      corners[filled++] = number - 1;
    }
  }
  return { points: points.slice(0, 3 * used), corners };
}

/** Nine numbers for each triangle that is finite and has an area. */
export function stamp(all: Copies[]): Float32Array {
  const total = all.reduce((sum, each) => sum + each.soup.corners.length * each.matrices.length, 0);
  const output = new Float32Array(3 * total);
  const [point, triangle] = [new Vector3(), new Triangle()];
  let at = 0;
  for (const { soup, matrices } of all) {
    for (const matrix of matrices) {
      for (let first = 0; first < soup.corners.length; first += 3) {
        for (let side = 0; side < 3; side++) {
          point.fromArray(soup.points, 3 * (soup.corners[first + side] ?? 0));
          point.applyMatrix4(matrix).toArray(output, at + 3 * side);
        }
        // Read back, since rounding can itself flatten a small, distant triangle.
        triangle.a.fromArray(output, at);
        triangle.b.fromArray(output, at + 3);
        triangle.c.fromArray(output, at + 6);
        const area = triangle.getArea();
        if (area > MIN_AREA_M2 && Number.isFinite(area)) at += 9;
      }
    }
  }
  return output.subarray(0, at);
}

export function treeOf(corners: Float32Array): MeshBVH {
  const position = new BufferAttribute(corners, 3);
  return new MeshBVH(new BufferGeometry().setAttribute("position", position));
}

/** As `buildTree`, in forms that pass quickly between threads: 16 numbers to a matrix. */
export function packedTree(all: { soup: Soup; matrices: Float64Array }[], most: number) {
  const unpacked = (numbers: Float64Array) =>
    Array.from({ length: numbers.length / 16 }, (_, at) =>
      new Matrix4().fromArray(numbers, 16 * at),
    );
  let corners = stamp(all.map(({ soup, matrices }) => ({ soup, matrices: unpacked(matrices) })));
  if (corners.length === 0) return null;
  if (corners.length > 9 * most) {
    const bounds = new Box3().setFromArray(corners);
    const matrix = new Matrix4()
      .scale(bounds.getSize(new Vector3()).clampScalar(MIN_BOX_M, Infinity))
      .setPosition(bounds.getCenter(new Vector3()));
    corners = stamp([{ soup: boxSoup(), matrices: [matrix] }]);
  }
  const tree = MeshBVH.serialize(treeOf(corners), { cloneBuffers: false });
  return { ...tree, index: tree.index as Uint32Array, corners };
}

export function unpackTree(packed: NonNullable<ReturnType<typeof packedTree>>): MeshBVH {
  const position = new BufferAttribute(packed.corners, 3);
  return MeshBVH.deserialize(packed, new BufferGeometry().setAttribute("position", position));
}

/** Every mesh under `root`, and each instance of it. Skins do not count. */
export function copiesIn(root: Object3D): Copies[] {
  root.updateMatrixWorld(true);
  return meshesOf(root).map((mesh) => ({
    soup: soupOf([mesh.geometry]),
    matrices: Array.from({ length: copyCount(mesh) }, (_, copy) => {
      const matrix = new Matrix4();
      if (mesh instanceof InstancedMesh) mesh.getMatrixAt(copy, matrix);
      return matrix.premultiply(mesh.matrixWorld);
    }),
  }));
}

export function triangleCount(root: Object3D): number {
  const count = (mesh: Mesh) => (cornerCount(mesh.geometry) / 3) * copyCount(mesh);
  return meshesOf(root).reduce((sum, mesh) => sum + count(mesh), 0);
}

function meshesOf(root: Object3D): Mesh[] {
  const meshes: Mesh[] = [];
  root.traverse((node) => {
    if (node instanceof Mesh && node.geometry.hasAttribute("position")) meshes.push(node);
  });
  return meshes;
}

function cornerCount(geometry: BufferGeometry): number {
  const count = (geometry.index ?? geometry.getAttribute("position")).count;
  return count - (count % 3);
}

function copyCount(mesh: Mesh): number {
  return mesh instanceof InstancedMesh ? mesh.count : 1;
}
