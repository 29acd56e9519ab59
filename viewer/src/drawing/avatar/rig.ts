/** Puts one skeleton into a pose. The body faces +Z, with +X to its left. */

import { Euler, MathUtils, Matrix4, type Object3D, Quaternion, Vector3 } from "three";
import { type Bones, commonAncestor, type Limb, lineage, SIDES, type Side } from "./bones";
import { placeOf } from "./fit";
import { Joint } from "./joint";
import { type Legs, type Limbs, type Motion, poseOf } from "./motions";

const { clamp } = MathUtils;
const X = new Vector3(1, 0, 0);
const Y = new Vector3(0, 1, 0);
const Z = new Vector3(0, 0, 1);
const DOWN = new Vector3(0, -1, 0);
const OUTWARDS = { left: 1, right: -1 };
const MAX_GAZE = { pitch: 0.9, turn: 1.4 };
/** From the ankle, in legs: the ends of the sole, about which a foot rolls. */
const SOLE = { toes: 0.22, heel: -0.07 };
/** For a half body, whose hands move as if on arms. */
const UNSEEN = { legM: 0.85, shoulderM: 0.19, upperArmM: 0.25, lowerArmM: 0.22, elbow: 0.8 };
const FINGER_CURL = 0.3;

const about = (axis: Vector3, angle: number) => new Quaternion().setFromAxisAngle(axis, angle);
const angled = (pitch: number, yaw: number) =>
  new Quaternion().setFromEuler(new Euler(pitch, yaw, 0, "YXZ"));

interface Leg {
  joints: [Joint, Joint, Joint];
  /** From between the hip joints. */
  hip: Vector3;
  ankle: Vector3;
  thighM: number;
  shinM: number;
}

/** A whole arm, or a hand that floats from an unseen shoulder. */
type Arm = { upper: Joint; lower: Joint } | { hand: Joint; shoulder: Vector3 };

export class Rig {
  readonly size: Legs;
  private readonly joints = new Map<Object3D, Joint>();
  /** Between the hip joints. The trunk turns about it. */
  private readonly seat: Vector3;
  private readonly seatToHips: Vector3;
  private readonly hips: Joint;
  /** From the hips up. `share` runs to 1 at the chest, and on to 2 at the head. */
  private readonly spine: { joint: Joint; share: number }[];
  private readonly legs = new Map<Side, Leg>();
  private readonly arms = new Map<Side, Arm>();

  /** The skeleton must be at rest on the origin, with its world matrices up to date. */
  constructor(bones: Bones) {
    const { hips, head, legs, arms, hands } = bones;
    this.seat = legs ? placeOf(legs.left[0]).lerp(placeOf(legs.right[0]), 0.5) : placeOf(hips);
    this.seatToHips = placeOf(hips).sub(this.seat);
    const legM = legs ? this.seat.y - placeOf(legs.left[2]).y : UNSEEN.legM;
    this.size = { legM, ankleM: this.seat.y - legM };
    this.hips = this.joint(hips);

    const line = lineage(head);
    const back = line.slice(0, line.indexOf(hips)).reverse();
    const chest = hands && commonAncestor([head, hands.left, hands.right]);
    const toChest = clamp(chest ? back.indexOf(chest) + 1 : 1, 0, back.length - 1);
    this.spine = back.map((node, index) => ({
      joint: this.joint(node),
      share:
        index < toChest
          ? Math.sqrt((index + 1) / toChest)
          : 1 + (index + 1 - toChest) / (back.length - toChest),
    }));
    for (const side of SIDES) {
      if (legs) this.legs.set(side, this.leg(legs[side]));
      if (arms) this.arms.set(side, this.arm(arms[side], side, bones.fingers));
      else if (hands) this.arms.set(side, this.hand(hands[side], side, placeOf(head)));
    }
  }

  pose(motion: Motion): void {
    const pose = poseOf(motion, this.size);
    const { y, z, tilt, swivel, lean, twist } = pose.trunk;
    const pelvis = angled(tilt, swivel + motion.legTurn);
    const seat = new Vector3(0, y, z).multiplyScalar(this.size.legM).add(this.seat);
    this.hips.move(this.seatToHips.clone().applyQuaternion(pelvis).add(seat));
    this.hips.turn(pelvis);

    const pitch = clamp(motion.gazePitch, -MAX_GAZE.pitch, MAX_GAZE.pitch);
    const turn = clamp(motion.gazeTurn, -MAX_GAZE.turn, MAX_GAZE.turn);
    const chest = angled(lean - 0.12 * pitch, twist + 0.25 * (turn + motion.legTurn));
    const head = angled(-pitch, turn);
    for (const { joint, share } of this.spine) {
      const [from, to] = share > 1 ? [chest, head] : [pelvis, chest];
      joint.turn(from.clone().slerp(to, share > 1 ? share - 1 : share));
    }
    for (const [side, leg] of this.legs) {
      const hip = leg.hip.clone().applyQuaternion(pelvis).add(seat);
      this.step(leg, hip, pose[side], motion.legTurn);
    }
    for (const [side, arm] of this.arms) swing(arm, OUTWARDS[side], pose[side], chest);
  }

  /** Bends the knee so that the foot comes to its place. */
  private step(leg: Leg, hip: Vector3, { x, y, z, toes }: Limbs, legTurn: number): void {
    const { legM, ankleM } = this.size;
    const { thighM, shinM } = leg;
    const facing = about(Y, legTurn);
    const pivot = new Vector3(0, -ankleM, legM * (toes > 0 ? SOLE.toes : SOLE.heel));
    const rolled = pivot.clone().sub(pivot.clone().applyAxisAngle(X, toes));
    // Only a foot near the ground has anything to roll on.
    rolled.multiplyScalar(1 - MathUtils.smoothstep(y, 0.05, 0.4));
    const ankle = rolled.add(leg.ankle).applyQuaternion(facing);
    const up = hip.sub(ankle.addScaledVector(new Vector3(x, y, z), legM));
    const reach = clamp(up.length(), Math.abs(thighM - shinM) + 1e-4, thighM + shinM);

    const front = X.clone().applyQuaternion(facing).cross(up.normalize()).normalize();
    const basis = new Matrix4().makeBasis(up.clone().cross(front), up, front);
    const straight = new Quaternion().setFromRotationMatrix(basis);
    const bend = (near: number, far: number) =>
      Math.acos(clamp((near ** 2 + reach ** 2 - far ** 2) / (2 * near * reach) || 1, -1, 1));
    leg.joints[0].turn(about(X, -bend(thighM, shinM)).premultiply(straight));
    leg.joints[1].turn(about(X, bend(shinM, thighM)).premultiply(straight));
    leg.joints[2].turn(angled(toes, legTurn));
  }

  private joint(node: Object3D): Joint {
    const above = lineage(node.parent).find((ancestor) => this.joints.has(ancestor));
    const joint = new Joint(node, (above && this.joints.get(above)) ?? null);
    this.joints.set(node, joint);
    return joint;
  }

  /** The upper and lower joints, which at neutral both point along `direction`. */
  private straightened([upper, lower, end]: Limb, direction: Vector3): [Joint, Joint] {
    const joints: [Joint, Joint] = [this.joint(upper), this.joint(lower)];
    const first = joints[0].toNeutral.setFromUnitVectors(towards(upper, lower), direction);
    const bent = towards(lower, end).applyQuaternion(first);
    joints[1].toNeutral.setFromUnitVectors(bent, direction).multiply(first);
    return joints;
  }

  private leg(limb: Limb): Leg {
    const [hip, knee, ankle] = limb.map(placeOf) as [Vector3, Vector3, Vector3];
    const [thighM, shinM] = [hip.distanceTo(knee), knee.distanceTo(ankle)];
    // Feet that the file spreads wide are brought under the hips.
    const splay = ankle
      .sub(hip)
      .setY(0)
      .clampLength(0, 0.06 * this.size.legM);
    return {
      joints: [...this.straightened(limb, DOWN), this.joint(limb[2])],
      ankle: splay.add(hip).setY(this.size.ankleM),
      hip: hip.sub(this.seat),
      thighM,
      shinM,
    };
  }

  /** By way of a T pose, in which palms face down, so that they come to face the thighs. */
  private arm(limb: Limb, side: Side, fingers: Object3D[]): Arm {
    const out = OUTWARDS[side];
    const [upper, lower] = this.straightened(limb, X.clone().multiplyScalar(out));
    for (const joint of [upper, lower]) joint.toNeutral.premultiply(about(Z, (-out * Math.PI) / 2));
    const knuckles = Z.clone().applyQuaternion(lower.toNeutral.clone().invert());
    for (const finger of fingers) {
      if (!lineage(finger).includes(limb[2])) continue;
      new Joint(finger, null).turn(about(knuckles, -out * FINGER_CURL));
    }
    return { upper, lower };
  }

  private hand(node: Object3D, side: Side, head: Vector3): Arm {
    const out = OUTWARDS[side];
    const hand = this.joint(node);
    const digit = (name: RegExp) => {
      const found = node.children.find((child) => name.test(child.name));
      return found && towards(node, found);
    };
    const along = digit(/middle/i) ?? Y.clone().transformDirection(node.matrixWorld);
    hand.toNeutral.setFromUnitVectors(along, X.clone().multiplyScalar(out));
    const thumb = (digit(/index/i) ?? digit(/thumb/i))?.applyQuaternion(hand.toNeutral);
    if (thumb) hand.toNeutral.premultiply(about(X, Math.atan2(thumb.y, thumb.z)));
    hand.toNeutral.premultiply(about(Z, (-out * Math.PI) / 2));
    return { hand, shoulder: new Vector3(out * UNSEEN.shoulderM, head.y - 0.14, 0) };
  }
}

function swing(arm: Arm, out: number, { swing, spread, elbow }: Limbs, chest: Quaternion): void {
  const upper = about(X, -swing).multiply(about(Z, out * spread));
  const lower = upper
    .clone()
    .multiply(about(X, "hand" in arm ? -UNSEEN.elbow - elbow / 2 : -elbow));
  if ("hand" in arm) {
    const wrist = new Vector3(0, -UNSEEN.upperArmM, 0).applyQuaternion(upper).add(arm.shoulder);
    arm.hand.move(wrist.addScaledVector(DOWN.clone().applyQuaternion(lower), UNSEEN.lowerArmM));
    arm.hand.turn(lower.premultiply(chest));
  } else {
    arm.upper.turn(upper.premultiply(chest));
    arm.lower.turn(lower.premultiply(chest));
  }
}

function towards(from: Object3D, to: Object3D): Vector3 {
  return placeOf(to).sub(placeOf(from)).normalize();
}
