/** Turns a bone in the body's frame, whatever its own axes, scale and rest pose. */

import { Matrix4, type Object3D, Quaternion, Vector3 } from "three";
import { type Limb, lineage } from "./bones";

export const X = new Vector3(1, 0, 0);
export const Y = new Vector3(0, 1, 0);
export const Z = new Vector3(0, 0, 1);

export const about = (axis: Vector3, angle: number) =>
  new Quaternion().setFromAxisAngle(axis, angle);
export const placeOf = (node: Object3D) => new Vector3().setFromMatrixPosition(node.matrixWorld);
export const towards = (from: Object3D, to: Object3D) => placeOf(to).sub(placeOf(from)).normalize();

const [scratch, local] = [new Quaternion(), new Quaternion()];

export class Joint {
  /** The turn that takes the bone from its rest to the neutral pose: upright, limbs hanging. */
  readonly toNeutral = new Quaternion();
  /** From its rest, in the body's frame. */
  private readonly turned = new Quaternion();
  private readonly rest: Quaternion;
  private readonly toParent: Matrix4;
  private readonly parentTurn = new Quaternion();
  private readonly mirrored: boolean;

  /** The body must be at rest on the origin. `above` is the nearest joint that `node` hangs from. */
  constructor(
    private readonly node: Object3D,
    private readonly above: Joint | null,
  ) {
    const parent = node.parent?.matrixWorld ?? new Matrix4();
    const scale = new Vector3();
    parent.decompose(new Vector3(), this.parentTurn, scale);
    this.parentTurn.normalize();
    this.mirrored = scale.x < 0;
    this.toParent = parent.clone().invert();
    this.rest = node.quaternion.clone();
  }

  /** `turn` is from the neutral pose. The joints above must have been turned already. */
  turn(turn: Quaternion): void {
    const { turned, above, parentTurn } = this;
    turned.multiplyQuaternions(turn, this.toNeutral);
    const own = above ? scratch.copy(above.turned).invert().multiply(turned) : scratch.copy(turned);
    local.copy(parentTurn).invert().multiply(own).multiply(parentTurn);
    if (this.mirrored) local.set(local.x, -local.y, -local.z, local.w);
    // Once, since every change to a node's quaternion also works out its Euler angles.
    this.node.quaternion.copy(local.multiply(this.rest));
    this.node.updateMatrix();
  }

  /** To where it would be if everything above it were at rest. Call `turn` afterwards. */
  move(place: Vector3): void {
    this.node.position.copy(place).applyMatrix4(this.toParent);
  }
}

/** The joints of one body, added from the hips outwards. */
export class Joints extends Map<Object3D, Joint> {
  add(node: Object3D): Joint {
    const above = lineage(node.parent).find((ancestor) => this.has(ancestor));
    const joint = new Joint(node, (above && this.get(above)) ?? null);
    this.set(node, joint);
    return joint;
  }

  /** A limb's upper and lower joints, which at neutral both point along `direction`. */
  addStraightened([upper, lower, end]: Limb, direction: Vector3): [Joint, Joint] {
    const joints: [Joint, Joint] = [this.add(upper), this.add(lower)];
    const first = joints[0].toNeutral.setFromUnitVectors(towards(upper, lower), direction);
    const bent = towards(lower, end).applyQuaternion(first);
    joints[1].toNeutral.setFromUnitVectors(bent, direction).multiply(first);
    return joints;
  }
}
