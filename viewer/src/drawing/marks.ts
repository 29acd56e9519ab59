/** What extensions say about a file's nodes. A value of the wrong kind reads as if it were absent. */

import { Color, Mesh, type Object3D, type Texture } from "three";
import type { GLTF } from "three/addons/loaders/GLTFLoader.js";
import { isObject, type Json, objectOrEmpty } from "../wire/json";

/** The scene, or one of its nodes. */
export interface Marked {
  /** Of the node. Null for the scene. */
  index: number | null;
  object: Object3D;
  /** Its own primitives, without its children's. */
  meshes: Mesh[];
  extensions: Json;
  /** Hubs' components, by name. */
  hubs: Json;
}

/** The scene first, and parents before their children. */
export function marksOf({ scene, parser }: GLTF): Marked[] {
  const indexOf = (object: Object3D) => parser.associations.get(object)?.nodes ?? null;
  const ownMeshes = (object: Object3D): Mesh[] => [
    ...(object instanceof Mesh ? [object] : []),
    ...object.children.filter((child) => indexOf(child) === null).flatMap(ownMeshes),
  ];
  const marks: Marked[] = [];
  scene.traverse((object) => {
    const index = indexOf(object);
    if (index === null && object !== scene) return;
    const definition = index === null ? parser.json.scenes[0] : parser.json.nodes[index];
    // Early versions of Spoke left their components among the extras.
    const extensions = objectOrEmpty(definition.extensions ?? definition.extras?.gltfExtensions);
    const hubs = objectOrEmpty(extensions.MOZ_hubs_components ?? extensions.HUBS_components);
    marks.push({ index, object, meshes: ownMeshes(object), extensions, hubs });
  });
  return marks;
}

/** The first of Hubs' components of that name. */
export function component(marks: Marked[], name: string): Json | null {
  return marks.map(({ hubs }) => hubs[name]).find(isObject) ?? null;
}

export function numberOr(value: unknown, fallback: number): number {
  return typeof value === "number" && Number.isFinite(value) ? value : fallback;
}

export function numbersOr(value: unknown, fallback: number[]): number[] {
  return fallback.map((number, at) => numberOr(Array.isArray(value) ? value[at] : null, number));
}

/** Hubs writes sRGB, as `"#rrggbb"` or as that number. */
export function colorOr(value: unknown, fallback: string): Color {
  const valid = typeof value === "number" || /^#([0-9a-f]{3}){1,2}$/i.test(String(value));
  return new Color(valid ? (value as number | string) : fallback);
}

/** Of a reference such as `{"index": 0}`. Null if there is none, or its image cannot be read. */
export async function textureOf({ parser }: GLTF, reference: unknown): Promise<Texture | null> {
  const { index } = objectOrEmpty(reference);
  if (typeof index !== "number" || !parser.json.textures?.[index]) return null;
  return parser.getDependency("texture", index);
}
