/** What meshes cost to draw and to keep. */

import {
  CompressedTexture,
  InstancedMesh,
  InterleavedBufferAttribute,
  type Mesh,
  Texture,
} from "three";

/** Four bytes a texel, and a third more for mipmaps. */
const BYTES_PER_TEXEL = (4 * 4) / 3;

export interface Weight {
  triangles: number;
  /** Each instance counts. */
  meshes: number;
  /** Of vertices and textures, decoded. What is shared counts once. */
  bytes: number;
}

export function weigh(meshes: Mesh[]): Weight {
  const weight = { triangles: 0, meshes: 0, bytes: 0 };
  const sizes = new Map<unknown, number>();
  for (const mesh of meshes) {
    const { index, attributes, morphAttributes } = mesh.geometry;
    const copies = mesh instanceof InstancedMesh ? mesh.count : 1;
    weight.meshes += copies;
    weight.triangles += copies * Math.floor(((index ?? attributes.position)?.count ?? 0) / 3);
    for (const one of [
      index,
      ...Object.values(attributes),
      ...Object.values(morphAttributes).flat(),
    ]) {
      if (one)
        sizes.set(one instanceof InterleavedBufferAttribute ? one.data : one, one.array.byteLength);
    }
    for (const value of [mesh.material].flat().flatMap(Object.values)) {
      if (value instanceof Texture) sizes.set(value.source, textureBytes(value));
    }
  }
  for (const size of sizes.values()) weight.bytes += size;
  return weight;
}

function textureBytes(texture: Texture): number {
  if (texture instanceof CompressedTexture) {
    return texture.mipmaps.reduce((sum, { data }) => sum + data.byteLength, 0);
  }
  const { width = 0, height = 0 } = (texture.image ?? {}) as Partial<ImageBitmap>;
  return Math.ceil(width * height * BYTES_PER_TEXEL);
}
