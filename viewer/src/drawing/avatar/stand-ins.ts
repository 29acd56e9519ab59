/**
 * The far part of a crowd, as copies of the default avatar that have no skeleton. Its poses are
 * baked into morph targets, so all the copies together cost one draw call for each material.
 */

import {
  BufferAttribute,
  BufferGeometry,
  Color,
  DataTexture,
  FloatType,
  Group,
  type Material,
  Matrix4,
  Mesh,
  RedFormat,
  Vector3,
} from "three";
import { giveWay } from "../../work/turns";
import { WALK_M_S } from "../../world/walker";
import { Instances } from "../instances";
import { type Avatar, Body } from "./body";
import { type Motion, STILL } from "./motions";

/** As many as a replica holds. */
const MAX_COPIES = 1000;
const STANCES = ["air", "fly", "sit", "crouch"] as const;
const STRIDES = 8;
const POSES: Partial<Motion>[] = [
  ...STANCES.map((stance) => ({ [stance]: 1 })),
  ...Array.from({ length: STRIDES }, (_, at) => ({ speed: WALK_M_S, phase: at / STRIDES })),
];
/** A copy's weights: that of standing still, and then one for each pose. */
const ROW = 1 + POSES.length;
const FULL_STRIDE_M_S = 1.5;
const WHITE = new Color("white");
/** A glTF model faces +Z, and a figure -Z. */
const HALF_TURN = new Matrix4().makeRotationY(Math.PI);

export class StandIns {
  readonly root = new Group();
  private readonly parts: { copies: Instances; isTinted: boolean }[];
  private readonly weights = new Float32Array(ROW * MAX_COPIES);
  private readonly texture = new DataTexture(this.weights, ROW, MAX_COPIES, RedFormat, FloatType);
  private count = 0;

  static async of(avatar: Avatar): Promise<StandIns> {
    const body = new Body(avatar);
    const meshes: Mesh[] = [];
    body.root.traverseVisible((node) => node instanceof Mesh && meshes.push(node));
    const baked: BufferGeometry[][] = meshes.map(() => []);
    for (const pose of [{}, ...POSES]) {
      await giveWay();
      body.pose({ ...STILL, ...pose });
      body.root.updateMatrixWorld(true);
      for (const [at, mesh] of meshes.entries()) baked[at]?.push(frozen(mesh));
    }
    body.free();
    return new StandIns(meshes.map((mesh, at) => morphing(mesh, baked[at] ?? [])));
  }

  private constructor(meshes: Mesh<BufferGeometry, Material>[]) {
    this.parts = meshes.map(({ geometry, material }) => {
      const copies = new Instances(geometry, material);
      Object.assign(copies.mesh, { castShadow: true, receiveShadow: true, frustumCulled: false });
      this.root.add(copies.mesh);
      return { copies, isTinted: material.name === "tint" };
    });
    this.end();
  }

  begin(): void {
    this.count = 0;
    for (const { copies } of this.parts) copies.begin();
  }

  add(place: Matrix4, motion: Motion, tint: Color): void {
    if (this.count === MAX_COPIES) return;
    for (const { copies, isTinted } of this.parts) copies.add(place, isTinted ? tint : WHITE);
    const [{ weights }, row] = [this, ROW * this.count++];
    weights.fill(0, row, row + ROW);
    let left = 1;
    for (const [at, stance] of STANCES.entries()) {
      weights[row + 1 + at] = left * motion[stance];
      left *= 1 - motion[stance];
    }
    const going = left * Math.min(1, motion.speed / FULL_STRIDE_M_S);
    const [first, stride] = [row + 1 + STANCES.length, motion.phase * STRIDES];
    weights[first + Math.floor(stride)] = going * (1 - (stride % 1));
    weights[first + (Math.floor(stride + 1) % STRIDES)] = going * (stride % 1);
    weights[row] = left - going;
  }

  end(): void {
    for (const { copies } of this.parts) {
      copies.end();
      copies.mesh.morphTexture = this.texture;
    }
    this.texture.needsUpdate = true;
  }
}

/** As it is posed now, in its figure's frame. */
function frozen(mesh: Mesh): BufferGeometry {
  const { count } = mesh.geometry.getAttribute("position");
  const [numbers, point] = [new Float32Array(3 * count), new Vector3()];
  const matrix = HALF_TURN.clone().multiply(mesh.matrixWorld);
  for (let at = 0; at < count; at++) {
    mesh
      .getVertexPosition(at, point)
      .applyMatrix4(matrix)
      .toArray(numbers, 3 * at);
  }
  const geometry = new BufferGeometry().setIndex(mesh.geometry.index);
  geometry.setAttribute("position", new BufferAttribute(numbers, 3)).computeVertexNormals();
  return geometry;
}

function morphing(mesh: Mesh, [still = mesh.geometry, ...poses]: BufferGeometry[]) {
  const { color } = mesh.geometry.attributes;
  if (color) still.setAttribute("color", color);
  for (const name of ["position", "normal"] as const) {
    still.morphAttributes[name] = poses.map((pose) => pose.getAttribute(name));
  }
  const material = (mesh.material as Material & { color: Color }).clone();
  if (material.name === "tint") material.color.copy(WHITE);
  return new Mesh(still, material);
}
