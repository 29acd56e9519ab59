/** Baked light: Third Room's MX_lightmap on nodes, and Hubs' MOZ_lightmap on materials. */

import {
  type Material,
  type Mesh,
  MeshBasicMaterial,
  MeshStandardMaterial,
  NoColorSpace,
  ShaderChunk,
  type WebGLProgramParametersWithUniforms,
} from "three";
import type { GLTF } from "three/addons/loaders/GLTFLoader.js";
import { isObject } from "../wire/json";
import { type Marked, numberOr, numbersOr, textureOf } from "./marks";

/** Unity's encoding, as MX_lightmap gives it. */
export const RGBM_GLSL = `
  vec4 fromRgbm(vec4 texel) { return vec4(34.49 * pow(texel.a, 2.2) * texel.rgb, 1.0); }
`;
const SAMPLE = "texture2D( lightMap, vLightMapUv )";
const PER_INSTANCE = ["_LIGHTMAP_SCALE", "_LIGHTMAP_OFFSET"];

interface Bake {
  texture: unknown;
  rgbm: boolean;
  intensity: number;
  offset: number[];
  scale: number[];
}

export async function applyLightmaps(gltf: GLTF, marks: Marked[]): Promise<void> {
  const made = new Map<string, Material>();
  for (const { meshes, extensions } of marks) {
    for (const mesh of meshes) {
      const { material, geometry } = mesh;
      if (!(material instanceof MeshStandardMaterial || material instanceof MeshBasicMaterial)) {
        continue;
      }
      const bake = bakeOf(extensions.MX_lightmap, material);
      const texture = bake && (await textureOf(gltf, bake.texture));
      if (!bake || !texture) continue;
      const channel = geometry.hasAttribute("uv1") ? 1 : 0;
      const instanced = isPerInstance(mesh);
      const key = JSON.stringify([material.uuid, bake, channel, instanced]);
      if (!made.has(key)) {
        // Copies of a texture share its pixels, on the GPU too.
        const lightMap = Object.assign(texture.clone(), { channel, colorSpace: NoColorSpace });
        lightMap.offset.fromArray(bake.offset);
        lightMap.repeat.fromArray(bake.scale);
        const copy = variantOf(material);
        Object.assign(copy, { lightMap, lightMapIntensity: bake.intensity });
        copy.onBeforeCompile = (shader) => patch(shader, bake.rgbm, instanced);
        copy.customProgramCacheKey = () => `lightmap ${bake.rgbm} ${instanced}`;
        made.set(key, copy);
      }
      mesh.material = made.get(key) ?? material;
    }
  }
}

/** A copy that keeps the changes to its shader, as `clone` does not. */
export function variantOf<M extends Material>(material: M): M {
  const { onBeforeCompile, customProgramCacheKey } = material;
  return Object.assign(material.clone(), { onBeforeCompile, customProgramCacheKey });
}

/** three.js divides a lightmap by pi. Unity's are divided already, and so are Hubs' unlit ones. */
function bakeOf(ofNode: unknown, material: Material): Bake | null {
  if (isObject(ofNode)) {
    return {
      texture: ofNode.lightMapTexture,
      rgbm: true,
      intensity: Math.PI * numberOr(ofNode.intensity, 1),
      offset: numbersOr(ofNode.offset, [0, 0]),
      scale: numbersOr(ofNode.scale, [1, 1]),
    };
  }
  const hubs: unknown = material.userData.gltfExtensions?.MOZ_lightmap;
  if (!isObject(hubs)) return null;
  const intensity =
    numberOr(hubs.intensity, 1) * (material instanceof MeshBasicMaterial ? Math.PI : 1);
  return { texture: hubs, rgbm: false, intensity, offset: [0, 0], scale: [1, 1] };
}

function isPerInstance({ geometry }: Mesh): boolean {
  return PER_INSTANCE.every((name) => geometry.hasAttribute(name));
}

/** The baked light takes the place of the sky's, which it holds already. */
function patch(
  shader: WebGLProgramParametersWithUniforms,
  rgbm: boolean,
  instanced: boolean,
): void {
  const maps = ShaderChunk.lights_fragment_maps
    .replace("irradiance += lightMapIrradiance;", "irradiance = lightMapIrradiance;")
    .replace("irradiance += getIBLIrradiance( geometryNormal );", "");
  const fragment = shader.fragmentShader.replace("#include <lights_fragment_maps>", maps);
  shader.fragmentShader = rgbm ? RGBM_GLSL + fragment.replace(SAMPLE, "fromRgbm($&)") : fragment;
  if (!instanced) return;
  shader.vertexShader = `attribute vec2 ${PER_INSTANCE};\n${shader.vertexShader}`.replace(
    "#include <uv_vertex>",
    "$&\nvLightMapUv = LIGHTMAP_UV * _LIGHTMAP_SCALE + _LIGHTMAP_OFFSET;",
  );
}
