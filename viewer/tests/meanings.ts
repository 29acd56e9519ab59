/** For each .glb in a folder, writes beside it what the viewer takes it to mean. Python compares. */

import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { Texture, Vector3 } from "three";
import type { GLTFParser } from "three/addons/loaders/GLTFLoader.js";
import type { MeshBVH } from "three-mesh-bvh";
import { parseModel } from "../src/drawing/models";
import { readEmitters } from "../src/sound/emitters";
import { measure } from "../src/sound/files";
import { gainOf } from "../src/sound/playback";
import { readModel, readScene } from "../src/world/meaning/meaning";

// All that the loader needs of a browser, once it is spared the images.
Object.assign(globalThis, { self: globalThis, ProgressEvent: Event });

const EARS = [-40, -7, -2, 0, 1, 3, 12].map((along) => new Vector3(1, 2, along));

function withoutImages(parser: GLTFParser) {
  parser.loadTextureImage = async () => new Texture();
  return { name: "withoutImages" };
}

function cornersOf({ geometry }: MeshBVH): string {
  const { buffer, byteOffset, byteLength } = geometry.getAttribute("position").array;
  return Buffer.from(buffer, byteOffset, byteLength).toString("base64");
}

async function meaningOf(path: string) {
  const { gltf } = await parseModel(new Uint8Array(readFileSync(path)).buffer, [withoutImages]);
  const scene = await readScene(gltf).then(
    ({ tree, bodies, seats, links }) => ({
      corners: cornersOf(tree),
      bodies: [...bodies].map(([node, { position, rotation, tree }]) => ({
        node,
        position: [...position],
        rotation: [...rotation],
        corners: cornersOf(tree),
      })),
      seats: seats.map((seat) => ({ ...seat, position: [...seat.position] })),
      links: links.map((link) => ({ ...link, position: [...link.position] })),
    }),
    (error) => error.message,
  );
  const model = await readModel(gltf);
  const sounds = (await readEmitters(gltf.parser)).map(({ playback, spread }) => ({
    ...playback,
    file: typeof playback.file === "string" ? playback.file : measure(playback.file),
    gains: spread && EARS.map((ears) => gainOf(spread, ears)),
  }));
  return { scene, sounds, model: model && cornersOf(model) };
}

const folder = process.argv[2] ?? ".";
for (const name of readdirSync(folder).filter((name) => name.endsWith(".glb"))) {
  writeFileSync(`${folder}/${name}.json`, JSON.stringify(await meaningOf(`${folder}/${name}`)));
}
