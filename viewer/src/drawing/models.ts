/** Reading glTF files that anyone may have written, and freeing them. See docs/drawing.md. */

import {
  type BufferGeometry,
  InstancedMesh,
  Light,
  LoadingManager,
  type Material,
  type Object3D,
  ShaderMaterial,
  SkinnedMesh,
  Texture,
} from "three";
import {
  type GLTF,
  GLTFLoader,
  type GLTFLoaderPlugin,
  type GLTFParser,
} from "three/addons/loaders/GLTFLoader.js";
import { reasonOf } from "../errors";
import { isObject, objectOrEmpty } from "../wire/json";
import { colliderMeshes } from "../world/meaning/source";
import { allowances, repairPadding } from "./allowances";
import { withDecoders } from "./decoders";
import { applyLightmaps } from "./lightmaps";
import { type Marked, marksOf } from "./marks";

/** The loader's errors quote the file, and are shown to people who did not choose it. */
const MAX_REASON_LENGTH = 200;

type Plugin = (parser: GLTFParser) => GLTFLoaderPlugin;

export interface Model {
  /** Its lights are switched off, and what the file hides is not `visible`. */
  root: Object3D;
  gltf: GLTF;
  marks: Marked[];
}

/** Fetches nothing but decoders: whatever the file names outside itself reads as empty. */
export function parseModel(bytes: ArrayBuffer, plugins: Plugin[] = []): Promise<Model> {
  return withModel(bytes, plugins, async (model) => model);
}

/** Until `use` is done, it can load the textures that no material needed. */
export function withModel<T>(
  bytes: ArrayBuffer,
  plugins: Plugin[],
  use: (model: Model) => Promise<T>,
): Promise<T> {
  repairPadding(bytes);
  const loading = new LoadingManager().setURLModifier((url) =>
    /^(data|blob):/i.test(url) ? url : "data:,",
  );
  const loader = new GLTFLoader(loading).register(allowances).register(colliderMeshes);
  for (const plugin of plugins) loader.register(plugin);
  return withDecoders(loader, async () => use(await read(loader, bytes)));
}

async function read(loader: GLTFLoader, bytes: ArrayBuffer): Promise<Model> {
  const gltf = await loader.parseAsync(bytes, "").catch((error) => {
    // Draco's worker rejects with its whole message.
    const words = reasonOf(error?.error ?? error).slice(0, MAX_REASON_LENGTH);
    const reason = error instanceof SyntaxError ? "" : ` (${words})`;
    throw new Error(`it is not a glTF file that this viewer can read${reason}`);
  });
  const root = gltf.scene;
  if (!root) throw new Error("it holds no scene");

  const marks = marksOf(gltf);
  // Every change in the number of lights would recompile every shader. Unlike `visible`, layers
  // spare a light's children.
  root.traverse((node) => node instanceof Light && node.layers.disableAll());
  for (const mark of marks) if (isHidden(mark)) mark.object.visible = false;
  applyShadowFlags(marks);
  await applyLightmaps(gltf, marks);
  return { root, gltf, marks };
}

/** A mesh that is there to be walked on is hidden, unless the file asks to see it. */
function isHidden({ hubs, extensions }: Marked): boolean {
  const ofHubs = isObject(hubs.visible) ? hubs.visible.visible : hubs.visible;
  const visible = ofHubs ?? objectOrEmpty(extensions.KHR_node_visibility).visible;
  return visible === undefined ? "nav-mesh" in hubs || "trimesh" in hubs : visible === false;
}

/** Third Room's flags are each node's own, and off where missing. Hubs' pass to the children. */
function applyShadowFlags(marks: Marked[]): void {
  const flagged = marks.some(({ extensions }) => "MX_lights_shadows" in extensions);
  const inherited = new Map<Object3D | null, { cast?: unknown; receive?: unknown }>();
  for (const { object, meshes, hubs, extensions } of marks) {
    const ofHubs = isObject(hubs.shadow) ? hubs.shadow : (inherited.get(object.parent) ?? {});
    inherited.set(object, ofHubs);
    const { castShadow, receiveShadow } = objectOrEmpty(extensions.MX_lights_shadows);
    for (const mesh of meshes) {
      const casts = flagged ? castShadow === true : ofHubs.cast !== false;
      mesh.castShadow = casts && !materialsOf(mesh).every(isSeeThrough);
      mesh.receiveShadow = flagged ? receiveShadow === true : ofHubs.receive !== false;
    }
  }
}

/** A shadow is all or nothing, and a window is better with none. */
function isSeeThrough(material: Material & { transmission?: number }): boolean {
  return (material.transparent && material.opacity < 1) || (material.transmission ?? 0) > 0;
}

export function materialsOf(node: Object3D): Material[] {
  const { material } = node as { material?: Material | Material[] };
  return [material ?? []].flat();
}

/** Frees everything that `root` uses, so none of it may be shared. */
export function free(root: Object3D): void {
  root.removeFromParent();
  root.traverse((node) => {
    (node as { geometry?: BufferGeometry }).geometry?.dispose();
    if (node instanceof InstancedMesh) node.dispose();
    if (node instanceof SkinnedMesh) node.skeleton?.dispose();
    for (const material of materialsOf(node)) {
      const uniforms = material instanceof ShaderMaterial ? Object.values(material.uniforms) : [];
      for (const value of [...Object.values(material), ...uniforms.map(({ value }) => value)]) {
        if (value instanceof Texture) freeTexture(value);
      }
      material.dispose();
    }
  });
}

export function freeTexture(texture: Texture): void {
  texture.dispose();
  // The shadows' shared material holds on to its last map, and would upload it again.
  Object.assign(texture, { version: 0 });
  const { image } = texture as Texture<{ close?(): void } | null>;
  image?.close?.();
}
