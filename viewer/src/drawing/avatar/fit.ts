/** Stands a model upright on the origin, at a person's size and facing +Z. */

import { Box3, Group, Matrix4, Mesh, type Object3D, SkinnedMesh, Sphere, Vector3 } from "three";
import { HEIGHT_M } from "../../world/walker";
import type { Bones, Limb } from "./bones";
import { placeOf } from "./joint";

/** A skeleton of such a height is taken to be in metres. Any other is scaled to `HEIGHT_M`. */
const BELIEVED_M = [1.2, 2.1] as const;
const BELIEVED_BUST_M = [0.5, 1.3] as const;
const BUST_M = 0.8;
const EYES_M = 1.6;
const EYES_ABOVE_HEAD_JOINT_M = 0.07;
const MAX_WIDTH_M = 4 * HEIGHT_M;
/** Enough corners to find a model's extent to within a few millimetres. */
const SAMPLES = 100_000;
/** The cosine of the most that a model may lean and still be taken to stand along an axis. */
const ALONG_AXIS = 0.985;
/** The cosine of the most that a back may slope from the legs. An animal's slopes more. */
const ERECT = 0.6;

export interface Fitted {
  /** Has no transform of its own. */
  root: Object3D;
  /** Null for a model that stands as it is. */
  bones: Bones | null;
  /** Of the top of the head. */
  heightM: number;
  /** How far it reaches sideways at the hips, or 0 if that cannot be told. */
  girthM: number;
}

/** `turn` is for a model whose bones do not show which way it faces. */
export function fit(model: Object3D, found: Bones | null, turn = 0): Fitted {
  const frame = new Group().add(model);
  const root = new Group().add(frame);
  root.updateMatrixWorld(true);
  const bones = found && isErect(found) ? unmirrored(found) : null;
  const axes = bones && axesOf(bones);
  if (axes) frame.quaternion.setFromRotationMatrix(axes).invert();
  else frame.rotation.y = turn;
  root.updateMatrixWorld(true);

  const { bounds, corners } = extentOf(root);
  const girth = bones ? girthOf(corners, bones) : 0;
  const { scale, origin } = sizeUp(bounds, bones);
  const size = bounds.getSize(new Vector3()).multiplyScalar(scale);
  if (!(size.y > 0 && Math.max(size.x, size.y, size.z) < MAX_WIDTH_M)) {
    throw new Error("it is empty, flat or sprawling");
  }
  frame.scale.setScalar(scale);
  frame.position.copy(origin).multiplyScalar(-scale);
  root.updateMatrixWorld(true);
  const top = Math.max(bounds.max.y * scale + frame.position.y, bones ? placeOf(bones.head).y : 0);
  allowForPoses(root, new Sphere(new Vector3(0, top / 2, 0), top + size.length() / 2));
  return { root, bones, heightM: top, girthM: girth * scale };
}

/** Exporters of animated models often leave the nodes in some frame of the animation. */
export function restoreBindPose(model: Object3D): void {
  const seen = new Set<Object3D>();
  model.traverse((node) => {
    if (!(node instanceof SkinnedMesh)) return;
    const { bones, boneInverses } = node.skeleton;
    const inverses = new Map(bones.map((bone, index) => [bone as Object3D, boneInverses[index]]));
    for (const [bone, inverse] of inverses) {
      const above = bone.parent && inverses.get(bone.parent);
      if (!inverse || !above || seen.has(bone)) continue;
      seen.add(bone);
      const bound = new Group();
      bound.applyMatrix4(inverse.clone().invert().premultiply(above));
      // A bone that moves no vertex may have any matrix at all.
      const agrees = bound.position.distanceTo(bone.position) < 0.01 * bone.position.length();
      if (agrees && bound.scale.distanceTo(bone.scale) < 0.01) {
        bone.quaternion.copy(bound.quaternion).normalize();
      }
    }
  });
}

function middleOf({ left, right }: Record<"left" | "right", Limb>, joint: 0 | 2): Vector3 {
  return placeOf(left[joint]).lerp(placeOf(right[joint]), 0.5);
}

function isErect({ hips, head, legs }: Bones): boolean {
  const seat = legs ? middleOf(legs, 0) : placeOf(hips);
  const up = legs ? seat.clone().sub(middleOf(legs, 2)).normalize() : new Vector3(0, 1, 0);
  return placeOf(head).sub(seat).normalize().dot(up) > ERECT;
}

/** Under a negative scale, the bones that are called left are on the right. */
function unmirrored(bones: Bones): Bones {
  if (bones.hips.matrixWorld.determinant() > 0) return bones;
  const swap = <T>(both: { left: T; right: T } | null) =>
    both && { left: both.right, right: both.left };
  return { ...bones, legs: swap(bones.legs), arms: swap(bones.arms), hands: swap(bones.hands) };
}

/** The body's left, up and front. */
function axesOf({ hips, head, legs, hands }: Bones): Matrix4 | null {
  const across = legs ? { left: legs.left[0], right: legs.right[0] } : hands;
  if (!across) return null;
  const up = legs ? snapped(placeOf(head).sub(middleOf(legs, 2))) : new Vector3(0, 1, 0);
  const left = placeOf(across.left).sub(placeOf(across.right)).projectOnPlane(up);
  // Loose hands may be parked on one spot.
  if (!(left.length() > (legs ? 0 : placeOf(head).distanceTo(placeOf(hips)) / 4))) return null;
  const front = snapped(left).cross(up).normalize();
  return new Matrix4().makeBasis(up.clone().cross(front), up, front);
}

function snapped(direction: Vector3): Vector3 {
  const onAxis = direction
    .normalize()
    .toArray()
    .some((part) => Math.abs(part) > ALONG_AXIS);
  return onAxis ? direction.round() : direction;
}

/** `origin` is the model's point that goes on the ground, between the feet. */
function sizeUp(bounds: Box3, bones: Bones | null): { scale: number; origin: Vector3 } {
  const { min, max } = bounds;
  if (!bones) {
    return {
      scale: HEIGHT_M / (max.y - min.y),
      origin: bounds.getCenter(new Vector3()).setY(min.y),
    };
  }
  const { legs, eye } = bones;
  const [seat, head] = [legs ? middleOf(legs, 0) : placeOf(bones.hips), placeOf(bones.head)];
  const top = Math.max(max.y, head.y);
  if (legs || seat.y - min.y > 0.6 * (top - seat.y)) {
    const floor = legs ? floorUnder(middleOf(legs, 2).y, seat.y, min.y) : min.y;
    return { scale: scaleOf(top - floor, BELIEVED_M, HEIGHT_M), origin: seat.setY(floor) };
  }
  // A half body floats with its eyes where a person's are.
  const scale = scaleOf(top - Math.min(min.y, seat.y), BELIEVED_BUST_M, BUST_M);
  const eyes = eye ? placeOf(eye).y : head.y + EYES_ABOVE_HEAD_JOINT_M / scale;
  return { scale, origin: seat.setY(Math.min(min.y, eyes - EYES_M / scale)) };
}

/** The lowest corner is a sole, unless it is a trailing tail's, or the feet have no mesh. */
function floorUnder(ankle: number, seat: number, lowest: number): number {
  const leg = seat - ankle;
  return (
    [lowest, 0].find((y) => y <= ankle + 0.02 * leg && y > ankle - leg / 2) ?? ankle - leg / 10
  );
}

function scaleOf(height: number, [least, most]: readonly [number, number], usual: number): number {
  return height >= least && height <= most ? 1 : usual / height;
}

/** As skinned. Goes by the indices, since a mesh's parts may share one list of vertices. */
function extentOf(root: Object3D): { bounds: Box3; corners: Vector3[] } {
  const meshes: Mesh[] = [];
  root.traverseVisible((node) => {
    if (node instanceof Mesh && node.geometry.hasAttribute("position")) meshes.push(node);
  });
  const cornersOf = ({ geometry }: Mesh) =>
    (geometry.index ?? geometry.getAttribute("position")).count;
  const step = Math.ceil(meshes.reduce((sum, mesh) => sum + cornersOf(mesh), 0) / SAMPLES);
  const bounds = new Box3();
  const corners: Vector3[] = [];
  for (const mesh of meshes) {
    if (!(mesh instanceof SkinnedMesh)) {
      bounds.expandByObject(mesh, true);
      continue;
    }
    for (let at = 0, count = cornersOf(mesh); at < count; at += step) {
      const corner = mesh.getVertexPosition(mesh.geometry.index?.getX(at) ?? at, new Vector3());
      corners.push(corner);
      bounds.expandByPoint(corner.applyMatrix4(mesh.matrixWorld));
    }
  }
  return { bounds, corners };
}

function girthOf(corners: Vector3[], { legs, arms }: Bones): number {
  if (!legs || !arms) return 0;
  const seat = middleOf(legs, 0);
  const band = (middleOf(arms, 0).y - seat.y) / 4;
  // Hands that hang low would be taken for part of the hips.
  if (middleOf(arms, 2).y < seat.y + 3 * band) return 0;
  const level = corners.filter(({ y }) => Math.abs(y - seat.y) < band);
  return level.reduce((most, { x }) => Math.max(most, Math.abs(x - seat.x)), 0);
}

/** Otherwise each skinned mesh is culled by where its first pose put it. */
function allowForPoses(root: Object3D, reach: Sphere): void {
  root.traverse((node) => {
    if (!(node instanceof SkinnedMesh)) return;
    node.boundingSphere = reach.clone().applyMatrix4(node.matrixWorld.clone().invert());
  });
}
