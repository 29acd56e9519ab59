/** The meshes that carry pictures and text. Cards with the same texture share one. */

import {
  type BufferGeometry,
  CanvasTexture,
  Color,
  DataTexture,
  DoubleSide,
  type Material,
  Matrix4,
  MeshBasicMaterial,
  MeshStandardMaterial,
  PlaneGeometry,
  type Quaternion,
  type Scene,
  type Texture,
  Vector3,
} from "three";
import { SHAPES, type Shape } from "../../world/form";
import { Instances } from "../instances";

/** Keeping some keeps their shader, so that it is not compiled twice. */
const MAX_SPARES = 4;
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

type Look = MeshBasicMaterial | MeshStandardMaterial;

/** The batches of one geometry, each kept for as long as every frame asks for it. */
class Pool {
  /** Since `begin`. */
  taken = 0;
  private readonly batches = new Map<Texture | number, Instances<Look>>();
  private readonly spares: Instances<Look>[] = [];

  constructor(
    private readonly scene: Scene,
    private readonly make: () => Instances<Look>,
  ) {}

  begin(): void {
    this.taken = 0;
    for (const batch of this.batches.values()) batch.begin();
  }

  take(key: Texture | number, map: Texture): Instances<Look> {
    let batch = this.batches.get(key);
    if (!batch) {
      batch = this.spares.pop() ?? this.make();
      this.batches.set(key, batch);
      this.scene.add(batch.mesh);
    }
    if (batch.count === 0) this.taken++;
    batch.mesh.material.map = map;
    return batch;
  }

  end(): void {
    for (const [key, batch] of this.batches) {
      batch.end();
      if (batch.count > 0) continue;
      this.batches.delete(key);
      batch.mesh.removeFromParent().dispose();
      batch.mesh.material.map = BLANK;
      if (this.spares.length < MAX_SPARES) this.spares.push(batch);
      else batch.mesh.material.dispose();
    }
  }
}

export interface Pose {
  position: Vector3;
  rotation: Quaternion;
}

const [matrix, size] = [new Matrix4(), new Vector3()];

export class Faces {
  private readonly quads: Pool;
  private readonly shapes: Record<Shape, Pool>;
  private readonly pools: Pool[];
  private loners = 0;

  constructor(scene: Scene) {
    const poolOf = ([shape, geometry]: [string, BufferGeometry]) =>
      [shape, new Pool(scene, () => makeShapes(geometry))] as const;
    this.quads = new Pool(scene, makeQuads);
    this.shapes = Object.fromEntries(Object.entries(SHAPES).map(poolOf)) as Record<Shape, Pool>;
    this.pools = [this.quads, ...Object.values(this.shapes)];
  }

  /** Since `begin`. */
  get drawCalls(): number {
    return this.pools.reduce((sum, { taken }) => sum + taken, 0);
  }

  begin(): void {
    this.loners = 0;
    for (const pool of this.pools) pool.begin();
  }

  end(): void {
    for (const pool of this.pools) pool.end();
  }

  /**
   * Unlit, and seen from both sides. One that is `alone` has a draw call of its own, after those
   * that share one and in order of depth, so that all else shows through where it is half clear.
   */
  quad(pose: Pose, width: number, height: number, look: Texture | Color, alone: boolean): void {
    const isColor = look instanceof Color;
    const map = isColor ? BLANK : look;
    const batch = this.quads.take(alone ? this.loners++ : map, map);
    batch.mesh.renderOrder = alone ? 0 : -1;
    matrix.compose(pose.position, pose.rotation, size.set(width, height, 1));
    batch.add(matrix, isColor ? look : WHITE);
  }

  /** `color` shows where the texture is clear. */
  shape(pose: Pose, shape: Shape, scale: Vector3, map: Texture, color: Color): void {
    this.shapes[shape]
      .take(map, map)
      .add(matrix.compose(pose.position, pose.rotation, scale), color);
  }
}

function makeQuads(): Instances<Look> {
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
  return new Instances(QUAD, patched(material, ON_QUAD));
}

function makeShapes(geometry: BufferGeometry): Instances<Look> {
  const material = patched(new MeshStandardMaterial({ roughness: 0.55 }), ON_SHAPE);
  const shapes = new Instances(geometry, material);
  shapes.mesh.castShadow = shapes.mesh.receiveShadow = true;
  return shapes;
}

function patched<Kind extends Material>(material: Kind, glsl: string): Kind {
  material.onBeforeCompile = (shader) => {
    shader.fragmentShader = shader.fragmentShader
      .replace("#include <map_fragment>", "")
      .replace("#include <color_fragment>", `$&${glsl}`);
  };
  material.customProgramCacheKey = () => glsl;
  return material;
}
