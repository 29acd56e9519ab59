/**
 * The meshes that carry pictures and text. They are handed out anew in each frame and never freed,
 * so that no shader is compiled twice.
 */

import {
  CanvasTexture,
  Color,
  DataTexture,
  DoubleSide,
  type Material,
  Mesh,
  MeshBasicMaterial,
  MeshStandardMaterial,
  PlaneGeometry,
  type Quaternion,
  type Scene,
  type Texture,
  type Vector3,
} from "three";
import { SHAPES, type Shape } from "../../world/form";

/** Of quads, and of textured shapes, in one frame. Each is a draw call. */
export const MAX_FACES = 1024;
const QUAD = new PlaneGeometry();
const WHITE = new Color("white");
const BLANK = new DataTexture(new Uint8Array([255, 255, 255, 255]), 1, 1);
BLANK.needsUpdate = true;

/** Texels are sRGB with their alpha multiplied in, or clear ones would darken every edge. */
const sample = (uv: string) => `
  vec4 texel = texture2D(map, ${uv});
  texel = sRGBTransferEOTF(vec4(min(texel.rgb / max(texel.a, 0.001), 1.0), texel.a));
`;
/** From behind it reads as it does from the front. */
const ON_QUAD = `${sample("vec2(gl_FrontFacing ? vMapUv.x : 1.0 - vMapUv.x, vMapUv.y)")}
  diffuseColor *= texel;`;
const ON_SHAPE = `${sample("vMapUv")}
  diffuseColor.rgb = mix(diffuseColor.rgb, texel.rgb, texel.a);`;

/** Throws if the browser has no memory for it. */
export function blankCanvas(width: number, height: number): CanvasRenderingContext2D {
  const size = { width: Math.max(1, Math.round(width)), height: Math.max(1, Math.round(height)) };
  const canvas = Object.assign(document.createElement("canvas"), size);
  // In main memory, where it outlives a lost context.
  const context = canvas.getContext("2d", { willReadFrequently: true });
  if (!context) throw new Error("the browser has no memory left for it");
  return context;
}

export function textureOf({ canvas }: CanvasRenderingContext2D): Texture {
  return Object.assign(new CanvasTexture(canvas), { premultiplyAlpha: true, anisotropy: 8 });
}

type Face = Mesh<Mesh["geometry"], MeshBasicMaterial | MeshStandardMaterial>;

class Pool {
  private readonly meshes: Face[] = [];
  private taken = 0;

  constructor(
    private readonly scene: Scene,
    private readonly make: () => Face,
  ) {}

  clear(): void {
    for (const mesh of this.meshes.slice(0, this.taken)) {
      mesh.visible = false;
      mesh.material.map = BLANK;
    }
    this.taken = 0;
  }

  take(position: Vector3, rotation: Quaternion, map: Texture, color: Color): Face | null {
    if (this.taken === MAX_FACES) return null;
    const mesh = this.meshes[this.taken] ?? this.make();
    if (!mesh.parent) this.scene.add(mesh);
    this.meshes[this.taken++] = mesh;
    mesh.visible = true;
    mesh.position.copy(position);
    mesh.quaternion.copy(rotation);
    mesh.material.map = map;
    mesh.material.color.copy(color);
    return mesh;
  }
}

export interface Pose {
  position: Vector3;
  rotation: Quaternion;
}

export class Faces {
  private readonly quads: Pool;
  private readonly shapes: Pool;

  constructor(scene: Scene) {
    this.quads = new Pool(scene, makeQuad);
    this.shapes = new Pool(scene, makeShape);
  }

  clear(): void {
    this.quads.clear();
    this.shapes.clear();
  }

  /** Unlit, and seen from both sides. */
  quad({ position, rotation }: Pose, width: number, height: number, look: Texture | Color): void {
    const [map, color] = look instanceof Color ? [BLANK, look] : [look, WHITE];
    this.quads.take(position, rotation, map, color)?.scale.set(width, height, 1);
  }

  /** `color` shows where the texture is clear. Returns false if there is no room for it. */
  shape(pose: Pose, shape: Shape, scale: Vector3, map: Texture, color: Color): boolean {
    const mesh = this.shapes.take(pose.position, pose.rotation, map, color);
    if (!mesh) return false;
    mesh.geometry = SHAPES[shape];
    mesh.scale.copy(scale);
    return true;
  }
}

function makeQuad(): Face {
  const material = new MeshBasicMaterial({
    side: DoubleSide,
    forceSinglePass: true,
    transparent: true,
    alphaTest: 0.02,
    toneMapped: false,
    // It wins against a wall that it lies flat on.
    polygonOffset: true,
    polygonOffsetFactor: -1,
    polygonOffsetUnits: -4,
  });
  return new Mesh(QUAD, patched(material, ON_QUAD));
}

function makeShape(): Face {
  const material = patched(new MeshStandardMaterial({ roughness: 0.55 }), ON_SHAPE);
  return Object.assign(new Mesh(QUAD, material), { castShadow: true, receiveShadow: true });
}

function patched<Kind extends Material>(material: Kind, glsl: string): Kind {
  material.onBeforeCompile = (shader) => {
    shader.fragmentShader = shader.fragmentShader.replace("#include <map_fragment>", glsl);
  };
  material.customProgramCacheKey = () => glsl;
  return material;
}
