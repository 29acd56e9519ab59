/** The triangles of a tree of three.js objects. */

import {
  BufferAttribute,
  BufferGeometry,
  InstancedMesh,
  Matrix4,
  Mesh,
  type Object3D,
  Vector3,
} from "three";
import { MeshBVH } from "three-mesh-bvh";

const MAX_TRIANGLES = 5_000_000;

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
