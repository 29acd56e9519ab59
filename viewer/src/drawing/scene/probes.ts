/** Panoramas that light a scene and show in its metals: Third Room's probes and Hubs'. */

import {
  Box3,
  type Mesh,
  MeshStandardMaterial,
  NoColorSpace,
  PMREMGenerator,
  type RenderTarget,
  Scene,
  SRGBColorSpace,
  type Texture,
  Vector3,
  type WebGLRenderer,
} from "three";
import { objectOrEmpty } from "../../wire/json";
import { variantOf } from "../lightmaps";
import { component, type Marked, numberOr, numbersOr, textureOf } from "../marks";
import { free, type Model } from "../models";
import { isFloat, type Panorama, panoramaSky } from "../sky";

const MAX_BOXES = 16;
const CUBE_TEXELS = 64;

interface Probe {
  sky: Mesh;
  /** Null for the one that holds wherever no other does. */
  box: Box3 | null;
  /** By the material that each is a copy of. */
  materials: Map<MeshStandardMaterial, MeshStandardMaterial>;
  target?: RenderTarget;
}

export async function panoramaOf({ gltf }: Model, reference: unknown): Promise<Panorama | null> {
  const texture = (await textureOf(gltf, reference))?.clone();
  if (!texture) return null;
  const { extensions } = gltf.parser.json.textures[Number(objectOrEmpty(reference).index)];
  const rgbm = Boolean(extensions?.MX_texture_rgbm);
  texture.colorSpace = rgbm || isFloat(texture) ? NoColorSpace : SRGBColorSpace;
  return { texture, rgbm };
}

export class Probes {
  constructor(private readonly all: Probe[] = []) {}

  /** Gives each mesh whose middle is in a probe's box the smallest such probe. */
  static async of(model: Model): Promise<Probes> {
    const wanted = model.marks.flatMap((mark) => wishOf(mark, model) ?? []);
    const ofHubs = component(model.marks, "environment-settings")?.envMapTexture;
    const whole = wanted.find(({ box }) => !box) ?? { texture: ofHubs, box: null };
    const boxed = wanted.filter(({ box }) => box).slice(0, MAX_BOXES);
    const volume = ({ box }: Wish) => box?.getSize(new Vector3()).lengthSq() ?? 0;
    const all: Probe[] = [];
    for (const { texture, box } of [...boxed.sort((a, b) => volume(a) - volume(b)), whole]) {
      const panorama = await panoramaOf(model, texture);
      if (panorama) all.push({ sky: panoramaSky(panorama), box, materials: new Map() });
    }
    for (const mesh of boxed.length > 0 ? model.marks.flatMap(({ meshes }) => meshes) : []) {
      const middle = new Box3().setFromObject(mesh).getCenter(new Vector3());
      const probe = all.find(({ box }) => box?.containsPoint(middle));
      const { material } = mesh;
      if (!probe || !(material instanceof MeshStandardMaterial)) continue;
      const copy = probe.materials.get(material) ?? variantOf(material);
      probe.materials.set(material, copy);
      mesh.material = copy;
    }
    return new Probes(all);
  }

  get count(): number {
    return this.all.length;
  }

  get lightsAll(): boolean {
    return this.all.some(({ box }) => !box);
  }

  /** For whatever is in no box, people and cards included. Null until `filter` has run. */
  get environment(): Texture | null {
    return this.all.find(({ box }) => !box)?.target?.texture ?? null;
  }

  /** Blurs each panorama for every roughness. The results live only on the GPU. */
  filter(renderer: WebGLRenderer): void {
    if (this.all.length === 0) return;
    const generator = new PMREMGenerator(renderer);
    // It insists on 256 texels, which take six times as long: seconds each, with no GPU.
    Object.assign(generator, { _cubeSize: CUBE_TEXELS, _setSize() {} });
    for (const probe of this.all) {
      probe.target?.dispose();
      const scene = new Scene().add(probe.sky);
      probe.target = generator.fromScene(scene);
      for (const material of probe.materials.values()) material.envMap = probe.target.texture;
    }
    generator.dispose();
  }

  free(): void {
    for (const { sky, target } of this.all) {
      free(sky);
      target?.dispose();
    }
  }
}

interface Wish {
  texture: unknown;
  box: Box3 | null;
}

/** Third Room gives a box's whole size, along the world's axes. Hubs gives half, in the node's. */
function wishOf({ index, object, extensions, hubs }: Marked, { gltf }: Model): Wish | null {
  if (hubs["reflection-probe"]) {
    const { size, envMapTexture } = objectOrEmpty(hubs["reflection-probe"]);
    const box = new Box3(new Vector3(), new Vector3()).expandByScalar(numberOr(size, 1));
    return { texture: envMapTexture, box: box.applyMatrix4(object.matrixWorld) };
  }
  const chosen = objectOrEmpty(extensions.MX_reflection_probes).reflectionProbe;
  if (typeof chosen !== "number") return null;
  const listed = gltf.parser.json.extensions?.MX_reflection_probes?.reflectionProbes;
  const { size, reflectionProbeTexture: texture } = objectOrEmpty(listed?.[chosen]);
  if (index === null) return { texture, box: null };
  const across = new Vector3().fromArray(numbersOr(size, [0, 0, 0]));
  const box = new Box3().setFromCenterAndSize(object.getWorldPosition(new Vector3()), across);
  return { texture, box };
}
