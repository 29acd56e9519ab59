/** Draws a scene's equal meshes as instances, where they keep still. */

import { InstancedMesh, type Material, Mesh, type Object3D } from "three";

/** Fewer are not worth a second set of shaders. */
const MIN_REPEATS = 8;
/** Those in one square of this side go together, so that what is out of sight is still left out. */
const CELL_M = 64;

/** `moving` nodes stay as they are, with all below them. `root` must be on the origin. */
export function instanceRepeats(root: Object3D, moving: ReadonlySet<Object3D>): void {
  const groups = new Map<string, [Mesh, ...Mesh[]]>();
  const gather = (node: Object3D) => {
    if (!node.visible || moving.has(node)) return;
    node.children.forEach(gather);
    if (!isPlain(node)) return;
    const key = keyOf(node);
    if (!groups.get(key)?.push(node)) groups.set(key, [node]);
  };
  root.updateMatrixWorld(true);
  gather(root);
  const replaced = new Set<Object3D>();
  for (const meshes of groups.values()) {
    if (meshes.length < MIN_REPEATS) continue;
    const [{ geometry, material, castShadow, receiveShadow }] = meshes;
    const copies = new InstancedMesh(geometry, material, meshes.length);
    for (const [index, mesh] of meshes.entries()) {
      copies.setMatrixAt(index, mesh.matrixWorld);
      replaced.add(mesh);
    }
    root.add(Object.assign(copies, { castShadow, receiveShadow }));
  }
  // One at a time, each removal would search its parent's children.
  root.traverse((node) => {
    node.children = node.children.filter((child) => !replaced.has(child));
  });
}

/** Instances are not sorted by depth, turned inside out when mirrored, or given their own light. */
function isPlain(node: Object3D): node is Mesh<Mesh["geometry"], Material> {
  if (!(node instanceof Mesh) || node.constructor !== Mesh || node.children.length > 0)
    return false;
  const { transparent, transmission, lightMap } = node.material;
  if (transparent || transmission || lightMap || node.morphTargetInfluences) return false;
  return node.matrixWorld.determinant() > 0;
}

function keyOf(mesh: Mesh<Mesh["geometry"], Material>): string {
  const { geometry, material, castShadow, receiveShadow, matrixWorld } = mesh;
  const [x, z] = [12, 14].map((at) => Math.round((matrixWorld.elements[at] ?? 0) / CELL_M));
  return [geometry.uuid, material.uuid, castShadow, receiveShadow, x, z].join();
}
