/** A scene's images are measured before they are decoded, which could take the tab down. */

import type { GLTFLoaderPlugin, GLTFParser } from "three/addons/loaders/GLTFLoader.js";
import { pixelsOf } from "../avatar/images";

const MAX_MEGAPIXELS = 512;

export function textureLimit(parser: GLTFParser): GLTFLoaderPlugin {
  const bytesOf = async ({ bufferView, uri = "" }: { bufferView?: number; uri?: string }) => {
    if (bufferView !== undefined) return parser.getDependency("bufferView", bufferView);
    return (await fetch(parser.options.manager.resolveURL(uri))).arrayBuffer();
  };
  const beforeRoot = async () => {
    let total = 0;
    for (const image of parser.json.images ?? []) {
      total += ((await bytesOf(image).then(pixelsOf, () => 0)) ?? 0) / 2 ** 20;
    }
    if (total <= MAX_MEGAPIXELS) return;
    const amounts = `${Math.ceil(total)} megapixels, and a scene may have ${MAX_MEGAPIXELS}`;
    throw new Error(`its images have ${amounts}: export it with smaller textures`);
  };
  return { name: "texture limit", beforeRoot };
}
