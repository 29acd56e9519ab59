/** Builds the trees that are collided with, in a worker unless they are tiny. */

import type { MeshBVH } from "three-mesh-bvh";
import { giveWay } from "../work/turns";
import { inWorker } from "../work/worker";
import { type Copies, packedTree, unpackTree } from "./triangles";

/** About 2 ms of work, which is less than a worker's answer takes to come. */
const MAX_TRIANGLES_IN_PLACE = 1000;

/** Null if no triangle is finite and has an area. Over `most` of them become their bounding box. */
export async function buildTree(all: Copies[], most = Infinity): Promise<MeshBVH | null> {
  await giveWay();
  let triangles = 0;
  const packed = all.map(({ soup, matrices }) => {
    triangles += (soup.corners.length / 3) * matrices.length;
    const numbers = new Float64Array(16 * matrices.length);
    for (const [index, { elements }] of matrices.entries()) numbers.set(elements, 16 * index);
    return { soup, matrices: numbers };
  });
  const isTiny = triangles <= MAX_TRIANGLES_IN_PLACE;
  const tree = isTiny ? packedTree(packed, most) : await inWorker("tree", packed, most);
  return tree && unpackTree(tree);
}
