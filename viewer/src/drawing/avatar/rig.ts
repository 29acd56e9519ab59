/** Puts one skeleton into a pose. The body faces +Z, with +X to its left. */

import { Euler, MathUtils, Matrix4, Quaternion, Vector3 } from "three";
import { type Arm, floatingHand, relaxFingers, wholeArm } from "./arms";
import { type Bones, commonAncestor, type Limb, lineage, SIDES, type Side } from "./bones";
import { about, type Joint, Joints, placeOf, X, Y } from "./joint";
import { type Legs, type Limbs, type Motion, poseOf, USUAL_LEG_M } from "./motions";

const { clamp } = MathUtils;
const MAX_GAZE = { pitch: 0.9, turn: 1.4 };
/** From the ankle, in legs: the ends of the sole, about which a foot rolls. */
const SOLE = { toes: 0.22, heel: -0.07 };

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

export class Rig {
  readonly size: Legs;
  private readonly joints = new Joints();
  /** Between the hip joints. The trunk turns about it. */
  private readonly seat: Vector3;
  private readonly seatToHips: Vector3;
  private readonly hips: Joint;
  /** From the hips up. `share` runs to 1 at the chest, and on to 2 at the head. */
  private readonly spine: { joint: Joint; share: number }[];
  private readonly legs = new Map<Side, Leg>();
  private readonly arms = new Map<Side, Arm>();

  /** The skeleton must be at rest on the origin, with its world matrices up to date. */
  constructor(bones: Bones, girthM: number) {
    const { hips, head, legs, arms, hands } = bones;
    this.seat = legs ? placeOf(legs.left[0]).lerp(placeOf(legs.right[0]), 0.5) : placeOf(hips);
    this.seatToHips = placeOf(hips).sub(this.seat);
    const legM = legs ? this.seat.y - placeOf(legs.left[2]).y : USUAL_LEG_M;
    this.size = { legM, ankleM: this.seat.y - legM };
    this.hips = this.joints.add(hips);

    const line = lineage(head);
    const back = line.slice(0, line.indexOf(hips)).reverse();
    const chest = hands && commonAncestor([head, hands.left, hands.right]);
    const toChest = clamp(chest ? back.indexOf(chest) + 1 : 1, 0, back.length - 1);
    this.spine = back.map((node, index) => ({
      joint: this.joints.add(node),
      share:
        index < toChest
          ? Math.sqrt((index + 1) / toChest)
          : 1 + (index + 1 - toChest) / (back.length - toChest),
    }));
    for (const side of SIDES) {
      if (legs) this.legs.set(side, this.leg(legs[side]));
      if (arms) {
        this.arms.set(side, wholeArm(arms[side], side, this.joints, girthM));
        relaxFingers(arms[side], side, bones.fingers, this.joints);
      } else if (hands) {
        this.arms.set(side, floatingHand(hands[side], side, this.joints, placeOf(head)));
      }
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
    for (const [side, arm] of this.arms) arm(pose[side], chest);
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

  private leg(limb: Limb): Leg {
    const [hip, knee, ankle] = limb.map(placeOf) as [Vector3, Vector3, Vector3];
    const [thighM, shinM] = [hip.distanceTo(knee), knee.distanceTo(ankle)];
    // Feet that the file spreads wide are brought under the hips.
    const splay = ankle
      .sub(hip)
      .setY(0)
      .clampLength(0, 0.06 * this.size.legM);
    return {
      joints: [...this.joints.addStraightened(limb, Y.clone().negate()), this.joints.add(limb[2])],
      ankle: splay.add(hip).setY(this.size.ankleM),
      hip: hip.sub(this.seat),
      thighM,
      shinM,
    };
  }
}
