/** The numbers in a file, from the loader that has already decoded most of them. */

import { type BufferAttribute, Matrix4, Quaternion, Vector3 } from "three";
import type { GLTFLoaderPlugin, GLTFParser } from "three/addons/loaders/GLTFLoader.js";
import { objectOrEmpty } from "../../wire/json";
import { giveWay } from "../../work/turns";
import { checkTriangleCount, type Soup, soupOf } from "../triangles";
import { meshesOfShapes } from "./colliders";
import { boxSoup, hullSoup, type Part, roundSoup, type Shape } from "./shapes";
import { type FileJson, type Placed, restOf } from "./tree";

/** A larger mesh is solid as it is. */
const MAX_HULL_TRIANGLES = 2000;
const MAX_TRIANGLES_HULLED = 200_000;
const MAX_INSTANCES = 500_000;
/** Past this, a channel is taken to move its node. */
const MAX_KEYS_READ = 2_000_000;
const STILL = 1e-4;
const FIRST_TRIANGLE_MODE = 4;

/** Decodes the meshes that only colliders use, while the loader's decoders are still running. */
export function colliderMeshes(parser: GLTFParser): GLTFLoaderPlugin {
  return {
    name: "colliderMeshes",
    afterRoot: async () => {
      const meshes = [...meshesOfShapes(parser.json)];
      await Promise.allSettled(meshes.map((mesh) => geometriesOf(parser, mesh)));
    },
  };
}

export class Source {
  readonly json: FileJson;
  private readonly soups = new Map<string, Soup>();
  private made = 0;
  private hulled = 0;

  constructor(private readonly parser: GLTFParser) {
    this.json = parser.json;
  }

  /** Every mesh with triangles in the scene. */
  async drawn(nodes: Placed[]): Promise<Part[]> {
    const parts: Part[] = [];
    let instances = 0;
    for (const placed of nodes) {
      if (placed.node.mesh === undefined) continue;
      const shape = { kind: "mesh", mesh: placed.node.mesh } as const;
      if (!(await this.soup(shape)).corners.length) continue;
      const matrices = await this.instances(placed, MAX_INSTANCES - instances);
      instances += matrices.length;
      if (matrices.length) parts.push({ shape, placed, matrices });
    }
    return parts;
  }

  async soup(shape: Shape): Promise<Soup> {
    const key = Object.values(shape).join();
    const soup = this.soups.get(key) ?? (await this.make(shape));
    this.soups.set(key, soup);
    return soup;
  }

  /** Exporters also write channels that hold a node where it is, and those do not count. */
  async animatedNodes(): Promise<Set<number>> {
    const { animations = [], accessors, nodes } = this.json;
    const [moved, taken] = [new Set<number>(), new Set<string>()];
    let keys = 0;
    for (const { channels = [], samplers } of animations) {
      for (const { sampler, target } of channels) {
        const { node: index = -1, path } = target;
        const [node, keyed] = [nodes?.[index], samplers?.[sampler]];
        if (path !== "translation" && path !== "rotation" && path !== "scale") continue;
        if (!node || !keyed || taken.has(path + index)) continue;
        keys += accessors?.[keyed.output]?.count ?? 0;
        const values = keys <= MAX_KEYS_READ ? await this.accessor(keyed.output) : null;
        if (values && rests(values, restOf(node, path), keyed.interpolation)) continue;
        taken.add(path + index);
        moved.add(index);
      }
    }
    return moved;
  }

  private accessor(index: unknown): Promise<BufferAttribute> {
    return this.parser.getDependency("accessor", index as number);
  }

  private async instances({ extensions, matrix }: Placed, room: number): Promise<Matrix4[]> {
    const named = objectOrEmpty(objectOrEmpty(extensions.EXT_mesh_gpu_instancing).attributes);
    const [first] = Object.values(named);
    const count = first === undefined ? 1 : (this.json.accessors?.[first as number]?.count ?? 0);
    if (count > room) throw new Error("it has over 500,000 copies of meshes");
    if (first === undefined) return [matrix];
    const [moves, turns, sizes] = await Promise.all(
      [named.TRANSLATION, named.ROTATION, named.SCALE].map((index) =>
        index === undefined ? null : this.accessor(index),
      ),
    );
    const [position, rotation, scale] = [new Vector3(), new Quaternion(), new Vector3(1, 1, 1)];
    return Array.from({ length: count }, (_, copy) => {
      if (moves) position.fromBufferAttribute(moves, copy);
      if (turns) rotation.fromBufferAttribute(turns, copy);
      if (sizes) scale.fromBufferAttribute(sizes, copy);
      return new Matrix4().compose(position, rotation, scale).premultiply(matrix);
    });
  }

  private async make(shape: Shape): Promise<Soup> {
    await giveWay();
    if (shape.kind === "box") return boxSoup();
    if (!("mesh" in shape)) return roundSoup(shape);
    if (shape.kind === "mesh") {
      const soup = soupOf(await geometriesOf(this.parser, shape.mesh));
      this.made += soup.corners.length / 3;
      // Those that are drawn and those that only colliders use have a limit each.
      checkTriangleCount(this.made / 2);
      return soup;
    }
    const soup = await this.soup({ kind: "mesh", mesh: shape.mesh });
    const count = soup.corners.length / 3;
    if (count === 0 || count > MAX_HULL_TRIANGLES) return soup;
    this.hulled += count;
    if (this.hulled > MAX_TRIANGLES_HULLED) throw new Error("its convex colliders are too large");
    return hullSoup(soup);
  }
}

function geometriesOf(parser: GLTFParser, mesh: number) {
  const primitives = (parser.json as FileJson).meshes?.[mesh]?.primitives ?? [];
  return parser.loadGeometries(
    primitives.filter(({ mode = FIRST_TRIANGLE_MODE }) => mode >= FIRST_TRIANGLE_MODE),
  );
}

function rests(values: BufferAttribute, rest: number[], interpolation?: string): boolean {
  if (values.itemSize !== rest.length) return false;
  // A spline's values lie between their tangents.
  const [first, stride] = interpolation === "CUBICSPLINE" ? [1, 3] : [0, 1];
  const isAt = (key: number, sign: number) =>
    rest.every((part, axis) => Math.abs(values.getComponent(key, axis) - sign * part) <= STILL);
  for (let key = first; key < values.count; key += stride) {
    if (!(isAt(key, 1) || (rest.length === 4 && isAt(key, -1)))) return false;
  }
  return true;
}
