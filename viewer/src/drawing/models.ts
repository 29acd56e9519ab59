/** Reading glTF files that anyone may have written, and freeing them. */

import {
  type BufferGeometry,
  type DirectionalLight,
  InstancedMesh,
  Light,
  LoadingManager,
  type Material,
  Mesh,
  MeshStandardMaterial,
  type Object3D,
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
import { DecoderUnavailable, withDecoders } from "./decoders";

/** Nothing here gives reflections, and without them a true metal is black. */
const MAX_METALNESS = 0.35;
const GLB_MAGIC = 0x46546c67;
const GLB_JSON_START = 20;

export interface Model {
  root: Object3D;
  gltf: GLTF;
  /** The file's first directional light. It and all other lights in `root` are switched off. */
  sun: DirectionalLight | null;
}

/** Fetches nothing: whatever the file names outside itself reads as empty. */
export async function parseModel(
  bytes: ArrayBuffer,
  plugins: ((parser: GLTFParser) => GLTFLoaderPlugin)[] = [],
): Promise<Model> {
  repairPadding(bytes);
  const loading = new LoadingManager().setURLModifier((url) =>
    /^(data|blob):/i.test(url) ? url : "data:,",
  );
  const loader = new GLTFLoader(loading).register(defaultSceneOnly);
  for (const plugin of plugins) loader.register(plugin);
  const gltf = await withDecoders(loader, () => loader.parseAsync(bytes, "")).catch((error) => {
    if (error instanceof DecoderUnavailable) throw error;
    const reason = error instanceof SyntaxError ? "" : ` (${reasonOf(error)})`;
    throw new Error(`it is not a glTF file that this viewer can read${reason}`);
  });
  const root = gltf.scene;
  if (!root) throw new Error("it holds no scene");

  const model: Model = { root, gltf, sun: null };
  root.traverse((node) => {
    if (node instanceof Light) {
      // Every change in the number of lights would recompile every shader.
      node.visible = false;
      if (node.type === "DirectionalLight") model.sun ??= node as DirectionalLight;
    }
    if (!(node instanceof Mesh)) return;
    node.castShadow = node.receiveShadow = true;
    for (const material of materialsOf(node)) {
      if (material instanceof MeshStandardMaterial) {
        material.metalness = Math.min(material.metalness, MAX_METALNESS);
      }
    }
  });
  return model;
}

/** With several scenes, the loader copies shared nodes and forgets which object is which node. */
function defaultSceneOnly({ json }: GLTFParser): GLTFLoaderPlugin {
  const scene = json.scenes?.[json.scene ?? 0];
  Object.assign(json, { scene: 0, scenes: scene ? [scene] : [] });
  return { name: "default scene only" };
}

/** Some exporters pad a GLB's JSON with NULs. The host accepts that, and the loader does not. */
function repairPadding(bytes: ArrayBuffer): void {
  if (bytes.byteLength < GLB_JSON_START) return;
  const header = new DataView(bytes);
  if (header.getUint32(0, true) !== GLB_MAGIC) return;
  const json = new Uint8Array(bytes, GLB_JSON_START).subarray(0, header.getUint32(12, true));
  json.fill(0x20, json.findLastIndex((byte) => byte !== 0) + 1);
}

function materialsOf(node: Object3D): Material[] {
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
      for (const value of Object.values(material)) {
        if (!(value instanceof Texture)) continue;
        value.dispose();
        if (value.image instanceof ImageBitmap) value.image.close();
      }
      material.dispose();
    }
  });
}
