/** Swinging arms, and the floating hands of a half body. */

import { type Object3D, Quaternion, Vector3 } from "three";
import { type Limb, lineage, type Side } from "./bones";
import { about, Joint, type Joints, placeOf, towards, X, Y, Z } from "./joint";
import type { Limbs } from "./motions";

const OUTWARDS = { left: 1, right: -1 };
/** How far a collarbone sinks when its arm comes down from a T pose. */
const SHOULDER_DROP = 0.2;
const FINGER_CURL = 0.3;
/** What a hanging wrist keeps between itself and the hips, and the most an arm spreads for that. */
const CLEARANCE_M = 0.03;
const MAX_SPREAD = 0.5;
/** The arms that a half body's hands move as if on. */
const UNSEEN = { outM: 0.19, belowHeadM: 0.14, upperM: 0.25, lowerM: 0.22, elbow: 0.8 };

export type Arm = (limbs: Limbs, chest: Quaternion) => void;

/** `girthM` is how far the body reaches sideways at the hips. */
export function wholeArm(limb: Limb, side: Side, joints: Joints, girthM: number): Arm {
  const out = OUTWARDS[side];
  const [shoulder, elbow, wrist] = limb.map(placeOf) as [Vector3, Vector3, Vector3];
  const lengthM = shoulder.distanceTo(elbow) + elbow.distanceTo(wrist);
  const leastSpread = Math.min(MAX_SPREAD, (girthM + CLEARANCE_M - out * shoulder.x) / lengthM);

  const { parent } = limb[0];
  const collar = parent && !joints.has(parent) ? joints.add(parent) : null;
  const raised = Math.max(0, 1 + 1.4 * towards(limb[0], limb[1]).y);
  collar?.toNeutral.copy(about(Z, -out * SHOULDER_DROP * Math.min(1, raised)));
  const [upper, lower] = joints.addStraightened(limb, X.clone().multiplyScalar(out));
  for (const joint of [upper, lower]) letHang(joint, out);

  return ({ swing, spread, elbow }, chest) => {
    collar?.turn(chest);
    const turn = raise(swing, out * Math.max(spread, leastSpread)).premultiply(chest);
    upper.turn(turn);
    lower.turn(turn.multiply(about(X, -elbow)));
  };
}

/** Once, since files have them stretched flat. The arm must have been added to `joints`. */
export function relaxFingers(limb: Limb, side: Side, fingers: Object3D[], joints: Joints): void {
  const toNeutral = joints.get(limb[1])?.toNeutral ?? new Quaternion();
  const curl = about(
    Z.clone().applyQuaternion(toNeutral.clone().invert()),
    -OUTWARDS[side] * FINGER_CURL,
  );
  for (const finger of fingers) {
    if (lineage(finger).includes(limb[2])) new Joint(finger, null).turn(curl);
  }
}

export function floatingHand(node: Object3D, side: Side, joints: Joints, head: Vector3): Arm {
  const out = OUTWARDS[side];
  const hand = joints.add(node);
  const digit = (name: RegExp) => {
    const found = node.children.find((child) => name.test(child.name));
    return found && towards(node, found);
  };
  const along = digit(/middle/i) ?? Y.clone().transformDirection(node.matrixWorld);
  hand.toNeutral.setFromUnitVectors(along, X.clone().multiplyScalar(out));
  const edge = (digit(/index/i) ?? digit(/thumb/i))?.applyQuaternion(hand.toNeutral);
  if (edge) hand.toNeutral.premultiply(about(X, Math.atan2(edge.y, edge.z)));
  letHang(hand, out);
  const shoulder = new Vector3(out * UNSEEN.outM, head.y - UNSEEN.belowHeadM, 0);

  return ({ swing, spread, elbow }, chest) => {
    const upper = raise(swing, out * spread);
    const lower = upper.clone().multiply(about(X, -UNSEEN.elbow - elbow / 2));
    const wrist = new Vector3(0, -UNSEEN.upperM, 0).applyQuaternion(upper).add(shoulder);
    hand.move(wrist.add(new Vector3(0, -UNSEEN.lowerM, 0).applyQuaternion(lower)));
    hand.turn(lower.premultiply(chest));
  };
}

/** From a T pose, in which palms face down, so that they come to face the thighs. */
function letHang(joint: Joint, out: number): void {
  joint.toNeutral.premultiply(about(Z, (-out * Math.PI) / 2));
}

function raise(forwards: number, leftwards: number): Quaternion {
  return about(X, -forwards).multiply(about(Z, leftwards));
}
