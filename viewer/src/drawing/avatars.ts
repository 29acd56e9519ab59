/** Loading avatars. Any member can choose any file, so none may spoil the view for others. */

import {
  Box3,
  CapsuleGeometry,
  Group,
  Mesh,
  MeshStandardMaterial,
  type Object3D,
  Vector3,
} from "three";
import type { Media } from "../matrix/connection";
import { triangleCount } from "../world/triangles";
import { HEIGHT_M } from "../world/walker";
import { free, parseModel } from "./models";
import type { Stage } from "./stage";

const MAX_BYTES = 64 * 2 ** 20;
const MAX_TRIANGLES = 500_000;
const MAX_WIDTH_M = 4 * HEIGHT_M;

/** A plain capsule stands in if the file cannot be had. */
export async function loadDefaultAvatar(): Promise<Object3D> {
  try {
    const response = await fetch("default-avatar.glb");
    return (await parseModel(await response.arrayBuffer())).root;
  } catch {
    const capsule = new CapsuleGeometry(0.3, HEIGHT_M - 0.6).translate(0, HEIGHT_M / 2, 0);
    return new Mesh(capsule, new MeshStandardMaterial({ name: "tint" }));
  }
}

/** A person's height, standing on the origin. Rejects if the file is not fit to be worn. */
export async function loadAvatar(
  url: string,
  abort: AbortSignal,
  matrix: Media,
  stage: Stage,
): Promise<Object3D> {
  const { root } = await parseModel(await matrix.download(url, { maxBytes: MAX_BYTES, abort }));
  try {
    if (triangleCount(root) > MAX_TRIANGLES) throw new Error("it has too many triangles");
    const avatar = fitted(root);
    await stage.compile(avatar);
    stage.rehearse(avatar);
    return avatar;
  } catch (error) {
    free(root);
    throw error;
  }
}

function fitted(model: Object3D): Object3D {
  model.updateMatrixWorld(true);
  const bounds = new Box3().setFromObject(model, true);
  const size = bounds.getSize(new Vector3());
  const scale = HEIGHT_M / size.y;
  if (!(scale > 0 && Math.max(size.x, size.z) * scale < MAX_WIDTH_M)) {
    throw new Error("it is empty, flat or sprawling");
  }
  const avatar = new Group().add(model);
  avatar.scale.setScalar(scale);
  bounds.getCenter(avatar.position).setY(bounds.min.y).multiplyScalar(-scale);
  return avatar;
}
