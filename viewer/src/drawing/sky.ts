/** What is seen where nothing stands: the built-in sky, a plain colour or a panorama. */

import {
  BackSide,
  Color,
  FloatType,
  HalfFloatType,
  Mesh,
  ShaderMaterial,
  type ShaderMaterialParameters,
  SphereGeometry,
  type Texture,
  type Vector3,
} from "three";
import { RGBM_GLSL } from "./lightmaps";

const ZENITH = new Color("#4a8fdc");
export const HORIZON = new Color("#dbe7f0");

/** An equirectangular image. Its first row is straight up, and its middle is +X. */
export interface Panorama {
  texture: Texture;
  rgbm: boolean;
}

const VERTEX = `
  varying vec3 direction;
  void main() {
    direction = position;
    gl_Position = (projectionMatrix * vec4(mat3(viewMatrix) * position, 1.0)).xyww;
  }`;
const DAY = `
  uniform vec3 zenith, horizon, sun;
  vec3 colorAlong(vec3 ray) {
    float low = 1.0 - max(ray.y, 0.0);
    float glare = max(dot(ray, sun), 0.0);
    return mix(zenith, horizon, pow(low, 5.0))
      + vec3(1.0, 0.9, 0.7) * (0.25 * pow(glare, 24.0) + smoothstep(0.9993, 0.9997, glare));
  }`;
const PLAIN = `
  uniform vec3 plain;
  vec3 colorAlong(vec3 ray) { return plain; }`;
// Mipmaps would leave a seam where the image's two ends meet.
const PANORAMA = `
  uniform sampler2D image;
  uniform bool rgbm;
  ${RGBM_GLSL}
  vec3 colorAlong(vec3 ray) {
    vec2 turns = vec2(atan(ray.z, ray.x) / 2.0, -asin(clamp(ray.y, -1.0, 1.0))) / 3.14159265;
    vec4 texel = textureLod(image, turns + 0.5, 0.0);
    return (rgbm ? fromRgbm(texel) : texel).rgb;
  }`;
const FRAGMENT = `
  varying vec3 direction;
  void main() {
    gl_FragColor = vec4(colorAlong(normalize(direction)), 1.0);
    #include <tonemapping_fragment>
    #include <colorspace_fragment>
  }`;

export function daySky(towardsSun: Vector3): Mesh {
  return dome(DAY, { zenith: ZENITH, horizon: HORIZON, sun: towardsSun });
}

export function plainSky(plain: Color): Mesh {
  return dome(PLAIN, { plain });
}

/** Only an image that can be brighter than white is tone mapped. */
export function panoramaSky({ texture, rgbm }: Panorama): Mesh {
  return dome(PANORAMA, { image: texture, rgbm }, { toneMapped: rgbm || isFloat(texture) });
}

export function isFloat({ type }: Texture): boolean {
  return type === HalfFloatType || type === FloatType;
}

function dome(source: string, values: object, more: ShaderMaterialParameters = {}): Mesh {
  const material = new ShaderMaterial({
    uniforms: Object.fromEntries(Object.entries(values).map(([name, value]) => [name, { value }])),
    vertexShader: VERTEX,
    fragmentShader: source + FRAGMENT,
    side: BackSide,
    depthWrite: false,
    toneMapped: false,
    ...more,
  });
  const sky = new Mesh(new SphereGeometry(1, 16, 8), material);
  sky.frustumCulled = false;
  // After the other opaque things, so that it is shaded only where it shows.
  sky.renderOrder = 1;
  return sky;
}
